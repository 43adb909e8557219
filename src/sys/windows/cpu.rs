//! The CPU's features, from `IsProcessorFeaturePresent`.

use windows_sys::Win32::System::Threading::IsProcessorFeaturePresent;

use crate::base::cpu::FeatureSource;

pub(crate) fn aarch64_features() -> FeatureSource {
    // SAFETY: any number may be asked about.
    FeatureSource::ProcessorFeature(|number| unsafe { IsProcessorFeaturePresent(number) } != 0)
}

/// COFF has no ifuncs.
pub(crate) fn ifunc_arguments() -> (u64, [u64; 3]) {
    Default::default()
}
