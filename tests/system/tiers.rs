//! The threads that tiering and `threads` start, as the host sees them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

use orcjit::{Input, Jit};

use crate::Test;
use crate::needs::NATIVE;
use crate::support::fork::forked;
use crate::support::modules::{call, call_until_swapped, constant, reporter, spread_out};
use crate::support::passes_in_child;

pub const TESTS: &[Test] = &[
    test!(a_thread_is_only_started_when_asked_for_and_ends_with_its_jit, NATIVE),
    test!(the_background_thread_takes_none_of_the_hosts_signals, NATIVE),
    test!(a_forked_child_optimises_what_turns_hot_in_it, NATIVE),
    test!(a_function_may_turn_hot_in_a_signal_handler, NATIVE),
];

/// The `status` file of each of this process's threads that orcjit has named.
fn our_threads() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses = tasks.filter_map(|task| fs::read_to_string(task.path().join("status")).ok());
    statuses.filter(|status| status.starts_with("Name:\torcjit")).collect()
}

fn wait_for_threads(count: usize) {
    while our_threads().len() != count {
        thread::sleep(Duration::from_millis(1));
    }
}

fn tiered() -> Jit {
    Jit::builder().tiered(true).build().unwrap()
}

fn a_thread_is_only_started_when_asked_for_and_ends_with_its_jit() {
    passes_in_child("orcjit", || {
        let large = spread_out(&format!("\n{}{}", constant("f", 1), constant("g", 2)));
        for jit in [Jit::new().unwrap(), Jit::builder().threads(4).build().unwrap()] {
            drop(jit.add_all([Input::ir("large", &large), Input::ir("small", &constant("h", 3))]).unwrap());
            wait_for_threads(0);
        }
        let jit = tiered();
        let modules = [(); 3].map(|()| jit.add_ir("m", reporter("f")).unwrap());
        modules.iter().for_each(|module| call_until_swapped(module, "f"));
        assert_eq!(our_threads().len(), 1);
        drop((jit, modules));
        wait_for_threads(0);
    });
}

fn the_background_thread_takes_none_of_the_hosts_signals() {
    passes_in_child("orcjit", || {
        let module = tiered().add_ir("m", reporter("f")).unwrap();
        call_until_swapped(&module, "f");
        let [status] = &our_threads()[..] else { panic!("there is not one thread") };
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
        let mask = u64::from_str_radix(mask, 16).unwrap();
        assert!(
            [libc::SIGINT, libc::SIGTERM, libc::SIGCHLD, libc::SIGALRM]
                .iter()
                .all(|signal| mask >> (signal - 1) & 1 == 1)
        );
    });
}

fn a_forked_child_optimises_what_turns_hot_in_it() {
    passes_in_child("orcjit", || {
        let module = tiered().add_ir("m", ["queued", "later", "cold"].map(reporter).concat()).unwrap();
        (0..1001).for_each(|_| assert_eq!(call(&module, "queued"), 0));
        assert!(forked(|| {
            let had_no_thread = our_threads().is_empty();
            ["queued", "later"].iter().for_each(|name| call_until_swapped(&module, name));
            had_no_thread && call(&module, "cold") == 0
        }));
        module.wait_for_optimizer().unwrap();
        assert_eq!(["queued", "later"].map(|name| call(&module, name)), [1, 0]);
    });
}

/// Starting a thread there could deadlock in `malloc`, so a forked child leaves that for later.
fn a_function_may_turn_hot_in_a_signal_handler() {
    static FUNCTION: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handler(_: libc::c_int) {
        // SAFETY: the test stores a function of this type, and keeps its module loaded.
        let function =
            unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(FUNCTION.load(Relaxed)) };
        (0..2000).for_each(|_| _ = function());
    }
    passes_in_child("orcjit", || {
        let module = tiered().add_ir("m", reporter("f")).unwrap();
        FUNCTION.store(module.address("f").unwrap(), Relaxed);
        // SAFETY: the handler has the type that `signal` takes.
        let signal = || unsafe {
            libc::signal(libc::SIGUSR1, handler as *const () as usize);
            libc::raise(libc::SIGUSR1);
        };
        assert!(forked(|| {
            signal();
            let started_none = fs::read_dir("/proc/self/task").unwrap().count() == 1;
            call_until_swapped(&module, "f");
            started_none
        }));
        signal();
        while module.report().optimized_functions == 0 {
            thread::sleep(Duration::from_millis(1));
        }
    });
}
