//! Barriers, group operations and derivatives. Each is a meeting, after which an invocation reads the others' values.

use dissent_case::{
    Inst, Op,
    spirv::{ExecutionModel, GroupOperation, Scope},
};

use super::{Translator, Value, stage::ravel};
use crate::{
    ir::{BOOL, I32, INT4, PTR, Ty, Val},
    runtime::{
        Library,
        ballot::{COLLECT, COUNT, HIGHEST, LOWEST, Partition, has_bit},
        fold::{Combine, Fold},
        scheduler::{MEET, NEXT, Reach, lane},
    },
};

/// Whether an instruction may wait for other invocations.
pub fn is_meeting(op: Op) -> bool {
    let name = op.name();
    ["Group", "Subgroup", "ControlBarrier", "DPd", "Fwidth", "ImageQueryLod"]
        .iter()
        .any(|start| name.starts_with(start))
        || name.ends_with("ImplicitLod")
}

/// What an invocation knows after a meeting, until the next.
#[derive(Clone, Copy)]
struct Meeting<'a> {
    values: Val<'a>,
    ty: Ty,
    lane: Val<'a>,
}

impl<'a> Meeting<'a> {
    fn position(self) -> Val<'a> {
        self.lane.get(lane::POSITION)
    }

    fn peers(self) -> Val<'a> {
        self.lane.get(lane::PEERS)
    }

    fn present(self, position: Val<'a>) -> Val<'a> {
        self.values.element(position, self.ty.bytes()).load(self.ty)
    }

    /// The value at any position; some value if nobody is there.
    fn at(self, position: Val<'a>) -> Val<'a> {
        let position = position.resize(32);
        self.present(position.below(self.peers()).select(position, 0))
    }

    fn first(self) -> Val<'a> {
        self.lane.ir.call(I32, NEXT, &[self.lane.ir.int(0), self.peers()])
    }
}

impl<'a> Translator<'a> {
    fn meet(&self, reach: Reach, value: Val<'a>) -> Meeting<'a> {
        let (ir, bytes) = (self.ir, value.ty.bytes() as u32);
        let exchange_bytes = &mut self.stage.borrow_mut().exchange_bytes;
        *exchange_bytes = bytes.max(*exchange_bytes);
        let args = [self.path_end(), self.next_rank(), ir.int(reach as u32), value.spill(), ir.int(bytes)];
        Meeting { values: ir.call(PTR, MEET, &args), ty: value.ty, lane: self.context.get().lane }
    }

    /// Who takes part in an instruction whose first operand is its scope. A kernel's control flow has no structure
    /// that says where invocations come together again, so there we wait for all wherever all must come.
    fn reach(&self, inst: &Inst) -> Reach {
        let all_come = self.model == ExecutionModel::Kernel && !inst.op.name().starts_with("GroupNonUniform");
        match Scope::from_u32(self.fixed(inst.arg(0)) as u32) {
            Some(Scope::Workgroup) => Reach::Workgroup,
            Some(Scope::Subgroup) if all_come => Reach::Subgroup,
            Some(Scope::Subgroup) => Reach::Tangle,
            _ => {
                self.refuse(format_args!("Op{} beyond a subgroup or workgroup", inst.op));
                Reach::Tangle
            }
        }
    }

    pub(super) fn subgroup(&self, inst: &Inst) -> Option<Value<'a>> {
        let (ir, arg) = (self.ir, |position| self.arg(inst, position));
        let meet = || self.meet(self.reach(inst), arg(1));
        let read = |source: &dyn Fn(Val<'a>) -> Val<'a>| {
            let meeting = meet();
            meeting.at(source(meeting.position()))
        };
        let number = |position| arg(position).resize(32);
        let count = |routine, ballot: Val<'a>, bits| {
            self.need(Library::Ballots);
            ir.call(I32, routine, &[ballot.spill(), bits]).resize(self.ty(inst.ty).width)
        };
        let val = match inst.op {
            Op::ControlBarrier => self.meet(self.reach(inst), ir.zero(BOOL)).values,
            Op::GroupNonUniformElect => {
                let meeting = self.meet(self.reach(inst), ir.zero(BOOL));
                meeting.first().eq(meeting.position())
            }
            Op::GroupNonUniformAll | Op::GroupAll => self.vote(meet(), Combine::And),
            Op::GroupNonUniformAny | Op::GroupAny => self.vote(meet(), Combine::Or),
            Op::GroupNonUniformAllEqual => self.partition(meet()).1.ne(0),
            Op::SubgroupAllKHR => self.vote(self.meet(Reach::Tangle, arg(0)), Combine::And),
            Op::SubgroupAnyKHR => self.vote(self.meet(Reach::Tangle, arg(0)), Combine::Or),
            Op::SubgroupAllEqualKHR => self.partition(self.meet(Reach::Tangle, arg(0))).1.ne(0),
            Op::GroupNonUniformBallot => self.ballot(arg(1)),
            Op::SubgroupBallotKHR => self.ballot(arg(0)),
            Op::GroupNonUniformBroadcastFirst | Op::SubgroupFirstInvocationKHR => {
                let meeting = if inst.args.len() == 1 { self.meet(Reach::Tangle, arg(0)) } else { meet() };
                meeting.present(meeting.first())
            }
            Op::SubgroupReadInvocationKHR => self.meet(Reach::Tangle, arg(0)).at(arg(1)),
            Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => meet().at(arg(2)),
            Op::GroupBroadcast => meet().at(ravel(number(2).first(4), self.context.get().lane.get(lane::GROUP_SIZE))),
            Op::GroupNonUniformShuffleXor => read(&|own| own ^ number(2)),
            Op::GroupNonUniformShuffleUp => read(&|own| own - number(2)),
            Op::GroupNonUniformShuffleDown => read(&|own| own + number(2)),
            Op::GroupNonUniformQuadBroadcast => read(&|own| (own & -4) + number(2)),
            Op::GroupNonUniformQuadSwap => read(&|own| own ^ (number(2) + 1)),
            Op::GroupNonUniformRotateKHR => {
                let size = if inst.args.len() > 3 { number(3) } else { ir.int(self.subgroup_size) };
                read(&|own| ((own + number(2)) & (size - 1)) + (own & -size))
            }
            Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR => {
                let (meeting, all) = (self.meet(Reach::Tangle, arg(0)), inst.op == Op::GroupNonUniformQuadAllKHR);
                let quad = meeting.position() & -4;
                self.fold(meeting, if all { Combine::And } else { Combine::Or }, [quad, quad + 4], None)
            }
            Op::GroupNonUniformPartitionEXT => self.partition(self.meet(Reach::Tangle, arg(0))).0.load(INT4),
            Op::GroupNonUniformInverseBallot => has_bit(arg(1).spill(), self.subgroup_lane()),
            Op::GroupNonUniformBallotBitExtract => {
                let position = arg(2);
                has_bit(arg(1).spill(), position)
            }
            Op::GroupNonUniformBallotBitCount => match GroupOperation::from_u32(inst.word(1))? {
                GroupOperation::InclusiveScan => count(COUNT, arg(2), self.subgroup_lane() + 1),
                GroupOperation::ExclusiveScan => count(COUNT, arg(2), self.subgroup_lane()),
                _ => count(COUNT, arg(2), ir.int(self.subgroup_size)),
            },
            Op::GroupNonUniformBallotFindLSB => count(LOWEST, arg(1), ir.int(self.subgroup_size)),
            Op::GroupNonUniformBallotFindMSB => count(HIGHEST, arg(1), ir.int(self.subgroup_size)),
            Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => self.derivatives(arg(0), inst.op == Op::DPdxCoarse)[0],
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => self.derivatives(arg(0), inst.op == Op::DPdyCoarse)[1],
            Op::Fwidth | Op::FwidthFine | Op::FwidthCoarse => {
                let [across, down] = self.derivatives(arg(0), inst.op == Op::FwidthCoarse);
                across.abs() + down.abs()
            }
            op => self.arithmetic(inst, Combine::of(op)?)?,
        };
        Some(vec![val])
    }

    fn ballot(&self, vote: Val<'a>) -> Val<'a> {
        let (meeting, ballot) = (self.meet(Reach::Tangle, vote), self.ir.scratch(INT4));
        self.need(Library::Ballots);
        self.ir.run(COLLECT, &[ballot, meeting.values, meeting.peers()]);
        ballot.load(INT4)
    }

    /// The address of the ballot of those with the invocation's own value, and whether that is everyone.
    fn partition(&self, meeting: Meeting<'a>) -> (Val<'a>, Val<'a>) {
        let (routine, ballot) = (Partition(meeting.ty.scalar()), self.ir.scratch(INT4));
        self.need(Library::Partition(routine));
        let args = [ballot, meeting.values, self.ir.int(meeting.ty.len), meeting.position(), meeting.peers()];
        (ballot, self.ir.call(I32, &routine.name(), &args))
    }

    fn arithmetic(&self, inst: &Inst, combine: Combine) -> Option<Val<'a>> {
        use GroupOperation as Kind;
        let (kind, meeting) = (Kind::from_u32(inst.word(1))?, self.meet(self.reach(inst), self.arg(inst, 2)));
        let (start, own) = (self.ir.int(0), || meeting.position());
        let range = match kind {
            Kind::Reduce | Kind::PartitionedReduceEXT => [start, meeting.peers()],
            Kind::InclusiveScan | Kind::PartitionedInclusiveScanEXT => [start, own() + 1],
            Kind::ExclusiveScan | Kind::PartitionedExclusiveScanEXT => [start, own()],
            Kind::ClusteredReduce => {
                let size = self.arg(inst, 3).resize(32);
                let first = own() & -size;
                [first, first + size]
            }
        };
        let partition = (kind as u32 >= Kind::PartitionedReduceEXT as u32).then(|| self.arg(inst, 3));
        Some(self.flush(self.fold(meeting, combine, range, partition)))
    }

    fn fold(
        &self,
        meeting: Meeting<'a>,
        combine: Combine,
        [from, to]: [Val<'a>; 2],
        partition: Option<Val<'a>>,
    ) -> Val<'a> {
        let (ir, Meeting { values, ty, .. }, fold) = (self.ir, meeting, Fold(combine, meeting.ty.scalar()));
        let (total, partition) = (ir.scratch(ty), partition.map_or(ir.zero(PTR), |ballot| ir.var(ballot).address));
        self.need(Library::Fold(fold));
        ir.run(&fold.name(), &[total, values, ir.int(ty.len), from, to, partition]);
        total.load(ty)
    }

    /// Whether all, or any, vote yes.
    fn vote(&self, meeting: Meeting<'a>, combine: Combine) -> Val<'a> {
        self.fold(meeting, combine, [self.ir.int(0), meeting.peers()], None)
    }

    /// Across and down, within the invocation's quad.
    pub(super) fn derivatives(&self, value: Val<'a>, coarse: bool) -> [Val<'a>; 2] {
        if self.model != ExecutionModel::Fragment {
            self.refuse("derivatives outside a fragment shader");
        }
        let meeting = self.meet(Reach::Tangle, value);
        let own = if coarse { self.ir.int(0) } else { meeting.position() };
        [1, 2].map(|axis| self.flush(meeting.present(own | axis) - meeting.present(own & !axis)))
    }
}
