//! Slabs: which block goes where.

mod plan;
mod slab;

use std::ops::Range;

pub(crate) use plan::{Lane, Need, constants_join_code};
pub(crate) use slab::{Allocation, Slabs};

/// A section of a linked module, named as its object format names it.
pub(crate) struct Section {
    pub name: Box<[u8]>,
    pub range: Range<usize>,
}
