//! The bug store, its life cycle, the JSON API and the corpus. Nothing here loads a driver or runs a case.

pub mod corpus;
mod db;
mod described;
mod error;
pub mod export;
pub mod features;
pub mod http;
pub mod limits;
pub mod markdown;
mod model;
mod schema;
mod store;

pub use error::*;
pub use model::*;
pub use store::*;
