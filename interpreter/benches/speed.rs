//! How fast the reference runs generated cases, decoding included: `cargo bench -p dissent-interpreter [CASES]`.

use std::time::Duration;

use dissent_case::{Case, Device, PipelineId, Step, spirv::ExecutionMode};
use dissent_generator::{Config, Profile, from_seed};
use dissent_interpreter::{Options, run, trace};
use rustix::time::{ClockId, clock_gettime};

const REPEATS: u32 = 5;

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("a clock does not run backwards")
}

/// Joins two workgroups of 32 into one. A case for which that is undefined is left out later.
fn at_64_lanes(mut case: Case) -> Option<Case> {
    for step in &mut case.steps {
        let Step::Dispatch { groups: groups @ [2, 1, 1], .. } = step else { return None };
        *groups = [1; 3];
    }
    let size = [ExecutionMode::LocalSize as u32, 32, 1, 1];
    case.modules[0].execution_modes.iter_mut().find(|mode| mode.args[1..] == size)?.args[2] = 64;
    (case.workgroup_size(PipelineId(0)) == Some([64, 1, 1]) && case.instruction_count() > 200).then_some(case)
}

fn measure(name: &str, config: &Config, count: usize, adapt: fn(Case) -> Option<Case>) {
    let (mut instructions, mut times) = (0, Vec::new());
    for case in (0..20 * count as u64).filter_map(|seed| adapt(from_seed(seed, config))).take(count) {
        let mut device = Device::universal(case.api);
        device.subgroup_size = case.requires.subgroup_sizes.first().copied().unwrap_or(device.subgroup_size);
        let Ok((_, traced)) = trace(&case, &device, &Options::default()) else { continue };
        let start = cpu_time();
        (0..REPEATS).for_each(|_| drop(std::hint::black_box(run(&case, &device, &Options::default()))));
        times.push((cpu_time() - start) / REPEATS);
        instructions += traced.instructions();
    }
    times.sort();
    let rate = instructions as f64 / times.iter().sum::<Duration>().as_secs_f64() / 1e6;
    let Some(median) = times.get(times.len() / 2) else { return println!("{name:<26}no case") };
    println!("{name:<26}{:>6}{:>14}{rate:>12.1}{median:>12.2?}", times.len(), instructions / times.len() as u64);
}

fn main() {
    let count = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(200);
    let config = |profile| Config { profile, ..Config::default() };
    println!("{:<26}{:>6}{:>14}{:>12}{:>12}", "profile", "cases", "instructions", "million/s", "median");
    measure("compute at 64 lanes", &config(Profile::Compute), count, at_64_lanes);
    for &profile in &Profile::ALL[1..] {
        measure(&profile.to_string(), &config(profile), count, Some);
    }
    measure("all, of 30 instructions", &Config { size: Some(30), ..Config::default() }, count, Some);
}
