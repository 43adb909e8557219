//! The OS. Each has the same few items, so no `cfg` leaks upward.

pub(crate) mod files;
mod float_state;
#[cfg(not(any(target_os = "linux", all(windows, target_arch = "aarch64"))))]
mod plain_stack;
pub(crate) mod sync;
#[cfg(unix)]
mod unix;

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod os;
#[cfg(target_os = "macos")]
#[path = "macos/mod.rs"]
mod os;
#[cfg(windows)]
#[path = "windows/mod.rs"]
mod os;

pub(crate) use os::*;
#[cfg(not(any(target_os = "linux", all(windows, target_arch = "aarch64"))))]
pub(crate) use plain_stack::StackMemory;

use crate::base::platform::{Arch, Os, Platform};

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    any(target_os = "linux", target_os = "macos", windows)
)))]
compile_error!("orcjit supports Linux, macOS and Windows on x86-64 and AArch64");

#[cfg(not(target_os = "linux"))]
pub(crate) fn prepare_unwinders() {}

/// Only Linux's unwind tables take room in the code lane.
#[cfg(not(target_os = "linux"))]
pub(crate) fn code_span(_fdes: usize) -> usize {
    0
}

#[cfg(not(target_os = "linux"))]
impl UnwindTables {
    /// # Safety
    /// There is no condition on this system.
    pub unsafe fn of(_: &Reservation, code_lane: std::ops::Range<usize>) -> Self {
        Self::new(code_lane.start)
    }
}

#[cfg(not(target_os = "linux"))]
impl Registration {
    pub fn is_complete(&self) -> bool {
        true
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn keep_local_statics(_in_llvm: usize) -> bool {
    false
}

pub(crate) const HOST: Platform = Platform {
    arch: if cfg!(target_arch = "x86_64") { Arch::X86_64 } else { Arch::AArch64 },
    os: if cfg!(windows) {
        Os::Windows
    } else if cfg!(target_os = "macos") {
        Os::Mac
    } else {
        Os::Linux
    },
};
