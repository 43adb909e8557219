//! `exit` on Windows, while a thread in LLVM waits for the lock that `exit` holds.

use std::process::{Command, Output};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use crate::sys::sync::{LlvmGuard, is_exiting};
use crate::{Jit, sys};

const SCENARIO: &str = "ORCJIT_EXIT_SCENARIO";

/// Exits with 7, while another thread does `work` in LLVM.
fn exit_during(work: fn()) -> ! {
    drop(Jit::new().unwrap());
    let (entered, has_entered) = mpsc::channel();
    thread::spawn(move || {
        let _llvm = LlvmGuard::enter().unwrap();
        entered.send(()).unwrap();
        while !is_exiting() {
            thread::sleep(Duration::from_millis(1));
        }
        work();
        println!("finished");
    });
    has_entered.recv().unwrap();
    // SAFETY: it has no preconditions. Rust's own `exit` would run no handlers.
    unsafe { libc::exit(7) }
}

#[test]
fn exit_waits_for_a_thread_that_runs_and_not_for_one_that_it_blocks() {
    extern "C" fn nothing() {}
    match env::var(SCENARIO).as_deref() {
        Ok("register") => exit_during(|| {
            sys::on_exit(nothing);
            // The lock is free again just before the process ends, which this outlasts.
            thread::sleep(Duration::from_millis(500));
        }),
        Ok(_) => exit_during(|| {
            let start = std::time::Instant::now();
            while start.elapsed() < Duration::from_millis(1500) {}
        }),
        Err(_) => {}
    }
    let outcome = |scenario| {
        let mut child = Command::new(env::current_exe().unwrap());
        let Output { status, stdout, .. } =
            child.args(["windows_exit", "--nocapture"]).env(SCENARIO, scenario).output().unwrap();
        (status.code(), String::from_utf8_lossy(&stdout).contains("finished"))
    };
    // That the first never finishes is the control: `exit` would have waited for it without end.
    assert_eq!([outcome("register"), outcome("compute")], [(Some(7), false), (Some(7), true)]);
}
