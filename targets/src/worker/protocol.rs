//! What a worker is asked and answers: each message is its length, then its `postcard` bytes.

use std::{borrow::Cow, collections::BTreeMap, io, path::PathBuf, time::Duration};

use dissent_case::{Case, Device};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Outcome, target::Backend, tool, validator::Rules};

pub const HEADER_BYTES: usize = size_of::<u64>();

#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    Probe(Backend),
    Open(Backend),
    Run {
        case: Cow<'a, Case>,
        subgroup_size: u32,
        limit: Duration,
    },
    /// Asks the JIT which pass its limit keeps from running.
    NamePass {
        case: Cow<'a, Case>,
        subgroup_size: u32,
    },
    LoadValidator(PathBuf),
    Validate {
        rules: Rules,
        module: Cow<'a, [u8]>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub answer: Answer,
    /// CPU time: of this request, without the protocol, and of the worker's whole life.
    pub inside: Duration,
    pub lifetime: Duration,
    pub peak_kib: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Probed(Probe),
    Ready,
    Outcome(Outcome),
    /// What that means depends on what the tool printed, which only the parent sees.
    ToolFailed(tool::Failure),
    /// A message of the validation layers.
    Objection(String),
    /// A pass's name, or what is wrong with a module.
    Text(Option<String>),
    /// Our failure, or the machine's.
    Failed(String),
}

/// What one driver or library offers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Probe {
    pub offers: Vec<Offer>,
    /// Every library that was loaded.
    pub libraries: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    pub family: String,
    pub version: String,
    pub settings: BTreeMap<String, String>,
    /// The profile, or `None` where it takes everything; or why it is of no use.
    pub device: Result<Option<Device>, String>,
    pub is_cpu: bool,
    /// Those that a pipeline can be pinned to.
    pub subgroup_sizes: Vec<u32>,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(message, vec![0; HEADER_BYTES]).expect("a vector has room");
    let length = (bytes.len() - HEADER_BYTES) as u64;
    bytes[..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    bytes
}

/// The message in `bytes`, once all of it is there.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<io::Result<T>> {
    let (header, rest) = bytes.split_first_chunk()?;
    let body = rest.get(..u64::from_le_bytes(*header) as usize)?;
    Some(postcard::from_bytes(body).map_err(io::Error::other))
}
