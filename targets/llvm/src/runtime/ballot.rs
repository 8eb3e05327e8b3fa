//! Makes ballots and counts in them. A ballot is passed by its address.

use super::scheduler::each_present;
use crate::ir::{BOOL, Header, I32, I128, Ir, PTR, Ty, Val};

/// `(ballot, booleans, peers)`: writes who of those present voted yes.
pub const COLLECT: &str = "dissent.ballot.collect";
/// `(ballot, bits)`: among so many of its first bits, the number set, the lowest set, and the highest set.
pub const COUNT: &str = "dissent.ballot.count";
pub const LOWEST: &str = "dissent.ballot.lowest";
pub const HIGHEST: &str = "dissent.ballot.highest";

pub fn has_bit<'a>(ballot: Val<'a>, position: Val<'a>) -> Val<'a> {
    let position = position.resize(32);
    ((ballot.element((position >> 5) & 3, 4).load(I32) >> (position & 31)) & 1).ne(0)
}

/// Writes the ballot of those present for whom `vote` holds.
fn collect<'a>(ballot: Val<'a>, peers: Val<'a>, vote: impl FnOnce(Val<'a>) -> Val<'a>) {
    ballot.store(ballot.ir.zero(I128));
    each_present(peers.like(0), peers, |at| {
        let (word, bit) = (ballot.element((at >> 5) & 3, 4), vote(at).resize(32) << (at & 31));
        word.store(word.load(I32) | bit);
    });
}

pub fn define(ir: &Ir) {
    ir.define(Header::new(COLLECT, None, &[PTR, PTR, I32]), |args| {
        collect(args[0], args[2], |at| args[1].offset(at).load(BOOL));
        ir.ret(None);
    });
    for name in [COUNT, LOWEST, HIGHEST] {
        ir.define(Header::new(name, Some(&I32), &[PTR, I32]), |args| {
            let unwanted = (!ir.zero(I128) << args[1].resize(128)).unless(args[1].ge(128), 0);
            let bits = args[0].load(I128) & !unwanted;
            let result = match name {
                COUNT => bits.unary("ctpop"),
                LOWEST => bits.total("cttz"),
                _ => bits.like(127) - bits.total("ctlz"),
            };
            ir.ret(Some(result.resize(32)));
        });
    }
}

/// `(ballot, values, components, own position, peers)`: writes the ballot of the invocation and those with a vector
/// equal to its own, and tells whether everyone's is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Partition(pub Ty);

impl Partition {
    pub fn name(self) -> String {
        format!("dissent.partition.{}", self.0.suffix())
    }

    pub fn define(self, ir: &Ir) {
        ir.define(Header::new(&self.name(), Some(&I32), &[PTR, PTR, I32, I32, I32]), |args| {
            let (values, len, own, all) = (args[1], args[2], args[3], ir.var(ir.int(1)));
            collect(args[0], args[4], |at| {
                let equal = ir.var(ir.bits(BOOL, 1));
                ir.each(0, len, |component| {
                    let [a, b] = [at, own].map(|at| values.element(at * len + component, self.0.bytes()).load(self.0));
                    equal.set(equal.get() & a.eq(b));
                });
                all.set(all.get() & equal.get().resize(32));
                equal.get() | at.eq(own)
            });
            ir.ret(Some(all.get()));
        });
    }
}
