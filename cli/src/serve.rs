//! `dissent serve`.

use std::net::TcpListener;

use anyhow::{Context, Result, ensure};
use dissent_service::http::{Access, Server};
use signal_hook::{consts, iterator::Signals};

use crate::{Status, output, sink::DatabaseArgs};

#[derive(clap::Args)]
pub struct Args {
    /// Any address but loopback needs tokens. Port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
    /// Ask for tokens on loopback too: behind a proxy, or on a machine that others use
    #[arg(long)]
    require_tokens: bool,
    #[command(flatten)]
    database: DatabaseArgs,
}

pub fn main(args: &Args) -> Result<Status> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing_subscriber::filter::LevelFilter::ERROR)
        .init();
    let store = args.database.open()?;
    let listener = TcpListener::bind(&args.listen)
        .with_context(|| format!("cannot listen on {} (choose another HOST:PORT with --listen)", args.listen))?;
    let address = listener.local_addr()?;
    let access = if args.require_tokens || !address.ip().is_loopback() { Access::Tokens } else { Access::Local };
    ensure!(
        access == Access::Local || !store.tokens()?.is_empty(),
        "serving on {address} needs tokens, and there is none: make one with `dissent token create NAME --role triage`"
    );
    let mut signals = Signals::new([consts::SIGINT, consts::SIGTERM])?;
    let _server = Server::start(listener, store, access, dissent_dashboards::pages())?;
    output::line(format_args!("Serving on http://{address}"))?;
    signals.forever().next();
    Ok(Status::Clean)
}
