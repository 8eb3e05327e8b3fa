//! The calls into `vulkan.c` that run a case.

use dissent_case::{
    Binding, Case, Descriptor, Format, FormatUse, Image, Index, Inputs, Limit, Need, PipelineId, ResourceId,
    ResourceKind, Sampler, Scalar, Step,
    vulkan::{self, FEATURE_STRUCTS, ImageUsage, PLAIN_EXTENSIONS},
};

use super::{code, constants, copy, data_arguments, list, name, string};
use crate::{
    Error,
    error::Result,
    writing::{brings, joined, put, vulkan_features},
};

/// Appends what `main` refers to, and returns its statements.
pub fn body(case: &Case, needs: &[Need], out: &mut String) -> Result<String> {
    *out += &features(needs);
    let mut body = "    open_device(wanted, features, COUNT(features));\n".to_owned();
    let mut checks: Vec<String> = Vec::new();
    for need in needs {
        checks.extend(check(need)?.filter(|check| !checks.contains(check)));
    }
    checks.iter().for_each(|check| put!(body, "    {check};"));
    let sizes = &case.requires.subgroup_sizes;
    if !sizes.is_empty() {
        let what = format!("a subgroup size of {}", joined(sizes, " or "));
        put!(body, "    need_subgroup_size({}, {});", string(&what), list("uint32_t", sizes, " "));
    }

    put!(body);
    let usages = vulkan::image_usages(case);
    let indices: Vec<Index> = case.modules.iter().map(Index::new).collect();
    let pairs = |step: &Step| Some(vulkan::sampled_pairs(&indices[case[step.pipeline()?].module.0], step.inputs()?));
    let pairs = case.steps.iter().filter_map(pairs).flatten().collect();
    for (id, resource) in (0..).map(ResourceId).zip(&case.resources) {
        let made = match (&resource.kind, usages.get(&id)) {
            (ResourceKind::Sampler(settings), _) => sampler(settings, vulkan::has_integer_border(case, &pairs, id)),
            (ResourceKind::Image(shape), Some(&usage)) => image(&data_arguments(case, id), shape, usage)?,
            _ => format!("buffer({})", data_arguments(case, id)),
        };
        put!(out, "Resource {};", name(case, id));
        put!(body, "    {} = {made};", name(case, id));
    }

    let mut has_vertex_shader = vec![false; case.pipelines.len()];
    for step in &case.steps {
        put!(body);
        body.extend(copy(case, step));
        let (Some(pipeline), Some(inputs)) = (step.pipeline(), step.inputs()) else { continue };
        body += &start_step(case, pipeline, inputs)?;
        if let Step::Dispatch { groups, .. } = step {
            let workgroup = case[pipeline].workgroup_size(&indices[case[pipeline].module.0]).unwrap_or([1; 3]);
            let (groups, workgroup, full) =
                (joined(groups, ", "), joined(workgroup, ", "), case[pipeline].full_subgroups);
            put!(body, "        .groups = {{{groups}}}, .workgroup = {{{workgroup}}}, .full_subgroups = {full},");
        }
        if let Step::Draw { attachments, rect, .. } = step {
            let vertex = format!("vertex{}", pipeline.0);
            if !std::mem::replace(&mut has_vertex_shader[pipeline.0], true) {
                *out += &code(&vertex, &case[pipeline].vertex_module());
            }
            let attached = attachments.iter().map(|&attachment| format!("&{}", name(case, attachment)));
            put!(body, "        .vertex_code = {vertex}, sizeof {vertex},");
            put!(body, "        .attachments = {{{}}},", joined(attached.chain(["NULL".to_owned()]), ", "));
            put!(body, "        .rectangle = {{{{{}, {}}}, {{{}, {}}}}},", rect.x, rect.y, rect.width, rect.height);
        }
        put!(body, "    }});");
    }
    Ok(body)
}

/// The core feature structures, the one that pins subgroup sizes, and those that the case has a use for.
fn features(needs: &[Need]) -> String {
    let mut wanted: Vec<String> = needs.iter().filter_map(vulkan_features).flatten().collect();
    wanted.push("subgroupSizeControl".to_owned());
    let mut out = "\nFeatures features[] = {\n".to_owned();
    for row in
        FEATURE_STRUCTS.iter().filter(|row| row.extension.is_none() || wanted.iter().any(|name| brings(row, name)))
    {
        let extension = row.extension.map_or("NULL".to_owned(), string);
        put!(
            out,
            "    {{.type = {}, .core = {}, .extension = {extension}, .names = {{",
            row.structure_type,
            row.core.unwrap_or(0)
        );
        let names: Vec<String> =
            row.features.iter().map(|(position, name)| format!("[{position}] = \"{name}\"")).collect();
        put!(out, "{}    }}}},", crate::writing::rows(&names, 2, "        ", ","));
    }
    for extension in PLAIN_EXTENSIONS.iter().filter(|extension| wanted.iter().any(|name| name == *extension)) {
        put!(out, "    {{.extension = \"{extension}\"}},");
    }
    out + "};\n\n"
}

fn format(format: Format) -> Result<String> {
    let (_, name) =
        vulkan::format(format).ok_or_else(|| Error::Unwritable(format!("Vulkan has no format {format}")))?;
    Ok(format!("VK_FORMAT_{name}"))
}

fn check(need: &Need) -> Result<Option<String>> {
    let what = string(&need.to_string());
    Ok(Some(match (need, vulkan_features(need)) {
        (_, Some(names)) if names.is_empty() => {
            return Err(Error::Unwritable(format!("the case needs {need}, which the C host cannot ask of Vulkan")));
        }
        (_, Some(names)) => format!("need({})", string(&names.join("|"))),
        (&Need::Format(of, FormatUse::TexelBuffer), _) => {
            format!(
                "need_format({}, 0, VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT | VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT, {what})",
                format(of)?
            )
        }
        (&Need::Format(of, usage), _) => {
            let feature = match usage {
                FormatUse::Linear => "SAMPLED_IMAGE_FILTER_LINEAR",
                FormatUse::Storage => "STORAGE_IMAGE",
                FormatUse::Attachment => "COLOR_ATTACHMENT",
                _ => "SAMPLED_IMAGE",
            };
            format!("need_format({}, VK_FORMAT_FEATURE_{feature}_BIT, 0, {what})", format(of)?)
        }
        (&Need::Limit(limit, value), _) if value != 0 => {
            let field = match limit {
                Limit::WorkgroupInvocations => "ComputeWorkGroupInvocations",
                Limit::WorkgroupSize(axis) => &format!("ComputeWorkGroupSize[{axis}]"),
                Limit::WorkgroupMemory => "ComputeSharedMemorySize",
                Limit::PushConstants => "PushConstantsSize",
                Limit::Attachments => "ColorAttachments",
                Limit::TexelOffset => "TexelOffset",
                Limit::GatherOffset => "TexelGatherOffset",
            };
            let (end, holds) = if value < 0 { ("min", "<=") } else { ("max", ">=") };
            format!("need_that(limits.{end}{field} {holds} {value}, {what})")
        }
        // Each step checks that its subgroups can be full.
        _ => return Ok(None),
    }))
}

fn image(data: &str, shape: &Image, usage: ImageUsage) -> Result<String> {
    let (axes, array) = (shape.dimension.axes(), if shape.layers.is_some() { "_ARRAY" } else { "" });
    let uses = [(usage.sampled, "SAMPLED"), (usage.storage, "STORAGE"), (usage.attachment, "COLOR_ATTACHMENT")];
    let uses = uses.iter().filter(|(is_used, _)| *is_used).map(|(_, name)| format!("VK_IMAGE_USAGE_{name}_BIT"));
    Ok(format!(
        "image({data}, {}, VK_IMAGE_VIEW_TYPE_{axes}D{array}, (VkImageCreateInfo){{\n        \
         .imageType = VK_IMAGE_TYPE_{axes}D, .format = {}, .extent = {{{}}},\n        \
         .mipLevels = {}, .arrayLayers = {}, .usage = {}}})",
        shape.format.texel_bytes(),
        format(shape.format)?,
        joined(shape.extent, ", "),
        shape.levels,
        shape.layers.unwrap_or(1),
        joined(uses, " | "),
    ))
}

fn sampler(settings: &Sampler, has_integer_border: bool) -> String {
    let shouted = |name: String| name.to_uppercase().replace('-', "_");
    let mut fields = vec![
        format!(".magFilter = VK_FILTER_{}", shouted(settings.mag.to_string())),
        format!(".minFilter = VK_FILTER_{}", shouted(settings.min.to_string())),
        format!(".borderColor = VK_BORDER_COLOR_{}", vulkan::border_color(settings.border, has_integer_border).1),
    ];
    let address =
        |(axis, mode)| format!(".addressMode{axis} = VK_SAMPLER_ADDRESS_MODE_{}", vulkan::address_mode(mode).1);
    fields.extend("UVW".chars().zip(settings.addressing).map(address));
    fields.extend(
        settings
            .compare
            .map(|op| format!(".compareEnable = true, .compareOp = VK_COMPARE_OP_{}", shouted(op.to_string()))),
    );
    fields.push(if settings.normalized {
        let [least, most] = [settings.min_lod, settings.max_lod].map(|lod| lod.clamp(-1e9, 1e9));
        format!(
            ".mipmapMode = VK_SAMPLER_MIPMAP_MODE_{}, .minLod = {least:?}f, .maxLod = {most:?}f",
            shouted(settings.mipmap.to_string())
        )
    } else {
        ".unnormalizedCoordinates = true".to_owned()
    });
    format!("sampler((VkSamplerCreateInfo){{\n        {}}})", fields.join(",\n        "))
}

fn binding(case: &Case, bound: &Binding) -> Result<String> {
    let point = |field: &str, resource| format!(".{field} = &{}", name(case, resource));
    let target = match bound.descriptor {
        Descriptor::Storage(view) | Descriptor::Uniform(view) if view.offset == 0 && view.size.is_none() => {
            point("resource", view.buffer)
        }
        Descriptor::Storage(view) | Descriptor::Uniform(view) => {
            format!("{}, .offset = {}, .size = {}", point("resource", view.buffer), view.offset, view.size.unwrap_or(0))
        }
        Descriptor::StorageTexels(buffer, of) | Descriptor::UniformTexels(buffer, of) => {
            format!("{}, .format = {}", point("resource", buffer), format(of)?)
        }
        Descriptor::StorageImage(image) | Descriptor::SampledImage(image) => point("resource", image),
        Descriptor::Sampler(sampler) => point("sampler", sampler),
        Descriptor::Combined { image, sampler } => {
            format!("{}, {}", point("resource", image), point("sampler", sampler))
        }
    };
    let ty = vulkan::descriptor_type(&bound.descriptor).1;
    Ok(format!("{{{}, {}, {}, VK_DESCRIPTOR_TYPE_{ty}, {target}}}", bound.set, bound.binding, bound.element))
}

/// What dispatches and draws have in common.
fn start_step(case: &Case, pipeline: PipelineId, inputs: &Inputs) -> Result<String> {
    let (pipeline, mut out) = (&case[pipeline], "    run(&(Step){\n".to_owned());
    put!(out, "        .code = module{0}, sizeof module{0}, .entry = {1},", pipeline.module.0, string(&pipeline.entry));
    if !pipeline.specialization.is_empty() {
        let sizes = vulkan::specialization(pipeline).zip(&pipeline.specialization);
        put!(
            out,
            "        .constants = {},",
            constants(sizes.map(|((id, bytes), constant)| (id, bytes.len(), constant.bits)))
        );
    }
    let mut bindings: Vec<&Binding> = inputs.bindings.iter().collect();
    bindings.sort_by_key(|bound| (bound.set, bound.binding, bound.element));
    let bindings = bindings.into_iter().map(|bound| binding(case, bound)).collect::<Result<Vec<_>>>()?;
    put!(out, "        .bindings = {},", list("Binding", bindings, "\n            "));
    if !inputs.push_constants.is_empty() {
        let words = inputs.push_constants.chunks(4).map(|word| format!("{:#x}", Scalar::U32.read(word)));
        put!(out, "        .push = {},", list("uint32_t", words, " "));
    }
    Ok(out)
}
