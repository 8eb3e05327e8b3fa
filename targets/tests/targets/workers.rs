//! A worker that crashes, hangs or floods its output costs one case, and leaves no process behind.

use std::{
    env, fs,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use dissent_case::{Case, report::TargetKind};
use dissent_targets::{Error, Outcome, Spec, Target, Worker};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const SHORT: Duration = Duration::from_secs(2);
/// Every process below a worker inherits this variable, whose value says which test started it.
const MARK: &str = "DISSENT_TEST_MARK";

fn mark(test: &str) -> String {
    format!("{test}-{}", std::process::id())
}

fn marked(mut spec: Spec, mark: &str) -> Target {
    spec.env.insert(MARK.into(), mark.into());
    configured(spec)
}

/// The living processes with a mark, and their names.
fn processes(mark: &str) -> Vec<(Pid, String)> {
    let variable = format!("{MARK}={mark}");
    let each = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        environment
            .split(|&byte| byte == 0)
            .any(|found| found == variable.as_bytes())
            .then(|| (pid, name.trim().into()))
    });
    each.collect()
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < LIMIT, "{what}");
        thread::sleep(Duration::from_millis(20));
    }
}

fn endless() -> Case {
    edited("spin", "buffer data u32 0 0", "buffer data u32 1 0")
}

fn driver(family: &str) -> Spec {
    let icd = Some(of_family(family).build.settings["icd"].clone().into());
    Spec { icd, ..Spec::new("driver", TargetKind::Vulkan) }
}

/// Runs a tool that misbehaves on the fragment case only, and then checks that the next case is not harmed.
fn misbehaving(test: &str, deed: &str, limit: Duration) -> (Outcome, String) {
    let mark = mark(test);
    let is_small = format!("[ $(wc -c <\"$1\") = {} ]", case("spin").modules[0].to_bytes().len());
    let target = marked(script(&format!("{is_small} || {{ {deed}; }}; cp \"$1\" \"$2\"")), &mark);
    let mut worker = Worker::new(&target);
    let outcome = worker.run(&case("fragment"), limit).unwrap();
    let log = worker.log().to_owned();
    let next = case("spin");
    assert_eq!(worker.run(&next, LIMIT).unwrap(), Outcome::Transformed(vec![next.modules[0].to_bytes()]));
    drop(worker);
    assert_eq!(processes(&mark), []);
    (outcome, log)
}

#[test]
fn a_tool_that_segfaults_costs_one_case() {
    let (outcome, _) = misbehaving("segfault", "kill -SEGV $$", LIMIT);
    assert!(matches!(&outcome, Outcome::Crashed(crash) if crash.cause == "SIGSEGV"), "{outcome:?}");
}

#[test]
fn a_tool_that_hangs_costs_one_case_and_its_detached_children() {
    assert_eq!(misbehaving("hang", "trap '' TERM; setsid sleep 600 & sleep 600", SHORT).0, Outcome::TimedOut);
}

#[test]
fn a_tool_that_floods_its_output_costs_one_case_and_little_memory() {
    let (outcome, log) = misbehaving("flood", "echo first; yes flood >&2", SHORT);
    assert_eq!(outcome, Outcome::TimedOut);
    assert!(log.starts_with("first\n") && log.contains("bytes left out") && log.len() < 100_000);
}

#[test]
fn a_tool_that_prints_much_and_succeeds_costs_nothing() {
    let (outcome, _) = misbehaving("noise", "head -c 5000000 /dev/zero", LIMIT);
    assert!(matches!(outcome, Outcome::Transformed(_)), "{outcome:?}");
}

#[test]
fn swiftshader_costs_one_case_when_it_hangs_or_segfaults() {
    let mark = mark("driver");
    let mut worker = Worker::new(&marked(driver("swiftshader"), &mark));
    assert_eq!(worker.run(&endless(), Duration::from_millis(300)).unwrap(), Outcome::TimedOut);
    assert_eq!(processes(&mark), []);
    assert_expected(&mut worker, "after a hang", &case("spin"));

    let [(pid, _)] = processes(&mark)[..] else { panic!("{:?}", processes(&mark)) };
    let is_spinning = || {
        let mut threads = fs::read_dir(format!("/proc/{pid}/task"))
            .unwrap()
            .flatten()
            .filter(|task| task.file_name() != *pid.to_string());
        threads.any(|task| fs::read_to_string(task.path().join("stat")).is_ok_and(|stat| stat.contains(") R ")))
    };
    wait_until("the driver stays busy", || !is_spinning());
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the driver does not start", is_spinning);
            kill_process(pid, Signal::SEGV).unwrap();
        });
        worker.run(&endless(), LIMIT).unwrap()
    });
    assert!(
        matches!(&outcome, Outcome::Crashed(crash) if crash.cause == "SIGSEGV" && !crash.frames.is_empty()),
        "{outcome:?}"
    );
    assert_expected(&mut worker, "after a crash", &case("spin"));
}

#[test]
fn a_worker_lives_on_between_cases_and_under_a_wrapper() {
    let mark = mark("wrapper");
    let wrapper = ["sh", "-c", "echo noise; \"$@\"; exit $?", "wrapper"].map(str::to_owned).into();
    let mut worker = Worker::new(&marked(Spec { wrapper, ..driver("lavapipe") }, &mark));
    assert_expected(&mut worker, "first", &case("spin"));
    let first = processes(&mark);
    assert_expected(&mut worker, "second", &case("spin"));
    assert_eq!((first.len(), processes(&mark)), (2, first));
    assert!(worker.cpu_time() > Duration::ZERO);
}

#[test]
fn a_worker_that_has_grown_is_replaced() {
    let mark = mark("growth");
    let mut worker = Worker::new(&marked(script("cp \"$1\" \"$2\""), &mark));
    let mut case = case("spin");
    worker.run(&case, LIMIT).unwrap();
    assert_eq!(processes(&mark).len(), 1);
    // It holds the message and the case at once.
    case.notes.push(" ".repeat(150 << 20));
    worker.run(&case, LIMIT).unwrap();
    assert_eq!(processes(&mark), []);
}

#[test]
fn an_abort_ends_a_run() {
    let (mark, flag) = (mark("abort"), Arc::new(AtomicBool::new(false)));
    let mut worker = Worker::new(&marked(script("sleep 600"), &mark));
    worker.abort_on(flag.clone());
    thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the tool does not start", || processes(&mark).iter().any(|(_, name)| name == "sleep"));
            flag.store(true, Ordering::Relaxed);
        });
        assert!(matches!(worker.run(&case("spin"), LIMIT), Err(Error::Aborted)));
    });
    assert_eq!(processes(&mark), []);
}

#[test]
fn nothing_is_left_after_the_parent_is_killed() {
    if env::var_os(MARK).is_some() {
        run(&configured(script("trap '' TERM HUP; setsid sleep 600 & sleep 600")), &case("spin"));
        return;
    }
    let (mark, scratch) = (mark("parent"), tempfile::tempdir().unwrap());
    let mut parent = Command::new(env::current_exe().unwrap())
        .arg("nothing_is_left_after_the_parent_is_killed")
        .env(MARK, &mark)
        .env("TMPDIR", scratch.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the tool does not start", || processes(&mark).iter().filter(|(_, name)| name == "sleep").count() == 2);
    assert!(processes(&mark).iter().any(|(_, name)| name == "dissent-keeper"));
    parent.kill().unwrap();
    parent.wait().unwrap();
    wait_until("a process is left", || processes(&mark).is_empty());
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}
