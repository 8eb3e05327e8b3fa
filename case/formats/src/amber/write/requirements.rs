//! What a script asks of a device. Amber knows only some features by name; for the rest it gets their extension.

use std::collections::BTreeSet;

use dissent_case::{Case, Need, vulkan::FEATURE_STRUCTS};

use crate::{
    amber::vocabulary::{RENAMED_FEATURES, name_of},
    writing::{brings, comment, joined, vulkan_features},
};

/// The prefix that Amber gives each of these features.
const PREFIXED: &[(&str, &[&str])] = &[
    ("VariablePointerFeatures", &["variablePointers", "variablePointersStorageBuffer"]),
    ("Float16Int8Features", &["shaderFloat16", "shaderInt8"]),
    ("Storage8BitFeatures", &["storageBuffer8BitAccess", "uniformAndStorageBuffer8BitAccess", "storagePushConstant8"]),
    (
        "Storage16BitFeatures",
        &[
            "storageBuffer16BitAccess",
            "uniformAndStorageBuffer16BitAccess",
            "storagePushConstant16",
            "storageInputOutput16",
        ],
    ),
    ("SubgroupSizeControl", &["subgroupSizeControl", "computeFullSubgroups"]),
    ("ShaderSubgroupExtendedTypesFeatures", &["shaderSubgroupExtendedTypes"]),
];

fn line(feature: &str) -> String {
    let is_float_control =
        ["shaderDenorm", "shaderRoundingMode", "shaderSignedZero"].iter().any(|start| feature.starts_with(start));
    let structure = FEATURE_STRUCTS.iter().position(|structure| brings(structure, feature));
    let prefix = PREFIXED.iter().find(|(_, features)| features.contains(&feature));
    match (
        name_of(RENAMED_FEATURES, feature),
        prefix,
        structure.map(|position| (position, FEATURE_STRUCTS[position].extension)),
    ) {
        ("", Some((prefix, _)), _) => format!("DEVICE_FEATURE {prefix}.{feature}\n"),
        ("", _, Some((0, _))) => format!("DEVICE_FEATURE {feature}\n"),
        ("", _, Some((_, Some(extension)))) if extension != feature => {
            format!("DEVICE_EXTENSION {extension} # with {feature} on\n")
        }
        ("", ..) if !feature.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            comment("#", &format!("Needs {feature}."))
        }
        ("", ..) if is_float_control => format!("DEVICE_PROPERTY FloatControlsProperties.{feature}\n"),
        ("", ..) if feature.starts_with("VK_") && !feature.starts_with("VK_VERSION") => {
            format!("DEVICE_EXTENSION {feature}\n")
        }
        ("", ..) => format!("# Needs {feature}.\n"),
        (renamed, ..) => format!("DEVICE_FEATURE {renamed}\n"),
    }
}

pub fn write(case: &Case, needs: &[Need]) -> String {
    let mut lines = BTreeSet::new();
    for need in needs {
        let Some(features) = vulkan_features(need) else { continue };
        // Where one of several will do, the case's other needs say which.
        let is_stated =
            |feature: &String| needs.iter().any(|other| matches!(other, Need::Feature(name) if name == feature));
        match features.iter().find(|feature| is_stated(feature)).or(features.first()) {
            Some(feature) if feature == "VK_VERSION_1_1" => {}
            Some(feature) => _ = lines.insert(line(feature)),
            None => _ = lines.insert(comment("#", &format!("Needs {need}."))),
        }
    }
    let sizes = &case.requires.subgroup_sizes;
    if !sizes.is_empty() {
        lines.extend([
            line("subgroupSizeControl"),
            format!("# Holds at a subgroup size of {}.\n", joined(sizes, " or ")),
        ]);
    }
    lines.into_iter().collect()
}
