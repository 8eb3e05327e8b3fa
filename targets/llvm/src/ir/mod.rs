//! Writes textual LLVM IR, in the syntax that every release from 15 on reads.

mod split;
mod ty;
mod value;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt::{self, Write},
};

pub use ty::*;
pub use value::*;

/// One LLVM module, written a function at a time.
#[derive(Default)]
pub struct Ir {
    text: RefCell<String>,
    /// The declaration of each function called, or nothing for one that is defined.
    functions: RefCell<BTreeMap<String, String>>,
    /// The operands that are neither temporaries nor one repeated number.
    literals: RefCell<Vec<String>>,
    splits: bool,
    /// Those of each split vector, in a row.
    components: RefCell<Vec<Name>>,
    scratch: Cell<Option<Name>>,
    allocas: RefCell<String>,
    body: RefCell<String>,
    names: Cell<u32>,
    block: Cell<Label>,
    stack: Cell<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label(u32);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%b{}", self.0)
    }
}

/// A place on the stack or in a global that holds one value.
#[derive(Clone, Copy)]
pub struct Var<'a> {
    pub address: Val<'a>,
    ty: Ty,
}

impl<'a> Var<'a> {
    pub fn get(self) -> Val<'a> {
        self.address.load(self.ty)
    }

    pub fn set(self, value: impl Operand<'a>) {
        self.address.store(value.shaped(self.address.ir, self.ty));
    }
}

/// A member of a record in memory: its offset and type.
#[derive(Clone, Copy)]
pub struct Field(pub u32, pub Ty);

fn append(text: &RefCell<String>, piece: fmt::Arguments) {
    text.borrow_mut().write_fmt(piece).expect("a string takes any text");
}

/// The items with commas between them.
pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut text = String::new();
    for item in items {
        let comma = if text.is_empty() { "" } else { ", " };
        write!(text, "{comma}{item}").expect("a string takes any text");
    }
    text
}

impl Ir {
    pub fn finish(self) -> String {
        let mut text = self.text.into_inner();
        text.extend(self.functions.into_inner().into_values());
        text
    }

    /// Adds text outside any function.
    pub fn top(&self, text: fmt::Arguments) {
        append(&self.text, format_args!("{text}\n"));
    }

    /// Defines a function. `body` ends its own last block.
    pub fn define<'a>(&'a self, header: Header, body: impl FnOnce(&[Val<'a>])) {
        let Header { name, result, params, internal, attributes } = header;
        let params: Vec<Val> = params.iter().map(|&ty| self.fresh(ty)).collect();
        self.block.set(self.label());
        let entry = self.block.get().0;
        self.scratch.set(None);
        body(&params);
        self.functions.borrow_mut().insert(name.to_owned(), String::new());
        let (linkage, params) =
            (if internal { "internal " } else { "" }, list(params.into_iter().flat_map(Val::parts)));
        let (allocas, body) = (self.allocas.take(), self.body.take());
        self.top(format_args!("define {linkage}{result} @{name}({params}) nounwind {attributes} {{"));
        self.top(format_args!("b{entry}:\n{allocas}{body}}}\n"));
    }

    /// An upper bound on the stack that all functions since the last call need together, in bytes.
    pub fn take_stack_bound(&self) -> u64 {
        self.stack.take()
    }

    fn number(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    /// A name for a value that is defined later.
    pub fn fresh(&self, ty: Ty) -> Val<'_> {
        if self.splits(ty) { self.gather(ty, |_| self.temporary(ty.scalar())) } else { self.temporary(ty) }
    }

    fn temporary(&self, ty: Ty) -> Val<'_> {
        // Unoptimised code gives each value a stack slot, and needs more of them for types that it splits.
        self.stack.set(self.stack.get().saturating_add(16 * u64::from(ty.len.next_power_of_two())));
        Val { ir: self, ty, name: Name::Temporary(self.number()) }
    }

    pub fn effect(&self, text: fmt::Arguments) {
        append(&self.body, format_args!("  {text}\n"));
    }

    pub fn emit(&self, ty: Ty, text: fmt::Arguments) -> Val<'_> {
        let result = self.temporary(ty);
        append(&self.body, format_args!("  {} = {text}\n", result.bare()));
        result
    }

    /// Takes out the instructions written so far, for [`Self::paste`] to put back with others between them.
    pub fn cut(&self) -> String {
        self.body.take()
    }

    pub fn paste(&self, text: &str) {
        self.body.borrow_mut().push_str(text);
    }

    pub fn literal(&self, ty: Ty, text: String) -> Val<'_> {
        let mut literals = self.literals.borrow_mut();
        literals.push(text);
        Val { ir: self, ty, name: Name::Literal(literals.len() - 1) }
    }

    /// A constant with these bits in each component.
    pub fn bits(&self, ty: Ty, bits: u64) -> Val<'_> {
        Val { ir: self, ty, name: Name::Bits(bits & ty.mask()) }
    }

    pub fn zero(&self, ty: Ty) -> Val<'_> {
        self.bits(ty, 0)
    }

    pub fn int(&self, number: u32) -> Val<'_> {
        self.bits(I32, number.into())
    }

    pub fn symbol(&self, name: &str) -> Val<'_> {
        self.literal(PTR, format!("@{name}"))
    }

    /// Defines a global of the module, and gives its address.
    pub fn global(&self, definition: fmt::Arguments) -> Val<'_> {
        let name = format!("g{}", self.number());
        self.top(format_args!("@{name} = internal {definition}, align 128"));
        self.symbol(&name)
    }

    pub fn global_var(&self, ty: Ty) -> Var<'_> {
        Var { address: self.global(format_args!("global {ty} zeroinitializer")), ty }
    }

    pub fn alloca(&self, bytes: u64, align: u64) -> Val<'_> {
        let address = self.fresh(PTR);
        self.stack.set(self.stack.get().saturating_add(bytes).saturating_add(align));
        append(&self.allocas, format_args!("  {} = alloca [{bytes} x i8], align {align}\n", address.bare()));
        address
    }

    pub fn var<'a>(&'a self, initial: Val<'a>) -> Var<'a> {
        let var = Var { address: self.alloca(initial.ty.bytes(), 8), ty: initial.ty };
        var.set(initial);
        var
    }

    /// A vector of scalars; one scalar stays as it is.
    pub fn vector<'a>(&'a self, components: &[Val<'a>]) -> Val<'a> {
        let Some(&first) = components.first() else { return self.zero(I32) };
        let ty = first.ty.times(components.len() as u32);
        if self.splits(ty) {
            return self.gather(ty, |at| components[at as usize]);
        }
        if ty.len > 1 && components.iter().all(|component| component.known().is_some()) {
            return self.literal(ty, format!("<{}>", list(components)));
        }
        (0..).zip(components).fold(self.zero(ty), |vector, (at, &component)| vector.with(at, component))
    }

    fn declare(&self, result: &dyn fmt::Display, name: &str, args: &[Val]) {
        if !self.functions.borrow().contains_key(name) {
            let declaration = format!("declare {result} @{name}({})\n", list(args.iter().map(|arg| arg.ty)));
            self.functions.borrow_mut().insert(name.to_owned(), declaration);
        }
    }

    pub fn call(&self, result: Ty, name: &str, args: &[Val]) -> Val<'_> {
        self.declare(&result, name, args);
        let args = list(args.iter().map(|arg| arg.joined()));
        self.emit(result, format_args!("call {result} @{name}({args})")).taken_apart()
    }

    pub fn run(&self, name: &str, args: &[Val]) {
        self.declare(&"void", name, args);
        let args = list(args.iter().map(|arg| arg.joined()));
        self.effect(format_args!("call void @{name}({args})"));
    }

    pub fn clear(&self, address: Val, bytes: Val) {
        self.run("llvm.memset.p0.i64", &[address, self.zero(I8), bytes.resize(64), self.zero(BOOL)]);
    }

    pub fn copy(&self, to: Val, from: Val, bytes: Val) {
        self.run("llvm.memmove.p0.p0.i64", &[to, from, bytes.resize(64), self.zero(BOOL)]);
    }

    pub fn label(&self) -> Label {
        Label(self.number())
    }

    pub fn current(&self) -> Label {
        self.block.get()
    }

    pub fn start(&self, label: Label) {
        self.block.set(label);
        append(&self.body, format_args!("b{}:\n", label.0));
    }

    pub fn jump(&self, to: Label) {
        self.effect(format_args!("br label {to}"));
    }

    pub fn branch(&self, condition: Val, yes: Label, no: Label) {
        self.effect(format_args!("br {condition}, label {yes}, label {no}"));
    }

    pub fn ret(&self, value: Option<Val>) {
        match value {
            Some(value) => self.effect(format_args!("ret {value}")),
            None => self.effect(format_args!("ret void")),
        }
    }

    pub fn when(&self, condition: Val, then: impl FnOnce()) {
        let (yes, after) = (self.label(), self.label());
        self.branch(condition, yes, after);
        self.start(yes);
        then();
        self.jump(after);
        self.start(after);
    }

    /// Leaves the function if `condition` holds.
    pub fn ret_if(&self, condition: Val, value: Option<Val>) {
        self.when(condition, || {
            self.ret(value);
            self.start(self.label());
        });
    }

    /// Runs `body` for as long as `test` holds.
    pub fn repeat<'a>(&'a self, test: impl FnOnce() -> Val<'a>, body: impl FnOnce()) {
        let (head, inside, after) = (self.label(), self.label(), self.label());
        self.jump(head);
        self.start(head);
        self.branch(test(), inside, after);
        self.start(inside);
        body();
        self.jump(head);
        self.start(after);
    }

    /// Runs `body` for each number from `from` up to, but without, `to`.
    pub fn each<'a>(&'a self, from: impl Operand<'a>, to: Val<'a>, body: impl FnOnce(Val<'a>)) {
        let counter = self.var(to.like(from));
        self.repeat(
            || counter.get().below(to),
            || {
                let number = counter.get();
                body(number);
                counter.set(number + 1);
            },
        );
    }
}

pub struct Header<'h> {
    pub name: &'h str,
    pub result: &'h dyn fmt::Display,
    pub params: &'h [Ty],
    pub internal: bool,
    pub attributes: &'h str,
}

impl<'h> Header<'h> {
    pub fn new(name: &'h str, result: Option<&'h Ty>, params: &'h [Ty]) -> Self {
        let result = result.map_or(&"void" as &dyn fmt::Display, |ty| ty);
        Self { name, result, params, internal: false, attributes: "" }
    }
}
