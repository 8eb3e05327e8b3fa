//! Functions, blocks, branches and calls.

use dissent_case::{
    Block, Cfg, Function, Id, Inst, Op, Type,
    spirv::{Decoration, ExecutionModel, FunctionControl, FunctionParameterAttribute},
};

use super::{
    Context, Translator, Value,
    stage::{HELPER, KILLED},
    types::Layout,
};
use crate::ir::{Header, I32, Label, PTR, Ty, Val, list};

/// A translated block.
#[derive(Default)]
struct Head<'a> {
    label: Label,
    /// The leaves of its phis; then for a loop in which invocations may meet, the number of the iteration.
    phis: Vec<Val<'a>>,
    /// For each branch to it, where that is and what it gives the phis.
    edges: Vec<(Label, Vec<Val<'a>>)>,
    iteration: Option<Val<'a>>,
}

impl<'a> Translator<'a> {
    pub(super) fn function_name(&self, function: Id) -> String {
        format!("{}.f{}", self.name, function.0)
    }

    /// A result that is one LLVM value. Any other is returned through one more parameter.
    fn direct_result(&self, ty: Id) -> Option<Ty> {
        self.shape(ty).leaf.filter(|&leaf| !self.ir.splits(leaf))
    }

    pub(super) fn define_function(&self, id: Id) {
        let Some(function) = self.index.module.function(id).filter(|function| !function.blocks.is_empty()) else {
            self.refuse(format_args!("a call of {id}, which the module does not define"));
            return;
        };
        let own: Vec<Vec<Ty>> = function.params.iter().map(|param| self.leaf_types(param.ty)).collect();
        let params: Vec<Ty> = [PTR; 4].into_iter().chain(own.iter().flatten().copied()).collect();
        let (name, result) = (self.function_name(id), self.direct_result(function.def.ty));
        let kept_apart = FunctionControl::from_bits_retain(function.def.word(0)).contains(FunctionControl::DONT_INLINE);
        let attributes = if kept_apart { "noinline" } else { "" };
        self.ir.define(Header { internal: true, attributes, ..Header::new(&name, result.as_ref(), &params) }, |args| {
            self.context.set(Context { lane: args[0], path: args[1], frame: args[2] });
            let mut rest = args[4..].iter().copied();
            for (param, leaves) in function.params.iter().zip(&own) {
                let value = self.receive(param.id, rest.by_ref().take(leaves.len()).collect());
                self.values.borrow_mut().insert(param.id, value);
            }
            self.blocks(function, args[3]);
        });
        self.values.borrow_mut().clear();
    }

    pub(super) fn is_by_value(&self, param: Id) -> bool {
        let by_value = [FunctionParameterAttribute::ByVal as u32];
        self.index.decorations(param, Decoration::FuncParamAttr).any(|attribute| attribute == by_value)
    }

    /// A `ByVal` parameter points to the function's own copy.
    fn receive(&self, param: Id, value: Value<'a>) -> Value<'a> {
        let (true, &[address]) = (self.is_by_value(param), &value[..]) else { return value };
        let shape = self.shape(self.pointee(param).ty);
        let copy = self.ir.alloca(shape.size, shape.align.max(1));
        self.ir.copy(copy, address, self.ir.bits(crate::ir::I64, shape.size));
        vec![copy]
    }

    fn blocks(&self, function: &Function, result: Val<'a>) {
        let (ir, decoder) = (self.ir, &self.index.decoder);
        let branches = Cfg::new(function, decoder);
        let structured = self.meets && self.model != ExecutionModel::Kernel;
        let order = if structured { Cfg::structural(function, decoder).order } else { branches.order.clone() };
        let mut heads: Vec<Head> =
            function.blocks.iter().map(|_| Head { label: ir.label(), ..Head::default() }).collect();
        let (mut texts, mut loops, mut deepest) = (Vec::new(), Vec::new(), 0);
        ir.jump(heads[0].label);
        for at in order {
            let block = &function.blocks[at];
            loops.retain(|&merge| merge != block.label);
            if !branches.is_reached(at) || self.refused() {
                continue;
            }
            ir.start(heads[at].label);
            texts.push((ir.cut(), at));
            for phi in phis(block) {
                let leaves: Value = self.leaf_types(phi.ty).into_iter().map(|ty| ir.fresh(ty)).collect();
                heads[at].phis.extend(leaves.iter().flat_map(|leaf| leaf.parts()));
                self.values.borrow_mut().insert(phi.id, leaves);
            }
            if let Some(merge) = block.merge().filter(|merge| structured && merge.op == Op::LoopMerge) {
                let (iteration, place) = (ir.fresh(I32), self.context.get().path.offset(8 * loops.len() as u64));
                place.store(self.next_rank());
                place.offset(4).store(iteration);
                heads[at].phis.push(iteration);
                heads[at].iteration = Some(iteration);
                loops.push(merge.arg(0));
            }
            self.depth.set(loops.len() as u32);
            deepest = deepest.max(self.depth.get());
            let (last, body) = (block.terminator(), &block.insts[..block.insts.len() - 1]);
            for inst in body.iter().filter(|inst| inst.op != Op::Phi).take_while(|_| !self.refused()) {
                let value = self.instruction(inst);
                if inst.id.is_some() {
                    self.values.borrow_mut().insert(inst.id, value);
                }
            }
            if last.op == Op::Switch {
                // LLVM's fast instruction selector gives up on the whole block of a switch.
                let alone = ir.label();
                ir.jump(alone);
                ir.start(alone);
            }
            for target in decoder.successors(block) {
                let Some(&to) = branches.positions.get(&target) else { continue };
                let mut inputs: Value = phis(&function.blocks[to])
                    .flat_map(|phi| self.phi_input(phi, block.label))
                    .flat_map(Val::parts)
                    .collect();
                // Only a loop that is already translated has its counter: this is its back edge.
                inputs.push(heads[to].iteration.map_or(ir.int(0), |iteration| iteration + 1));
                heads[to].edges.push((ir.current(), inputs));
            }
            let label = |id| branches.positions.get(&id).map(|&to| heads[to].label).unwrap_or_default();
            self.terminator(last, function, result, &label);
        }
        self.path_words.set(self.path_words.get().saturating_add(if self.meets { 2 * deepest + 1 } else { 0 }));

        let tail = ir.cut();
        for (text, at) in texts {
            ir.paste(&text);
            for (position, phi) in heads[at].phis.iter().enumerate() {
                let input =
                    |(from, inputs): &(Label, Value<'a>)| Some(format!("[{}, {from}]", inputs.get(position)?.bare()));
                ir.effect(format_args!(
                    "{} = phi {} {}",
                    phi.bare(),
                    phi.ty,
                    list(heads[at].edges.iter().filter_map(input))
                ));
            }
        }
        ir.paste(&tail);
    }

    fn phi_input(&self, phi: &Inst, from: Id) -> Value<'a> {
        let pair = phi.args.as_chunks().0.iter().find(|[_, parent]| *parent == from.0);
        pair.map_or_else(
            || vec![self.refuse(format_args!("phi {}, which lacks {from}", phi.id))],
            |[id, _]| self.value(Id(*id)),
        )
    }

    fn terminator(&self, inst: &Inst, function: &Function, result: Val<'a>, label: &dyn Fn(Id) -> Label) {
        let (ir, direct) = (self.ir, self.direct_result(function.def.ty));
        match inst.op {
            Op::Branch => ir.jump(label(inst.arg(0))),
            Op::BranchConditional => ir.branch(self.arg(inst, 0), label(inst.arg(1)), label(inst.arg(2))),
            Op::Switch => {
                let selector = self.arg(inst, 0);
                let case = |(bits, target)| format!(" {}, label {}", ir.bits(selector.ty, bits), label(target));
                let cases: String = self.index.decoder.switch_cases(inst).map(case).collect();
                ir.effect(format_args!("switch {selector}, label {} [{cases} ]", label(inst.arg(1))));
            }
            Op::Return => ir.ret(None),
            Op::ReturnValue if direct.is_some() => ir.ret(Some(self.arg(inst, 0))),
            Op::ReturnValue => {
                self.store(result, Layout::natural(function.def.ty), &self.value(inst.arg(0)));
                ir.ret(None);
            }
            Op::Kill | Op::TerminateInvocation => {
                self.context.get().frame.set(KILLED, 1);
                ir.ret(direct.map(|ty| ir.zero(ty)));
            }
            Op::Unreachable => ir.effect(format_args!("unreachable")),
            op => _ = self.refuse(format_args!("Op{op}")),
        }
        if let Some(calls) = self.returns.take() {
            ir.start(calls);
            ir.ret(direct.map(|ty| ir.zero(ty)));
        }
    }

    pub(super) fn next_rank(&self) -> Val<'a> {
        self.ir.int(self.rank.replace(self.rank.get() + 1))
    }

    /// Where the current instruction belongs in the invocation's path: after the loops around it.
    pub(super) fn path_end(&self) -> Val<'a> {
        self.context.get().path.offset(8 * self.depth.get())
    }

    pub(super) fn control(&self, inst: &Inst) -> Option<Value<'a>> {
        let frame = self.context.get().frame;
        match inst.op {
            Op::FunctionCall => return Some(self.call(inst)),
            Op::IsHelperInvocationEXT => return Some(vec![frame.get(HELPER)]),
            Op::DemoteToHelperInvocation => frame.set(HELPER, 1),
            Op::AssumeTrueKHR => self.ir.run("llvm.assume", &[self.arg(inst, 0)]),
            Op::SelectionMerge | Op::LoopMerge | Op::Line | Op::NoLine | Op::Nop => {}
            _ => return None,
        }
        Some(Vec::new())
    }

    fn call(&self, inst: &Inst) -> Value<'a> {
        let (ir, callee, Context { lane, mut path, frame }) = (self.ir, inst.arg(0), self.context.get());
        if !self.called.borrow().contains(&callee) {
            self.called.borrow_mut().push(callee);
        }
        if self.meets {
            let place = self.path_end();
            place.store(self.next_rank());
            path = place.offset(4);
        }
        let (direct, void) = (self.direct_result(inst.ty), self.index.ty(inst.ty) == Type::Void);
        let result = if direct.is_some() || void { ir.zero(PTR) } else { ir.alloca(self.shape(inst.ty).size, 16) };
        let mut args = vec![lane, path, frame, result];
        for id in inst.args.iter().skip(1).map(|&id| Id(id)) {
            if self.strides.borrow().contains_key(&id) {
                self.refuse("a pointer into a buffer's matrix as an argument");
            }
            args.extend(self.value(id).into_iter().flat_map(Val::parts));
        }
        let name = self.function_name(callee);
        let value = direct.map(|ty| ir.call(ty, &name, &args));
        if value.is_none() {
            ir.run(&name, &args);
        }
        if self.kills {
            let (leave, after) = (self.returns.get().unwrap_or_else(|| ir.label()), ir.label());
            self.returns.set(Some(leave));
            ir.branch(frame.get(KILLED), leave, after);
            ir.start(after);
        }
        value.map_or_else(|| self.load(result, Layout::natural(inst.ty)), |value| vec![value])
    }
}

fn phis(block: &Block) -> impl Iterator<Item = &Inst> {
    block.insts.iter().filter(|inst| inst.op == Op::Phi)
}
