//! Where the parts of a linked module lie in memory.

use std::ops::Range;

/// One of a slab's three regions, each of which has its own page permissions. Mirrored in
/// `shim/link/session.h`.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Constants,
    Data,
    Code,
}

impl Lane {
    pub const ALL: [Self; 3] = [Self::Constants, Self::Data, Self::Code];
}

/// The memory that a module takes. Mirrored in `shim/link/session.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    /// The bytes of its segment in each lane.
    pub sizes: [usize; 3],
    /// The strictest alignment of any of its sections.
    pub alignment: usize,
}

/// A section after linking, named as its object format names it.
pub(crate) struct LinkedSection {
    pub name: Box<[u8]>,
    pub range: Range<usize>,
}
