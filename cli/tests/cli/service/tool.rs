//! A tool target named `tool`, whose builds can be swapped.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use crate::sandbox::Sandbox;

/// The options of a short campaign that meets [`FAULT`].
pub const CAMPAIGN: &str = "--target tool --profile compute --size 200 --seed 1 --cases 25 --jobs 1";
pub const FAULT: &str = "--fault=xor-as-or";

pub fn install(sandbox: &Sandbox, version: &str, fault: &str) {
    let planted = Path::new(env!("CARGO_BIN_EXE_dissent")).with_file_name("planted-tool");
    let script = format!("#!/bin/sh\n# Version {version}\nexec {planted:?} {fault} \"$@\"\n");
    sandbox.write("tool", script);
    fs::set_permissions(sandbox.path("tool"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.write("dissent.toml", "[[target]]\nname = 'tool'\nkind = 'tool'\ncommand = ['./tool', '{in}', '{out}']\n");
}

pub fn faulty() -> Sandbox {
    let sandbox = Sandbox::new();
    install(&sandbox, "1.0", FAULT);
    sandbox
}

/// The default store holds the fault as bug 1.
pub fn with_bug() -> Sandbox {
    let sandbox = faulty();
    sandbox.expect(1, &format!("fuzz {CAMPAIGN}"));
    sandbox
}
