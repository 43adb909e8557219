//! The CPU's features, from `sysctl`.

use std::ffi::CString;
use std::ptr;

use crate::base::cpu::FeatureSource;

fn flag(name: &str) -> Option<bool> {
    let (name, mut value, mut size) = (CString::new(name).ok()?, 0u64, size_of::<u64>());
    // SAFETY: the name is a C string, and `value` has `size` bytes.
    let status =
        unsafe { libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut size, ptr::null_mut(), 0) };
    (status == 0).then_some(value != 0)
}

pub(crate) fn aarch64_features() -> FeatureSource {
    FeatureSource::Sysctl(flag)
}

/// Mach-O has no ifuncs: LLVM writes a stub that calls the resolver, with no arguments.
pub(crate) fn ifunc_arguments() -> (u64, [u64; 3]) {
    (0, [0; 3])
}
