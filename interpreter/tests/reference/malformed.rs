//! `Case::check` does not validate modules, so the reference must survive invalid ones.

use dissent_case::{Case, Id, Op};
use dissent_interpreter::Options;

use crate::{device_for, rule_cases};

fn damage(case: &mut Case, random: &mut fastrand::Rng) {
    let module = &mut case.modules[0];
    let (bound, count) = (module.bound, module.insts().count());
    let ops: Vec<Op> = module.body().map(|inst| inst.op).collect();
    let inst = module.insts_mut().nth(random.usize(..count)).unwrap();
    let word = match random.u8(..8) {
        0 => random.choice([0, 1 << 16, 1 << 31, u32::MAX]).unwrap(),
        1 => random.u32(..8),
        _ => random.u32(1..bound),
    };
    match random.u8(..8) {
        0 if inst.ty.is_some() => inst.ty = Id(word),
        1 => drop(inst.args.pop()),
        2 if ops.contains(&inst.op) && !inst.op.is_terminator() => {
            let op = Op::ALL[random.usize(..380)];
            inst.op = if op.has_result() == inst.op.has_result() && !op.is_terminator() { op } else { inst.op };
        }
        _ if inst.args.is_empty() => {}
        _ => {
            let position = random.usize(..inst.args.len());
            inst.args[position] = word;
        }
    }
}

#[test]
fn damaged_modules_do_not_panic() {
    let rounds = if std::env::var_os("DISSENT_TEST_ALL").is_some() { 3000 } else { 100 };
    let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
    for (path, original) in rule_cases("*/*") {
        let device = device_for(&original);
        for _ in 0..rounds {
            let mut case = original.clone();
            (0..random.u8(1..4)).for_each(|_| damage(&mut case, &mut random));
            if case.check().is_ok() {
                let options = Options { fuel: Some(1 << 16), focus: Some((0, 0)), ..Options::default() };
                let outcome = std::panic::catch_unwind(|| dissent_interpreter::trace(&case, &device, &options));
                answered += usize::from(outcome.unwrap_or_else(|_| panic!("from {}:\n{case}", path.display())).is_ok());
            }
        }
    }
    assert!(answered > 1000, "only {answered} damaged cases ran to their end");
}
