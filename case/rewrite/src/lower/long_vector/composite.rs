//! Instructions that move the components of long vectors.

use dissent_case::{Id, Inst, Op, Scalar};

use super::{Lowering, PIECE};
use crate::Value;

impl Lowering<'_> {
    /// The lowered type at a path into an aggregate.
    fn type_at(&self, ty: Id, path: &[u32]) -> Option<Id> {
        path.iter().try_fold(ty, |ty, &position| self.b.index.member(ty, position))
    }

    pub(super) fn extract(&mut self, inst: &Inst) -> Option<()> {
        if self.is_long(inst.arg(0)) {
            let component = self.component(inst.arg(0), inst.word(1))?;
            return self.define(inst, vec![component]);
        }
        let ty = self.type_at(self.original.type_of(inst.arg(0)), &inst.args[1..])?;
        let array = self.b.emit_words(Op::CompositeExtract, ty, &inst.args);
        self.unpack(inst, array)
    }

    pub(super) fn insert(&mut self, inst: &Inst) -> Option<()> {
        if self.is_long(inst.arg(1)) {
            let (mut pieces, position) = (self.pieces(inst.arg(1))?, inst.word(2));
            let piece = pieces.get_mut((position / PIECE) as usize)?;
            *piece = match piece.count {
                1 => self.b.value(inst.arg(0))?,
                _ => self.b.like(*piece, Op::CompositeInsert, &[inst.word(0), piece.id.0, position % PIECE]),
            };
            return self.define(inst, pieces);
        }
        let mut copy = inst.clone();
        copy.args[0] = self.pack(inst.arg(0), self.type_at(inst.ty, inst.args.get(2..)?)?)?.0;
        self.b.code.push(copy);
        Some(())
    }

    pub(super) fn construct(&mut self, inst: &Inst) -> Option<()> {
        if let Some((_, count)) = self.original.shape(inst.ty) {
            let parts: Option<Vec<_>> = inst.args.iter().map(|&part| self.components(Id(part))).collect();
            let components: Vec<Value> = parts?.into_iter().flatten().cycle().take(count as usize).collect();
            return self.define_components(inst, &components);
        }
        let mut copy = inst.clone();
        for (position, part) in copy.args.iter_mut().enumerate() {
            *part = self.pack(Id(*part), self.type_at(inst.ty, &[position as u32])?)?.0;
        }
        self.b.code.push(copy);
        Some(())
    }

    pub(super) fn shuffle(&mut self, inst: &Inst) -> Option<()> {
        let (first, scalar) = (self.count(inst.arg(0))?, self.original.scalar(inst.ty)?);
        let mut pick = |position: u32| match position {
            u32::MAX => {
                let ty = self.b.scalar(scalar);
                Some(Value { id: self.b.undef(ty), ty, scalar, count: 1 })
            }
            _ if position < first => self.component(inst.arg(0), position),
            _ => self.component(inst.arg(1), position - first),
        };
        let components: Option<Vec<Value>> = inst.args.iter().skip(2).map(|&position| pick(position)).collect();
        self.define_components(inst, &components?)
    }

    pub(super) fn index_dynamically(&mut self, inst: &Inst) -> Option<()> {
        let mut components = self.components(inst.arg(0))?;
        let index = self.b.value(Id(*inst.args.last()?))?;
        let mut found = *components.first()?;
        for (position, component) in
            components.iter_mut().enumerate().take_while(|(at, _)| *at as u64 <= index.scalar.mask())
        {
            let is_it = self.b.compare_constant(Op::IEqual, index, position as u64);
            if inst.op == Op::VectorExtractDynamic {
                found = self.b.select(is_it, *component, found);
            } else {
                let inserted = self.b.value(inst.arg(1))?;
                *component = self.b.select(is_it, inserted, *component);
            }
        }
        if inst.op == Op::VectorExtractDynamic {
            self.define(inst, vec![found])
        } else {
            self.define_components(inst, &components)
        }
    }

    /// A bitcast that changes the number of components.
    pub(super) fn regroup(&mut self, inst: &Inst) -> Option<()> {
        let (mut components, to) = (self.components(inst.arg(0))?, self.original.scalar(inst.ty)?);
        let from = components.first()?.scalar;
        // Eight bytes are no core vector.
        if from.width().max(to.width()) > PIECE * from.width().min(to.width()) {
            components = self.recast(&components, Scalar::U32);
        }
        let components = self.recast(&components, to);
        self.define_components(inst, &components)
    }

    fn recast(&mut self, components: &[Value], to: Scalar) -> Vec<Value> {
        let from = components[0].scalar;
        let (taken, given) = ((to.width() / from.width()).max(1), (from.width() / to.width()).max(1));
        let mut result = Vec::new();
        for group in components.chunks(taken as usize) {
            let group = self.b.construct(group);
            let cast = self.b.shaped(Op::Bitcast, to, given, &[group.id.0]);
            result.extend((0..given).map(|position| self.b.component(cast, position)));
        }
        result
    }
}
