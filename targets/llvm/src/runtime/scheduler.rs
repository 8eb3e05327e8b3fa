//! Runs the invocations of a step.
//!
//! Invocations that work together are fibers. At a group operation each one publishes a value and its *path*, and
//! waits. A path lists the calls and loop iterations that the invocation is in, then the instruction, each by its rank
//! in structured order. Those with the least path go on together: no other can still reach that point, which is what
//! SPV_KHR_maximal_reconvergence asks for.

use crate::ir::{BOOL, Field, Header, I32, I64, INT4, Ir, PTR, Val, Var};

pub const MAX_INVOCATIONS: u32 = 4096;
pub const MAX_PATH: u32 = 4096;

/// `(step, entry)`: calls `entry(lane, path)` for each invocation.
pub const DISPATCH: &str = "dissent.dispatch";
/// `(path, rank, reach, value, bytes)`: waits for the others, and gives the address of everyone's values.
pub const MEET: &str = "dissent.meet";
/// `(from, to)`: the first position in that range whose invocation took part in the last meeting, or `to`.
pub const NEXT: &str = "dissent.next";
const SWITCH: &str = "dissent.switch";
const FIBER: &str = "dissent.fiber";
const ORDER: &str = "dissent.order";
const ADVANCE: &str = "dissent.advance";

/// Who is waited for. Narrower meetings are held first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Tangle,
    Subgroup,
    Workgroup,
    Finished,
}

/// What all invocations of a step share. Sizes have a fourth component of 1.
pub mod step {
    use super::{Field, I32, I64, INT4, PTR};

    pub const GROUPS: Field = Field(0, INT4);
    pub const LOCAL: Field = Field(16, INT4);
    pub const GLOBAL: Field = Field(32, INT4);
    pub const OFFSET: Field = Field(48, INT4);
    /// Of a draw: x, y, width and height.
    pub const RECT: Field = Field(64, INT4);
    pub const EXTENT: Field = Field(80, INT4);
    pub const DIMENSIONS: Field = Field(96, I32);
    pub const SUBGROUP_SIZE: Field = Field(100, I32);
    /// The bytes of each fiber's stack; 0 to run without fibers.
    pub const STACK: Field = Field(104, I32);
    /// The bytes of the largest value of a meeting.
    pub const EXCHANGE: Field = Field(108, I32);
    pub const SHARED: Field = Field(112, PTR);
    pub const SHARED_BYTES: Field = Field(120, I64);
    /// Variables that outlive a step.
    pub const STATICS: Field = Field(128, PTR);
    pub const MEMORY: Field = Field(136, PTR);
    pub const MEMORY_END: Field = Field(144, PTR);
    pub const PUSH_CONSTANTS: Field = Field(152, PTR);

    /// Arguments, descriptor tables and attachments.
    pub const fn slot(position: usize) -> Field {
        Field(160 + 8 * position as u32, PTR)
    }
}

/// One invocation.
pub mod lane {
    use super::{Field, I32, I64, INT4, MAX_PATH, PTR};

    pub const LOCAL_ID: Field = Field(0, INT4);
    pub const GROUP_ID: Field = Field(16, INT4);
    /// Smaller than the step's in the last workgroups of an OpenCL range.
    pub const GROUP_SIZE: Field = Field(32, INT4);
    pub const STEP: Field = Field(48, PTR);
    pub const INDEX: Field = Field(56, I32);
    pub const INVOCATIONS: Field = Field(60, I32);
    /// Within the subgroup or workgroup of the last meeting, and that group's size.
    pub const POSITION: Field = Field(64, I32);
    pub const PEERS: Field = Field(68, I32);
    pub(super) const REACH: Field = Field(72, I32);
    pub(super) const BYTES: Field = Field(76, I32);
    pub(super) const VALUE: Field = Field(80, PTR);
    pub(super) const PATH_BYTES: Field = Field(88, I64);
    pub(super) const STACK: Field = Field(96, I32);
    pub(super) const JUMP: u32 = 128;
    pub(super) const PATH: u32 = JUMP + super::JUMP_BYTES;
    pub(super) const SIZE: u32 = PATH + 4 * MAX_PATH;
}

/// Above the sizes of `jmp_buf` and `ucontext_t` on x86-64 and AArch64, where the latter starts the same way.
const JUMP_BYTES: u32 = 384;
const CONTEXT_BYTES: u64 = 8192;
const CONTEXT_LINK: Field = Field(8, PTR);
const CONTEXT_STACK: Field = Field(16, PTR);
const CONTEXT_STACK_BYTES: Field = Field(32, I64);

struct Scheduler<'a> {
    ir: &'a Ir,
    /// The record and stack of each local index. They are kept between steps, as making a fiber takes system calls.
    lanes: Val<'a>,
    /// By position: who takes part in the meeting.
    present: Val<'a>,
    /// Where the scheduler itself waits.
    home: Val<'a>,
    current: Var<'a>,
    entry: Var<'a>,
    exchange: Var<'a>,
}

pub fn define(ir: &Ir) {
    let bytes = |count: u32| ir.global(format_args!("global [{count} x i8] zeroinitializer"));
    let scheduler = Scheduler {
        ir,
        lanes: bytes(8 * MAX_INVOCATIONS),
        present: bytes(MAX_INVOCATIONS),
        home: bytes(JUMP_BYTES),
        current: ir.global_var(PTR),
        entry: ir.global_var(PTR),
        exchange: ir.global_var(PTR),
    };
    scheduler.define_fibers();
    scheduler.define_meetings();
    scheduler.define_order();
    ir.define(Header::new(ADVANCE, Some(&BOOL), &[I32, I32, I32]), |args| scheduler.advance(args[0], args[1], args[2]));
    ir.define(Header::new(DISPATCH, None, &[PTR, PTR]), |args| scheduler.dispatch(args[0], args[1]));
}

impl<'a> Scheduler<'a> {
    fn lane(&self, index: Val<'a>) -> Val<'a> {
        self.lanes.element(index, 8).load(PTR)
    }

    fn enter(&self, lane: Val<'a>) {
        let (entry, path) = (self.entry.get().bare(), lane.offset(lane::PATH));
        self.ir.effect(format_args!("call void {entry}({lane}, {path})"));
    }

    fn resume(&self, lane: Val<'a>) {
        self.current.set(lane);
        self.ir.run(SWITCH, &[self.home, lane.offset(lane::JUMP), self.ir.zero(PTR)]);
    }

    fn suspend(&self, lane: Val<'a>) {
        self.ir.run(SWITCH, &[lane.offset(lane::JUMP), self.home, self.ir.zero(PTR)]);
    }

    /// A context only starts a fiber. Later switches are long jumps, which leave the signal mask alone.
    fn define_fibers(&self) {
        let ir = self.ir;
        ir.top(format_args!("declare i32 @_setjmp(ptr) returns_twice\ndeclare void @makecontext(ptr, ptr, i32, ...)"));
        ir.define(Header { attributes: "noinline", ..Header::new(SWITCH, None, &[PTR, PTR, PTR]) }, |args| {
            let (from, to, context) = (args[0], args[1], args[2]);
            ir.ret_if(ir.emit(I32, format_args!("call i32 @_setjmp({from}) returns_twice")).ne(0), None);
            ir.when(context.ne(0), || _ = ir.call(I32, "setcontext", &[context]));
            ir.run("_longjmp", &[to, ir.int(1)]);
            ir.effect(format_args!("unreachable"));
        });
        ir.define(Header::new(FIBER, None, &[]), |_| {
            let lane = self.current.get();
            let forever = || ir.bits(BOOL, 1);
            ir.repeat(forever, || {
                lane.set(lane::REACH, Reach::Finished as u32);
                self.suspend(lane);
                self.enter(lane);
            });
            ir.ret(None);
        });
    }

    fn define_meetings(&self) {
        let ir = self.ir;
        ir.define(Header::new(MEET, Some(&PTR), &[PTR, I32, I32, PTR, I32]), |args| {
            let (lane, path) = (self.current.get(), args[0]);
            path.store(args[1]);
            lane.set(lane::PATH_BYTES, path.address() - lane.offset(lane::PATH).address() + 4);
            lane.set(lane::REACH, args[2]);
            lane.set(lane::VALUE, args[3]);
            lane.set(lane::BYTES, args[4]);
            self.suspend(lane);
            ir.ret(Some(self.exchange.get()));
        });
        ir.define(Header::new(NEXT, Some(&I32), &[I32, I32]), |args| {
            let end = args[1].paired("umin", self.current.get().get(lane::PEERS));
            ir.each(args[0], end, |at| ir.ret_if(self.present.offset(at).load(BOOL), Some(at)));
            ir.ret(Some(args[1]));
        });
    }

    /// Negative if the first lane's meeting comes before the second's, and zero if they are the same.
    fn define_order(&self) {
        let ir = self.ir;
        ir.define(Header::new(ORDER, Some(&I32), &[PTR, PTR]), |args| {
            let (a, b) = (args[0], args[1]);
            let reach = a.get(lane::REACH) - b.get(lane::REACH);
            ir.ret_if(reach.ne(0), Some(reach));
            ir.each(0, a.get(lane::PATH_BYTES).min(b.get(lane::PATH_BYTES)) >> 2, |at| {
                let [a, b] = [a, b].map(|lane| lane.offset(lane::PATH).element(at, 4).load(I32));
                ir.ret_if(a.ne(b), Some(a - b));
            });
            ir.ret(Some(ir.int(0)));
        });
    }

    /// Holds the earliest meeting among some local indices, if its reach is at most `reach`. Says whether it did.
    fn advance(&self, from: Val<'a>, to: Val<'a>, reach: Val<'a>) {
        let ir = self.ir;
        let (earliest, peers) = (ir.var(self.lane(from)), to - from);
        ir.each(from + 1, to, |index| {
            let lane = self.lane(index);
            earliest.set(earliest.get().unless(ir.call(I32, ORDER, &[lane, earliest.get()]).lt(0), lane));
        });
        let earliest = earliest.get();
        ir.ret_if(earliest.get(lane::REACH).gt(reach), Some(ir.zero(BOOL)));
        // The values are copied first, since a lane that goes on overwrites its own before the next has read it.
        ir.each(0, peers, |at| {
            let lane = self.lane(from + at);
            let present = ir.call(I32, ORDER, &[lane, earliest]).eq(0);
            self.present.offset(at).store(present);
            ir.when(present, || {
                let bytes = lane.get(lane::BYTES);
                ir.copy(self.exchange.get().offset(at * bytes), lane.get(lane::VALUE), bytes);
                lane.set(lane::POSITION, at);
                lane.set(lane::PEERS, peers);
            });
        });
        ir.each(0, peers, |at| ir.when(self.present.offset(at).load(BOOL), || self.resume(self.lane(from + at))));
        ir.ret(Some(ir.bits(BOOL, 1)));
    }

    /// Gives a local index its record, and a fiber with at least `stack` bytes.
    fn provide(&self, index: Val<'a>, stack: Val<'a>) {
        let (ir, old) = (self.ir, self.lane(index));
        let lacking = ir.var(old.eq(0));
        ir.when(old.ne(0), || lacking.set(old.get(lane::STACK).below(stack)));
        ir.when(lacking.get(), || {
            ir.run("free", &[old]);
            let lane = ir.call(PTR, "malloc", &[stack.resize(64) + lane::SIZE]);
            self.lanes.element(index, 8).store(lane);
            lane.set(lane::STACK, stack);
            ir.when(stack.ne(0), || {
                let (context, fiber) = (ir.alloca(CONTEXT_BYTES, 16), ir.symbol(FIBER));
                ir.call(I32, "getcontext", &[context]);
                context.set(CONTEXT_LINK, 0);
                context.set(CONTEXT_STACK, lane.offset(lane::SIZE));
                context.set(CONTEXT_STACK_BYTES, stack.resize(64));
                ir.effect(format_args!("call void (ptr, ptr, i32, ...) @makecontext({context}, {fiber}, i32 0)"));
                self.current.set(lane);
                ir.run(SWITCH, &[self.home, ir.zero(PTR), context]);
            });
        });
    }

    fn dispatch(&self, step: Val<'a>, entry: Val<'a>) {
        let ir = self.ir;
        let (groups, most) = (step.get(step::GROUPS), step.get(step::LOCAL).reduce("mul"));
        self.entry.set(entry);
        self.exchange.set(ir.call(PTR, "calloc", &[most.resize(64), step.get(step::EXCHANGE).resize(64)]));
        ir.each(0, most, |index| self.provide(index, step.get(step::STACK)));
        ir.each(0, groups.reduce("mul"), |group| self.run_workgroup(step, unravel(group, groups)));
        ir.run("free", &[self.exchange.get()]);
        ir.ret(None);
    }

    fn run_workgroup(&self, step: Val<'a>, group: Val<'a>) {
        let ir = self.ir;
        let (local, fibers) = (step.get(step::LOCAL), step.get(step::STACK).ne(0));
        let size = local.paired("umin", step.get(step::GLOBAL) - group * local);
        let (count, subgroup_size) = (size.reduce("mul"), step.get(step::SUBGROUP_SIZE));
        ir.clear(step.get(step::SHARED), step.get(step::SHARED_BYTES));
        ir.each(0, count, |index| {
            let lane = self.lane(index);
            lane.set(lane::STEP, step);
            lane.set(lane::LOCAL_ID, unravel(index, size));
            lane.set(lane::GROUP_ID, group);
            lane.set(lane::GROUP_SIZE, size);
            lane.set(lane::INDEX, index);
            lane.set(lane::INVOCATIONS, count);
            lane.set(lane::PATH_BYTES, 0);
            ir.when(fibers, || self.resume(lane));
            ir.when(!fibers, || self.enter(lane));
        });
        let advance = |from, to, reach: Reach| ir.call(BOOL, ADVANCE, &[from, to, ir.int(reach as u32)]);
        let round = || {
            ir.each(0, (count + subgroup_size - 1) / subgroup_size, |subgroup| {
                let from = subgroup * subgroup_size;
                ir.repeat(|| advance(from, (from + subgroup_size).min(count), Reach::Subgroup), || ());
            });
            advance(ir.int(0), count, Reach::Workgroup)
        };
        ir.when(fibers, || ir.repeat(round, || ()));
    }
}

/// Visits the positions in a range whose invocations took part in the last meeting, in order.
pub fn each_present<'a>(from: Val<'a>, to: Val<'a>, visit: impl FnOnce(Val<'a>)) {
    let (ir, next) = (from.ir, |from| to.ir.call(I32, NEXT, &[from, to]));
    let position = ir.var(next(from));
    ir.repeat(
        || position.get().below(to),
        || {
            let at = position.get();
            visit(at);
            position.set(next(at + 1));
        },
    );
}

/// The x, y and z of a number that counts through a grid.
fn unravel<'a>(number: Val<'a>, size: Val<'a>) -> Val<'a> {
    let (width, height) = (size.at(0), size.at(1));
    let row = number / width;
    number.ir.vector(&[number % width, row % height, row / height, number.like(0)])
}
