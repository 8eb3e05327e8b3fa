//! The stack of a crashing tool. We cannot put a handler into it, so it is run once more under `ptrace`.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    ptr::null_mut,
};

use libc::{c_void, pid_t};

use super::{Frame, handler::FATAL_SIGNALS, unwind};

/// The frames at the first fatal signal in `command` or its descendants; none where tracing is forbidden. The caller
/// ends what is left of them.
pub fn frames_of_crash(mut command: Command) -> Vec<Frame> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(|| match libc::ptrace(libc::PTRACE_TRACEME, 0, null_mut::<c_void>(), null_mut::<c_void>()) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
    command.spawn().ok().and_then(|root| follow(root.id() as pid_t)).unwrap_or_default()
}

fn follow(root: pid_t) -> Option<Vec<Frame>> {
    const OPTIONS: i32 = libc::PTRACE_O_EXITKILL
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACEEXEC;
    let mut started = false;
    loop {
        let mut status = 0;
        // SAFETY: the pointer is to a live local.
        let thread = unsafe { libc::waitpid(-1, &mut status, libc::__WALL) };
        if thread < 0 || (thread == root && !libc::WIFSTOPPED(status)) {
            return None;
        } else if !libc::WIFSTOPPED(status) {
            continue;
        }
        let signal = libc::WSTOPSIG(status);
        let is_tracing_stop = !started || status >> 16 != 0 || signal == libc::SIGSTOP;
        if !is_tracing_stop && FATAL_SIGNALS.contains(&signal) {
            return Some(unwind::stack(thread, registers(thread)?));
        }
        let delivered = if is_tracing_stop { 0 } else { signal };
        // SAFETY: these requests take a number, not a pointer.
        unsafe {
            if !std::mem::replace(&mut started, true) {
                libc::ptrace(libc::PTRACE_SETOPTIONS, thread, null_mut::<c_void>(), OPTIONS as usize);
            }
            libc::ptrace(libc::PTRACE_CONT, thread, null_mut::<c_void>(), delivered as usize);
        }
    }
}

fn registers(thread: pid_t) -> Option<unwind::Registers> {
    // SAFETY: a zeroed register set is valid, and the kernel writes no more than the vector's length.
    unsafe {
        let mut all: libc::user_regs_struct = std::mem::zeroed();
        let mut vector = libc::iovec { iov_base: (&raw mut all).cast(), iov_len: size_of_val(&all) };
        let read = libc::ptrace(libc::PTRACE_GETREGSET, thread, libc::NT_PRSTATUS as usize, &raw mut vector);
        (read == 0).then(|| unwind::Registers::new(&all))
    }
}
