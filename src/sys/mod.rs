//! The interface to the OS. Each OS's folder supplies the same items, so callers need no `cfg`. The few
//! items that only one OS has are for its folder in `runtime::os`.

pub(crate) mod files;
mod float_state;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
#[path = "macos/on_linux.rs"]
pub(crate) mod macos_on_linux;
#[cfg(not(target_os = "linux"))]
mod own_scopes;
#[cfg(not(any(target_os = "linux", all(windows, target_arch = "aarch64"))))]
mod plain_stack;
mod run_once;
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
#[cfg(not(target_os = "linux"))]
pub(crate) use own_scopes::GlobalScope;
pub(crate) use run_once::AtLeastOnce;

use crate::base::platform::{Arch, Os, Platform};

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    any(target_os = "linux", target_os = "macos", windows)
)))]
compile_error!("orcjit supports Linux, macOS and Windows on x86-64 and AArch64");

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
