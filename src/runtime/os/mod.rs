//! The parts of the runtime that differ between systems. Each OS supplies the same items:
//!
//! - `function` and `companion`, which are asked for a name before the portable ones are;
//! - `KeyHolds`, `delete_keys`, `lasting_pointer` and `set_lasting_pointer`, for pthread keys;
//! - `NativeLookup`, for a library's own thread-locals.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
// The tests that run Mach-O objects on Linux use it too.
#[cfg(any(target_os = "macos", all(windows, target_arch = "x86_64"), all(test, target_os = "linux")))]
pub(crate) mod soft_float;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
pub(crate) mod windows;

#[cfg(target_os = "linux")]
pub(super) use linux::*;
#[cfg(target_os = "macos")]
pub(super) use macos::*;
#[cfg(windows)]
pub(super) use windows::*;
