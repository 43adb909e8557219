//! What `llvm.adjust.trampoline` calls. A trampoline's memory holds only data: a function, and the value for
//! its `nest` parameter. The callable address is that of a thunk, which reads both from there.

use std::alloc::{self, Layout};

use super::handlers::Owner;
use crate::base::platform::Arch;
use crate::ffi;
use crate::sys;

/// The companion that takes the intrinsic's place.
pub(crate) const ADJUST: &str = "__orcjit_adjust_trampoline";

/// Where a function takes its `nest` parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NestRegister {
    R10,
    X15,
    X18,
}

impl NestRegister {
    pub fn of(arch: Arch) -> Self {
        match arch {
            Arch::X86_64 => Self::R10,
            Arch::AArch64 if ffi::llvm_version()[0] >= 21 => Self::X15,
            Arch::AArch64 => Self::X18,
        }
    }
}

/// The intrinsic cannot fail, so a lack of memory ends the process, as it does for a thread-local's copy.
pub(super) extern "C" fn thunk(owner: &Owner, memory: usize) -> usize {
    let _errno = sys::SavedErrno::new();
    let thunk = owner.services().thunk(memory);
    thunk.unwrap_or_else(|_| alloc::handle_alloc_error(Layout::new::<[u8; 4096]>()))
}
