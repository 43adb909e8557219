//! The CPU's features, from the kernel's auxiliary vector.

use crate::base::cpu::FeatureSource;

fn capabilities() -> [u64; 3] {
    const AT_HWCAP3: libc::c_ulong = 29;
    // SAFETY: `getauxval` has no preconditions. It gives 0 for a word that the kernel lacks.
    [libc::AT_HWCAP, libc::AT_HWCAP2, AT_HWCAP3].map(|kind| unsafe { libc::getauxval(kind) })
}

pub(crate) fn aarch64_features() -> FeatureSource {
    FeatureSource::Hwcaps(capabilities())
}

/// What glibc passes to an ifunc's resolver on AArch64: the first word of capabilities, marked to
/// say that a structure follows, and that structure. Resolvers on x86-64 take nothing.
pub(crate) fn ifunc_arguments() -> (u64, [u64; 3]) {
    const HAS_STRUCTURE: u64 = 1 << 62;
    let [first, second, _] = capabilities();
    (first | HAS_STRUCTURE, [size_of::<[u64; 3]>() as u64, first, second])
}
