//! Built-in variables, and the indices by which an invocation finds its own data.

use dissent_case::{
    Capability, Id, Inst, Op, Scalar,
    spirv::{BuiltIn, Decoration, GlslStd450Op, LinkageType, StorageClass},
};

use crate::{
    builder::Builder,
    plan::Stage,
    types::Ty,
    value::{Facts, Spread, Value},
};

/// No Vulkan device has larger subgroups.
const MAX_SUBGROUP: u64 = 128;

impl Builder<'_> {
    /// The built-in's value, loaded once at the start of the function.
    pub fn built_in(&mut self, built_in: BuiltIn) -> Value {
        if let Some(known) = self.frame.built_ins.iter().find(|known| known.0 == built_in) {
            return known.1;
        }
        let (ty, spread, facts) = self.describe(built_in);
        let variable = match self.interface.built_ins.iter().find(|known| known.0 == built_in) {
            Some(known) => known.1,
            None => self.declare_built_in(built_in, ty),
        };
        let value =
            self.in_prologue(|b| b.op_with(Op::Load, ty, &[variable.0], &[], &[])).spreading(spread).knowing(facts);
        self.frame.built_ins.push((built_in, value));
        value
    }

    fn describe(&self, built_in: BuiltIn) -> (Ty, Spread, Facts) {
        use {BuiltIn::*, Spread::*};
        let size = Ty::of(if self.plan.is_kernel() { Scalar::U64 } else { Scalar::U32 });
        let (invocations, large) = (u64::from(self.plan.workgroup_invocations()), u64::from(u16::MAX));
        let largest_subgroup = if self.plan.is_kernel() { large } else { MAX_SUBGROUP };
        match built_in {
            GlobalInvocationId => (size.resized(3), Varying, Facts::int(0, large)),
            LocalInvocationId => (size.resized(3), Varying, Facts::int(0, invocations - 1)),
            WorkgroupId | GlobalOffset => (size.resized(3), Uniform, Facts::int(0, large)),
            NumWorkgroups | WorkgroupSize | GlobalSize | EnqueuedWorkgroupSize => {
                (size.resized(3), Uniform, Facts::int(1, large))
            }
            LocalInvocationIndex => (size, Varying, Facts::int(0, invocations - 1)),
            GlobalLinearId => (size, Varying, Facts::int(0, large)),
            WorkDim => (Ty::U32, Uniform, Facts::int(1, 3)),
            NumSubgroups | NumEnqueuedSubgroups => (Ty::U32, Uniform, Facts::int(1, invocations)),
            SubgroupSize | SubgroupMaxSize => (Ty::U32, Subgroup, Facts::int(1, largest_subgroup)),
            SubgroupId => (Ty::U32, Subgroup, Facts::int(0, invocations - 1)),
            SubgroupLocalInvocationId => (Ty::U32, Varying, Facts::int(0, largest_subgroup - 1)),
            FragCoord => (Ty::vector(Scalar::F32, 4), Varying, Facts::ordinary(Scalar::F32)),
            FrontFacing => (Ty::BOOL, Varying, Facts::Unknown),
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
                (Ty::vector(Scalar::U32, 4), Varying, Facts::Unknown)
            }
            _ => unreachable!("no row uses the built-in {built_in:?}"),
        }
    }

    fn declare_built_in(&mut self, built_in: BuiltIn, ty: Ty) -> Id {
        let pointee = self.type_id(ty);
        let variable = self.editor.variable(StorageClass::Input, pointee);
        self.editor.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        if self.plan.is_kernel() && self.dice.chance(70) && self.try_require(Capability::Linkage) {
            // As the LLVM translator writes them.
            self.editor.decorate(variable, Decoration::Constant, &[]);
            let linkage = Inst::effect(Op::Decorate, &[variable.0, Decoration::LinkageAttributes as u32]);
            let mut linkage = linkage.with_string(&format!("__spirv_BuiltIn{built_in:?}"));
            linkage.args.push(LinkageType::Import as u32);
            self.editor.module.annotations.push(linkage);
        }
        self.interface.built_ins.push((built_in, variable));
        variable
    }

    /// The position in the workgroup. With full subgroups it follows from the lane, so that no result depends on
    /// which invocations the device puts together.
    pub fn local_index(&mut self) -> Value {
        if let Some(known) = self.frame.local_index {
            return known;
        }
        let index = self.in_prologue(|b| match b.plan.stage {
            Stage::Compute if b.plan.full_subgroups => {
                b.require(Capability::GroupNonUniform);
                let [subgroup, size] = [BuiltIn::SubgroupId, BuiltIn::SubgroupSize].map(|name| b.built_in(name));
                let (first, lane) =
                    (b.binary(Op::IMul, subgroup, size), b.built_in(BuiltIn::SubgroupLocalInvocationId));
                b.binary(Op::IAdd, first, lane)
            }
            Stage::Compute => b.built_in(BuiltIn::LocalInvocationIndex),
            Stage::Kernel => {
                let position = b.built_in(BuiltIn::LocalInvocationId);
                b.linear(position, b.plan.workgroup)
            }
            Stage::Fragment => {
                let coordinate = b.built_in(BuiltIn::FragCoord);
                let centre = b.swizzle(coordinate, &[0, 1]);
                let pixel = b.op(Op::ConvertFToU, Ty::vector(Scalar::U32, 2), &[centre]);
                // Helper invocations may lie outside the rectangle.
                let last = b.literal(Scalar::U32, &[0, 1].map(|axis| u64::from(b.plan.workgroup[axis]) - 1));
                let inside = b.binary(GlslStd450Op::UMin, pixel, last);
                b.linear(inside, b.plan.workgroup)
            }
        });
        *self.frame.local_index.insert(index.within(0, u64::from(self.plan.workgroup_invocations()) - 1))
    }

    /// The position among all the invocations of a step.
    pub fn index(&mut self) -> Value {
        if let Some(known) = self.frame.index {
            return known;
        }
        let mut index = self.local_index();
        if self.plan.groups != [1; 3] {
            index = self.in_prologue(|b| {
                let position = b.built_in(BuiltIn::WorkgroupId);
                let group = b.linear(position, b.plan.groups);
                let first = b.binary_by(Op::IMul, group, b.plan.workgroup_invocations().into());
                b.binary(Op::IAdd, first, index)
            });
        }
        *self.frame.index.insert(index.within(0, u64::from(self.plan.invocations()) - 1))
    }

    fn linear(&mut self, position: Value, sizes: [u32; 3]) -> Value {
        let mut index = None;
        for axis in (0..3).rev().filter(|&axis| sizes[axis] > 1) {
            let component = self.extract(position, axis as u32);
            let component = self.cast(component, Scalar::U32);
            index = Some(index.map_or(component, |outer| {
                let scaled = self.binary_by(Op::IMul, outer, sizes[axis].into());
                self.binary(Op::IAdd, scaled, component)
            }));
        }
        index.unwrap_or_else(|| self.uint(0))
    }
}
