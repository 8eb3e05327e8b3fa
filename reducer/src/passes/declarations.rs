//! Passes over what surrounds the code: decorations, execution modes, hints, specialization and struct members.

use dissent_case::{
    Id, Inst, Op, Type,
    grammar::OperandKind,
    literal_words,
    spirv::{Decoration, ExecutionMode},
};
use rustc_hash::FxHashSet;

use crate::{draft::Draft, search::Edit, view::View};

/// Decorations that only promise or permit something, so that a module stays valid without them.
const OPTIONAL: &[Decoration] = {
    use Decoration::*;
    &[
        RelaxedPrecision,
        NoContraction,
        NoSignedWrap,
        NoUnsignedWrap,
        FPFastMathMode,
        FPRoundingMode,
        SaturatedConversion,
        Restrict,
        Aliased,
        Volatile,
        Coherent,
        Invariant,
        NonUniform,
        Uniform,
        Alignment,
        MaxByteOffset,
        NoPerspective,
        Centroid,
    ]
};

pub fn strip<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let module = view.module;
    let mut edits: Vec<Edit> = Vec::new();
    if module.debug.iter().any(|inst| !matches!(inst.op, Op::Name | Op::MemberName)) {
        edits.push(Box::new(|draft| {
            draft.editor.module.debug.retain(|inst| matches!(inst.op, Op::Name | Op::MemberName))
        }));
    }
    let optional = |inst: &&Inst| {
        let decoration = Decoration::from_u32(inst.word(if inst.op == Op::MemberDecorate { 2 } else { 1 }));
        matches!(inst.op, Op::Decorate | Op::MemberDecorate)
            && decoration.is_some_and(|found| OPTIONAL.contains(&found))
    };
    for inst in module.annotations.iter().filter(optional) {
        edits.push(Box::new(move |draft| draft.editor.module.annotations.retain(|other| other != inst)));
    }
    let required = [ExecutionMode::LocalSize, ExecutionMode::LocalSizeId, ExecutionMode::OriginUpperLeft];
    for inst in module.execution_modes.iter().filter(|inst| required.iter().all(|&mode| inst.word(1) != mode as u32)) {
        edits.push(Box::new(move |draft| draft.editor.module.execution_modes.retain(|other| other != inst)));
    }
    for (position, _) in module.functions.iter().enumerate().filter(|(_, function)| function.def.word(0) != 0) {
        edits.push(Box::new(move |draft| draft.editor.module.functions[position].def.args[0] = 0));
    }
    for (site, inst) in view.sites() {
        view.index.decoder.operands(inst, |kind, words| {
            use OperandKind::*;
            let kept = match kind {
                MemoryAccess | ImageOperands => words.start,
                LoopControl | SelectionControl if inst.word(words.start) != 0 => words.end,
                _ => return,
            };
            edits.push(Box::new(move |draft| {
                let args = &mut draft.inst(site).args;
                args.truncate(kept);
                args.iter_mut().skip(words.start).for_each(|mask| *mask = 0);
            }));
        });
    }
    for (position, inst) in module.globals.iter().enumerate() {
        if matches!(
            inst.op,
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstantComposite
        ) {
            edits.push(Box::new(move |draft| settle(draft, position)));
        } else if inst.op == Op::ConstantNull && matches!(view.index.ty(inst.ty), Type::Scalar(_)) {
            edits.push(Box::new(move |draft| settle(draft, position)));
        } else if matches!(inst.op, Op::SpecConstantOp | Op::Undef) && crate::view::is_data(&view.index, inst.ty) {
            edits.push(Box::new(move |draft| {
                let constant = draft.constant_of(inst.id);
                draft.replace(inst.id, constant);
            }));
        }
    }
    edits
}

/// Turns a specialization constant into what the first pipeline makes of it, and a null scalar into a zero.
fn settle(draft: &mut Draft, position: usize) {
    let view = draft.view;
    let inst = &view.module.globals[position];
    let spec_id = view.index.decoration_word(inst.id, Decoration::SpecId);
    let given =
        view.case.pipelines.iter().filter(|pipeline| pipeline.module == view.id).flat_map(|p| &p.specialization);
    let given = given.filter(|set| Some(set.spec_id) == spec_id).map(|set| set.bits).next();
    let (op, args) = match (
        view.index.ty(inst.ty),
        given.or(view.index.default_bits(inst.id)).or((inst.op == Op::ConstantNull).then_some(0)),
    ) {
        (Type::Scalar(dissent_case::Scalar::Bool), Some(0)) => (Op::ConstantFalse, Default::default()),
        (Type::Scalar(dissent_case::Scalar::Bool), _) => (Op::ConstantTrue, Default::default()),
        (Type::Scalar(scalar), Some(bits)) => (Op::Constant, literal_words(scalar, bits)),
        _ => (Op::ConstantComposite, inst.args.clone()),
    };
    let module = &mut draft.editor.module;
    module.globals[position] = Inst { op, args, ..inst.clone() };
    module.annotations.retain(|other| other.arg(0) != inst.id || other.word(1) != Decoration::SpecId as u32);
}

/// Drops the members of a block that no access chain names. The others keep their offsets.
pub fn members<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let index = &view.index;
    let edit = |(position, block): (usize, &'a Inst)| {
        index.member_decoration(block.id, 0, Decoration::Offset).filter(|_| block.op == Op::TypeStruct)?;
        let points_at_block = move |id: Id| index.pointer(id).is_some_and(|(_, pointee)| pointee == block.id);
        let mut chains = Vec::new();
        for (site, inst) in view.sites().filter(|(_, inst)| index.decoder.ids(inst).any(points_at_block)) {
            let member =
                index.constant(inst.arg(1)).filter(|_| matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain));
            chains.push((site, member? as u32));
        }
        let used: FxHashSet<u32> = chains.iter().map(|&(_, member)| member).collect();
        let nested = view
            .module
            .globals
            .iter()
            .any(|g| g.op != Op::TypePointer && index.decoder.ids(g).any(|id| id == block.id));
        if nested || used.is_empty() || used.len() == block.args.len() {
            return None;
        }
        Some(Box::new(move |draft: &mut Draft| {
            let rank = |member: u32| used.iter().filter(|&&other| other < member).count() as u32;
            for &(site, member) in &chains {
                draft.inst(site).args[1] = draft.editor.uint(rank(member)).0;
            }
            let module = &mut draft.editor.module;
            let members = (0..).zip(&block.args).filter(|(member, _)| used.contains(member));
            module.globals[position].args = members.map(|(_, &ty)| ty).collect();
            for section in [&mut module.annotations, &mut module.debug] {
                section.retain_mut(|inst| {
                    let of_member = matches!(inst.op, Op::MemberDecorate | Op::MemberName) && inst.arg(0) == block.id;
                    let member = inst.word(1);
                    if of_member {
                        inst.args[1] = rank(member);
                    }
                    !of_member || used.contains(&member)
                });
            }
        }) as Edit)
    };
    view.module.globals.iter().enumerate().filter_map(edit).collect()
}
