//! `dissent bugs`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dissent_case::report::{BugId, TargetKind};
use dissent_service::{
    Bug, BugQuery,
    export::{self, File},
};

use crate::{
    Status,
    files::{self, Format},
    output::{self, row},
    sink::{StoreArgs, Tracker},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    store: StoreArgs,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a bug's report, its .case and its standalone forms to a folder
    Export {
        id: i64,
        #[arg(long, short, value_name = "DIR")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct FilterArgs {
    /// A state, `open` or `all`; or several, with commas
    #[arg(long)]
    state: Option<String>,
    /// A verdict, or `all` [default: all but flaky]
    #[arg(long)]
    verdict: Option<String>,
    /// A driver family
    #[arg(long)]
    family: Option<String>,
    /// A target on which the bug has shown, or a glob
    #[arg(long, value_name = "T")]
    target: Option<String>,
    /// What the repro uses: an API, a scalar type, an instruction, or a group such as `subgroup`
    #[arg(long)]
    feature: Option<String>,
    /// Words in the title or a signature
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
}

impl FilterArgs {
    pub fn query(&self) -> BugQuery {
        let [state, verdict, family, target, feature, q] =
            [&self.state, &self.verdict, &self.family, &self.target, &self.feature, &self.search].map(Clone::clone);
        BugQuery { state, verdict, family, target, feature, q, ..BugQuery::default() }
    }
}

pub fn main(args: &Args) -> Result<Status> {
    let tracker = args.store.open()?;
    if let Some(Command::Export { id, out }) = &args.command {
        return export(&tracker, BugId(*id), out).map(|()| Status::Clean);
    }
    let bugs = tracker.bugs(&args.filter.query())?;
    if args.json {
        bugs.iter().try_for_each(output::json)?;
    } else if bugs.is_empty() {
        eprintln!("No stored bug matches. `dissent fuzz --time 10m` looks for some.");
    } else {
        output::line(table(&bugs))?;
    }
    Ok(Status::Clean)
}

pub fn table(bugs: &[Bug]) -> String {
    let mut rows = vec![row([&"id", &"state", &"target", &"verdict", &"hits", &"size", &"title"])];
    for bug in bugs {
        let size = bug.instructions.map_or("-".to_owned(), |size| size.to_string());
        rows.push(row([&bug.id, &bug.state, &bug.target, &bug.verdict, &bug.count, &size, &bug.title]));
    }
    output::table(&rows)
}

fn export(tracker: &Tracker, id: BugId, folder: &Path) -> Result<()> {
    let detail = tracker.bug(id)?;
    let evidence = detail.require_evidence()?;
    let mut forms = export::forms(id, evidence)?;
    if evidence.target.kind == TargetKind::Llvm {
        match Format::Ll.case(&evidence.case()?) {
            Ok(text) => forms.push(File::new(id, "ll", String::from_utf8(text)?)),
            Err(error) => eprintln!("warning: the repro has no form in LLVM IR: {error:#}"),
        }
    }
    forms.push(export::report(&detail, &forms)?);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for File { name, text } in forms {
        let path = folder.join(name);
        files::save(&path, text.as_bytes())?;
        output::line(path.display())?;
    }
    Ok(())
}
