//! What modules need on Windows. It has no `fork` and no pthread keys, so the items for those are empty.

#[cfg(target_arch = "x86_64")]
mod loader;
#[cfg(target_arch = "x86_64")]
pub(crate) mod msvc;

use std::ffi::c_void;

use crate::runtime::handlers::Owner;
use crate::runtime::tls::Native;

#[cfg(target_arch = "x86_64")]
pub(crate) fn function(name: &str) -> Option<usize> {
    msvc::function(name).or_else(|| loader::function(name))
}

#[cfg(target_arch = "x86_64")]
pub(crate) fn companion(name: &str) -> Option<String> {
    msvc::companion(name).or_else(|| loader::companion(name))
}

/// JITLink cannot link for Windows on Arm, so no module ever asks for a function there.
#[cfg(target_arch = "aarch64")]
pub(crate) fn function(_: &str) -> Option<usize> {
    None
}

#[cfg(target_arch = "aarch64")]
pub(crate) fn companion(_: &str) -> Option<String> {
    None
}

#[derive(Default)]
pub(crate) struct KeyHolds {}

impl KeyHolds {
    pub fn release_all(&self) {}

    pub fn is_empty(&self) -> bool {
        true
    }
}

/// # Safety
/// There is no condition on this OS.
pub(crate) unsafe fn delete_keys(_: &Owner) {}

/// Returns null. Rust's thread-locals last to a thread's very end here, so they need no backup.
pub(crate) fn lasting_pointer() -> *mut c_void {
    std::ptr::null_mut()
}

pub(crate) fn set_lasting_pointer(_: *mut c_void) {}

/// On Windows, the address of a library's thread-local stays valid until its thread ends, so nothing is kept here.
#[derive(Default)]
pub(crate) struct NativeLookup {}

impl NativeLookup {
    /// Returns `None`, which lets the caller look the address up once for each thread.
    pub fn uncacheable_address(&self, _: &Native) -> Option<*mut u8> {
        None
    }
}
