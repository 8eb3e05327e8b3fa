//! The part of a program that is the same for every case. It is IR too, so that a standalone program needs only the C
//! library.

pub mod image;
pub mod scheduler;

use crate::ir::{Header, I32, I64, Ir, PTR};

/// `(memory, table, count)`: turns the offsets at the positions in the table into addresses.
pub const RELOCATE: &str = "dissent.relocate";

/// Defines the routines that run steps. Those for images are apart, as most cases do without them.
pub fn define(ir: &Ir) {
    ir.define(Header::new(RELOCATE, None, &[PTR, PTR, I32]), |args| {
        let (memory, table) = (args[0], args[1]);
        ir.each(0, args[2], |at| {
            let place = memory.offset(table.element(at, 8).load(I64));
            place.store(memory.offset(place.load(I64)));
        });
        ir.ret(None);
    });
    scheduler::define(ir);
}
