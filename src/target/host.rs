//! Describes the CPU that this process runs on.

use super::cpu::HostCpu;
use super::{aarch64, features};
use crate::base::cpu::FeatureSource;
use crate::base::platform::Arch;
use crate::ffi::target::{host_cpu_features, host_cpu_name};
use crate::sys;
use crate::sys::sync::Once;

pub(crate) fn host_cpu() -> &'static HostCpu {
    static CPU: Once<HostCpu> = Once::new();
    CPU.get_or_init(|| {
        let features = match sys::HOST.arch {
            // LLVM asks CPUID, and XGETBV for the registers that the OS saves. Rosetta answers both truly.
            Arch::X86_64 => features::parse(&host_cpu_features()),
            Arch::AArch64 => match sys::aarch64_features() {
                FeatureSource::Hwcaps(words) => aarch64::from_hwcaps(words),
                FeatureSource::Sysctl(flag) => aarch64::from_sysctl(flag),
                FeatureSource::ProcessorFeature(is_present) => aarch64::from_windows(is_present),
            },
        };
        HostCpu { name: host_cpu_name(), features }
    })
}
