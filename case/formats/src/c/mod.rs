//! A case as one C99 file: a small fixed host, then the case's modules, data and claims, then `main`.

mod opencl;
mod vulkan;

use dissent_case::{Allow, Api, Case, Cell, Expectation, Module, ResourceId, Scalar, Step, disassemble};

use crate::{
    Error,
    writing::{self, comment, joined, put, rows},
};

/// A standalone host program that runs the case and holds its output to [`Case::expectations`].
pub fn write_c(case: &Case) -> Result<String, Error> {
    let needs = writing::needs(case)?;
    let (library, host) = match case.api {
        Api::Vulkan => ("vulkan", include_str!("vulkan.c")),
        Api::OpenCl => ("OpenCL", include_str!("opencl.c")),
    };
    let mut out = format!(
        "// A test written by dissent. It starts at \"The test\", below a small host that is the same in each.\n\
         //\n\
         //     cc repro.c -o repro -l{library} && ./repro [part of a device's name]\n\
         //\n\
         // It prints PASS and exits with 0, or WRONG and exits with 1, or ERROR, when a call fails, and exits with 2.\n\
         // On a device that lacks what the test assumes it prints SKIP and exits with 0, or with -DSKIP_STATUS=n.\n\
         // The host must be little-endian.\n"
    );
    for note in &case.notes {
        out.extend(["//\n", &comment("//", note)]);
    }
    out.extend(["\n", include_str!("common.c"), "\n", host]);
    put!(
        out,
        "\n// ---------------------------------------------- The test ----------------------------------------------"
    );
    for (position, module) in case.modules.iter().enumerate() {
        out += &code(&format!("module{position}"), module);
    }
    for (position, resource) in case.resources.iter().enumerate().filter(|(_, resource)| resource.sampler().is_none()) {
        out += &data(&format!("{}_data", name(case, ResourceId(position))), resource.element(), &resource.bytes);
    }
    let checks: String =
        case.expectations.iter().enumerate().map(|(position, item)| check(case, position, item, &mut out)).collect();
    let body = match case.api {
        Api::Vulkan => vulkan::body(case, &needs, &mut out)?,
        Api::OpenCl => opencl::body(case, &needs, &mut out)?,
    };
    put!(out, "\nint main(int argc, char **argv) {{\n    const char *wanted = argc > 1 ? argv[1] : \"\";");
    put!(out, "{body}\n{checks}    return verdict();\n}}");
    Ok(out)
}

/// A string literal. Octal escapes have a fixed length, and an escaped `?` starts no trigraph.
fn string(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        b' '..=b'~' if !matches!(byte, b'"' | b'\\' | b'?') => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

/// A resource's variable. The number keeps it apart from every other name.
fn name(case: &Case, resource: ResourceId) -> String {
    let readable = case[resource].name.chars().take(24).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    format!("r{}_{}", resource.0, readable.collect::<String>())
}

/// The arguments that pass a resource's data.
fn data_arguments(case: &Case, resource: ResourceId) -> String {
    format!("{}_data, {}", name(case, resource), case[resource].bytes.len())
}

/// A pointer and a count.
fn list(ty: &str, items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    match joined(items, &format!(",{separator}")) {
        items if items.is_empty() => "NONE".to_owned(),
        items => format!("LIST({ty},{separator}{items})"),
    }
}

fn constants(constants: impl Iterator<Item = (u32, usize, u64)>) -> String {
    list("Constant", constants.map(|(id, size, bits)| format!("{{{id}, {size}, {bits:#x}}}")), " ")
}

fn copy(case: &Case, step: &Step) -> Option<String> {
    let &Step::Copy { from, to } = step else { return None };
    Some(format!("    memmove({}.bytes, {}.bytes, {});\n", name(case, to), name(case, from), case[from].bytes.len()))
}

fn code(name: &str, module: &Module) -> String {
    let words: Vec<String> = module.to_words().iter().map(|word| format!("{word:#010x}")).collect();
    format!(
        "\n{}const uint32_t {name}[] = {{\n{}}};\n",
        comment("//", &disassemble(module)),
        rows(&words, 9, "    ", ",")
    )
}

fn data(name: &str, element: Scalar, bytes: &[u8]) -> String {
    let value = |chunk: &[u8]| chunk.iter().rev().fold(0, |bits: u64, &byte| bits << 8 | u64::from(byte));
    let values: Vec<u64> = bytes.chunks(element.bytes()).map(value).collect();
    // C fills in the zeros at the end.
    let given = values.iter().rposition(|&bits| bits != 0).unwrap_or(0);
    let shown: Vec<String> = values[..=given]
        .iter()
        .map(|&bits| if bits < 1 << 12 { bits.to_string() } else { format!("{bits:#x}") })
        .collect();
    let declaration = format!("uint{}_t {name}[{}]", 8 * element.bytes(), values.len());
    format!("\n{declaration} = {{ // {element}\n{}}};\n", rows(&shown, 8, "    ", ","))
}

/// Appends an expectation's table to `out`, and returns the statement that checks it.
fn check(case: &Case, position: usize, expectation: &Expectation, out: &mut String) -> String {
    let subject = |resource: ResourceId| format!("{}, {}.bytes", string(&case[resource].name), name(case, resource));
    let (resource, cells, wanted) = match expectation {
        Expectation::Holds { resource, cells } => (*resource, cells, true),
        Expectation::Avoids { resource, cells } => (*resource, cells, false),
        &Expectation::Same(first, second) => {
            return format!(
                "    expect_same({}, {}.bytes, {});\n",
                subject(first),
                name(case, second),
                case[first].bytes.len()
            );
        }
    };
    let repeats = |a: &Cell, b: &Cell| (a.scalar, a.allow, a.bytes().end) == (b.scalar, b.allow, b.bytes().start);
    let claims: Vec<String> = cells.chunk_by(repeats).filter_map(claim).collect();
    if claims.is_empty() {
        return String::new();
    }
    put!(out, "\nconst Claim claims{position}[] = {{\n{}}};", rows(&claims, 2, "    ", ","));
    format!("    expect({}, {wanted}, claims{position}, COUNT(claims{position}));\n", subject(resource))
}

fn claim(run: &[Cell]) -> Option<String> {
    let Cell { offset, scalar, allow, .. } = run[0];
    let ty = if scalar == Scalar::Bool { Scalar::U8 } else { scalar };
    let place = format!("{offset}, {}, {}", run.len(), ty.to_string().to_uppercase());
    let float = |number: f64| format!("{number:?}").replace("inf", "INFINITY");
    let integer = |number: i64| if number == i64::MIN { "INT64_MIN".to_owned() } else { number.to_string() };
    Some(match allow {
        Allow::Exact(bits) => format!("EXACT({place}, {bits:#x})"),
        Allow::Range { low, high, nan } => {
            format!("RANGE{}({place}, {}, {})", if nan { "_OR_NAN" } else { "" }, float(low), float(high))
        }
        Allow::Between { low, high } => format!("BETWEEN({place}, {}, {})", integer(low), integer(high)),
        Allow::Unsettled | Allow::Poison => return None,
    })
}
