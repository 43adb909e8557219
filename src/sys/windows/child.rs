//! Both ends of the connection between a host and its compile process: pipes that are the child's
//! standard input and output.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, GetCurrentProcess, TerminateProcess};

/// How many bytes wait in a pipe. `None` if its other end is closed.
fn available(pipe: &impl AsRawHandle) -> Option<u32> {
    let (mut count, none) = (0, ptr::null_mut());
    // SAFETY: the handle is open, and only the count is asked for.
    (unsafe { PeekNamedPipe(pipe.as_raw_handle(), ptr::null_mut(), 0, none, &mut count, none) } != 0)
        .then_some(count)
}

/// The host's end.
pub(crate) struct ChildChannel {
    requests: ChildStdin,
    replies: ChildStdout,
    timeout: Option<Duration>,
}

impl ChildChannel {
    /// How long each read may wait from now on.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }
}

impl Read for ChildChannel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A read of an anonymous pipe cannot time out, so the pipe is polled until it would not block.
        let start = Instant::now();
        while let Some(timeout) = self.timeout.filter(|_| available(&self.replies) == Some(0)) {
            match start.elapsed() {
                waited if waited > timeout => return Err(io::ErrorKind::TimedOut.into()),
                waited if waited < Duration::from_millis(2) => thread::yield_now(),
                _ => thread::sleep(Duration::from_millis(1)),
            }
        }
        self.replies.read(buffer)
    }
}

impl Write for ChildChannel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.requests.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn start_child(command: &mut Command) -> io::Result<(Child, ChildChannel)> {
    // With no console, the child does not get the Ctrl-C that a host such as a REPL handles.
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .creation_flags(CREATE_NO_WINDOW);
    let mut child = command.spawn()?;
    let (requests, replies) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((child, ChildChannel { requests, replies, timeout: None }))
}

/// Tells a compile process whether its host is still there.
pub(crate) struct HostWatch(File);

impl HostWatch {
    /// Whether the host has closed its end. The call blocks while another thread is reading a request,
    /// and that thread then sees the end itself.
    pub fn is_gone(&self) -> bool {
        available(&self.0).is_none()
    }
}

/// In a compile process, gives the stream of requests and the one for replies.
pub(crate) fn connect_to_host() -> io::Result<(impl Read, impl Write + Send + 'static, HostWatch)> {
    let requests = File::from(io::stdin().as_handle().try_clone_to_owned()?);
    let replies = File::from(io::stdout().as_handle().try_clone_to_owned()?);
    // SAFETY: both descriptors are open, and no other code uses them yet.
    unsafe {
        // What LLVM prints must not get among the replies.
        libc::dup2(2, 1);
        // A crash is an expected outcome here, and must not wait in a dialog.
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    }
    Ok((requests.try_clone()?, replies, HostWatch(requests)))
}

/// Ends the process with no destructors, whatever its other threads are doing.
pub(crate) fn exit_at_once() -> ! {
    // SAFETY: the handle stands for this process.
    unsafe { TerminateProcess(GetCurrentProcess(), 0) };
    std::process::abort()
}
