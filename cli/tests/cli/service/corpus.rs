//! `dissent corpus` and `dissent bugs export`.

use std::{fs, process::Command};

use super::tool;
use crate::sandbox::Sandbox;

fn xpath(sandbox: &Sandbox, expression: &str) -> String {
    let output = Command::new("xmllint").args(["--xpath", expression]).arg(sandbox.path("junit.xml")).output().unwrap();
    assert!(output.status.success(), "{}", sandbox.read("junit.xml"));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn an_exported_bug_and_corpus_replay_against_a_baseline() {
    let sandbox = tool::with_bug();
    sandbox.expect(2, "bugs export 9 --out bug");
    let written = sandbox.expect(0, "bugs export 1 --out bug").stdout;
    assert!(["case", "amber", "c", "spvasm", "md"].iter().all(|kind| written.contains(&format!("bug/bug-1.{kind}\n"))));
    let report = sandbox.read("bug/bug-1.md");
    for part in ["Driver: tool", "| allowed | actual |", "Why the case is defined", "run bug-1.case --target tool"] {
        assert!(report.contains(part), "{part} in {report}");
    }
    sandbox.expect(1, "run bug/bug-1.amber --target tool");

    sandbox.expect(0, "corpus export -o none.tar.gz --state fixed");
    assert!(sandbox.expect(2, "corpus replay none.tar.gz --target tool").stderr.contains("holds no repro"));
    sandbox.expect(0, "corpus export -o all.tar.gz");
    let lines = sandbox.expect(1, "corpus replay all.tar.gz --target tool --target interpreter --json").lines();
    let verdicts: Vec<_> = lines.iter().map(|line| [&line["file"], &line["target"], &line["verdict"]]).collect();
    assert_eq!(verdicts, [["bug-1.case", "interpreter", "agree"], ["bug-1.case", "tool", "wrong-result"]]);

    fs::copy(sandbox.path("bug/bug-1.case"), sandbox.path("bug/#a <&\"[1]\u{1}.case")).unwrap();
    let replay = |status, options| {
        sandbox.expect(status, &format!("corpus replay bug --target tool --junit junit.xml {options}"))
    };
    replay(1, "--write-baseline known.txt");
    assert_eq!(
        xpath(&sandbox, "concat(//testsuite/@failures, count(//failure), //testcase/@name)"),
        "22#a <&\"[1]\u{fffd}.case"
    );
    sandbox.write("known.txt", format!("\u{feff}{}\r\n", sandbox.read("known.txt").replace('\n', "\r\n")));
    replay(0, "--baseline known.txt");
    assert_eq!(xpath(&sandbox, "concat(count(//failure), count(//skipped))"), "02");
    sandbox.write("other.txt", "* tool crash # but it is a wrong result\n");
    replay(1, "--baseline other.txt");
    sandbox.write("bad.txt", "\n* tool broken\n");
    assert!(replay(2, "--baseline bad.txt").stderr.contains("bad.txt:2: a line is"));

    tool::install(&sandbox, "1.1", "");
    assert!(replay(0, "--baseline known.txt").stdout.contains("can leave the baseline"));
    sandbox.write("bug/broken.case", "dissent-case 1\nnonsense\n");
    replay(2, "");
    assert_eq!(xpath(&sandbox, "concat(count(//testcase), count(//error))"), "31");
}
