//! The part of a program that is the same for every case. It is IR too, so that a standalone program needs only the C
//! library.

pub mod ballot;
pub mod fold;
pub mod image;
pub mod scheduler;

use crate::ir::{Header, I32, I64, Ir, PTR};

/// `(memory, table, count)`: turns the offsets at the positions in the table into addresses.
pub const RELOCATE: &str = "dissent.relocate";

/// A part of the runtime. The JIT compiles each once, when a case first needs it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Steps,
    Images,
    Ballots,
    Partition(ballot::Partition),
    Fold(fold::Fold),
}

impl Library {
    pub fn define(self, ir: &Ir) {
        match self {
            Self::Steps => {
                define_relocate(ir);
                scheduler::define(ir);
            }
            Self::Images => image::define(ir),
            Self::Ballots => ballot::define(ir),
            Self::Partition(partition) => partition.define(ir),
            Self::Fold(fold) => fold.define(ir),
        }
    }

    pub fn add_to(self, libraries: &mut Vec<Self>) {
        if !libraries.contains(&self) {
            libraries.push(self);
        }
    }
}

fn define_relocate(ir: &Ir) {
    ir.define(Header::new(RELOCATE, None, &[PTR, PTR, I32]), |args| {
        let (memory, table) = (args[0], args[1]);
        ir.each(0, args[2], |at| {
            let place = memory.offset(table.element(at, 8).load(I64));
            place.store(memory.offset(place.load(I64)));
        });
        ir.ret(None);
    });
}
