//! Values. Each operator and method writes the instructions that compute its result.

use std::{fmt, ops};

use dissent_case::Scalar;

use super::{BOOL, Field, I32, I64, Ir, Kind, PTR, Ty, Var, list};

/// Prints with its type, as an operand.
#[derive(Clone, Copy)]
pub struct Val<'a> {
    pub ir: &'a Ir,
    pub ty: Ty,
    pub(super) name: Name,
}

#[derive(Clone, Copy)]
pub(super) enum Name {
    Temporary(u32),
    Bits(u64),
    Literal(usize),
    /// Where the components of a split vector start.
    Split(usize),
}

/// Prints without its type.
pub struct Bare<'a>(Val<'a>);

impl fmt::Display for Val<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.bare())
    }
}

impl fmt::Display for Bare<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Val { ir, ty, name } = self.0;
        match name {
            Name::Temporary(number) => write!(f, "%t{number}"),
            // Only an ill-typed module brings one here, and LLVM refuses this.
            Name::Split(_) => f.write_str("%split"),
            Name::Literal(position) => f.write_str(&ir.literals.borrow()[position]),
            Name::Bits(0) if ty.len > 1 || ty.kind != Kind::Int => f.write_str("zeroinitializer"),
            Name::Bits(bits) if ty.len > 1 => write!(f, "<{}>", list((0..ty.len).map(|_| ir.bits(ty.scalar(), bits)))),
            Name::Bits(bits) => match (ty.kind, ty.width) {
                (Kind::Float, 16) => write!(f, "0xH{bits:04X}"),
                (Kind::Float, 32) => write!(f, "0x{:016X}", as_double(bits as u32)),
                (Kind::Float, _) => write!(f, "0x{bits:016X}"),
                _ => write!(f, "{bits}"),
            },
        }
    }
}

/// LLVM spells a `float` as the `double` of the same value. A conversion would change a signalling NaN.
fn as_double(bits: u32) -> u64 {
    let number = f32::from_bits(bits);
    if number.is_nan() {
        u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29
    } else {
        f64::from(number).to_bits()
    }
}

/// A value, or a number that takes the type of the other operand. A scalar is repeated to fill a vector.
pub trait Operand<'a>: Copy {
    fn shaped(self, ir: &'a Ir, ty: Ty) -> Val<'a>;
}

impl<'a> Operand<'a> for Val<'a> {
    fn shaped(self, _: &'a Ir, ty: Ty) -> Self {
        self.splat(ty.len)
    }
}

impl<'a> Operand<'a> for f64 {
    fn shaped(self, ir: &'a Ir, ty: Ty) -> Val<'a> {
        ir.bits(ty, Scalar::float(ty.width).map_or(0, |scalar| scalar.nearest(self)))
    }
}

impl<'a> Operand<'a> for u64 {
    fn shaped(self, ir: &'a Ir, ty: Ty) -> Val<'a> {
        ir.bits(ty, self)
    }
}

impl<'a> Operand<'a> for u32 {
    fn shaped(self, ir: &'a Ir, ty: Ty) -> Val<'a> {
        ir.bits(ty, self.into())
    }
}

impl<'a> Operand<'a> for i32 {
    fn shaped(self, ir: &'a Ir, ty: Ty) -> Val<'a> {
        match ty.width {
            _ if ty.is_float() => f64::from(self).shaped(ir, ty),
            65.. if self < 0 => ir.bits(I64.times(ty.len), self as u64).extend(ty.width, true),
            _ => ir.bits(ty, self as u64),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $int:literal $float:literal,)*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Val<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(if self.ty.is_float() { $float } else { $int }, other)
            }
        }
    )*};
}

operators! {
    Add add "add" "fadd",
    Sub sub "sub" "fsub",
    Mul mul "mul" "fmul",
    Div div "udiv" "fdiv",
    Rem rem "urem" "frem",
    BitAnd bitand "and" "and",
    BitOr bitor "or" "or",
    BitXor bitxor "xor" "xor",
    Shl shl "shl" "shl",
    Shr shr "lshr" "lshr",
}

impl ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty.is_float() { self.prefixed("fneg") } else { self.like(0) - self }
    }
}

impl ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

/// Ordered for floats, and signed for integers.
macro_rules! comparisons {
    ($($method:ident $int:literal $float:literal,)*) => {$(
        pub fn $method(self, other: impl Operand<'a>) -> Self {
            self.compare(if self.ty.is_float() { $float } else { $int }, other)
        }
    )*};
}

impl<'a> Val<'a> {
    comparisons! {
        eq "eq" "oeq",
        ne "ne" "une",
        lt "slt" "olt",
        le "sle" "ole",
        gt "sgt" "ogt",
        ge "sge" "oge",
        below "ult" "olt",
    }

    pub fn bare(self) -> Bare<'a> {
        Bare(self)
    }

    /// The bits of each component, for a constant whose components are all the same.
    pub fn known(self) -> Option<u64> {
        if let Name::Bits(bits) = self.name { Some(bits) } else { None }
    }

    pub fn like(self, other: impl Operand<'a>) -> Self {
        other.shaped(self.ir, self.ty)
    }

    pub fn binary(self, instruction: &str, other: impl Operand<'a>) -> Self {
        let other = self.like(other);
        if self.is_split() {
            return self.ir.gather(self.ty, |at| self.at(at).binary(instruction, other.at(at)));
        }
        self.ir.emit(self.ty, format_args!("{instruction} {self}, {}", other.bare()))
    }

    pub fn compare(self, predicate: &str, other: impl Operand<'a>) -> Self {
        let (ty, other) = (BOOL.times(self.ty.len), self.like(other));
        if self.is_split() {
            return self.ir.gather(ty, |at| self.at(at).compare(predicate, other.at(at)));
        }
        let instruction = if self.ty.is_float() { "fcmp" } else { "icmp" };
        self.ir.emit(ty, format_args!("{instruction} {predicate} {self}, {}", other.bare()))
    }

    /// `yes` where this condition holds, and `no` elsewhere.
    pub fn select(self, yes: Self, no: impl Operand<'a>) -> Self {
        let no = yes.like(no);
        if yes.is_split() {
            return self.ir.gather(yes.ty, |at| self.at(at).select(yes.at(at), no.at(at)));
        }
        if self.ir.splits && yes.ty == BOOL {
            return (self & yes) | (!self & no);
        }
        self.ir.emit(yes.ty, format_args!("select {self}, {yes}, {no}"))
    }

    /// This value, but `other` where `condition` holds.
    pub fn unless(self, condition: Self, other: impl Operand<'a>) -> Self {
        condition.select(self.like(other), self)
    }

    /// Stops LLVM's poison, which spreads further than an undefined value of SPIR-V does.
    pub fn freeze(self) -> Self {
        self.prefixed("freeze")
    }

    fn prefixed(self, instruction: &str) -> Self {
        if self.is_split() {
            return self.ir.gather(self.ty, |at| self.at(at).prefixed(instruction));
        }
        self.ir.emit(self.ty, format_args!("{instruction} {self}"))
    }

    pub fn cast(self, instruction: &str, to: Ty) -> Self {
        if self.ty == to {
            self
        } else if !self.is_split() && !self.ir.splits(to) {
            self.ir.emit(to, format_args!("{instruction} {self} to {to}"))
        } else if self.ty.len == to.len {
            self.ir.gather(to, |at| self.at(at).cast(instruction, to.scalar()))
        } else {
            self.spill().load(to)
        }
    }

    pub fn bitcast(self, to: Ty) -> Self {
        self.cast("bitcast", to)
    }

    pub fn to_bits(self) -> Self {
        self.bitcast(self.ty.integer())
    }

    /// The same number in another width.
    pub fn extend(self, width: u32, signed: bool) -> Self {
        if let (Some(bits), Kind::Int, ..=64) = (self.known(), self.ty.kind, width.max(self.ty.width)) {
            let unused = if signed { 64 - self.ty.width } else { 0 };
            return self.ir.bits(self.ty.wide(width), ((bits << unused) as i64 >> unused) as u64);
        }
        let instruction = match (self.ty.is_float(), width > self.ty.width) {
            (true, true) => "fpext",
            (true, false) => "fptrunc",
            (false, true) if signed => "sext",
            (false, true) => "zext",
            (false, false) => "trunc",
        };
        self.cast(instruction, self.ty.wide(width))
    }

    /// [`Self::extend`] for floats and unsigned integers.
    pub fn resize(self, width: u32) -> Self {
        self.extend(width, false)
    }

    pub fn to_float(self, width: u32, signed: bool) -> Self {
        self.cast(if signed { "sitofp" } else { "uitofp" }, self.ty.float().wide(width))
    }

    /// Truncates a float to an integer, and saturates. NaN gives 0.
    pub fn to_int(self, width: u32, signed: bool) -> Self {
        let (to, name) = (self.ty.integer().wide(width), if signed { "fptosi" } else { "fptoui" });
        if self.is_split() {
            return self.ir.gather(to, |at| self.at(at).to_int(width, signed));
        }
        self.ir.call(to, &format!("llvm.{name}.sat.{}.{}", to.suffix(), self.ty.suffix()), &[self])
    }

    /// An intrinsic whose result has the type of its first operand.
    pub fn intrinsic(self, name: &str, others: &[Self]) -> Self {
        if self.is_split() {
            let others = |at: u32| others.iter().map(|other| other.at(at)).collect::<Vec<_>>();
            return self.ir.gather(self.ty, |at| self.at(at).intrinsic(name, &others(at)));
        }
        let args: Vec<Self> = [self].into_iter().chain(others.iter().copied()).collect();
        self.ir.call(self.ty, &format!("llvm.{name}.{}", self.ty.suffix()), &args)
    }

    pub fn unary(self, intrinsic: &str) -> Self {
        self.intrinsic(intrinsic, &[])
    }

    pub fn paired(self, intrinsic: &str, other: impl Operand<'a>) -> Self {
        let other = self.like(other);
        let predicate = match intrinsic {
            "smin" => "slt",
            "smax" => "sgt",
            "umin" => "ult",
            "umax" => "ugt",
            _ => "",
        };
        if self.ir.splits && !predicate.is_empty() {
            return self.compare(predicate, other).select(self, other);
        }
        self.intrinsic(intrinsic, &[other])
    }

    /// `abs`, `ctlz` or `cttz`, defined for every operand.
    pub fn total(self, intrinsic: &str) -> Self {
        self.intrinsic(intrinsic, &[self.ir.zero(BOOL)])
    }

    pub fn abs(self) -> Self {
        if self.ty.is_float() { self.unary("fabs") } else { self.total("abs") }
    }

    pub fn min(self, other: impl Operand<'a>) -> Self {
        self.paired(if self.ty.is_float() { "minnum" } else { "smin" }, other)
    }

    pub fn max(self, other: impl Operand<'a>) -> Self {
        self.paired(if self.ty.is_float() { "maxnum" } else { "smax" }, other)
    }

    /// `minnum` or `maxnum`, passing over any NaN. LLVM's releases disagree on signalling ones.
    pub fn ignoring_nan(self, intrinsic: &str, other: Self) -> Self {
        let other = self.like(other);
        self.paired(intrinsic, other).unless(self.is_nan(), other).unless(other.is_nan(), self)
    }

    pub fn clamp(self, low: impl Operand<'a>, high: impl Operand<'a>) -> Self {
        self.max(low).min(high)
    }

    pub fn is_nan(self) -> Self {
        self.compare("uno", self)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// Whether the sign bit is set.
    pub fn is_negative(self) -> Self {
        self.to_bits().lt(0)
    }

    /// Combines the components with `add`, `fadd`, `and`, `or` and the like.
    pub fn reduce(self, operation: &str) -> Self {
        let (scalar, name) = (self.ty.scalar(), format!("llvm.vector.reduce.{operation}.{}", self.ty.suffix()));
        match operation {
            _ if self.ty.len == 1 => self,
            _ if self.is_split() => (1..self.ty.len).fold(self.at(0), |total, at| total.binary(operation, self.at(at))),
            "fadd" => self.ir.call(scalar, &name, &[(-0.0).shaped(self.ir, scalar), self]),
            _ => self.ir.call(scalar, &name, &[self]),
        }
    }

    pub fn splat(self, len: u32) -> Self {
        match self.known() {
            _ if self.ty.len > 1 || len == 1 => self,
            Some(bits) => self.ir.bits(self.ty.times(len), bits),
            None if self.ir.splits => self.ir.gather(self.ty.times(len), |_| self),
            None => self.ir.zero(self.ty.times(len)).with(0, self).swizzle(&vec![0; len as usize]),
        }
    }

    /// One component.
    pub fn at(self, index: impl Operand<'a>) -> Self {
        let index = index.shaped(self.ir, I32);
        match self.known() {
            _ if self.ty.len == 1 => self,
            Some(bits) => self.ir.bits(self.ty.scalar(), bits),
            None if self.is_split() => match (self.name, index.known()) {
                (Name::Split(start), Some(at)) => {
                    let name = self.ir.components.borrow()[start + at.min(u64::from(self.ty.len) - 1) as usize];
                    Val { ty: self.ty.scalar(), name, ..self }
                }
                _ => self.spill_at(index).1.load(self.ty.scalar()),
            },
            None => self.ir.emit(self.ty.scalar(), format_args!("extractelement {self}, {index}")),
        }
    }

    /// This vector with one component replaced.
    pub fn with(self, index: impl Operand<'a>, component: Self) -> Self {
        let index = index.shaped(self.ir, I32);
        if self.ty.len == 1 {
            return component;
        }
        if self.is_split() {
            if let Some(index) = index.known() {
                return self.ir.gather(self.ty, |at| if index == u64::from(at) { component } else { self.at(at) });
            }
            let (copy, place) = self.spill_at(index);
            place.store(component);
            return copy.load(self.ty);
        }
        self.ir.emit(self.ty, format_args!("insertelement {self}, {component}, {index}"))
    }

    pub fn components(self) -> Vec<Self> {
        (0..self.ty.len).map(|at| self.at(at)).collect()
    }

    /// Picks from the components of this vector followed by those of `other`, which has the same type.
    pub fn shuffle(self, other: Self, picks: &[u32]) -> Self {
        if self.ir.splits || self.ty.len == 1 || picks.len() == 1 {
            let pick = |&at: &u32| if at < self.ty.len { self.at(at) } else { other.at(at - self.ty.len) };
            return self.ir.vector(&picks.iter().map(pick).collect::<Vec<_>>());
        }
        let (len, picks) = (picks.len() as u32, list(picks.iter().map(|&at| self.ir.int(at))));
        self.ir.emit(self.ty.times(len), format_args!("shufflevector {self}, {other}, <{len} x i32> <{picks}>"))
    }

    /// A pick past the last component gives zero.
    pub fn swizzle(self, picks: &[u32]) -> Self {
        self.shuffle(self.ir.zero(self.ty), &picks.iter().map(|&at| at.min(self.ty.len)).collect::<Vec<_>>())
    }

    /// The first `len` components, filled up with zeros.
    pub fn first(self, len: u32) -> Self {
        if len == self.ty.len { self } else { self.swizzle(&(0..len).collect::<Vec<_>>()) }
    }

    /// This address, moved by a signed number of bytes.
    pub fn offset(self, bytes: impl Operand<'a>) -> Self {
        let bytes = bytes.shaped(self.ir, I64);
        if bytes.known() == Some(0) {
            self
        } else {
            self.ir.emit(PTR, format_args!("getelementptr i8, ptr {}, {bytes}", self.bare()))
        }
    }

    /// This address, moved by a signed number of elements.
    pub fn element(self, index: Self, stride: u64) -> Self {
        let index = index.extend(64, true);
        match index.known() {
            Some(number) => self.offset(number.wrapping_mul(stride)),
            None => self.ir.emit(PTR, format_args!("getelementptr [{stride} x i8], {self}, {index}")),
        }
    }

    pub fn load(self, ty: Ty) -> Self {
        if self.ir.splits(ty) {
            return self.ir.gather(ty, |at| self.offset(u64::from(at) * ty.scalar().bytes()).load(ty.scalar()));
        }
        let stored = ty.stored();
        let value = self.ir.emit(stored, format_args!("load {stored}, {self}, align 1"));
        if stored == ty { value } else { value.ne(0) }
    }

    pub fn store(self, value: Self) {
        if value.is_split() {
            return (0..value.ty.len)
                .for_each(|at| self.offset(u64::from(at) * value.ty.scalar().bytes()).store(value.at(at)));
        }
        let value = value.resize(value.ty.stored().width);
        self.ir.effect(format_args!("store {value}, {self}, align 1"));
    }

    pub fn field(self, Field(offset, ty): Field) -> Var<'a> {
        Var { address: self.offset(offset), ty }
    }

    /// A field of the record at this address.
    pub fn get(self, field: Field) -> Self {
        self.field(field).get()
    }

    pub fn set(self, field: Field, value: impl Operand<'a>) {
        self.field(field).set(value);
    }

    pub fn address(self) -> Self {
        self.cast("ptrtoint", I64)
    }
}
