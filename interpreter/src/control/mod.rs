//! Control flow: runs a function for many invocations at once.
//!
//! Blocks are numbered so that everything inside a construct comes before what follows it. Invocations wait at the
//! block that they have branched to, and the lowest block with any runs next, so they meet again as early as they can.

mod aliasing;
mod call;
mod convergence;
mod function;
mod hints;
mod order;

pub use call::decode;
use convergence::Landmarks;
pub use convergence::{Convergence, Promise};
use dissent_case::{Id, Op};
pub use function::{Functions, decode_function};

use crate::{
    Result,
    machine::{Action, Machine},
    memory::end_lifetimes,
    registers::{Lane, Operand, Reg},
    stop::Fault,
};

/// Starting an instruction takes about as long as running it for this many lanes.
const OVERHEAD_LANES: u64 = 4;

pub struct Function {
    params: Vec<Operand>,
    result: Operand,
    blocks: Vec<Block>,
    /// The regions that must dangle after a return.
    locals: Vec<u32>,
    /// Of the calls below this one.
    depth: u32,
}

/// An opcode and an id, for a message.
type Site = (Op, Id);

struct Block {
    steps: Vec<(Action, Site)>,
    exit: Exit,
    exit_site: Site,
    landmarks: Landmarks,
    instructions: u64,
    fuel: u64,
}

enum Exit {
    Jump(Edge),
    /// `cases` are sorted, and hold positions in `edges`. The first edge is the default.
    Choose {
        selector: Reg,
        cases: Vec<(u64, usize)>,
        edges: Vec<Edge>,
    },
    Return(Option<Operand>),
    Kill,
    Fail(Fault),
}

struct Edge {
    to: u32,
    /// What the target's phis take: to and from, in order.
    moves: Vec<(Operand, Operand)>,
}

/// The lanes that wait at each block, lowest block last.
type Queue = Vec<(u32, Vec<Lane>)>;

/// Lists of lanes that are not in use, kept to save allocating them.
#[derive(Default)]
pub struct Waiting(Vec<Vec<Lane>>);

impl Waiting {
    fn take(&mut self) -> Vec<Lane> {
        self.0.pop().unwrap_or_default()
    }

    fn give(&mut self, mut lanes: Vec<Lane>) {
        lanes.clear();
        self.0.push(lanes);
    }
}

impl Function {
    /// Runs the active lanes, and leaves active those that return.
    pub fn run(&self, m: &mut Machine) -> Result<()> {
        let (mut queue, mut returned) = (Queue::new(), m.waiting.take());
        let mut position = 0;
        m.came_back = false;
        loop {
            let block = &self.blocks[position as usize];
            block.run(m)?;
            self.leave(block, m, &mut queue, &mut returned).map_err(|fault| fault.at(block.exit_site))?;
            let Some((next, lanes)) = queue.pop() else { break };
            m.activate(lanes);
            (position, m.came_back) = (next, next <= position);
        }
        m.activate(returned);
        end_lifetimes(m, &self.locals)
    }

    fn leave(&self, block: &Block, m: &mut Machine, queue: &mut Queue, returned: &mut Vec<Lane>) -> Result<()> {
        let Some(&first) = m.active.first() else { return Ok(()) };
        match &block.exit {
            Exit::Jump(edge) => edge.follow(m, queue),
            Exit::Choose { selector, cases, edges } => {
                let mut parts: Vec<(usize, Vec<Lane>)> = Vec::with_capacity(2);
                m.each_lane(|m, lane| {
                    let bits = m.regs.get(*selector, lane).decided("a branch")?;
                    let edge = cases.binary_search_by_key(&bits, |case| case.0).map_or(0, |found| cases[found].1);
                    let part = parts.iter().position(|part| part.0 == edge).unwrap_or_else(|| {
                        parts.push((edge, m.waiting.take()));
                        parts.len() - 1
                    });
                    parts[part].1.push(lane as Lane);
                    Ok(())
                })?;
                for (edge, lanes) in parts {
                    m.activate(lanes);
                    edges[edge].follow(m, queue);
                }
            }
            Exit::Return(value) => {
                value.iter().for_each(|&value| m.copy(self.result, value));
                returned.extend(&m.active);
            }
            Exit::Kill => {}
            Exit::Fail(fault) => return Err(m.blame(first.into(), fault.clone())),
        }
        Ok(())
    }
}

impl Block {
    fn run(&self, m: &mut Machine) -> Result<()> {
        let lanes = m.active.len() as u64;
        m.spend(self.fuel.saturating_mul(lanes + OVERHEAD_LANES))?;
        m.trace.instructions += self.instructions * lanes;
        m.enter_block(&self.landmarks);
        self.steps.iter().try_for_each(|(action, site)| action(m).map_err(|fault| fault.at(*site)))
    }
}

impl Edge {
    /// Takes the active lanes along, and leaves none active.
    fn follow(&self, m: &mut Machine, queue: &mut Queue) {
        self.moves.iter().for_each(|&(to, from)| m.copy(to, from));
        match queue.binary_search_by(|(block, _)| self.to.cmp(block)) {
            Ok(found) => queue[found].1.append(&mut m.active),
            Err(place) => queue.insert(place, (self.to, std::mem::replace(&mut m.active, m.waiting.take()))),
        }
    }
}

impl Machine {
    fn activate(&mut self, mut lanes: Vec<Lane>) {
        if lanes.len() == self.regs.lanes() {
            lanes.iter_mut().zip(0..).for_each(|(lane, number)| *lane = number);
        } else {
            lanes.sort();
        }
        self.waiting.give(std::mem::replace(&mut self.active, lanes));
    }
}
