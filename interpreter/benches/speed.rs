//! How fast the reference runs generated cases, decoding included: `cargo bench -p dissent-interpreter [CASES]`.

use std::time::Duration;

use dissent_case::{Case, Device, Step};
use dissent_generator::{Config, Profile, from_seed};
use dissent_interpreter::{Options, run, trace};
use rustix::time::{ClockId, clock_gettime};

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("a clock does not run backwards")
}

fn lanes(case: &Case) -> Option<u32> {
    match case.steps.first()? {
        Step::Kernel { range, .. } => Some(range.local),
        step => case.workgroup_size(step.pipeline()?),
    }
    .map(|size| size.iter().product())
}

fn measure(name: &str, config: &Config, count: usize, wanted: fn(&Case) -> bool) {
    let (mut instructions, mut times) = (0, Vec::new());
    for case in (0..).map(|seed| from_seed(seed, config)).filter(wanted).take(count) {
        let mut device = Device::universal(case.api);
        device.subgroup_size = case.requires.subgroup_sizes.first().copied().unwrap_or(device.subgroup_size);
        let Ok((_, traced)) = trace(&case, &device, &Options::default()) else { continue };
        let start = cpu_time();
        std::hint::black_box(run(&case, &device, &Options::default()).ok());
        times.push(cpu_time() - start);
        instructions += traced.instructions();
    }
    times.sort();
    let rate = instructions as f64 / times.iter().sum::<Duration>().as_secs_f64() / 1e6;
    let median = times[times.len() / 2];
    println!("{name:<26}{:>6}{:>14}{rate:>12.1}{median:>12.2?}", times.len(), instructions / times.len() as u64);
}

fn main() {
    let count = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(200);
    let config = |profile| Config { profile, ..Config::default() };
    println!("{:<26}{:>6}{:>14}{:>12}{:>12}", "profile", "cases", "instructions", "million/s", "median");
    measure("compute at 64 lanes", &config(Profile::Compute), count, |case| lanes(case) == Some(64));
    for &profile in &Profile::ALL[1..] {
        measure(&profile.to_string(), &config(profile), count, |_| true);
    }
    measure("all, of 30 instructions", &Config { size: Some(30), ..Config::default() }, count, |_| true);
}
