//! Ctrl-C.

use std::sync::{Arc, atomic::AtomicBool};

use anyhow::Result;
use signal_hook::{consts, flag};

/// A flag that the first Ctrl-C or SIGTERM raises. The second ends the process.
pub fn flag() -> Result<Arc<AtomicBool>> {
    let raised = Arc::new(AtomicBool::new(false));
    for signal in [consts::SIGINT, consts::SIGTERM] {
        flag::register_conditional_default(signal, Arc::clone(&raised))?;
        flag::register(signal, Arc::clone(&raised))?;
    }
    Ok(raised)
}
