//! GLSL, which `glslangValidator` compiles.

use std::{
    fs::{self, File},
    io::ErrorKind,
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use dissent_case::{Module, TextError, Version};

use crate::{Error, error::Result};

const COMPILER: &str = "glslangValidator";
const PATIENCE: Duration = Duration::from_secs(60);

/// A shader on its own. Its stage is told from what it uses.
pub fn read(source: &str) -> Result<Module> {
    let code = without_comments(source);
    let words = || code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let uses = |prefixes: &[&str]| words().any(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)));
    let stage = if uses(&["local_size_", "gl_GlobalInvocation", "gl_LocalInvocation", "gl_WorkGroup", "gl_NumWork"]) {
        "comp"
    } else if uses(&["gl_Position", "gl_VertexI", "gl_InstanceI"]) {
        "vert"
    } else if uses(&["gl_Frag", "gl_Helper"])
        || words().any(|word| matches!(word, "location" | "discard"))
        || code.split([';', '}', '\n']).any(|statement| statement.trim_start().starts_with("out "))
    {
        "frag"
    } else {
        "comp"
    };
    compile(source, stage, least_version(source).max(Version(1, 3)), &["--auto-map-bindings", "--auto-map-locations"])
}

fn without_comments(source: &str) -> String {
    let (mut code, mut rest) = (String::new(), source);
    while let Some((before, after)) = rest.split_once('/') {
        code.extend([before, " "]);
        rest = match after.as_bytes().first() {
            Some(b'/') => after.find('\n').map_or("", |end| &after[end..]),
            Some(b'*') => after[1..].split_once("*/").map_or("", |(_, rest)| rest),
            _ => after,
        };
    }
    code + rest
}

/// The oldest SPIR-V that the source's extensions compile to.
pub fn least_version(source: &str) -> Version {
    let needs = [("GL_EXT_shared_memory_block", 4), ("_shader_subgroup_", 3), ("GL_KHR_memory_scope_semantics", 3)];
    Version(1, needs.iter().find(|(extension, _)| source.contains(extension)).map_or(0, |&(_, minor)| minor))
}

pub fn compile(source: &str, stage: &str, version: Version, options: &[&str]) -> Result<Module> {
    // The compiler would open whatever path the text names.
    let joined = source.replace('\r', "").replace("\\\n", "").replace('\\', "");
    if ["GL_GOOGLE_include_directive", "GL_ARB_shading_language_include"].iter().any(|name| joined.contains(name)) {
        return Err(Error::unsupported_at(1, "GLSL that includes other files"));
    }
    let folder = tempfile::tempdir()?;
    let name = format!("shader.{stage}");
    fs::write(folder.path().join(&name), source)?;
    let log = File::create(folder.path().join("log"))?;
    let vulkan = [0, 1, 1, 1, 1, 2].get(usize::from(version.1)).unwrap_or(&3);
    let child = Command::new(COMPILER)
        .args(["--target-env", &format!("vulkan1.{vulkan}"), "--target-env", &format!("spirv{version}")])
        .args(options)
        .args(["-o", "shader.spv", &name])
        .current_dir(&folder)
        .stdin(Stdio::null())
        .stderr(log.try_clone()?)
        .stdout(log)
        .spawn();
    let status = match child {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(Error::Unsupported(TextError::new(1, format!("GLSL needs {COMPILER} on the PATH"))));
        }
        child => wait(child?)?,
    };
    if status.success() {
        return Ok(Module::from_bytes(&fs::read(folder.path().join("shader.spv"))?)?);
    }
    Err(refusal(&String::from_utf8_lossy(&fs::read(folder.path().join("log"))?), &name, status))
}

fn wait(mut child: Child) -> Result<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill()?;
    child.wait()?;
    Err(Error::at(1, format!("{COMPILER} ran past the limit of {} seconds", PATIENCE.as_secs())))
}

/// The compiler's first error, which reads `ERROR: file:line: message`.
fn refusal(log: &str, name: &str, status: ExitStatus) -> Error {
    let diagnostic = |line: &str| {
        let text = line.split_once(": ").map_or(line, |(_, text)| text);
        let placed = text.strip_prefix(name).and_then(|rest| rest.strip_prefix(':')?.split_once(": "));
        let (line, message) = placed.and_then(|(line, text)| Some((line.parse().ok()?, text))).unwrap_or((1u32, text));
        TextError::new(line as usize, format!("{COMPILER}: {}", message.trim().replace(char::is_control, " ")))
    };
    // An extension that is newer than the compiler may be only a warning, with errors further down.
    if let Some(line) = log.lines().find(|line| line.contains("extension not supported")) {
        return Error::Unsupported(diagnostic(line));
    }
    let first = log.lines().find(|line| line.starts_with("ERROR: "));
    first.map_or_else(|| Error::at(1, format!("{COMPILER} failed: {status}")), |line| diagnostic(line).into())
}
