//! The worker's end: it loads one target and answers requests.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::fd::AsFd,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use rustix::process::Signal;

use super::protocol::{self, Answer, Probe, Reply, Request};
use crate::{crash, driver, llvm, opencl, target::Backend, tool, validator::SpirvTools, vulkan};

enum Loaded {
    Vulkan(Box<vulkan::Gpu>),
    OpenCl(opencl::Runtime),
    Llvm(Box<llvm::Compiler>),
    Tool(Vec<String>),
    Validator(SpirvTools),
}

pub fn serve() -> i32 {
    let _ = rustix::thread::set_name(c"dissent-worker");
    // For when the keeper itself is killed.
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    // A compiler that eats all memory should cost its worker and not the campaign. A limit on the address space would
    // break GPU drivers.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    crash::print_frames_on_death();
    i32::from(answer_requests().is_err())
}

fn answer_requests() -> io::Result<()> {
    let mut socket = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    // Never dropped: a driver's shutdown is not under test.
    let loaded = Box::leak(Box::new(None));
    loop {
        let mut message = vec![0; protocol::HEADER_BYTES];
        socket.read_exact(&mut message)?;
        let length = u64::from_le_bytes(*message.first_chunk().expect("the header was read"));
        (&mut socket).take(length).read_to_end(&mut message)?;
        let request = protocol::decode(&message).ok_or(io::ErrorKind::UnexpectedEof)?;

        let (before, _) = usage();
        let answer = match request {
            Ok(request) => catch_unwind(AssertUnwindSafe(|| answer(request, loaded))).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(format!("a bug in dissent: {}", text.unwrap_or("a panic")))
            }),
            Err(error) => Err(format!("the request cannot be read: {error}")),
        };
        let (lifetime, peak_kib) = usage();
        let reply =
            Reply { answer: answer.unwrap_or_else(Answer::Failed), inside: lifetime - before, lifetime, peak_kib };
        socket.write_all(&protocol::encode(&reply))?;
    }
}

/// It fails only where we or the machine do.
fn answer(request: Request, loaded: &mut Option<Loaded>) -> Result<Answer, String> {
    let opened = match (request, &*loaded) {
        (Request::Probe(backend), _) => return probe(&backend).map(Answer::Probed),
        (Request::Open(backend), _) => open(backend)?,
        (Request::LoadValidator(library), _) => Loaded::Validator(SpirvTools::load(&library)?),
        (Request::Run { case, subgroup_size, .. }, Some(Loaded::Vulkan(gpu))) => return gpu.run(&case, subgroup_size),
        (Request::Run { case, .. }, Some(Loaded::OpenCl(runtime))) => return driver::answer(runtime.run(&case)),
        (Request::Run { case, subgroup_size, .. }, Some(Loaded::Llvm(compiler))) => {
            return driver::answer(compiler.run(&case, subgroup_size));
        }
        (Request::Run { case, limit, .. }, Some(Loaded::Tool(command))) => return tool::run(command, &case, limit),
        (Request::NamePass { case, subgroup_size }, Some(Loaded::Llvm(compiler))) => {
            return compiler.first_skipped_pass(&case, subgroup_size).map(Answer::Text);
        }
        (Request::Validate { rules, module }, Some(Loaded::Validator(tools))) => {
            return tools.validate(&rules, &module).map(Answer::Text);
        }
        _ => return Err("the request does not suit what is loaded".into()),
    };
    *loaded = Some(opened);
    Ok(Answer::Ready)
}

fn probe(backend: &Backend) -> Result<Probe, String> {
    let offers = match backend {
        Backend::Vulkan { icd, .. } => vulkan::offers(icd)?,
        Backend::OpenCl { icd, .. } => opencl::offers(icd)?,
        Backend::Llvm { library, .. } => llvm::offers(library)?,
        Backend::Tool { .. } => Vec::new(),
    };
    let mut libraries: Vec<_> = crash::mappings("self").into_iter().map(|mapping| mapping.path).collect();
    libraries.dedup();
    Ok(Probe { offers, libraries })
}

fn open(backend: Backend) -> Result<Loaded, String> {
    Ok(match backend {
        Backend::Vulkan { icd, device, validation } => {
            Loaded::Vulkan(vulkan::Gpu::open(&icd, device, validation)?.into())
        }
        Backend::OpenCl { icd, device, options } => Loaded::OpenCl(opencl::Runtime::open(&icd, device, options)?),
        Backend::Llvm { library, opt_level, pass_limit } => {
            Loaded::Llvm(llvm::Compiler::open(&library, opt_level, pass_limit)?.into())
        }
        Backend::Tool { command } => Loaded::Tool(command),
    })
}

/// The CPU time of this process and the children that it has waited for, and its own peak memory in KiB.
fn usage() -> (Duration, u64) {
    let [own, children] = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|who| {
        // SAFETY: a zeroed `rusage` is valid, and the pointer is to a live local.
        unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        }
    });
    (cpu_of(&own) + cpu_of(&children), own.ru_maxrss as u64)
}

pub fn cpu_of(usage: &libc::rusage) -> Duration {
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
        .sum()
}
