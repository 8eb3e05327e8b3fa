//! Makes a dying worker print its stack, and reads that back in the parent.
//!
//! The heap may be broken by then, so the worker only prints addresses. The parent finds their names.

use std::{
    ffi::{CStr, c_int},
    io::{Cursor, Write},
    ptr,
    sync::atomic::{AtomicBool, Ordering},
};

use super::Frame;

const SIGNAL_MARK: &str = "dissent-signal ";
/// The frames so far were a handler's: ours, or one of the driver's that passed the signal on.
const HANDLER_MARK: &str = "dissent-handler";
const FRAME_MARK: &str = "dissent-frame ";
pub const FATAL_SIGNALS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];
const STACK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Death {
    pub signal: Option<i32>,
    pub frames: Vec<Frame>,
}

/// Handlers belong to the process, so this covers the threads that a driver starts.
pub fn print_frames_on_death() {
    let stack = Vec::leak(vec![0u8; STACK_BYTES]);
    // SAFETY: the stack lives for ever, a zeroed `sigaction` is valid, and the handlers have the expected types.
    unsafe {
        let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        libc::sigaltstack(&stack, ptr::null_mut());
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in FATAL_SIGNALS {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
        libc::atexit(on_exit);
    }
}

extern "C" fn on_signal(signal: c_int) {
    print_stack(Some(signal));
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(128 + signal) }
}

/// We leave through `_exit`, so this is a driver that gives up.
extern "C" fn on_exit() {
    print_stack(None);
}

fn print_stack(signal: Option<c_int>) {
    static DYING: AtomicBool = AtomicBool::new(false);
    // SAFETY: the flag lets one thread unwind; the others wait for the end, which the alarm ensures. `dladdr` fills
    // `place` with a string that lives as long as its library.
    unsafe {
        libc::alarm(5);
        while DYING.swap(true, Ordering::SeqCst) {
            libc::pause();
        }
        if let Some(signal) = signal {
            print(format_args!("\n{SIGNAL_MARK}{signal}\n"));
        }
        let (mut left, mut after_trampoline) = (2 * super::MAX_FRAMES, false);
        let mut restorer: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut restorer);
        let trampoline = restorer.sa_restorer.map(|restorer| restorer as usize);
        backtrace::trace_unsynchronized(|frame| {
            // A return address may lie past the end of its function; the address of a fault does not.
            let address = (frame.ip() as usize).wrapping_sub(usize::from(!after_trampoline));
            after_trampoline = trampoline == Some(frame.ip() as usize);
            let mut place: libc::Dl_info = std::mem::zeroed();
            if after_trampoline {
                print(format_args!("{HANDLER_MARK}\n"));
            } else if libc::dladdr(address as *const _, &mut place) != 0 && !place.dli_fname.is_null() {
                if Some(place.dli_fbase) != own_base() {
                    let library = CStr::from_ptr(place.dli_fname).to_str().unwrap_or("?");
                    print(format_args!("{FRAME_MARK}{:x} {library}\n", address - place.dli_fbase as usize));
                }
            } else if !frame.ip().is_null() {
                print(format_args!("{FRAME_MARK}0 \n"));
            }
            left -= 1;
            left > 0
        });
    }
}

fn own_base() -> Option<*mut libc::c_void> {
    // SAFETY: a zeroed `Dl_info` is valid, and `dladdr` only looks at the address.
    unsafe {
        let mut place: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(on_exit as *const _, &mut place) != 0).then_some(place.dli_fbase)
    }
}

/// Writes to standard error without a lock and without the heap.
fn print(text: std::fmt::Arguments) {
    let mut line = Cursor::new([0; 1024]);
    let _ = line.write_fmt(text);
    let _ = rustix::io::write(rustix::stdio::stderr(), &line.get_ref()[..line.position() as usize]);
}

/// Separates the handler's lines from the rest of a log.
pub fn split(printed: &str) -> (Death, String) {
    let (mut death, mut log) = (Death::default(), String::new());
    for line in printed.lines() {
        if let Some(signal) = line.strip_prefix(SIGNAL_MARK) {
            death.signal = signal.parse().ok();
        } else if line == HANDLER_MARK {
            death.frames.clear();
        } else if let Some((address, library)) = line.strip_prefix(FRAME_MARK).and_then(|rest| rest.split_once(' ')) {
            let address = u64::from_str_radix(address, 16).unwrap_or(0);
            death.frames.push(Frame { library: library.into(), address });
        } else {
            log.extend([line, "\n"]);
        }
    }
    log.truncate(log.trim_end().len());
    (death, log)
}
