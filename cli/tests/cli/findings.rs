//! The repros in `corpus/` stay defined and listed.

use std::{fs, path::Path};

use crate::sandbox::Sandbox;

#[test]
fn each_finding_holds_on_the_reference_and_the_jit_and_has_its_row() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (sandbox, manual) = (Sandbox::new(), fs::read_to_string(root.join("docs/findings.md")).unwrap());
    std::os::unix::fs::symlink(root.join("corpus"), sandbox.path("corpus")).unwrap();
    let lines = sandbox.expect(0, "corpus replay corpus/ --target interpreter --target llvm-19-O0 --json").lines();
    assert_eq!(lines.len(), 2 * manual.matches("](../corpus/").count());
    for line in lines {
        let name = Path::new(line["file"].as_str().unwrap()).file_name().unwrap().display().to_string();
        assert!(line["verdict"] == "agree" && manual.contains(&format!("/{name})")), "{line}");
    }
}
