//! Both ends of the connection between a host and its compile process: a socket that is the child's
//! standard input. Its standard output is not used, since LLVM may print there.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// The host's end.
pub(crate) struct ChildChannel(UnixStream);

impl ChildChannel {
    /// How long each read or write may wait from now on.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        let _ = self.0.set_read_timeout(timeout).and(self.0.set_write_timeout(timeout));
    }
}

impl Read for ChildChannel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for ChildChannel {
    /// Writes with `MSG_NOSIGNAL`, so that a child that has crashed does not get the host a `SIGPIPE`.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the socket is open, and the bytes come with their length.
        let sent =
            unsafe { libc::send(self.0.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn start_child(command: &mut Command) -> io::Result<(Child, ChildChannel)> {
    let (ours, theirs) = UnixStream::pair()?;
    // In a group of its own, the child does not get the Ctrl-C that a host such as a REPL handles.
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let child = command.spawn();
    // The command's copy of the child's end must go, or a crash would not close the connection.
    command.stdin(Stdio::null());
    Ok((child?, ChildChannel(ours)))
}

/// Tells a compile process whether its host is still there.
pub(crate) struct HostWatch {
    socket: UnixStream,
    parent: u32,
}

impl HostWatch {
    /// Whether the socket has closed or the parent has changed. Either sign counts, since a child that
    /// the host has forked can keep the socket open, and the parent may be a wrapper script.
    pub fn is_gone(&self) -> bool {
        let mut socket = libc::pollfd { fd: self.socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one live entry.
        unsafe { libc::poll(&mut socket, 1, 0) };
        socket.revents & libc::POLLHUP != 0 || parent_id() != self.parent
    }
}

/// In a compile process, gives the stream of requests and the one for replies.
pub(crate) fn connect_to_host() -> io::Result<(impl Read, impl Write + Send + 'static, HostWatch)> {
    // A crash is an expected outcome here, and writing LLVM's core would take seconds.
    // SAFETY: the pointer is to a live limit.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    Ok((socket.try_clone()?, socket.try_clone()?, HostWatch { socket, parent: parent_id() }))
}

/// Ends the process with no destructors, whatever its other threads are doing.
pub(crate) fn exit_at_once() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}
