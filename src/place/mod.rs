//! Places modules in memory: reserves slabs of address space, and hands out ranges of them.

mod allocation;
mod free_ranges;
mod plan;
mod slabs;
mod trampolines;

pub(crate) use allocation::Allocation;
pub(crate) use plan::constants_join_code;
pub(crate) use slabs::Slabs;
pub(crate) use trampolines::Trampolines;
