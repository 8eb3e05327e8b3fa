//! Values, and what is known of them before anything runs.

use dissent_case::{Id, Op, Opcode, Scalar};

use crate::types::Ty;

/// Among which invocations a value, or the path through the program, is surely the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// The whole workgroup.
    #[default]
    Uniform,
    Subgroup,
    Varying,
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub id: Id,
    pub ty: Ty,
    pub spread: Spread,
    pub facts: Facts,
}

/// What holds of every component. As a request for an input or a constant, it says what may be drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Facts {
    /// Any bits. The floats inside an array or struct are always [ordinary](Facts::ordinary).
    Unknown,
    /// Read as unsigned.
    Int {
        low: u64,
        high: u64,
    },
    Float(Span),
}

/// A finite float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub low: f32,
    pub high: f32,
    /// Present if every order of evaluation gives the same number. Only such a float may decide anything discrete.
    pub grid: Option<Grid>,
}

/// Bounds on the size and the quantum of an exact expression, as `docs/floats.md` defines them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// At least 1.
    pub size: f32,
    /// The bits after the binary point.
    pub fraction: u8,
}

impl Default for Value {
    fn default() -> Self {
        Self::ordinary(Id::NONE, Ty::BOOL)
    }
}

impl Value {
    /// A value from memory, a parameter or a loop's phi.
    pub fn ordinary(id: Id, ty: Ty) -> Self {
        Self { id, ty, spread: Spread::Varying, facts: Facts::ordinary(ty.scalar) }
    }

    pub fn knowing(self, facts: Facts) -> Self {
        Self { facts, ..self }
    }

    pub fn within(self, low: u64, high: u64) -> Self {
        self.knowing(Facts::int(low, high))
    }

    /// A computed float. It stays exact only if its type has the room.
    pub fn spanning(self, span: Span) -> Self {
        self.knowing(Facts::Float(span.rounded(self.ty.scalar)))
    }

    /// A float that the reference knows only as a range, somewhere from `low` to `high`.
    pub fn about(self, low: f32, high: f32) -> Self {
        self.spanning(Span::inexact(low, high))
    }

    pub fn spreading(self, spread: Spread) -> Self {
        Self { spread, ..self }
    }

    pub fn low(self) -> u64 {
        if let Facts::Int { low, .. } = self.facts { low } else { 0 }
    }

    pub fn high(self) -> u64 {
        if let Facts::Int { high, .. } = self.facts { high } else { self.ty.mask() }
    }

    pub fn lies_in(self, low: u64, high: u64) -> bool {
        low <= self.low() && self.high() <= high
    }

    pub fn span(self) -> Span {
        if let Facts::Float(span) = self.facts { span } else { Span::ANY }
    }

    /// Whether the reference knows the value exactly, but for the sign of a zero.
    pub fn is_settled(self) -> bool {
        !self.ty.scalar.is_float() || self.span().grid.is_some()
    }

    pub fn is_on(self, limit: Grid) -> bool {
        self.span().grid.is_some_and(|grid| grid.is_within(limit))
    }
}

impl Facts {
    pub fn int(low: u64, high: u64) -> Self {
        Self::Int { low, high }
    }

    /// What holds of all that passes through memory, aggregates, phis and calls, where facts are not followed.
    pub fn ordinary(scalar: Scalar) -> Self {
        if scalar.is_float() { Self::Float(Grid::ordinary(scalar).span()) } else { Self::Unknown }
    }

    pub fn of_bits(scalar: Scalar, bits: u64) -> Self {
        if !scalar.is_float() {
            return Self::int(bits, bits);
        }
        let (number, limit) = (scalar.to_f64(bits), Grid::limit(scalar));
        let fraction = (0..=limit.fraction).find(|&fraction| (number * f64::from(1 << fraction)).fract() == 0.0);
        let near = number as f32;
        let grid = fraction.map(|fraction| Grid { size: near.abs().max(1.0), fraction });
        let span = Span { low: near, high: near, grid: grid.filter(|grid| grid.is_within(limit)) };
        if near.is_finite() { Self::Float(span) } else { Self::Unknown }
    }

    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Int { low, high }, Self::Int { low: from, high: to }) => Self::int(low.min(from), high.max(to)),
            (Self::Float(one), Self::Float(other)) => Self::Float(one.join(other)),
            _ => Self::Unknown,
        }
    }

    pub fn of_all(values: &[Value]) -> Self {
        values.iter().map(|value| value.facts).reduce(Self::join).unwrap_or(Self::Unknown)
    }

    pub fn of_binary(opcode: Opcode, x: Value, y: Value) -> Self {
        let Opcode::Core(op) = opcode else { return Self::Unknown };
        let float = |span: Span| Self::Float(span.rounded(x.ty.scalar));
        let ones = |value: u64| u64::MAX.checked_shr(value.leading_zeros()).unwrap_or(0);
        let (a, b, c, d) = (x.low(), x.high(), y.low(), y.high());
        let range = match op {
            Op::FAdd => return float(x.span().plus(y.span())),
            Op::FSub => return float(x.span().plus(y.span().negated())),
            Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => return float(x.span().times(y.span())),
            Op::IAdd => b.checked_add(d).map(|high| (a + c, high)),
            Op::ISub => a.checked_sub(d).map(|low| (low, b - c)),
            Op::IMul => b.checked_mul(d).map(|high| (a * c, high)),
            Op::UDiv if c > 0 => Some((a / d, b / c)),
            Op::UMod if c > 0 => Some((0, b.min(d - 1))),
            Op::BitwiseAnd => Some((0, b.min(d))),
            Op::BitwiseOr => Some((a.max(c), ones(b | d))),
            Op::BitwiseXor => Some((0, ones(b | d))),
            Op::ShiftRightLogical if d < 64 => Some((a >> d, b >> c)),
            Op::ShiftLeftLogical if d < 64 => b.checked_mul(1 << d).map(|high| (a << c, high)),
            _ => None,
        };
        range.filter(|&(_, high)| high <= x.ty.mask()).map_or(Self::Unknown, |(low, high)| Self::int(low, high))
    }
}

impl Grid {
    pub const fn new(size: f32, fraction: u8) -> Self {
        Self { size, fraction }
    }

    /// The product of two such numbers is within the limit.
    pub fn ordinary(scalar: Scalar) -> Self {
        if scalar == Scalar::F16 { Self::new(8.0, 2) } else { Self::new(64.0, 3) }
    }

    /// One bit short of the precision, so that the difference by which a comparison is decided is exact too. Vulkan
    /// promises f64 no more than f32.
    pub fn limit(scalar: Scalar) -> Self {
        if scalar == Scalar::F16 { Self::new(64.0, 4) } else { Self::new(32768.0, 8) }
    }

    /// A sum of that many products of two such numbers is within the limit.
    pub fn factor(scalar: Scalar, terms: u32) -> Self {
        let ordinary = Self::ordinary(scalar);
        Self::new((Self::limit(scalar).size / terms as f32).sqrt().floor().min(ordinary.size), ordinary.fraction)
    }

    pub fn is_within(self, limit: Self) -> bool {
        self.size <= limit.size && self.fraction <= limit.fraction
    }

    pub fn span(self) -> Span {
        Span { low: -self.size, high: self.size, grid: Some(self) }
    }
}

impl Span {
    const ANY: Self = Self::inexact(f32::NEG_INFINITY, f32::INFINITY);

    pub const fn inexact(low: f32, high: f32) -> Self {
        Self { low, high, grid: None }
    }

    /// A number that starts a new expression, with `fraction` bits after the point.
    pub fn leaf(low: f32, high: f32, fraction: u8) -> Self {
        Self { low, high, grid: Some(Grid::new(low.abs().max(high.abs()).max(1.0), fraction)) }
    }

    pub fn magnitude(self) -> f32 {
        self.low.abs().max(self.high.abs())
    }

    pub fn lies_in(self, low: f32, high: f32) -> bool {
        low <= self.low && self.high <= high
    }

    /// After an operation in `scalar`: the same if that is exact, and a little wider if not.
    fn rounded(self, scalar: Scalar) -> Self {
        if self.grid.is_some_and(|grid| grid.is_within(Grid::limit(scalar))) {
            return self;
        }
        let slack = self.magnitude() * if scalar == Scalar::F16 { 1.0 / 128.0 } else { 1.0 / 4096.0 };
        if slack.is_finite() { Self::inexact(self.low - slack, self.high + slack) } else { Self::ANY }
    }

    fn with_grid(self, other: Self, low: f32, high: f32, combine: impl Fn(Grid, Grid) -> Grid) -> Self {
        Self { low, high, grid: self.grid.zip(other.grid).map(|(a, b)| combine(a, b)) }
    }

    pub fn join(self, other: Self) -> Self {
        let widest = |a: Grid, b: Grid| Grid::new(a.size.max(b.size), a.fraction.max(b.fraction));
        self.with_grid(other, self.low.min(other.low), self.high.max(other.high), widest)
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = |a: Grid, b: Grid| Grid::new(a.size + b.size, a.fraction.max(b.fraction));
        self.with_grid(other, self.low + other.low, self.high + other.high, sum)
    }

    pub fn times(self, other: Self) -> Self {
        if !(self.magnitude() * other.magnitude()).is_finite() {
            return Self::ANY;
        }
        let [a, b, c, d] = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        let product = |a: Grid, b: Grid| Grid::new(a.size * b.size, a.fraction + b.fraction);
        self.with_grid(other, a.min(b).min(c).min(d), a.max(b).max(c).max(d), product)
    }

    /// A sum of at most `terms` such numbers.
    pub fn summed(self, terms: u32) -> Self {
        let terms = terms as f32;
        let grid = self.grid.map(|grid| Grid::new(grid.size * terms, grid.fraction));
        Self { low: self.low.min(0.0) * terms, high: self.high.max(0.0) * terms, grid }
    }

    pub fn negated(self) -> Self {
        Self { low: -self.high, high: -self.low, ..self }
    }

    pub fn absolute(self) -> Self {
        Self { low: self.low.max(-self.high).max(0.0), high: self.magnitude(), ..self }
    }
}
