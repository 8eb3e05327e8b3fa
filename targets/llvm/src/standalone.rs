//! A whole program for `lli`: the case, the runtime, and a `main` that checks the expectations.

use std::fmt::Write;

use dissent_case::{Allow, Case, Cell, Expectation, ResourceId, Scalar};

use crate::{
    Error,
    ir::{BOOL, F64, Field, Header, I32, I64, Ir, Ty, Val},
    program::{Program, RUN},
};

/// A claim about one cell: its bits, or its number, lie from `LOW` to `HIGH`.
const OFFSET: Field = Field(0, I32);
const NAN_ALLOWED: Field = Field(4, BOOL);
const LOW: Field = Field(8, I64);
const HIGH: Field = Field(16, I64);
const CLAIM_BYTES: u64 = 24;
/// So many failures are printed.
const SHOWN: u32 = 20;

/// A program for `lli` that runs the case, and exits non-zero exactly when an expectation fails.
pub fn standalone(case: &Case, subgroup_size: u32) -> Result<String, Error> {
    let ir = Ir::default();
    ir.top(format_args!("; Run with `lli FILE`, LLVM 15 or later, on Linux. It exits with 1 if a result is wrong."));
    ir.top(format_args!("; Subgroups have {subgroup_size} invocations."));
    for line in case.notes.iter().flat_map(|note| note.split(char::is_control)) {
        ir.top(format_args!("; {line}"));
    }
    let program = Program::new(&ir, case, subgroup_size)?;
    program.libraries.iter().for_each(|library| library.define(&ir));
    ir.top(format_args!("declare i32 @printf(ptr, ...)"));
    let memory = data(&ir, "global", &program.memory.bytes);
    ir.define(Header::new("main", Some(&I32), &[]), |_| {
        ir.run(RUN, &[memory]);
        let checker = Checker { ir: &ir, case, program: &program, memory, failures: ir.var(ir.int(0)) };
        for expectation in &case.expectations {
            match expectation {
                Expectation::Holds { resource, cells } => checker.cells(*resource, cells, true),
                Expectation::Avoids { resource, cells } => checker.cells(*resource, cells, false),
                Expectation::Same(a, b) => checker.same(*a, *b),
            }
        }
        ir.ret(Some(checker.failures.get().ne(0).resize(32)));
    });
    Ok(ir.finish())
}

fn data<'a>(ir: &'a Ir, kind: &str, bytes: &[u8]) -> Val<'a> {
    let mut text = String::new();
    for &byte in bytes {
        if byte == b' ' || byte.is_ascii_alphanumeric() {
            text.push(byte.into());
        } else {
            write!(text, "\\{byte:02X}").expect("a string takes any text");
        }
    }
    ir.global(format_args!("{kind} [{} x i8] c\"{text}\"", bytes.len()))
}

/// What a run of claims compares.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Measure {
    Bits,
    Integer,
    Float,
}

fn claim(cell: &Cell) -> Option<(Measure, [u64; 3])> {
    let head = u64::from(cell.offset);
    Some(match cell.allow {
        Allow::Exact(bits) => (Measure::Bits, [head, bits, bits]),
        Allow::Between { low, high } => (Measure::Integer, [head, low as u64, high as u64]),
        Allow::Range { low, high, nan } => {
            (Measure::Float, [head | u64::from(nan) << 32, low.to_bits(), high.to_bits()])
        }
        Allow::Unsettled | Allow::Poison => return None,
    })
}

struct Checker<'a> {
    ir: &'a Ir,
    case: &'a Case,
    program: &'a Program<'a>,
    memory: Val<'a>,
    failures: crate::ir::Var<'a>,
}

impl<'a> Checker<'a> {
    fn start(&self, resource: ResourceId) -> Val<'a> {
        self.memory.offset(self.program.starts[resource.0] as u64)
    }

    fn text(&self, text: &str) -> Val<'a> {
        data(self.ir, "constant", format!("{text}\0").as_bytes())
    }

    fn fail_if(&self, condition: Val<'a>, format: &str, args: &[Val<'a>]) {
        self.ir.when(condition, || {
            self.ir.when(self.failures.get().below(SHOWN), || {
                let (format, args) = (self.text(format), crate::ir::list(args));
                self.ir.emit(I32, format_args!("call i32 (ptr, ...) @printf({format}, {args})"));
            });
            self.failures.set(self.failures.get() + 1);
        });
    }

    fn same(&self, a: ResourceId, b: ResourceId) {
        let (ir, sizes) = (self.ir, [a, b].map(|resource| self.case[resource].bytes.len() as u64));
        let order = ir.call(I32, "memcmp", &[self.start(a), self.start(b), ir.bits(I64, sizes[0].min(sizes[1]))]);
        let names = [a, b].map(|resource| self.text(&self.case[resource].name));
        self.fail_if(order.ne(0) | u32::from(sizes[0] != sizes[1]), "%s differs from %s\n", &names);
    }

    fn cells(&self, resource: ResourceId, cells: &[Cell], wanted: bool) {
        let mut runs = std::collections::BTreeMap::<(Scalar, Measure), Vec<u8>>::new();
        for cell in cells {
            if let Some((measure, words)) = claim(cell) {
                runs.entry((cell.scalar, measure))
                    .or_default()
                    .extend(words.iter().flat_map(|word| word.to_le_bytes()));
            }
        }
        let (ir, name) = (self.ir, self.text(&self.case[resource].name));
        for ((scalar, measure), claims) in runs {
            let table = data(ir, "constant", &claims);
            ir.each(0, ir.bits(I64, claims.len() as u64 / CLAIM_BYTES), |at| {
                let claim = table.element(at, CLAIM_BYTES);
                let (offset, low, high) = (claim.get(OFFSET), claim.get(LOW), claim.get(HIGH));
                let value = self.start(resource).offset(offset).load(Ty::of(scalar).stored());
                let (admitted, shown, format) = match measure {
                    Measure::Bits => {
                        let bits = value.to_bits().resize(64);
                        (bits.eq(low), [bits, low, high], "%#llx, expected %#llx")
                    }
                    Measure::Integer => {
                        let number = value.to_bits().extend(128, scalar.is_signed());
                        let inside = number.ge(low.extend(128, true)) & number.le(high.extend(128, true));
                        (inside, [number.resize(64), low, high], "%lld, expected %lld to %lld")
                    }
                    Measure::Float => {
                        let number =
                            if scalar.is_float() { value.resize(64) } else { value.to_float(64, scalar.is_signed()) };
                        let (low, high) = (low.bitcast(F64), high.bitcast(F64));
                        let inside = (number.ge(low) & number.le(high)) | (number.is_nan() & claim.get(NAN_ALLOWED));
                        (inside, [number, low, high], "%.17g, expected %.17g to %.17g")
                    }
                };
                let format =
                    if wanted { format.to_owned() } else { format.replace("expected", "expected anything but") };
                let args = [name, offset, shown[0], shown[1], shown[2]];
                self.fail_if(admitted.ne(u32::from(wanted)), &format!("%s at byte %u: {format}\n"), &args);
            });
        }
    }
}
