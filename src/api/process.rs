//! Hooks for the `orcjit` command. They are no part of the public API.
//!
//! On Windows, the C runtime that modules call may be another than the host's, so the command cannot
//! simply call its own.

use crate::sys;

/// Calls `handler`, perhaps twice, when the host or a module calls `exit`.
pub fn on_exit(handler: extern "C" fn()) {
    sys::on_exit(handler);
}

/// Writes what modules have left in the buffers of C's `stdout` and `stderr`.
pub fn flush_standard_streams() {
    sys::flush_standard_streams();
}
