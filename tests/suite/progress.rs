//! The command's progress line, on a pseudo-terminal.
//!
//! The input file is a pipe, so a compile lasts for just as long as the test withholds the IR.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use crate::support::{orcjit, text};

/// How long to wait before calling it a hang.
const PATIENCE_MS: i32 = 120_000;

/// Prints `started` on standard error, and waits to be killed.
const WAITS: &str = r#"@text = constant [7 x i8] c"started"
    declare i64 @write(i32, ptr, i64)  declare i32 @sleep(i32)
    define i32 @main() { call i64 @write(i32 2, ptr @text, i64 7)  call i32 @sleep(i32 300)  ret i32 0 }"#;

/// A command whose standard error is a terminal, and what that terminal shows.
struct Terminal {
    child: Child,
    master: File,
    emulator: vt100::Parser,
}

impl Terminal {
    fn start(arguments: &[&str]) -> Self {
        let open = |path: &str| {
            File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
        };
        let (master, mut name) = (open("/dev/ptmx"), [0u8; 64]);
        // SAFETY: the descriptor is open, and the buffer has the length that is given.
        unsafe {
            assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
            assert_eq!(libc::ptsname_r(master.as_raw_fd(), name.as_mut_ptr().cast(), name.len()), 0);
        }
        let slave = open(CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap());
        Self { child: start(arguments, slave.into()), master, emulator: vt100::Parser::default() }
    }

    /// Reads until the screen holds `wanted`, and returns the screen.
    fn wait_for(&mut self, wanted: &str) -> String {
        loop {
            let screen = self.emulator.screen().contents();
            if screen.contains(wanted) {
                return screen;
            }
            let mut ready = libc::pollfd { fd: self.master.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the pointer is to one live `pollfd`.
            assert_eq!(unsafe { libc::poll(&mut ready, 1, PATIENCE_MS) }, 1, "no {wanted:?} in {screen:?}");
            let mut byte = [0];
            assert!(self.master.read_exact(&mut byte).is_ok(), "no {wanted:?} in {screen:?}");
            self.emulator.process(&byte);
        }
    }
}

fn start(arguments: &[&str], stderr: Stdio) -> Child {
    let mut command = orcjit();
    command.args(arguments).arg("/dev/stdin").env("TERM", "xterm");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap()
}

fn send(child: &mut Child, ir: &str) {
    child.stdin.take().unwrap().write_all(ir.as_bytes()).unwrap();
}

/// The number of a process's threads, and the signals that it handles.
fn threads_and_handlers(child: &Child) -> (u32, u64) {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    // The C library keeps signals 32 and 33 from programs, and sets them up along with the first thread.
    let reserved = 0b11 << 31;
    (field("Threads:").parse().unwrap(), u64::from_str_radix(field("SigCgt:"), 16).unwrap() & !reserved)
}

#[test]
fn only_a_terminal_gets_progress_and_main_finds_no_trace_of_it() {
    let mut piped = start(&["run"], Stdio::piped());
    let mut terminal = Terminal::start(&["run"]);
    terminal.wait_for("Compiling");
    send(&mut piped, WAITS);
    send(&mut terminal.child, WAITS);

    assert_eq!(terminal.wait_for("started"), "started");
    assert!(!terminal.emulator.screen().hide_cursor());
    let mut printed = [0; 7];
    piped.stderr.as_mut().unwrap().read_exact(&mut printed).unwrap();
    assert_eq!(text(&printed), "started");

    // The kernel counts a thread for a moment after it has been joined.
    let states = || [&terminal.child, &piped].map(threads_and_handlers);
    for _ in (0..PATIENCE_MS).take_while(|_| states()[0].0 != states()[1].0) {
        thread::sleep(Duration::from_millis(1));
    }
    let [with_progress, without] = states();
    for mut child in [terminal.child, piped] {
        child.kill().unwrap();
        assert_eq!(text(&child.wait_with_output().unwrap().stdout), "");
    }
    assert_eq!(with_progress, without);
}

#[test]
fn progress_is_erased_before_an_error() {
    for mut terminal in [&["run", "--lazy"][..], &["check"], &["emit", "--asm"]].map(Terminal::start) {
        terminal.wait_for("Compiling");
        send(&mut terminal.child, "define nonsense");
        assert_eq!(terminal.wait_for("error:"), "error:");
        assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
    }
}
