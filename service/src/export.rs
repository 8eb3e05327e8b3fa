//! A bug as files: its `.case`, the forms that run without dissent, and a report to paste.

use dissent_case::{
    Case, Verdict,
    report::{BugId, ComparedValue, TargetKind},
    text::disassemble_numbered,
};
use dissent_formats::{write_amber, write_c};

use crate::{
    BugDetail, Error, Evidence, Result,
    markdown::{block, inline, table},
};

/// A longer case is attached to a report, not pasted into it.
const PASTED_CASE: usize = 16 << 10;
const SHOWN_VALUES: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub name: String,
    pub text: String,
}

impl File {
    pub fn new(bug: BugId, extension: &str, text: String) -> Self {
        Self { name: format!("bug-{bug}.{extension}"), text }
    }

    pub fn extension(&self) -> &str {
        self.name.rsplit_once('.').map_or("", |(_, extension)| extension)
    }
}

impl Evidence {
    pub fn case(&self) -> Result<Case> {
        self.repro.case.parse().map_err(|error| Error::Database(format!("a stored repro cannot be read: {error}")))
    }
}

impl BugDetail {
    pub fn require_evidence(&self) -> Result<&Evidence> {
        self.evidence.as_ref().ok_or_else(|| Error::NotFound(format!("repro of bug {}", self.bug.id)))
    }
}

/// The form of `case` that runs without dissent: Amber for Vulkan, and C for OpenCL or where Amber cannot say it.
pub fn standalone(bug: BugId, case: &Case) -> Option<File> {
    let amber = write_amber(case).map(|text| File::new(bug, "amber", text));
    amber.or_else(|_| write_c(case).map(|text| File::new(bug, "c", text))).ok()
}

/// The `.case`, and each other form that the repro can take. A tool's developers get the bare module too.
pub fn forms(bug: BugId, evidence: &Evidence) -> Result<Vec<File>> {
    let case = evidence.case()?;
    let assembly = match (&case.modules[..], evidence.target.kind) {
        ([module], TargetKind::Tool) => Some(disassemble_numbered(module)),
        _ => None,
    };
    let forms = [
        ("case", Some(evidence.repro.case.clone())),
        ("amber", write_amber(&case).ok()),
        ("c", write_c(&case).ok()),
        ("spvasm", assembly),
    ];
    Ok(forms.into_iter().filter_map(|(extension, text)| Some(File::new(bug, extension, text?))).collect())
}

/// The repro's forms, and the report.
pub fn files(detail: &BugDetail) -> Result<Vec<File>> {
    let mut files = forms(detail.bug.id, detail.require_evidence()?)?;
    files.push(report(detail, &files)?);
    Ok(files)
}

/// The command that runs the downloaded repro where it failed.
pub fn command(bug: BugId, target: &str) -> String {
    let is_plain = target.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/+".contains(c));
    match is_plain && !target.starts_with('-') {
        true => format!("dissent run bug-{bug}.case --target {target}"),
        false => format!("dissent run bug-{bug}.case --target='{}'", target.replace('\'', r"'\''")),
    }
}

/// The Markdown report, which tells how to run each of `attached`.
pub fn report(detail: &BugDetail, attached: &[File]) -> Result<File> {
    let BugDetail { bug, results, .. } = detail;
    let Evidence { target, repro, .. } = detail.require_evidence()?;
    let mut text = format!("# {}\n\n", inline(&bug.title));
    let mut section = |title: &str, body: String| text += &format!("## {title}\n\n{body}\n");

    let facts = [("Driver", &target.family), ("Version", &target.version), ("Build", &target.build)];
    let settings = target.settings.iter().map(|(name, value)| (name.as_str(), value));
    let facts = facts.into_iter().chain(repro.pass.iter().map(|pass| ("Pass that breaks it", pass))).chain(settings);
    let facts = facts.map(|(name, value)| format!("- {}: {}\n", inline(name), inline(value)));
    section("Where", facts.collect());

    let mut symptom = format!("{}\n", symptom(bug.verdict));
    if let Some(culprit) = repro.culprit {
        symptom += &format!("The first instruction that goes wrong is `%{culprit}`.\n");
    }
    let wrong: Vec<&ComparedValue> = repro.values.iter().filter(|value| value.wrong).collect();
    if !wrong.is_empty() {
        let rows = wrong.iter().take(SHOWN_VALUES).map(|value| {
            let invocation = value.invocation.map(|number| number.to_string()).unwrap_or_default();
            let ComparedValue { resource, offset, scalar, allowed, actual, .. } = value;
            [resource.clone(), offset.to_string(), invocation, scalar.to_string(), allowed.clone(), actual.clone()]
        });
        symptom += "\n";
        symptom += &table(["resource", "byte", "invocation", "type", "allowed", "actual"], rows);
        if wrong.len() > SHOWN_VALUES {
            symptom += &format!("\n{} more wrong values are left out.\n", wrong.len() - SHOWN_VALUES);
        }
    }
    section("What happens", symptom);
    if !repro.backtrace.is_empty() {
        section("Backtrace", block(&repro.backtrace.join("\n")));
    }
    if !repro.log.trim().is_empty() {
        section("Log", block(&repro.log));
    }

    let mut commands = vec![command(bug.id, &target.name)];
    commands.extend(attached.iter().filter_map(|file| standalone_command(&file.name, target.kind)));
    section("How to reproduce", block(&commands.join("\n")));

    let mut defined = format!(
        "dissent's reference interpreter (version {}) ran every invocation to its end and met no undefined behaviour: \
         no access out of bounds, data race, divergent barrier, division by zero or conversion that overflows. No \
         branch, address or divisor depends on a value that is undefined or left to the device, and no such value is \
         compared. Floats are held to the precision that the API's specification promises.\n",
        repro.reference
    );
    defined.extend(repro.caveats.iter().map(|caveat| format!("\n**Mind:** {}\n", inline(caveat))));
    section("Why the case is defined", defined);

    let rows = results.iter().map(|result| {
        let target = &result.build.target;
        [target.name.clone(), target.version.clone(), result.verdict.to_string()]
    });
    section("Who is affected", table(["target", "version", "verdict"], rows));
    if repro.case.len() <= PASTED_CASE {
        section(&format!("The case ({} instructions)", repro.instructions), block(&repro.case));
    }
    Ok(File::new(bug.id, "md", format!("{}\n", text.trim_end())))
}

/// What the target does wrong, in a sentence.
pub fn symptom(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Crash => "The target crashes on a valid module.",
        Verdict::Timeout => "The target does not finish a case that terminates.",
        Verdict::Rejected => "The target refuses a valid module.",
        Verdict::InvalidOutput => "The tool turns a valid module into one that is not valid.",
        Verdict::Flaky => "The target diverged once, and not again in a fresh process.",
        _ => "The target gives a result that the specification does not allow.",
    }
}

fn standalone_command(name: &str, kind: TargetKind) -> Option<String> {
    let (stem, extension) = name.rsplit_once('.')?;
    let command = match (extension, kind) {
        ("amber", TargetKind::Vulkan) => format!("amber {name}"),
        ("c", TargetKind::Vulkan) => format!("cc {name} -lvulkan -lm -o {stem} && ./{stem}"),
        ("c", TargetKind::OpenCl) => format!("cc {name} -lOpenCL -lm -o {stem} && ./{stem}"),
        ("ll", TargetKind::Llvm) => format!("opt -O2 {name} | lli"),
        _ => return None,
    };
    Some(format!("{command}  # without dissent"))
}
