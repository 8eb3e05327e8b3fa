//! An empty folder to run `dissent` in.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

const DISSENT: &str = env!("CARGO_BIN_EXE_dissent");

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Configures a tool target for each name, with these planted faults.
    pub fn plant(&self, tools: &[(&str, &[&str])]) {
        // The workspace's tests build it beside `dissent`.
        let program = Path::new(DISSENT).with_file_name("planted-tool");
        assert!(program.exists(), "build it with `cargo build -p dissent-lab`");
        let table = |(name, faults): &(&str, &[&str])| {
            let options: String = faults.iter().map(|fault| format!("'--fault={fault}', ")).collect();
            format!(
                "[[target]]\nname = '{name}'\nkind = 'tool'\ncommand = [{program:?}, {options}'{{in}}', '{{out}}']\n"
            )
        };
        self.write("dissent.toml", tools.iter().map(table).collect::<String>());
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(DISSENT);
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command that must end with `status`.
    #[track_caller]
    pub fn expect(&self, status: i32, arguments: &str) -> Ran {
        let ran = self.run(arguments);
        assert_eq!(ran.status, status, "dissent {arguments}\n{}\n{}", ran.stdout, ran.stderr);
        ran
    }
}

impl Ran {
    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
