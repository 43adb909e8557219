//! macOS's unwind code, compiled for Linux so that `tests::macos_unwind` can run it there.

#[path = "libunwind.rs"]
pub(crate) mod libunwind;
#[allow(dead_code, reason = "the tests supply the unwinder, and use no slab")]
#[path = "unwind.rs"]
pub(crate) mod unwind;

pub(crate) use super::unix::compact_unwind;
