//! Builds a whole case around a few lines of a table.

use dissent_case::{Api, Scalar};

#[derive(Default)]
struct Sections {
    modes: String,
    decorations: String,
    declarations: String,
    variables: String,
    body: String,
    resources: String,
    constants: usize,
}

impl Sections {
    fn new(api: Api) -> Self {
        let mut declarations = "%void = OpTypeVoid\n".to_owned();
        // OpenCL's integer types have no sign; there a signed name only tells how to write and show a value.
        for &scalar in Scalar::ALL {
            declarations += &match scalar {
                Scalar::Bool => "%bool = OpTypeBool\n".to_owned(),
                _ if scalar.is_float() => format!("%{scalar} = OpTypeFloat {}\n", scalar.width()),
                _ if scalar.is_signed() && api == Api::OpenCl => continue,
                _ => format!("%{scalar} = OpTypeInt {} {}\n", scalar.width(), u8::from(scalar.is_signed())),
            };
            declarations.extend((2..=4).map(|count| format!("%v{count}{scalar} = OpTypeVector %{scalar} {count}\n")));
        }
        Self { declarations, ..Self::default() }
    }

    fn constant(&mut self, api: Api, ty: &str, values: &str) -> String {
        let (scalar, count) = shape(ty);
        let ty = if api == Api::OpenCl { ty.replace('i', "u") } else { ty.to_owned() };
        let definition = if count > 1 {
            let parts: Vec<_> = values.split(',').map(|value| self.constant(api, &scalar.to_string(), value)).collect();
            format!("OpConstantComposite %{ty} {}", parts.join(" "))
        } else {
            let bits = match values.strip_prefix("0x") {
                Some(hex) => u64::from_str_radix(hex, 16).unwrap(),
                None if scalar.is_float() => scalar.nearest(values.parse().unwrap()),
                None => values.parse::<i128>().unwrap() as u64 & scalar.mask(),
            };
            let high = if scalar.width() == 64 { format!(" !{}", bits >> 32) } else { String::new() };
            format!("OpConstant %{ty} !{}{high}", bits as u32)
        };
        self.constants += 1;
        self.declarations += &format!("%c{} = {definition}\n", self.constants);
        format!("%c{}", self.constants)
    }

    fn add(&mut self, api: Api, line: &str) {
        let mut words = Vec::new();
        for word in line.split_whitespace() {
            words.push(match word.strip_suffix(')').and_then(|word| word.split_once('(')) {
                Some((ty, values)) => self.constant(api, ty, values),
                None if api == Api::OpenCl && is_signed_type(word) => word.replace('i', "u"),
                None => word.to_owned(),
            });
        }
        let position = if words[1] == "=" { 2 } else { 0 };
        if position == 2 && !words[2].starts_with("Op") {
            words.swap(2, 3);
            words.splice(2..3, ["OpExtInst".to_owned(), words[2].clone(), "%set".to_owned()]);
        }
        let section = match words[position].as_str() {
            "image" | "sampler" | "buffer" => &mut self.resources,
            "OpDecorate" => &mut self.decorations,
            "OpVariable" => &mut self.variables,
            op if op.starts_with("OpExecutionMode") => &mut self.modes,
            op if op.starts_with("OpType") || op.starts_with("OpConstant") => &mut self.declarations,
            _ => &mut self.body,
        };
        *section += &(words.join(" ") + "\n");
    }

    /// Binds the resource named `name`, if there is one, to a value of the same name.
    fn bind(&mut self, api: Api, name: &str, ty: &str, descriptor: &str, binding: u32) -> Option<String> {
        self.resources.lines().find(|line| line.split(' ').nth(1) == Some(name))?;
        if api == Api::OpenCl {
            return Some(format!("arg resource {name}\n"));
        }
        self.declarations += &format!(
            "{ty}_pointer = OpTypePointer UniformConstant {ty}\n\
             %{name}_variable = OpVariable {ty}_pointer UniformConstant\n"
        );
        self.decorations +=
            &format!("OpDecorate %{name}_variable DescriptorSet 0\nOpDecorate %{name}_variable Binding {binding}\n");
        self.variables += &format!("%{name} = OpLoad {ty} %{name}_variable\n");
        Some(format!("bind 0 {binding} {descriptor} {name}\n"))
    }
}

fn is_signed_type(word: &str) -> bool {
    let name = word.trim_start_matches(['%', 'v', '2', '3', '4']);
    word.starts_with('%') && name.parse::<Scalar>().is_ok_and(Scalar::is_signed)
}

fn shape(ty: &str) -> (Scalar, usize) {
    let ty = ty.trim_start_matches('%');
    match ty.strip_prefix('v') {
        Some(vector) => (vector[1..].parse().unwrap(), vector[..1].parse().unwrap()),
        None => (ty.parse().unwrap(), 1),
    }
}

/// A case that runs `setup` and then `instruction`, and expects `expected` of what that gives or writes.
pub fn case(api: Api, setup: &[&str], instruction: &str, expected: &str) -> String {
    let mut s = Sections::new(api);
    s.declarations += "%Sampler = OpTypeSampler\n";
    setup.iter().for_each(|line| s.add(api, line));
    let (mut ty, mut result) = (instruction.split(' ').nth(1).unwrap_or_default(), "%r");
    let expectation = if instruction.starts_with("OpImageWrite") {
        let format = s.resources.split(' ').nth(2).and_then(|format| format.split_once('-')).unwrap();
        let storage = format.1.parse::<dissent_case::Encoding>().unwrap().storage();
        s.add(api, instruction);
        ty = "%u32";
        format!("expect image {storage} {expected}")
    } else {
        s.add(api, &format!("%r = {instruction}"));
        if ty == "%bool" {
            s.add(api, "%number = OpSelect %u32 %r u32(1) u32(0)");
            (ty, result) = ("%u32", "%number");
        }
        if api == Api::Vulkan {
            s.add(api, "%out = OpAccessChain %Pointer %buffer u32(0)");
        }
        s.add(api, &format!("OpStore %out {result}"));
        format!("expect out {} {expected}", shape(ty).0)
    };
    let class = if api == Api::Vulkan { "StorageBuffer" } else { "CrossWorkgroup" };
    s.add(api, &format!("%Pointer = OpTypePointer {class} {ty}"));
    let is_storage = instruction.contains("Write") || instruction.contains("Read");
    let image = s.bind(api, "image", "%Image", if is_storage { "storage-image" } else { "sampled-image" }, 1);
    let sampler = s.bind(api, "sampler", "%Sampler", "sampler", 2);
    if sampler.is_some() {
        s.declarations += "%Sampled = OpTypeSampledImage %Image\n";
        s.variables += "%sampled = OpSampledImage %Sampled %image %sampler\n";
    }
    let (header, parameters, step) = if api == Api::Vulkan {
        s.modes += "OpExecutionMode %main LocalSize 1 1 1\n";
        s.decorations += "OpDecorate %Block Block\nOpMemberDecorate %Block 0 Offset 0\n\
                          OpDecorate %buffer DescriptorSet 0\nOpDecorate %buffer Binding 0\n";
        s.declarations += &format!(
            "%Block = OpTypeStruct {ty}\n%Buffer = OpTypePointer StorageBuffer %Block\n\
             %buffer = OpVariable %Buffer StorageBuffer\n%Main = OpTypeFunction %void\n"
        );
        let header = "OpCapability Shader\n%set = OpExtInstImport \"GLSL.std.450\"\nOpMemoryModel Logical GLSL450\n\
                      OpEntryPoint GLCompute";
        (header, String::new(), "dispatch p 1\nbind 0 0 storage out")
    } else {
        let optional =
            [image.as_ref().map(|_| ("%image", "%Image")), sampler.as_ref().map(|_| ("%sampler", "%Sampler"))];
        let parameters: Vec<_> = [("%out", "%Pointer")].into_iter().chain(optional.into_iter().flatten()).collect();
        let types: Vec<_> = parameters.iter().map(|&(_, ty)| ty).collect();
        s.declarations += &format!("%Main = OpTypeFunction %void {}\n", types.join(" "));
        let header = "OpCapability Addresses\nOpCapability Kernel\n%set = OpExtInstImport \"OpenCL.std\"\n\
                      OpMemoryModel Physical64 OpenCL\nOpEntryPoint Kernel";
        let lines: Vec<_> =
            parameters.iter().map(|(name, ty)| format!("{name} = OpFunctionParameter {ty}\n")).collect();
        (header, lines.concat(), "kernel p global 1 local 1\narg resource out")
    };
    let Sections { modes, decorations, declarations, variables, body, resources, .. } = s;
    let bindings = image.unwrap_or_default() + &sampler.unwrap_or_default();
    format!(
        "dissent-case 1\napi {api}\nmodule m\n{header} %main \"main\"\n{modes}{decorations}{declarations}\
         %main = OpFunction %void None %Main\n{parameters}%entry = OpLabel\n{variables}{body}OpReturn\nOpFunctionEnd\nend\n\
         buffer out u8 0*32\n{resources}pipeline p m main\n{step}\n{bindings}{expectation}\n"
    )
}
