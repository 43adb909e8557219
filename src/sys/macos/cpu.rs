//! What this CPU can do.

use std::ffi::CString;
use std::ptr;

use crate::ffi::target::{host_cpu_features, host_cpu_name};
use crate::target::cpu::HostCpu;
use crate::target::{aarch64, features};

fn flag(name: &str) -> Option<bool> {
    let (name, mut value, mut size) = (CString::new(name).ok()?, 0u64, size_of::<u64>());
    // SAFETY: the name is a C string, and `value` has `size` bytes.
    let status =
        unsafe { libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut size, ptr::null_mut(), 0) };
    (status == 0).then_some(value != 0)
}

/// On x86-64, LLVM asks CPUID, which Rosetta answers truly too.
pub(crate) fn describe_cpu() -> HostCpu {
    let features = if cfg!(target_arch = "aarch64") {
        aarch64::from_sysctl(flag)
    } else {
        features::parse(&host_cpu_features())
    };
    HostCpu { name: host_cpu_name(), features }
}

/// Mach-O has no ifuncs: LLVM writes a stub that calls the resolver, with no arguments.
pub(crate) fn ifunc_arguments() -> (u64, [u64; 3]) {
    (0, [0; 3])
}
