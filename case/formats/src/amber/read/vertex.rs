//! A case holds no vertex shader, only what a fragment shader receives. This works that out for the vertex shaders
//! that go with rectangles: straight-line code whose outputs are affine in the position.

use dissent_case::{
    Id, Index, Inst, Op, Scalar, Type, Varying,
    spirv::{BuiltIn, Decoration, ExecutionModel, StorageClass},
};
use rustc_hash::FxHashMap;

use super::{Script, pipeline::Declared};
use crate::{amber::vocabulary::declares, error::Result};

/// Keeps a huge array out of the evaluation.
const MOST_COMPONENTS: usize = 256;

/// A constant, and what is added for each unit of the position's x and y.
type Affine = [f64; 3];
/// The scalars of a value, in order. One that was never stored is `None`.
type Value = Vec<Option<Affine>>;

/// Amber feeds x and y; a vertex input gets 0 and 1 for the rest.
const POSITION: [Affine; 4] = [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3], [1.0, 0.0, 0.0]];

#[derive(Clone, Copy)]
enum Pointer<'b> {
    /// The variable, and the first of its scalars that is pointed to.
    Variable(Id, usize),
    Bytes(&'b [u8]),
}

struct Evaluator<'m> {
    index: Index<'m>,
    interface: &'m [u32],
    values: FxHashMap<Id, Value>,
    pointers: FxHashMap<Id, Pointer<'m>>,
    variables: FxHashMap<Id, Value>,
    /// The number of scalars in each type.
    sizes: FxHashMap<Id, usize>,
}

fn constant(value: Affine) -> Option<f64> {
    (value[1] == 0.0 && value[2] == 0.0).then_some(value[0])
}

fn product(a: Affine, b: Affine) -> Option<Affine> {
    let (factor, other) = constant(a).map(|factor| (factor, b)).or_else(|| Some((constant(b)?, a)))?;
    Some(other.map(|term| term * factor))
}

impl<'m> Evaluator<'m> {
    /// The member's type and the position of its first scalar.
    fn member(&self, ty: Id, position: u32) -> Option<(Id, usize)> {
        let member = self.index.member(ty, position).filter(|_| position as usize <= MOST_COMPONENTS)?;
        let before: Option<usize> = (0..position).map(|earlier| self.sizes.get(&self.index.member(ty, earlier)?)).sum();
        Some((member, before?))
    }

    fn declare(&mut self, inst: &Inst, buffer: &impl Fn(Id) -> Option<&'m [u8]>) -> Option<()> {
        if inst.op.is_type() {
            let size = match self.index.ty(inst.id) {
                Type::Scalar(_) => 1,
                _ => {
                    let last = self.index.member_count(inst.id)?.checked_sub(1)?;
                    self.member(inst.id, last).and_then(|(ty, before)| Some(before + self.sizes.get(&ty)?))?
                }
            };
            self.sizes.extend((size <= MOST_COMPONENTS).then_some((inst.id, size)));
            return Some(());
        }
        let Some((class, pointee)) = self.index.pointer(inst.id).filter(|_| inst.op == Op::Variable) else {
            return self.step(inst);
        };
        let content = match class {
            StorageClass::Input if self.index.decoration_word(inst.id, Decoration::Location) == Some(0) => {
                POSITION.get(..*self.sizes.get(&pointee)?)?.iter().copied().map(Some).collect()
            }
            StorageClass::Output | StorageClass::Private | StorageClass::Function => {
                self.values.get(&inst.arg(1)).cloned().or_else(|| Some(vec![None; *self.sizes.get(&pointee)?]))?
            }
            _ => return buffer(inst.id).map(|bytes| _ = self.pointers.insert(inst.id, Pointer::Bytes(bytes))),
        };
        self.variables.insert(inst.id, content);
        self.pointers.insert(inst.id, Pointer::Variable(inst.id, 0));
        Some(())
    }

    fn chain(&self, inst: &Inst) -> Option<Pointer<'m>> {
        let (mut pointer, mut ty) = (*self.pointers.get(&inst.arg(0))?, self.index.pointer(inst.arg(0))?.1);
        for &step in inst.args.get(1..)? {
            let position = u32::try_from(self.index.constant(Id(step))?).ok()?;
            pointer = match (pointer, self.index.ty(ty)) {
                (Pointer::Variable(variable, first), _) => {
                    Pointer::Variable(variable, first + self.member(ty, position)?.1)
                }
                (Pointer::Bytes(bytes), Type::Struct { .. }) => Pointer::Bytes(
                    bytes.get(*self.index.member_decoration(ty, position, Decoration::Offset)?.first()? as usize..)?,
                ),
                (Pointer::Bytes(bytes), _) => {
                    let stride = self.index.decoration_word(ty, Decoration::ArrayStride).map(|stride| stride as usize);
                    Pointer::Bytes(
                        bytes.get(position as usize * stride.or_else(|| Some(self.index.shape(ty)?.0.bytes()))?..)?,
                    )
                }
            };
            ty = self.index.member(ty, position)?;
        }
        Some(pointer)
    }

    fn load(&self, inst: &Inst) -> Option<Value> {
        match *self.pointers.get(&inst.arg(0))? {
            Pointer::Variable(variable, first) => {
                Some(self.variables[&variable].get(first..)?.get(..*self.sizes.get(&inst.ty)?)?.to_vec())
            }
            Pointer::Bytes(bytes) => {
                let (scalar, count) = self.index.shape(inst.ty)?;
                let values = bytes.get(..scalar.bytes() * count as usize)?.chunks(scalar.bytes());
                values.map(|value| number(scalar, scalar.read(value)).map(Some)).collect()
            }
        }
    }

    fn step(&mut self, inst: &Inst) -> Option<()> {
        let operand = |position| self.values.get(&inst.arg(position));
        let pairwise = |combine: fn(Affine, Affine) -> Option<Affine>| -> Option<Value> {
            let pairs = operand(0)?.iter().zip(operand(1)?.iter().cycle());
            pairs.map(|(a, b)| combine((*a)?, (*b)?).map(Some)).collect()
        };
        let value = match inst.op {
            Op::Line | Op::NoLine | Op::Return => return Some(()),
            Op::AccessChain | Op::InBoundsAccessChain => {
                return self.chain(inst).map(|pointer| _ = self.pointers.insert(inst.id, pointer));
            }
            Op::Store => {
                let (&Pointer::Variable(variable, first), value) = (self.pointers.get(&inst.arg(0))?, operand(1)?)
                else {
                    return None;
                };
                self.variables.get_mut(&variable)?.get_mut(first..first + value.len())?.copy_from_slice(value);
                return Some(());
            }
            Op::Load => self.load(inst)?,
            Op::Constant => vec![Some(number(self.index.scalar(inst.ty)?, self.index.constant(inst.id)?)?)],
            Op::ConstantNull => vec![Some([0.0; 3]); *self.sizes.get(&inst.ty)?],
            Op::ConstantComposite | Op::CompositeConstruct if inst.args.len() <= MOST_COMPONENTS => {
                (0..inst.args.len()).map(|position| operand(position).cloned()).collect::<Option<Vec<_>>>()?.concat()
            }
            Op::CompositeExtract => {
                let descend =
                    |(ty, first), &position| self.member(ty, position).map(|(ty, before)| (ty, first + before));
                let (ty, first) = inst.args.get(1..)?.iter().try_fold((self.index.type_of(inst.arg(0)), 0), descend)?;
                operand(0)?.get(first..first + self.sizes.get(&ty)?)?.to_vec()
            }
            Op::VectorShuffle => {
                let both = [operand(0)?.as_slice(), operand(1)?].concat();
                inst.args[2..].iter().map(|&position| both.get(position as usize).copied().flatten()).collect()
            }
            Op::CopyObject | Op::FConvert | Op::SConvert | Op::UConvert => operand(0)?.clone(),
            Op::FNegate => operand(0)?.iter().map(|value| value.map(|terms| terms.map(|term| -term))).collect(),
            Op::FAdd => pairwise(|a, b| Some([0, 1, 2].map(|term| a[term] + b[term])))?,
            Op::FSub => pairwise(|a, b| Some([0, 1, 2].map(|term| a[term] - b[term])))?,
            Op::FMul | Op::VectorTimesScalar => pairwise(product)?,
            _ => return None,
        };
        (self.sizes.get(&inst.ty) == Some(&value.len())).then(|| _ = self.values.insert(inst.id, value))
    }

    fn outputs(&self) -> impl Iterator<Item = (Id, Id, &Value)> {
        self.interface.iter().filter_map(|&id| {
            let (_, pointee) = self.index.pointer(Id(id)).filter(|(class, _)| *class == StorageClass::Output)?;
            Some((Id(id), pointee, self.variables.get(&Id(id))?))
        })
    }

    /// The depth, if the shader leaves the rectangle where it is.
    fn depth(&self) -> Option<f64> {
        let built_in: &[u32] = &[BuiltIn::Position as u32];
        let position = self.outputs().find_map(|(id, ty, value)| {
            let is_position =
                |&member: &u32| self.index.member_decoration(ty, member, Decoration::BuiltIn) == Some(built_in);
            let whole = (self.index.decoration(id, Decoration::BuiltIn) == Some(built_in)).then_some(0);
            value.get(whole.or_else(|| Some(self.member(ty, (0..4).find(is_position)?)?.1))?..)?.get(..4)
        })?;
        let in_place = [0, 1, 3].iter().all(|&axis| position[axis] == Some(POSITION[axis]));
        constant(position[2]?).filter(|depth| in_place && (0.0..=1.0).contains(depth))
    }
}

/// A value that an `f64` holds exactly.
fn number(scalar: Scalar, bits: u64) -> Option<Affine> {
    (scalar.nearest(scalar.to_f64(bits)) == bits).then(|| [scalar.to_f64(bits), 0.0, 0.0])
}

impl Script<'_> {
    pub(super) fn varyings(&mut self, declared: &Declared, viewport: [f64; 4]) -> Result<Vec<Varying>> {
        let (Some(vertex), Some(fragment)) = (&declared.vertex, &declared.main) else { return Ok(Vec::new()) };
        let (entry, fragment) = (fragment.entry, self.compiled(fragment.shader)?);
        let fragment = Index::new(&fragment);
        // Amber draws two back-facing triangles, and a case one front-facing one.
        if let Some(built_in) = [BuiltIn::FrontFacing, BuiltIn::PrimitiveId]
            .into_iter()
            .find(|&built_in| declares(fragment.module, built_in))
        {
            return self.tokens.unsupported(format!("the built-in {built_in:?} in a rectangle"));
        }
        let module =
            (!self.shaders.items[vertex.shader].is_passthrough()).then(|| self.compiled(vertex.shader)).transpose()?;
        let evaluated = module.as_ref().map(|module| self.evaluate(Index::new(module), vertex.entry, declared));
        let Some(depth) = evaluated.as_ref().map_or(Some(0.0), |evaluator| evaluator.as_ref()?.depth()) else {
            return self
                .tokens
                .unsupported("a vertex shader that moves the rectangle or does more than pass values on");
        };
        if (depth != 0.0 || declared.min_depth != 0.0) && declares(fragment.module, BuiltIn::FragCoord) {
            return self.tokens.unsupported("FragCoord in a rectangle whose depth is not 0");
        }

        let entries = fragment
            .module
            .entries()
            .filter(|found| found.name == entry && found.model == Some(ExecutionModel::Fragment));
        let inputs = entries
            .flat_map(|entry| entry.interface)
            .filter_map(|&id| fragment.def(Id(id)))
            .filter(|inst| inst.op == Op::Variable && inst.word(0) == StorageClass::Input as u32);
        let located =
            inputs.filter_map(|inst| Some((inst.id, fragment.decoration_word(inst.id, Decoration::Location)?)));
        let varying = |(input, location): (Id, u32)| {
            let evaluator = evaluated.as_ref()?.as_ref()?;
            let (scalar, count) = fragment.shape(fragment.pointer(input)?.1)?;
            let is_it = |(id, ..): &(Id, Id, &Value)| {
                evaluator.index.decoration_word(*id, Decoration::Location) == Some(location)
            };
            let components: Vec<Affine> =
                evaluator.outputs().find(is_it)?.2.get(..count as usize)?.iter().copied().collect::<Option<_>>()?;
            // Normalised coordinates at the attachments' corner, and their gain across the attachments.
            let corner = [0, 1].map(|axis| -2.0 * viewport[axis] / viewport[axis + 2] - 1.0);
            let gain = [0, 1].map(|axis| 2.0 * f64::from(declared.framebuffer[axis]) / viewport[axis + 2]);
            let origin = components.iter().map(|&terms @ [base, x, y]| {
                scalar.nearest(constant(terms).unwrap_or(base + x * corner[0] + y * corner[1]))
            });
            let slopes =
                [0, 1].map(|axis| components.iter().map(|terms| (terms[axis + 1] * gain[axis]) as f32).collect());
            let is_flat = fragment.is_decorated(input, Decoration::Flat);
            let is_plain = !fragment.is_decorated(input, Decoration::Component)
                && (!is_flat || components.iter().all(|&terms| constant(terms).is_some()));
            is_plain.then(|| Varying {
                location,
                scalar,
                origin: origin.collect(),
                slopes: (!is_flat).then_some(slopes),
            })
        };
        let varyings: Option<Vec<Varying>> = located.map(varying).collect();
        varyings.map_or_else(
            || self.tokens.unsupported("a fragment input that is not a constant or affine in the position"),
            Ok,
        )
    }

    fn evaluate<'m>(&'m self, index: Index<'m>, entry: &str, declared: &Declared) -> Option<Evaluator<'m>> {
        let module = index.module;
        let buffers: FxHashMap<Id, &[u8]> = (module.globals.iter().filter(|inst| inst.op == Op::Variable))
            .filter_map(|inst| {
                let (position, offset) = if inst.word(0) == StorageClass::PushConstant as u32 {
                    (declared.push_constants?, 0)
                } else {
                    let slot = [Decoration::DescriptorSet, Decoration::Binding]
                        .map(|part| index.decoration_word(inst.id, part));
                    let &[bound] = &declared.bindings.get(&(slot[0]?, slot[1]?))?[..] else { return None };
                    (bound.position, bound.offset as usize)
                };
                Some((inst.id, self.buffers.items.get(position)?.known.as_ref()?.get(offset..)?))
            })
            .collect();
        let entry =
            module.entries().find(|found| found.name == entry && found.model == Some(ExecutionModel::Vertex))?;
        let [block] = &module.function(entry.function)?.blocks[..] else {
            return None;
        };
        let (values, pointers, variables, sizes) = Default::default();
        let mut evaluator = Evaluator { index, interface: entry.interface, values, pointers, variables, sizes };
        let buffer = |id| buffers.get(&id).copied();
        // A global that cannot be evaluated matters only to the instruction that uses it.
        module.globals.iter().for_each(|inst| _ = evaluator.declare(inst, &buffer));
        block.insts.iter().try_for_each(|inst| evaluator.declare(inst, &buffer))?;
        Some(evaluator)
    }
}
