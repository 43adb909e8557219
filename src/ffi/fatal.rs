//! Contains LLVM's fatal errors.
//!
//! LLVM's handler must not return, and unwinding out of it corrupts LLVM. So LLVM runs on a stack
//! of its own, and the handler switches back to the caller's stack for good.

#[cfg_attr(not(all(windows, target_arch = "aarch64")), path = "stack.rs")]
#[cfg_attr(all(windows, target_arch = "aarch64"), path = "no_stack.rs")]
mod stack;

pub(crate) use stack::Stack;

use serde::{Deserialize, Serialize};

use super::bytes::{Sink, text};

unsafe extern "C" {
    safe fn orcjit_shim_print_pretty_stack(out: Sink<'_>);
    safe fn orcjit_shim_catch_failed_new();
}

/// Turns a failure of C++'s `new` into a fatal error of LLVM's, which can be contained. This replaces the
/// process's `new` handler, so only the compile process calls it.
pub(crate) fn contain_failed_new() {
    orcjit_shim_catch_failed_new();
}

/// An error that LLVM reported, fatal or not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub reason: String,
    /// The function that a pass was working on.
    pub function: Option<String>,
}

impl Failure {
    pub(super) fn here(reason: String) -> Self {
        let mut function = None;
        orcjit_shim_print_pretty_stack(Sink::each(&mut |line| {
            function = function.take().or_else(|| function_named_in(&text(line)));
        }));
        Self { reason, function }
    }
}

/// Finds the function's name in a line such as `Running pass 'ISel' on function '@f'`.
fn function_named_in(line: &str) -> Option<String> {
    let name = line.split_once(" on function ")?.1.trim_end();
    Some(name.trim_matches('\'').trim_start_matches('@').trim_matches('"').to_owned())
}
