//! Instructions that compute on long vectors: piece by piece, and then across the pieces where they reduce.

use dissent_case::{
    Id, Inst, Op, Opcode, Type,
    spirv::{Decoration, GlslStd450Op as Glsl},
};

use super::Lowering;
use crate::Value;

const INHERITED: &[Decoration] = &[
    Decoration::RelaxedPrecision,
    Decoration::NoContraction,
    Decoration::FPRoundingMode,
    Decoration::FPFastMathMode,
    Decoration::NoSignedWrap,
    Decoration::NoUnsignedWrap,
];

impl Lowering<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Inst) -> Option<()> {
        let pieces = match Opcode::of(inst, self.original) {
            Opcode::Core(Op::Any) => self.reduce(inst, Op::LogicalOr)?,
            Opcode::Core(Op::All | Op::GroupNonUniformAllEqual) => self.reduce(inst, Op::LogicalAnd)?,
            Opcode::Core(Op::GroupNonUniformPartitionEXT) => self.reduce(inst, Op::BitwiseAnd)?,
            Opcode::Core(Op::Dot) => vec![self.dot(inst, &self.pieces(inst.arg(0))?, &self.pieces(inst.arg(1))?)?],
            Opcode::Core(op) if (Op::SDot..=Op::SUDotAccSat).contains(&op) => vec![self.integer_dot(inst)?],
            Opcode::Glsl(
                op @ (Glsl::Length
                | Glsl::Distance
                | Glsl::Normalize
                | Glsl::FaceForward
                | Glsl::Reflect
                | Glsl::Refract),
            ) => self.geometric(inst, op)?,
            Opcode::Glsl(op @ (Glsl::Modf | Glsl::Frexp)) => {
                let paired = if op == Glsl::Modf { Glsl::ModfStruct } else { Glsl::FrexpStruct };
                let paired = Inst::new(Op::ExtInst, Id::NONE, inst.id, &[inst.word(0), paired as u32, inst.word(2)]);
                let [result, second] = self.pairs(&paired, [inst.ty, self.original.pointer(inst.arg(3))?.1])?;
                let second = self.pack_pieces(&second, self.pointee(inst.arg(3))?);
                self.b.store(inst.arg(3), second);
                result
            }
            _ if let Type::Struct { members: &[first, second] } = self.original.ty(inst.ty) => {
                let mut members = [0; 2];
                for (member, pieces) in self.pairs(inst, [Id(first), Id(second)])?.iter().enumerate() {
                    members[member] = self.pack_pieces(pieces, self.b.index.member(inst.ty, member as u32)?).0;
                }
                self.b.code.push(Inst::new(Op::CompositeConstruct, inst.ty, inst.id, &members));
                return Some(());
            }
            // What takes a vector of a fixed size has one piece, whatever it gives.
            _ if !self.is_long(inst.id) => {
                let only = self.on_piece(inst, 0)?;
                self.b.code.push(only);
                return Some(());
            }
            _ => {
                let types = self.piece_types(inst.ty)?.into_iter().enumerate();
                types.map(|(position, ty)| self.piece(inst, position, ty)).collect::<Option<_>>()?
            }
        };
        self.define(inst, pieces)
    }

    /// The instruction with one piece of each long operand.
    fn on_piece(&self, inst: &Inst, position: usize) -> Option<Inst> {
        let mut copy = inst.clone();
        for at in self.original.decoder.id_positions(inst).into_iter().filter(|&at| self.is_long(inst.arg(at))) {
            copy.args[at] = self.pieces(inst.arg(at))?.get(position)?.id.0;
        }
        Some(copy)
    }

    fn piece(&mut self, inst: &Inst, position: usize, like: Value) -> Option<Value> {
        let op = if inst.op == Op::VectorTimesScalar && like.count == 1 { Op::FMul } else { inst.op };
        let operands = self.on_piece(inst, position)?.args;
        let result = self.b.like(like, op, &operands);
        self.b.inherit_decorations(inst.id, result.id, INHERITED);
        Some(result)
    }

    /// The pieces of both members of a result that is a pair.
    fn pairs(&mut self, inst: &Inst, members: [Id; 2]) -> Option<[Vec<Value>; 2]> {
        let (mut first, mut second) = (self.piece_types(members[0])?, self.piece_types(members[1])?);
        for (position, (first, second)) in first.iter_mut().zip(&mut second).enumerate() {
            let ty = self.b.ty(Op::TypeStruct, &[first.ty.0, second.ty.0]);
            let pair = self.piece(inst, position, Value { ty, ..*first })?.id;
            *first = self.b.like(*first, Op::CompositeExtract, &[pair.0, 0]);
            *second = self.b.like(*second, Op::CompositeExtract, &[pair.0, 1]);
        }
        Some([first, second])
    }

    /// Applies the instruction to each piece of its last operand, and joins the results.
    fn reduce(&mut self, inst: &Inst, join: Op) -> Option<Vec<Value>> {
        let like = self.b.value(inst.id)?;
        let mut results = Vec::new();
        for (position, piece) in self.pieces(Id(*inst.args.last()?))?.into_iter().enumerate() {
            let is_its_own = piece.count == 1 && matches!(inst.op, Op::Any | Op::All);
            results.push(if is_its_own { piece } else { self.piece(inst, position, like)? });
        }
        Some(vec![results.into_iter().reduce(|all, one| self.b.binary(join, all, one))?])
    }

    /// One step of a float formula that stands for `inst`.
    fn step(&mut self, inst: &Inst, op: Op, left: Value, right: Value) -> Value {
        let op = match op {
            Op::Dot | Op::VectorTimesScalar if left.count == 1 => Op::FMul,
            op => op,
        };
        let count = if op == Op::Dot { 1 } else { left.count };
        let result = self.b.shaped(op, left.scalar, count, &[left.id.0, right.id.0]);
        self.b.inherit_decorations(inst.id, result.id, INHERITED);
        result
    }

    fn steps(&mut self, inst: &Inst, op: Op, left: &[Value], right: &[Value]) -> Vec<Value> {
        left.iter().zip(right.iter().cycle()).map(|(&left, &right)| self.step(inst, op, left, right)).collect()
    }

    fn dot(&mut self, inst: &Inst, left: &[Value], right: &[Value]) -> Option<Value> {
        self.steps(inst, Op::Dot, left, right).into_iter().reduce(|sum, part| self.step(inst, Op::FAdd, sum, part))
    }

    /// The formulas from which Vulkan's precision table has these inherit.
    fn geometric(&mut self, inst: &Inst, op: Glsl) -> Option<Vec<Value>> {
        let mut x = self.pieces(inst.arg(2))?;
        let scalar = x.first()?.scalar;
        let [zero, one, two] = [0.0, 1.0, 2.0].map(|number| self.b.literal(scalar, &[scalar.nearest(number)]));
        if op == Glsl::Distance {
            x = self.steps(inst, Op::FSub, &x, &self.pieces(inst.arg(3))?);
        }
        if matches!(op, Glsl::Length | Glsl::Distance | Glsl::Normalize) {
            let square = self.dot(inst, &x, &x)?;
            if op != Glsl::Normalize {
                return Some(vec![self.b.glsl(Glsl::Sqrt, &[square])]);
            }
            let factor = self.b.glsl(Glsl::InverseSqrt, &[square]);
            return Some(self.steps(inst, Op::VectorTimesScalar, &x, &[factor]));
        }
        let y = self.pieces(inst.arg(3))?;
        if op == Glsl::FaceForward {
            let facing = self.dot(inst, &self.pieces(inst.arg(4))?, &y)?;
            let keeps = self.b.compare(Op::FOrdLessThan, facing, zero);
            let turn = |piece| {
                let turned = self.b.unary(Op::FNegate, piece);
                self.b.select(keeps, piece, turned)
            };
            return Some(x.into_iter().map(turn).collect());
        }
        let cosine = self.dot(inst, &y, &x)?;
        if op == Glsl::Reflect {
            let factor = self.step(inst, Op::FMul, two, cosine);
            let along = self.steps(inst, Op::VectorTimesScalar, &y, &[factor]);
            return Some(self.steps(inst, Op::FSub, &x, &along));
        }
        let eta = self.b.value(inst.arg(4))?;
        let eta = if eta.scalar == scalar { eta } else { self.b.convert(Op::FConvert, scalar, eta) };
        let cosine2 = self.step(inst, Op::FMul, cosine, cosine);
        let sine2 = self.step(inst, Op::FSub, one, cosine2);
        let eta2 = self.step(inst, Op::FMul, eta, eta);
        let bent2 = self.step(inst, Op::FMul, eta2, sine2);
        let k = self.step(inst, Op::FSub, one, bent2);
        let root = self.b.glsl(Glsl::Sqrt, &[k]);
        let scaled = self.step(inst, Op::FMul, eta, cosine);
        let factor = self.step(inst, Op::FAdd, scaled, root);
        let incident = self.steps(inst, Op::VectorTimesScalar, &x, &[eta]);
        let along = self.steps(inst, Op::VectorTimesScalar, &y, &[factor]);
        let is_total = self.b.compare(Op::FOrdLessThan, k, zero);
        let refracted = self.steps(inst, Op::FSub, &incident, &along).into_iter().map(|piece| {
            let none = self.b.splat(piece, 0);
            self.b.select(is_total, none, piece)
        });
        Some(refracted.collect())
    }

    /// Only the last addition of an accumulating dot product saturates; overflow before it is undefined.
    fn integer_dot(&mut self, inst: &Inst) -> Option<Value> {
        let result = self.b.value(inst.id)?;
        let plain = match inst.op {
            Op::SDotAccSat => Op::SDot,
            Op::UDotAccSat => Op::UDot,
            Op::SUDotAccSat => Op::SUDot,
            plain => plain,
        };
        let mut sum = self.b.splat(result, 0);
        for (left, right) in self.pieces(inst.arg(0))?.into_iter().zip(self.pieces(inst.arg(1))?) {
            let operands = [left, right].map(|piece| self.padded(piece).id.0);
            let part = self.b.like(result, plain, &operands);
            sum = self.b.binary(Op::IAdd, sum, part);
        }
        if plain == inst.op {
            return Some(sum);
        }
        let (sum, unit) = (self.padded(sum), self.b.literal(result.scalar, &[1, 0]));
        let saturating = if plain == Op::UDot { Op::UDotAccSat } else { Op::SDotAccSat };
        Some(self.b.like(result, saturating, &[sum.id.0, unit.id.0, inst.word(2)]))
    }

    /// A scalar operand of an integer dot product would be four packed bytes.
    fn padded(&mut self, piece: Value) -> Value {
        if piece.count > 1 {
            return piece;
        }
        let zero = self.b.splat(piece, 0);
        self.b.construct(&[piece, zero])
    }
}
