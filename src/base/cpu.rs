//! How an OS reports what its CPU can do.

/// On AArch64 only the OS knows which features it has enabled, and each OS has its own way to say.
#[allow(dead_code, reason = "each OS makes one kind")]
pub(crate) enum FeatureSource {
    /// Linux's `AT_HWCAP`, `AT_HWCAP2` and `AT_HWCAP3`.
    Hwcaps([u64; 3]),
    /// macOS's `sysctlbyname`, for a flag. `None` if it does not know the name.
    Sysctl(fn(&str) -> Option<bool>),
    /// Windows's `IsProcessorFeaturePresent`.
    ProcessorFeature(fn(u32) -> bool),
}
