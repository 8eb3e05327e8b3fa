//! Group operations, of subgroups and of workgroups.

mod ballot;
mod exchange;
mod reduce;
mod seating;
mod vote;

pub use ballot::lowest_bits;
use dissent_case::{Api, Inst, Op, spirv::Scope};
pub use seating::{Member, Seating, Tangle};

use crate::{
    Result,
    decode::Decoder,
    machine::{Action, Machine, action},
    registers::{Operand, Reg},
    stop::Fault,
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    d.first_of(&[vote::decode, ballot::decode, exchange::decode, reduce::decode], inst)
}

/// Who takes part in a group operation.
#[derive(Clone, Copy)]
struct Group {
    result: Operand,
    /// The position of the first argument after the scope.
    first: usize,
    is_workgroup: bool,
    /// Whether behaviour is undefined unless all the group's invocations come.
    needs_all: bool,
    /// Which fragments share a subgroup, beyond a quad, is not known; nor whether helpers take part.
    is_hidden: bool,
    is_kernel: bool,
}

type Operation = Box<dyn Fn(&mut Machine, &Tangle) -> Result<()>>;

impl Group {
    fn new(d: &mut Decoder, inst: &Inst) -> Result<Self> {
        let name = inst.op.name();
        let is_quad = name.starts_with("GroupNonUniformQuad");
        let lacks_scope = name.starts_with("Subgroup")
            || matches!(
                inst.op,
                Op::GroupNonUniformPartitionEXT | Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR
            );
        let needs_all = !lacks_scope && !name.contains("NonUniform");
        let is_workgroup = match if lacks_scope { Scope::Subgroup } else { d.scope(inst.arg(0))? } {
            Scope::Subgroup => false,
            Scope::Workgroup if needs_all && !d.is_fragment => true,
            scope => return Err(Fault::unsupported(format!("this group operation with scope {scope:?}"))),
        };
        d.needs_convergence |= !needs_all;
        let (result, first, is_hidden) = (d.result(inst)?, usize::from(!lacks_scope), d.is_fragment && !is_quad);
        Ok(Self { result, first, is_workgroup, needs_all, is_hidden, is_kernel: d.api == Api::OpenCl })
    }

    /// Runs `operation` for each tangle that is promised. The other tangles get an unsettled result.
    fn run(self, operation: impl Fn(&mut Machine, &Tangle) -> Result<()> + 'static) -> Result<Option<Action>> {
        self.run_checked(Box::new(|_, _| Ok(())), Box::new(operation))
    }

    /// Like [`Self::run`], after a `check` for undefined behaviour, which every tangle must pass.
    fn run_checked(self, check: Operation, operation: Operation) -> Result<Option<Action>> {
        action(move |m| {
            m.depends_on_subgroups |= !self.is_workgroup && !m.is_fragment;
            let tangles = if self.is_workgroup { Vec::from_iter(m.workgroup_tangle()) } else { m.subgroup_tangles() };
            for tangle in tangles {
                let is_known = !self.is_hidden && (tangle.is_known || self.needs_all);
                let mut run = || {
                    if self.needs_all && !tangle.is_whole {
                        return Err(Fault::undecided("a group operation is reached by only some of its invocations"));
                    }
                    check(m, &tangle).map_err(|fault| if is_known { fault } else { fault.uncertain() })?;
                    if is_known {
                        return operation(m, &tangle);
                    }
                    self.result.regs().for_each(|reg| m.share(reg, &tangle.members, Value::Unsettled));
                    Ok(())
                };
                run().map_err(|fault| m.blame(tangle.members[0].lane(), fault))?;
            }
            Ok(())
        })
    }
}

impl Machine {
    fn share(&mut self, reg: Reg, members: &[Member], value: Value) {
        members.iter().for_each(|member| self.regs.set(reg, member.lane(), value));
    }

    /// Fails unless `operand` is the same for all `members`. `what` names its role.
    fn require_uniform(&self, operand: Operand, members: &[Member], what: &str) -> Result<()> {
        for reg in operand.regs() {
            let bits = |member: &Member| self.regs.get(reg, member.lane()).decided(what);
            for pair in members.windows(2) {
                if bits(&pair[0])? != bits(&pair[1])? {
                    return Err(Fault::undefined(format!("{what} is not dynamically uniform")));
                }
            }
        }
        Ok(())
    }

    fn require_cluster(&self, size: u64) -> Result<()> {
        if size.is_power_of_two() && size <= self.seating.size.into() {
            return Ok(());
        }
        Err(Fault::undefined(format!("a cluster of {size} does not divide a subgroup of {}", self.seating.size)))
    }
}
