//! `dissent token`.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use dissent_service::Role;

use crate::{
    Status,
    output::{self, row},
    sink::DatabaseArgs,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a new token. Only its hash is stored
    Create {
        /// Who or what holds it, as a bug's history will say
        name: String,
        /// Each role may do all that those before it may
        #[arg(long, value_parser = PossibleValuesParser::new(["read", "report", "triage"]).try_map(|name| name.parse::<Role>()))]
        role: Role,
    },
    /// List the tokens, without their secrets
    List {
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// End a token and its browser sessions at once
    Revoke { name: String },
}

pub fn main(args: &Args) -> Result<Status> {
    let store = args.database.open()?;
    match &args.command {
        Command::Create { name, role } => output::line(store.create_token(name, *role)?)?,
        Command::Revoke { name } => store.revoke_token(name)?,
        Command::List { json: true } => store.tokens()?.iter().try_for_each(output::json)?,
        Command::List { json: false } => {
            let mut rows = vec![row([&"name", &"role", &"state"])];
            for token in store.tokens()? {
                rows.push(row([&token.name, &token.role, &token.revoked.map_or("live", |_| "revoked")]));
            }
            output::line(output::table(&rows))?;
        }
    }
    Ok(Status::Clean)
}
