//! Decodes a function into blocks and edges.

use std::rc::Rc;

use dissent_case::{self as case, Api, Cfg, Id, Inst, Op, limits, spirv::FunctionParameterAttribute};
use rustc_hash::FxHashMap;

use super::{
    Block, Edge, Exit, Function, Landmarks, Site,
    aliasing::Footprint,
    hints,
    order::{Stage, loops_first},
};
use crate::{Result, decode::Decoder, machine::Action, memory::copy_argument, registers::Operand, stop::Fault};

/// What decoding knows of the functions so far.
#[derive(Default)]
pub struct Functions {
    pub(super) decoded: FxHashMap<Id, Result<Rc<Function>>>,
    /// In Vulkan, for all but the entry point.
    pub(super) footprints: FxHashMap<Id, Footprint>,
    /// The regions of the current function's variables.
    pub locals: Vec<u32>,
    /// Of the calls below the current function.
    pub(super) depth: u32,
    /// How many constructs and calls there are, after which invocations may reconverge.
    pub points: u32,
}

impl Functions {
    pub(super) fn new_point(&mut self) -> u32 {
        self.points += 1;
        self.points - 1
    }
}

/// The functions that it calls must have been decoded.
pub fn decode_function(d: &mut Decoder, function: &case::Function, is_entry: bool) -> Result<Rc<Function>> {
    if d.api == Api::Vulkan && !is_entry {
        d.functions.footprints.insert(function.def.id, Footprint::new(d, function));
    }
    let decoded = build(d, function).map(Rc::new);
    d.functions.decoded.insert(function.def.id, decoded.clone());
    decoded
}

fn build(d: &mut Decoder, function: &case::Function) -> Result<Function> {
    if function.blocks.is_empty() {
        return Err(Fault::unsupported("a call of an imported function"));
    }
    (d.functions.locals, d.functions.depth) = (Vec::new(), 0);
    let graph = Graph::new(d, function);
    let mut blocks: Vec<Block> = graph.order.iter().map(|&stage| graph.body(d, stage)).collect();
    for (position, &stage) in graph.order.iter().enumerate() {
        if let Stage::Block(source) = stage {
            let block = &function.blocks[source];
            blocks[position].exit = graph.exit(d, block, position as u32).unwrap_or_else(Exit::Fail);
            graph.mark(d, block, position, &mut blocks);
        }
    }
    if d.functions.depth > limits::CALL_DEPTH {
        return Err(Fault::unsupported("calls that nest so deeply"));
    }
    Ok(Function {
        params: function.params.iter().map(|param| d.result(param)).collect::<Result<_>>()?,
        result: d.allocate(function.def.ty)?,
        blocks,
        // A logical pointer cannot outlive its variable.
        locals: if d.api == Api::OpenCl { std::mem::take(&mut d.functions.locals) } else { Vec::new() },
        depth: d.functions.depth,
    })
}

struct Graph<'f> {
    function: &'f case::Function,
    order: Vec<Stage>,
    /// By label.
    positions: FxHashMap<Id, u32>,
    /// By the label of the header.
    latches: FxHashMap<Id, u32>,
    /// By the labels of an edge: each phi, and the value that it takes.
    phis: FxHashMap<(Id, Id), Vec<(Id, Id)>>,
}

fn site(inst: &Inst) -> Site {
    (inst.op, if inst.id.is_some() { inst.id } else { inst.arg(0) })
}

/// An instruction that cannot be decoded stops only a run that reaches it.
fn add_step(steps: &mut Vec<(Action, Site)>, inst: &Inst, decoded: Result<Option<Action>>) {
    let action = decoded
        .unwrap_or_else(|fault| Some(Box::new(move |m| if m.active.is_empty() { Ok(()) } else { Err(fault.clone()) })));
    steps.extend(action.map(|action| (action, site(inst))));
}

impl<'f> Graph<'f> {
    fn new(d: &Decoder, function: &'f case::Function) -> Self {
        let order = match d.api {
            Api::Vulkan => Cfg::structural(function, &d.index.decoder).order.into_iter().map(Stage::Block).collect(),
            Api::OpenCl => loops_first(&Cfg::new(function, &d.index.decoder)),
        };
        let (mut positions, mut latches) = (FxHashMap::default(), FxHashMap::default());
        for (position, &stage) in (0..).zip(&order) {
            match stage {
                Stage::Block(block) => positions.insert(function.blocks[block].label, position),
                Stage::Latch(header) => latches.insert(function.blocks[header].label, position),
            };
        }
        let mut phis: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for block in &function.blocks {
            for phi in block.insts.iter().filter(|inst| inst.op == Op::Phi) {
                for &[value, parent] in phi.args.as_chunks().0 {
                    phis.entry((Id(parent), block.label)).or_default().push((phi.id, Id(value)));
                }
            }
        }
        Self { function, order, positions, latches, phis }
    }

    /// All of a block but its exit and its landmarks.
    fn body(&self, d: &mut Decoder, stage: Stage) -> Block {
        let (Stage::Block(source) | Stage::Latch(source)) = stage;
        let source = &self.function.blocks[source];
        let mut block = Block {
            steps: Vec::new(),
            exit: Exit::Jump(Edge { to: self.positions[&source.label], moves: Vec::new() }),
            exit_site: site(source.terminator()),
            landmarks: Landmarks::default(),
            instructions: 0,
            fuel: 1,
        };
        if let Stage::Latch(_) = stage {
            return block;
        }
        block.instructions = source.insts.len() as u64 + 1;
        block.steps.reserve(source.insts.len());
        block.steps.extend(d.watch(source.label).map(|watch| (watch, (Op::Label, source.label))));
        let params = if stage == Stage::Block(0) { &self.function.params[..] } else { &[] };
        for inst in params.iter().chain(&source.insts) {
            block.fuel += d.cost(inst);
            let decoded = match inst.op {
                Op::FunctionParameter if d.has_attribute(inst.id, FunctionParameterAttribute::ByVal) => {
                    copy_argument(d, inst.id).map(Some)
                }
                Op::FunctionParameter => Ok(None),
                _ if std::ptr::eq(inst, source.terminator()) => break,
                _ => d.instruction(inst),
            };
            add_step(&mut block.steps, inst, decoded);
            add_step(&mut block.steps, inst, d.relaxation(inst));
            add_step(&mut block.steps, inst, Ok(d.watch(inst.id)));
        }
        block
    }

    fn exit(&self, d: &mut Decoder, block: &case::Block, position: u32) -> Result<Exit> {
        let last = block.terminator();
        let edge = |d: &mut Decoder, to: Id| self.edge(d, block.label, position, to);
        Ok(match last.op {
            Op::Branch => Exit::Jump(edge(d, last.arg(0))?),
            Op::BranchConditional => {
                let edges = vec![edge(d, last.arg(1))?, edge(d, last.arg(2))?];
                Exit::Choose { selector: d.operand(last.arg(0))?.first, cases: vec![(0, 1)], edges }
            }
            Op::Switch => {
                let selector = d.operand(last.arg(0))?;
                let (mut cases, mut edges) = (Vec::new(), vec![edge(d, last.arg(1))?]);
                let mut known = FxHashMap::from_iter([(last.arg(1), 0)]);
                for (literal, target) in d.index.decoder.switch_cases(last) {
                    let chosen = *known.entry(target).or_insert(edges.len());
                    if chosen == edges.len() {
                        edges.push(edge(d, target)?);
                    }
                    cases.push((literal & selector.scalar.mask(), chosen));
                }
                cases.sort_unstable();
                Exit::Choose { selector: selector.first, cases, edges }
            }
            Op::Return => Exit::Return(None),
            Op::ReturnValue => Exit::Return(Some(d.operand(last.arg(0))?)),
            // An `OpKill` that only demotes leaves a helper, whose part in a quad is unsettled just the same.
            Op::Kill | Op::TerminateInvocation if d.is_fragment => Exit::Kill,
            Op::Unreachable => Exit::Fail(Fault::undefined("OpUnreachable is reached")),
            op => Exit::Fail(Fault::unsupported(format!("Op{op}"))),
        })
    }

    fn edge(&self, d: &mut Decoder, from: Id, position: u32, to: Id) -> Result<Edge> {
        let target = *self.positions.get(&to).ok_or_else(|| Fault::malformed(format!("{to} is not a block")))?;
        let phis = self.phis.get(&(from, to)).map_or(&[][..], Vec::as_slice);
        let mut moves: Vec<(Operand, Operand)> = Vec::new();
        let mut saves = Vec::new();
        for &(phi, value) in phis {
            let mut source = d.operand(value)?;
            // All phis of a block read before any writes.
            if d.index.def(value).is_some_and(|def| def.op == Op::Phi) && phis.len() > 1 {
                let saved = d.allocate(source.ty)?;
                saves.push((saved, std::mem::replace(&mut source, saved)));
            }
            moves.push((d.operand(phi)?, source));
        }
        saves.append(&mut moves);
        let latch = self.latches.get(&to).copied().filter(|&latch| target <= position && position < latch);
        Ok(Edge { to: latch.unwrap_or(target), moves: saves })
    }

    /// Notes on the blocks of the construct that `header` starts, if it starts one, what they mean for convergence.
    fn mark(&self, d: &mut Decoder, header: &case::Block, position: usize, blocks: &mut [Block]) {
        let find = |label: Id| self.positions.get(&label).map(|&position| position as usize);
        let merge = header.merge();
        if let Some(merge) = merge {
            let point = d.functions.new_point();
            blocks[position].landmarks.opens = Some(point);
            if let Some(block) = find(merge.arg(0)) {
                blocks[block].landmarks.merges = Some(point);
                for (check, block) in hints::checks(d, merge).into_iter().flatten().zip([position, block]) {
                    blocks[block].steps.insert(0, (check, site(merge)));
                }
            }
            if let Some(block) = find(merge.arg(1)).filter(|&block| merge.op == Op::LoopMerge && block != position) {
                blocks[block].landmarks.continues = Some(point);
            }
        }
        if let (Op::Switch, &Exit::Choose { selector, .. }) = (header.terminator().op, &blocks[position].exit) {
            let cases = d.index.decoder.successors(header).into_iter();
            for block in cases.filter(|&label| merge.is_none_or(|merge| merge.arg(0) != label)).filter_map(find) {
                blocks[block].landmarks.selector = Some(selector);
            }
        }
    }
}
