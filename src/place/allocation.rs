//! A module's share of a slab.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::free_ranges::SlabRange;
use super::slabs::{Pool, Slab};
use crate::base::layout::{Lane, LinkedSection};
use crate::sys::sync::Lock;
use crate::sys::{self, Registration};

/// A range of offsets in a slab, which belongs to one module in all three lanes. Dropping it gives
/// the pages back to the OS, and the range to later modules.
pub(crate) struct Allocation {
    slab: Arc<Slab>,
    /// Where the range came from. `None` if the slab is this module's own.
    share: Option<(Arc<Lock<Pool>>, SlabRange)>,
    /// What has been written, by lane.
    segments: [Range<usize>; 3],
}

fn pages(segment: &Range<usize>) -> Range<usize> {
    segment.start..segment.end.next_multiple_of(sys::page_size())
}

impl Allocation {
    pub(super) fn new(slab: Arc<Slab>, share: Option<(Arc<Lock<Pool>>, SlabRange)>) -> Self {
        Self { slab, share, segments: Default::default() }
    }

    pub fn slab_base(&self) -> usize {
        self.slab.reservation.base()
    }

    /// The module's addresses, as they are in the first lane.
    pub fn range(&self) -> Range<usize> {
        let (offset, size) =
            self.share.as_ref().map_or((0, self.slab.plan.capacity), |(_, range)| (range.offset, range.size));
        self.slab_base() + offset..self.slab_base() + offset + size
    }

    /// The unit to which each segment's size is rounded up.
    pub fn granule(&self) -> usize {
        self.slab.plan.granule
    }

    /// How far an offset in one lane is from the same offset in the next.
    pub fn stride(&self) -> usize {
        self.slab.plan.stride
    }

    pub fn segment(&self, lane: Lane) -> Range<usize> {
        self.segments[lane as usize].clone()
    }

    /// Makes `segment` usable with its lane's permissions: `content`, and then zeroes.
    ///
    /// # Safety
    /// `segment` starts at a page and lies within [`range`](Self::range), moved up by the lane's
    /// stride. It overlaps no other segment, and `content` is no longer than it.
    pub unsafe fn write(&mut self, lane: Lane, segment: Range<usize>, content: &[u8]) -> io::Result<()> {
        let pages = pages(&segment);
        self.slab.totals.committed.fetch_add(pages.len(), Relaxed);
        self.slab.totals.used.fetch_add(segment.len(), Relaxed);
        self.segments[lane as usize] = segment;
        // SAFETY: by the caller's promise the pages are in our range, which is whole pages of ours alone.
        unsafe { self.slab.reservation.write(lane, pages, content) }
    }

    /// `padding` is how much more of the code lane the module owns than it has written.
    ///
    /// # Safety
    /// `sections` were written through this, and the result is dropped before this is.
    pub unsafe fn register_unwind_tables(
        &self,
        sections: &[LinkedSection],
        padding: usize,
    ) -> Result<Option<Registration>, String> {
        let code = self.segment(Lane::Code);
        // SAFETY: the caller's promise.
        unsafe { self.slab.unwind.register(sections, code.start..code.end + padding) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        for (lane, segment) in
            Lane::ALL.into_iter().zip(&self.segments).filter(|(_, segment)| !segment.is_empty())
        {
            self.slab.totals.committed.fetch_sub(pages(segment).len(), Relaxed);
            self.slab.totals.used.fetch_sub(segment.len(), Relaxed);
            // SAFETY: the pages are still this module's, and it is unloading.
            unsafe { self.slab.reservation.discard(lane, pages(segment)) };
        }
        if let Some((pool, range)) = &self.share {
            let _released = pool.lock().give_back(*range);
        }
    }
}
