//! What Linux and macOS have in common.

pub(super) mod child;
pub(super) mod compact_unwind;
pub(super) mod eh_frame;
pub(super) mod frames;
pub(crate) mod keys;
pub(super) mod library;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
#[path = "../macos/unwind_tests.rs"]
mod macos_unwind_tests;
pub(super) mod mapping;
pub(super) mod process;
pub(super) mod signals;
