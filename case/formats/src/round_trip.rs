//! What must hold of any input, for the fuzz targets and the mutation tests.

use dissent_case::{Case, Module, assemble, disassemble, text::disassemble_numbered};

use crate::{Error, Input, Syntax, write_amber, write_c};

/// Writes what was read in each format that can hold it, and reads that back.
///
/// # Panics
/// If something changes on the way, or a script that we wrote is not well formed.
pub fn assert_round_trips(input: &Input) {
    match input {
        Input::Module(module) => module_round_trips(module),
        Input::Case(case) => {
            // The text of a module is exact only if its ids are sound, which is for a validator to say.
            if case.modules.iter().all(defines_each_id_once) {
                assert_eq!(case.to_string().parse::<Case>().as_ref(), Ok(case));
                if let Ok(script) = write_amber(case)
                    && let Err(error @ (Error::Text(_) | Error::Invalid(_))) = Syntax::Amber.read(&script)
                {
                    panic!("{error}\n{script}");
                }
            }
            drop(write_c(case));
        }
    }
}

fn module_round_trips(module: &Module) {
    assert_eq!(Module::from_bytes(&module.to_bytes()).as_ref(), Ok(module));
    for text in [disassemble(module), disassemble_numbered(module)] {
        if defines_each_id_once(module) {
            assert_eq!(assemble(&text).as_ref(), Ok(module), "{text}");
        }
    }
}

fn defines_each_id_once(module: &Module) -> bool {
    let (mut seen, mut is_sound) = (rustc_hash::FxHashSet::default(), module.bound > 0);
    module.visit(|inst| is_sound &= !inst.id.is_some() || seen.insert(inst.id));
    is_sound
}
