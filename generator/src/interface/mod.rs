//! What connects a module to the outside: resources, descriptors, kernel arguments, built-ins and attachments.

mod built_in;
mod finish;
mod tables;
mod values;

use dissent_case::{
    Argument, Binding, Descriptor, Id, Inst, Op, Resource, ResourceId, ResourceKind, Specialization, Varying,
    spirv::{BuiltIn, Decoration, StorageClass},
};
pub use tables::Table;

use crate::{builder::Builder, place::Place};

#[derive(Default)]
pub struct Interface {
    /// Each with whether every step gets a copy of its own.
    resources: Vec<(Resource, bool)>,
    bindings: Vec<Binding>,
    /// The kernel's parameters, each with what it is given.
    arguments: Vec<(Inst, Argument)>,
    records: [tables::Record; Table::ALL.len()],
    built_ins: Vec<(BuiltIn, Id)>,
    attachments: Vec<ResourceId>,
    sum_place: Option<Place>,
    pub varyings: Vec<Varying>,
    pub specialization: Vec<Specialization>,
    pub spec_ids: u32,
    pub workgroup_memory: u32,
}

impl Builder<'_> {
    /// Adds a resource. If the pipeline writes it, each step gets a copy of its own.
    pub fn add_resource(&mut self, name: &str, kind: ResourceKind, bytes: Vec<u8>, is_written: bool) -> ResourceId {
        let resources = &mut self.interface.resources;
        let is_taken = resources.iter().any(|(resource, _)| resource.name == name);
        let name = if is_taken { format!("{name}{}", resources.len()) } else { name.to_owned() };
        resources.push((Resource { name, kind, bytes }, is_written));
        ResourceId(resources.len() - 1)
    }

    /// Declares the variable through which a shader reaches a resource.
    pub fn bind(&mut self, class: StorageClass, pointee: Id, descriptor: Descriptor) -> Id {
        let variable = self.editor.variable(class, pointee);
        self.bind_variable(variable, descriptor);
        variable
    }

    fn bind_variable(&mut self, variable: Id, descriptor: Descriptor) {
        let binding = self.interface.bindings.len() as u32;
        self.editor.decorate(variable, Decoration::DescriptorSet, &[0]);
        self.editor.decorate(variable, Decoration::Binding, &[binding]);
        self.interface.bindings.push(Binding { set: 0, binding, element: 0, descriptor });
    }

    /// Gives the kernel one more parameter, and returns its position.
    pub fn add_argument(&mut self, ty: Id, argument: Argument) -> usize {
        let parameter = Inst::new(Op::FunctionParameter, ty, self.fresh(), &[]);
        self.interface.arguments.push((parameter, argument));
        self.interface.arguments.len() - 1
    }

    /// A kernel argument, in any function: a helper gets it as one more parameter.
    pub fn argument(&mut self, position: usize) -> Id {
        let parameter = &self.interface.arguments[position].0;
        if self.frame.signature.is_none() {
            return parameter.id;
        }
        if let Some((_, known)) = self.frame.captures.iter().find(|capture| capture.0 == position) {
            return known.id;
        }
        let capture = Inst::new(Op::FunctionParameter, parameter.ty, self.editor.fresh(), &[]);
        let id = capture.id;
        self.frame.captures.push((position, capture));
        id
    }
}
