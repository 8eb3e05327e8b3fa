//! The calls into `opencl.c` that run a case.

use dissent_case::{
    Addressing, Argument, Case, Encoding, Image, Limit, Need, ResourceId, ResourceKind, Sampler, Step,
    opencl::{BROUGHT, OF_OPENCL_2},
};

use super::{constants, copy, data_arguments, list, name, string};
use crate::{
    Error,
    error::Result,
    writing::{joined, put},
};

/// Appends what `main` refers to, and returns its statements.
pub fn body(case: &Case, needs: &[Need], out: &mut String) -> Result<String> {
    let of_opencl_2: Vec<String> = OF_OPENCL_2.iter().map(|name| string(name)).collect();
    put!(out, "\n// What OpenCL 2 always has, and OpenCL 3 lists.\nconst char *of_opencl_2[] = {{");
    put!(out, "{}}};\n", crate::writing::rows(&of_opencl_2, 2, "    ", ","));
    let mut body = "    open_device(wanted, of_opencl_2, COUNT(of_opencl_2));\n".to_owned();
    needs.iter().filter_map(check).for_each(|check| put!(body, "    {check};"));

    put!(body);
    for (id, resource) in (0..).map(ResourceId).zip(&case.resources) {
        let made = match &resource.kind {
            ResourceKind::Buffer { .. } => format!("buffer({})", data_arguments(case, id)),
            ResourceKind::Image(shape) => image(&data_arguments(case, id), shape)?,
            ResourceKind::Sampler(settings) => sampler(settings)?,
        };
        put!(out, "Resource {};", name(case, id));
        put!(body, "    {} = {made};", name(case, id));
    }

    let mut is_built = vec![false; case.pipelines.len()];
    for step in &case.steps {
        put!(body);
        body.extend(copy(case, step));
        let Step::Kernel { pipeline: id, args, range } = step else { continue };
        let (pipeline, kernel) = (&case[*id], format!("kernel{}", id.0));
        if !std::mem::replace(&mut is_built[id.0], true) {
            let given = pipeline
                .specialization
                .iter()
                .map(|constant| (constant.spec_id, constant.scalar.bytes(), constant.bits));
            let (module, entry) = (pipeline.module.0, string(&pipeline.entry));
            put!(
                body,
                "    cl_kernel {kernel} = build(module{module}, sizeof module{module}, {entry}, {});",
                constants(given)
            );
        }
        let arguments = list("Argument", args.iter().map(|arg| argument(case, arg)), "\n            ");
        let [global, local, offset] = [range.global, range.local, range.offset].map(|sizes| joined(sizes, ", "));
        put!(body, "    run(&(Step){{\n        .kernel = {kernel},\n        .arguments = {arguments},");
        put!(
            body,
            "        .dimensions = {}, .global = {{{global}}}, .local = {{{local}}}, .offset = {{{offset}}},",
            range.dimensions
        );
        if !case.requires.subgroup_sizes.is_empty() {
            put!(body, "        .subgroup_sizes = {},", list("uint32_t", &case.requires.subgroup_sizes, " "));
        }
        put!(body, "    }});");
    }
    Ok(body)
}

fn check(need: &Need) -> Option<String> {
    let what = string(&need.to_string());
    Some(match need {
        Need::Spirv(version) => {
            format!("need(\"{}\")", joined((version.1..=6).map(|minor| format!("SPIR-V_1.{minor}")), "|"))
        }
        Need::Feature(_) => format!("need({what})"),
        Need::Capability(capability) => {
            let features = BROUGHT.iter().filter(|row| row.1.contains(capability)).map(|row| row.0);
            format!("need_capability({}, {what}, \"{}\")", *capability as u32, joined(features, "|"))
        }
        Need::Extension(name) => {
            let features = BROUGHT.iter().filter(|row| row.2 == Some(name)).map(|row| row.0);
            format!("need_extension({what}, \"{}\")", joined(features, "|"))
        }
        Need::Limit(Limit::WorkgroupSize(axis), size) => {
            format!("need_that(((size_t *)query(CL_DEVICE_MAX_WORK_ITEM_SIZES, NULL))[{axis}] >= {size}, {what})")
        }
        Need::Limit(Limit::WorkgroupMemory, bytes @ 1..) => {
            format!("need_that(number(CL_DEVICE_LOCAL_MEM_SIZE) >= {bytes}, {what})")
        }
        // Each image checks its format, and each step the size of its workgroups.
        _ => return None,
    })
}

fn image(data: &str, shape: &Image) -> Result<String> {
    if shape.levels > 1 {
        return Err(Error::Unwritable("the C host has no OpenCL images with several levels".to_owned()));
    }
    let (encoding, width) = (shape.format.encoding, shape.format.encoding.storage().width());
    let data_type = match (encoding, encoding.sampled().is_int(), encoding.storage().is_signed()) {
        (Encoding::Float16, ..) => "HALF_FLOAT".to_owned(),
        (Encoding::Float32, ..) => "FLOAT".to_owned(),
        (_, true, is_signed) => format!("{}SIGNED_INT{width}", if is_signed { "" } else { "UN" }),
        (_, false, is_signed) => format!("{}NORM_INT{width}", if is_signed { "S" } else { "U" }),
    };
    let [width, height, depth] = shape.extent;
    Ok(format!(
        "image({data}, (cl_image_format){{CL_{}, CL_{data_type}}}, (cl_image_desc){{\n        \
         .image_type = CL_MEM_OBJECT_IMAGE{}D{},\n        \
         .image_width = {width}, .image_height = {height}, .image_depth = {depth}, .image_array_size = {}}})",
        shape.format.channels.to_string().to_uppercase(),
        shape.dimension.axes(),
        if shape.layers.is_some() { "_ARRAY" } else { "" },
        shape.layers.unwrap_or(1),
    ))
}

fn sampler(settings: &Sampler) -> Result<String> {
    let addressing = match settings.addressing[0] {
        Addressing::MirrorClampToEdge => {
            return Err(Error::Unwritable("OpenCL has no mirror-clamp-to-edge".to_owned()));
        }
        Addressing::ClampToBorder => "CLAMP".to_owned(),
        other => other.to_string().to_uppercase().replace('-', "_"),
    };
    Ok(format!(
        "sampler({}, CL_ADDRESS_{addressing}, CL_FILTER_{})",
        settings.normalized,
        settings.mag.to_string().to_uppercase()
    ))
}

fn argument(case: &Case, argument: &Argument) -> String {
    match argument {
        Argument::Resource(resource) => format!("{{.resource = &{}}}", name(case, *resource)),
        Argument::Value(bytes) => {
            format!("{{.value = (const uint8_t[]){{{}}}, .size = {}}}", joined(bytes, ", "), bytes.len())
        }
        Argument::Local(size) => format!("{{.size = {size}}}"),
    }
}
