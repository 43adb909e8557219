//! Takes address space, as a process that allocates gigabytes does, without using memory.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::ops::Range;

pub const GIB: usize = 1 << 30;

/// Address space that is given back when this is dropped.
#[derive(Default)]
pub struct Taken(Vec<Range<usize>>);

impl Taken {
    /// `size` bytes, wherever the OS puts them.
    pub fn anywhere(size: usize) -> Self {
        Self(os::reserve(None, size).into_iter().collect())
    }

    /// Every free page within `radius` of `address`. One large mapping would not do: the OS would
    /// put the next small one into a hole.
    pub fn around(address: usize, radius: usize) -> Self {
        let window = address.saturating_sub(radius)..address + radius;
        let mut taken = Self::default();
        // Listing the holes may itself free memory, so go on until a round finds nothing.
        loop {
            let before = taken.0.len();
            taken.0.extend(
                os::holes(&window).into_iter().filter_map(|hole| os::reserve(Some(hole.start), hole.len())),
            );
            if taken.0.len() == before {
                return taken;
            }
        }
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        // SAFETY: `reserve` gave us each range, and nothing can be in them.
        self.0.drain(..).for_each(|range| unsafe { os::release(range) });
    }
}
