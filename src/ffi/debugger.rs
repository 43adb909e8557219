//! GDB's JIT interface. `shim/link/debugger.cpp` says how its list is locked.

use std::num::NonZeroU64;

use super::bytes::Bytes;
use crate::sys::sync::LlvmGuard;

unsafe extern "C" {
    fn orcjit_shim_register_with_debugger(object: Bytes<'_>) -> Option<NonZeroU64>;
    fn orcjit_shim_deregister_from_debugger(key: NonZeroU64);
}

/// An object that a debugger can see until this is dropped.
///
/// The list is kept by a static of LLVM's, which `exit` destroys. Once the process is exiting, nothing
/// is added or removed.
pub(crate) struct DebuggerRegistration {
    key: Option<NonZeroU64>,
}

impl DebuggerRegistration {
    /// The section headers of `object` must hold the addresses at which the sections were placed.
    pub fn new(object: Vec<u8>) -> Self {
        // SAFETY: the guard keeps LLVM's statics alive, and the shim copies the bytes.
        let register = |_llvm| unsafe { orcjit_shim_register_with_debugger(Bytes::of(&object)) };
        Self { key: LlvmGuard::enter().ok().and_then(register) }
    }
}

impl Drop for DebuggerRegistration {
    fn drop(&mut self) {
        if let Some(key) = self.key
            && let Ok(_llvm) = LlvmGuard::enter()
        {
            // SAFETY: the guard keeps LLVM's statics alive, and only this call removes the key.
            unsafe { orcjit_shim_deregister_from_debugger(key) }
        }
    }
}
