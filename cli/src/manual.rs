//! `dissent completions` and `dissent man`.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use crate::{Arguments, Status};

pub fn completions(shell: clap_complete::Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "dissent", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::Clean)
}

/// One page, with a section for each command.
pub fn page() -> Result<Status> {
    let (mut command, out) = (Arguments::command().disable_help_subcommand(true), &mut io::stdout().lock());
    command.build();
    let man = Man::new(command.clone());
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    sections(&command, "DISSENT", out)?;
    Ok(Status::Clean)
}

fn sections(parent: &clap::Command, path: &str, out: &mut dyn Write) -> io::Result<()> {
    for command in parent.get_subcommands() {
        let path = format!("{path} {}", command.get_name().to_uppercase());
        let (man, mut body) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut body)?;
        man.render_description_section(&mut body)?;
        man.render_options_section(&mut body)?;
        write!(out, ".SH \"{path}\"\n{}", String::from_utf8_lossy(&body).replace("\n.SH ", "\n.SS "))?;
        sections(command, &path, out)?;
    }
    Ok(())
}
