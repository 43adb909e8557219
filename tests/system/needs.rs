//! What a test can ask of the machine, and what happens when the machine lacks it.
#![allow(dead_code, reason = "each platform's tests use a part")]

use std::env;
use std::process::{self, Command};

use crate::support;

/// Something that a test cannot run without. Its first field is its name in `ORCJIT_TEST_LACKS`.
#[derive(Clone, Copy)]
pub enum Need {
    /// A program on the `PATH` that accepts `--version`.
    Program(&'static str),
    /// A shared library that the system's loader finds by this name.
    Library(&'static str),
    /// An environment variable that is set.
    Variable(&'static str),
    /// Anything else: its name, a description that follows "needs", and whether it is there.
    Probe(&'static str, &'static str, fn() -> bool),
}

/// An emulator or a memory checker has mappings of its own, and does not pass on every system call.
pub const NATIVE: Need = Need::Probe("native", "a process that is not emulated", || !support::is_emulated());

#[cfg(target_os = "linux")]
pub const MDWE: Need = Need::Probe("mdwe", "PR_SET_MDWE, from Linux 6.3", || {
    // SAFETY: this request takes no pointer, and changes nothing.
    unsafe { libc::prctl(libc::PR_GET_MDWE, 0usize, 0usize, 0usize, 0usize) >= 0 }
});

// The standard library is asked, so that a fault in our own detection cannot turn a test off.
#[cfg(target_arch = "x86_64")]
pub const AVX2: Need = Need::Probe("avx2", "a CPU with AVX2 and FMA", || {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
});
#[cfg(target_arch = "x86_64")]
pub const AVX512: Need = Need::Probe("avx512", "a CPU with AVX-512", || is_x86_feature_detected!("avx512vl"));

const LIBRARY_PROBE: &str = "ORCJIT_TEST_PROBE_LIBRARY";

impl Need {
    fn name(self) -> &'static str {
        let (Self::Program(name) | Self::Library(name) | Self::Variable(name) | Self::Probe(name, ..)) = self;
        name
    }

    fn description(self) -> String {
        match self {
            Self::Program(name) => format!("the program {name}"),
            Self::Library(name) => format!("the library {name}"),
            Self::Variable(name) => format!("the variable {name}"),
            Self::Probe(_, description, _) => description.into(),
        }
    }

    fn is_met(self) -> bool {
        let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
        match self {
            Self::Program(name) => succeeds(Command::new(name).arg("--version")),
            // A child loads it, since a library such as an unwinder would change the other tests.
            Self::Library(name) => {
                succeeds(support::command(env::current_exe().unwrap()).env(LIBRARY_PROBE, name))
            }
            Self::Variable(name) => env::var_os(name).is_some(),
            Self::Probe(_, _, is_met) => is_met(),
        }
    }
}

/// In the child that a [`Need::Library`] starts, exits with whether the library loads.
pub fn answer_library_probe() {
    if let Some(name) = env::var_os(LIBRARY_PROBE) {
        // SAFETY: the tests only name system libraries, and the process ends before it uses one.
        let library = unsafe { libloading::Library::new(name) };
        process::exit(library.is_err().into());
    }
}

/// Gives `None` if a test with these needs can run. In CI, an unmet need is an error unless it is
/// in `lacks`, a list of names with commas.
pub fn reason_to_ignore(needs: &[Need], in_ci: bool, lacks: &str) -> Result<Option<String>, String> {
    let unmet: Vec<_> = needs.iter().filter(|need| !need.is_met()).collect();
    if unmet.is_empty() {
        return Ok(None);
    }
    let descriptions: Vec<_> = unmet.iter().map(|need| need.description()).collect();
    let reason = format!("needs {}", descriptions.join(" and "));
    // One declared lack is enough: a lane need not install gdb for a test that it cannot run anyway.
    if in_ci && !unmet.iter().any(|need| lacks.split(',').any(|name| name.trim() == need.name())) {
        return Err(format!("{reason}; provide that, or add `{}` to ORCJIT_TEST_LACKS", unmet[0].name()));
    }
    Ok(Some(reason))
}
