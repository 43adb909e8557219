//! Unit tests that drive one layer's private parts through the layers above it.

// An LLVM for x86-64 Windows need not have the AArch64 target.
#[cfg(any(unix, target_arch = "aarch64"))]
mod cpu_features;
#[cfg(target_os = "linux")]
mod damaged_objects;
#[cfg(target_os = "linux")]
mod dyld;
#[cfg(target_os = "linux")]
mod formats;
#[cfg(target_os = "linux")]
mod mach_o;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod macos_unwind;
#[cfg(all(windows, target_arch = "x86_64"))]
mod msvc_fp128;
#[cfg(target_os = "linux")]
mod signatures;
#[cfg(all(windows, target_arch = "x86_64"))]
mod windows_exit;
#[cfg(any(unix, target_arch = "aarch64"))]
mod x18;
