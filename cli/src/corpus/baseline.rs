//! Known failures: lines of `FILE TARGET [VERDICT]`.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};
use dissent_case::Verdict;
use glob::Pattern;

use super::Line;

#[derive(Default)]
pub struct Baseline(Vec<Rule>);

struct Rule {
    file: Pattern,
    target: Pattern,
    /// `None` for any.
    verdict: Option<Verdict>,
}

impl Baseline {
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let rules =
            lines.map(|(line, number)| Rule::parse(line).with_context(|| format!("{}:{number}", path.display())));
        rules.filter_map(Result::transpose).collect::<Result<_>>().map(Self)
    }

    /// Whether `verdict` is a known failure; or, if it is no failure, whether one was expected.
    pub fn lists(&self, file: &str, target: &str, verdict: Verdict) -> bool {
        let fits = |rule: &Rule| !verdict.is_divergence() || rule.verdict.is_none_or(|known| known == verdict);
        self.0.iter().any(|rule| fits(rule) && rule.file.matches(file) && rule.target.matches(target))
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Option<Self>> {
        let words: Vec<&str> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let (file, target, verdict) = match words[..] {
            [] => return Ok(None),
            [file, target] => (file, target, None),
            [file, target, word] if word.parse().is_ok_and(Verdict::is_divergence) => (file, target, word.parse().ok()),
            _ => {
                bail!("a line is `FILE TARGET`, and perhaps a failing verdict such as `crash`; a comment starts with #")
            }
        };
        Ok(Some(Self { file: Pattern::new(file)?, target: Pattern::new(target)?, verdict }))
    }
}

pub fn write(lines: &[Line]) -> String {
    let word = |name: &str| Pattern::escape(name).replace(char::is_whitespace, "?").replace('#', "[#]");
    let failures = lines.iter().filter(|line| line.verdict.is_divergence());
    let rules = failures.map(|line| format!("{} {} {}\n", word(&line.name), word(&line.target), line.verdict));
    format!("# Known failures: file, target, verdict.\n{}", rules.collect::<String>())
}
