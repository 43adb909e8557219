//! The tests whose needs are only known at run time: a program, a library, or a feature of the CPU
//! or the kernel. Rust's own harness could only let such a test pass without running.
//!
//! A test is a plain function, with a row in its module's `TESTS`. If one of its needs is unmet, it
//! is reported as ignored, with the reason. When `CI` is set it fails instead, unless the need is
//! named in `ORCJIT_TEST_LACKS`, a list with commas.

#[path = "../support/mod.rs"]
mod support;

/// A row of a module's `TESTS`: a function of that module, and then each [`Need`] that it has.
macro_rules! test {
    ($function:ident $(, $need:expr)* $(,)?) => {
        $crate::Test {
            path: concat!(module_path!(), "::", stringify!($function)),
            function: $function,
            needs: &[$($need),*],
        }
    };
}

#[cfg(target_os = "linux")]
mod baseline;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod collectors;
mod contraction;
#[cfg(feature = "cli")]
mod corpus;
#[cfg(target_arch = "x86_64")]
mod cpu_rule;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod debugger;
#[cfg(target_os = "linux")]
mod gcc;
#[cfg(target_os = "linux")]
mod hardening;
mod harness;
#[cfg(feature = "cli")]
mod help;
#[cfg(target_os = "linux")]
mod host;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod libraries;
#[cfg(target_os = "linux")]
mod memory;
mod needs;
#[cfg(feature = "cli")]
mod shortcuts;
#[cfg(target_os = "linux")]
mod tiers;
#[cfg(target_os = "linux")]
mod unwinders;
#[cfg(target_os = "linux")]
mod vector_math;
#[cfg(target_arch = "x86_64")]
mod vectors;
#[cfg(all(feature = "cli", windows, target_arch = "x86_64"))]
mod windows;

use std::env;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use needs::Need;

const TABLES: &[&[Test]] = &[
    #[cfg(target_os = "linux")]
    baseline::TESTS,
    #[cfg(feature = "cli")]
    corpus::TESTS,
    #[cfg(target_arch = "x86_64")]
    cpu_rule::TESTS,
    #[cfg(all(feature = "cli", target_os = "linux"))]
    collectors::TESTS,
    #[cfg(all(feature = "cli", target_os = "linux"))]
    debugger::TESTS,
    #[cfg(target_os = "linux")]
    gcc::TESTS,
    #[cfg(target_os = "linux")]
    hardening::TESTS,
    harness::TESTS,
    #[cfg(all(feature = "cli", target_os = "linux"))]
    libraries::TESTS,
    #[cfg(target_os = "linux")]
    tiers::TESTS,
    contraction::TESTS,
    #[cfg(target_os = "linux")]
    vector_math::TESTS,
    #[cfg(feature = "cli")]
    help::TESTS,
    #[cfg(feature = "cli")]
    shortcuts::TESTS,
    #[cfg(target_os = "linux")]
    host::TESTS,
    #[cfg(target_os = "linux")]
    memory::TESTS,
    #[cfg(target_arch = "x86_64")]
    vectors::TESTS,
    #[cfg(target_os = "linux")]
    unwinders::TESTS,
    #[cfg(all(feature = "cli", windows, target_arch = "x86_64"))]
    windows::TESTS,
];

struct Test {
    path: &'static str,
    function: fn(),
    needs: &'static [Need],
}

impl Test {
    /// The path without the crate's name, as Rust's own harness prints it.
    fn name(&self) -> &'static str {
        self.path.split_once("::").unwrap().1
    }

    fn run(&self) -> Result<Completion, Failed> {
        // A scenario's parent process has checked the needs already.
        if !support::is_child() {
            let lacks = env::var("ORCJIT_TEST_LACKS").unwrap_or_default();
            if let Some(reason) = needs::reason_to_ignore(self.needs, env::var_os("CI").is_some(), &lacks)? {
                return Ok(Completion::ignored_with(reason));
            }
        }
        support::CURRENT_TEST.set(Some(self.name()));
        (self.function)();
        Ok(Completion::Completed)
    }
}

/// Takes the filters out of the command line. Cargo gives the same ones to every test binary, and
/// libtest-mimic accepts only one.
fn arguments_and_filters() -> (Arguments, Vec<String>) {
    const WITH_VALUE: [&str; 6] = ["--color", "--format", "--logfile", "--skip", "--test-threads", "-Z"];
    let mut words = env::args();
    let (mut options, mut filters) = (Vec::from_iter(words.next()), Vec::new());
    for word in words {
        let is_value = options.last().is_some_and(|last| WITH_VALUE.contains(&last.as_str()));
        if is_value || word.starts_with('-') { options.push(word) } else { filters.push(word) }
    }
    (Arguments::from_iter(options), filters)
}

fn main() -> ExitCode {
    needs::answer_library_probe();
    let (arguments, filters) = arguments_and_filters();
    let matches =
        |name: &str, filter: &str| if arguments.exact { name == filter } else { name.contains(filter) };
    let is_wanted = |name| filters.is_empty() || filters.iter().any(|filter| matches(name, filter));
    let tests = TABLES.iter().copied().flatten().filter(|test| is_wanted(test.name()));
    let trials = tests.map(|test| Trial::ignorable_test(test.name(), || test.run())).collect();
    libtest_mimic::run(&arguments, trials).exit_code()
}
