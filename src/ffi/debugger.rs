//! GDB's JIT interface.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::bytes::Bytes;
use crate::sys::sync::ForkGuard;

unsafe extern "C" {
    fn orcjit_shim_show_to_debugger(object: Bytes<'_>) -> NonNull<c_void>;
    fn orcjit_shim_hide_from_debugger(entry: NonNull<c_void>);
}

/// An object that a debugger can see. Dropping this hides it again.
pub(crate) struct DebuggerRegistration {
    entry: NonNull<c_void>,
    _object: Vec<u8>,
}

// SAFETY: the entry is only touched under the shim's lock.
unsafe impl Send for DebuggerRegistration {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for DebuggerRegistration {}

impl DebuggerRegistration {
    pub fn new(object: Vec<u8>) -> Self {
        let _fork = ForkGuard::enter();
        // SAFETY: the bytes stay where they are until `drop` has hidden them.
        Self { entry: unsafe { orcjit_shim_show_to_debugger(Bytes::of(&object)) }, _object: object }
    }
}

impl Drop for DebuggerRegistration {
    fn drop(&mut self) {
        let _fork = ForkGuard::enter();
        // SAFETY: `new` made the entry, and this is its only removal.
        unsafe { orcjit_shim_hide_from_debugger(self.entry) }
    }
}
