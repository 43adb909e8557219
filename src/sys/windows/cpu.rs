//! What this CPU can do.

use windows_sys::Win32::System::Threading::IsProcessorFeaturePresent;

use crate::ffi::target::{host_cpu_features, host_cpu_name};
use crate::target::cpu::HostCpu;
use crate::target::{aarch64, features};

/// On x86-64, LLVM asks CPUID, and XGETBV for the registers that the OS saves.
pub(crate) fn describe_cpu() -> HostCpu {
    let features = if cfg!(target_arch = "aarch64") {
        // SAFETY: any number may be asked about.
        aarch64::from_windows(|number| unsafe { IsProcessorFeaturePresent(number) } != 0)
    } else {
        features::parse(&host_cpu_features())
    };
    HostCpu { name: host_cpu_name(), features }
}

/// COFF has no ifuncs.
pub(crate) fn ifunc_arguments() -> (u64, [u64; 3]) {
    Default::default()
}
