//! The commands that store, serve and replay bugs.

mod browser;
mod corpus;
mod crashes;
mod mock;
mod nightly;
mod remote;
mod server;
mod tool;
