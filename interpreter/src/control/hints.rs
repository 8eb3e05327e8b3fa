//! The loop controls that assert how often a loop runs. Behaviour is undefined if one is wrong.

use dissent_case::{Inst, Op, spirv::LoopControl};

use crate::{decode::Decoder, machine::Action, stop::Fault, value::Value};

/// What must run at the header and at the merge block of a loop that asserts anything.
pub fn checks(d: &mut Decoder, merge: &Inst) -> Option<[Action; 2]> {
    let mask = merge.word(2);
    let parameter = |control: LoopControl| {
        let earlier = mask & (control.bits() - 1) & !(LoopControl::DEPENDENCY_LENGTH.bits() - 1);
        (mask & control.bits() != 0).then(|| u64::from(merge.word(3 + earlier.count_ones() as usize)))
    };
    let asserted = [LoopControl::MIN_ITERATIONS, LoopControl::MAX_ITERATIONS, LoopControl::ITERATION_MULTIPLE];
    let asserted @ [least, most, multiple] = asserted.map(parameter);
    if merge.op != Op::LoopMerge || asserted == [None; 3] {
        return None;
    }
    let back_edges = d.scratch_register();
    let count: Action = Box::new(move |m| {
        m.each_lane(|m, lane| {
            let taken = m.regs.exact(back_edges, lane).filter(|_| m.came_back).map_or(0, |taken| taken + 1);
            m.regs.set(back_edges, lane, Value::Exact(taken));
            Ok(())
        })
    });
    // Whether the last pass through the header counts as an iteration is not stated, so either reading will do.
    let holds = move |iterations: u64| {
        (least.unwrap_or(0)..=most.unwrap_or(u64::MAX)).contains(&iterations)
            && iterations.is_multiple_of(multiple.unwrap_or(1))
    };
    let check: Action = Box::new(move |m| {
        m.each_lane(|m, lane| match m.regs.exact(back_edges, lane) {
            Some(taken) if !holds(taken) && !holds(taken + 1) => {
                Err(Fault::undefined("a loop does not run as often as its control asserts"))
            }
            _ => Ok(()),
        })
    });
    Some([count, check])
}
