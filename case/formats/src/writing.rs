//! What the writers share.

use dissent_case::{Case, Need, vulkan};

use crate::{Error, error::Result};

/// Appends a formatted line to a `String`.
macro_rules! put {
    ($out:expr) => {
        $out.push('\n')
    };
    ($out:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $out.extend([line.as_str(), "\n"]);
    }};
}
pub(crate) use put;

/// A user's text as line comments that nothing in it can end or extend.
pub fn comment(marker: &str, text: &str) -> String {
    let line = |line: &str| {
        let is_plain = |c: char| c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
        let plain: String = line.chars().map(|c| if is_plain(c) { c } else { ' ' }).collect();
        // A backslash at the end would join the next line, and C reads `??/` as one.
        let plain = plain.replace("??", "? ? ");
        let end = if plain.trim_end().ends_with('\\') { "." } else { "" };
        format!("{}{end}\n", format!("{marker} {plain}").trim_end())
    };
    text.lines().map(line).collect()
}

pub fn joined(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Lays values out `width` to a line.
pub fn rows(values: &[String], width: usize, indent: &str, end: &str) -> String {
    let row = |row: &[String]| format!("{indent}{}{end}\n", row.join(&format!("{end} ")));
    values.chunks(width).map(row).collect()
}

/// What a sound case needs, if any device may run it.
pub fn needs(case: &Case) -> Result<Vec<Need>> {
    case.check()?;
    let needs = case.needs();
    match needs.iter().find(|need| matches!(need, Need::Never(_))) {
        Some(never) => Err(Error::Unwritable(format!("no device may run the case: it needs {never}"))),
        None => Ok(needs),
    }
}

/// The Vulkan features of which any one meets a need, if that is a matter of features. None may be known.
pub fn vulkan_features(need: &Need) -> Option<Vec<String>> {
    let owned = |names: Option<&[&str]>| names.unwrap_or_default().iter().map(|&name| name.to_owned()).collect();
    Some(match need {
        Need::Spirv(version) => {
            vec![vulkan::version_feature([1, 1, 1, 1, 2, 2].get(usize::from(version.1)).map_or(3, |&minor| minor))]
        }
        Need::Capability(capability) => {
            owned(vulkan::CAPABILITIES.iter().find(|row| row.0 == *capability).map(|row| row.1))
        }
        Need::Extension(name) => owned(vulkan::EXTENSIONS.iter().find(|row| row.0 == name).map(|row| row.1)),
        Need::Feature(name) => vec![name.to_string()],
        _ => return None,
    })
}

/// Whether a structure has the feature, or belongs to the extension, of that name.
pub fn brings(structure: &vulkan::FeatureStruct, name: &str) -> bool {
    structure.extension == Some(name) || structure.features.iter().any(|&(_, feature)| feature == name)
}
