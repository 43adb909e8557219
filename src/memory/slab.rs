//! Reserves slabs as they are needed, and gives them back when they empty.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use super::Section;
use super::plan::{LARGEST_MODULE, Lane, Need, Plan, plans};
use crate::ffi::session::RangeManager;
use crate::sync::Lock;
use crate::sys::{self, Registration, Reservation, UnwindTables};

/// Byte counts over all of a JIT's slabs.
#[derive(Default)]
pub(crate) struct Totals {
    pub reserved: AtomicUsize,
    pub committed: AtomicUsize,
    pub used: AtomicUsize,
}

struct Slab {
    // Dropped in this order: no unwinder may know of addresses that we no longer own.
    unwind: UnwindTables,
    reservation: Reservation,
    ranges: Arc<RangeManager>,
    plan: Plan,
    /// The order in which slabs are tried.
    number: u64,
    /// Perhaps in pieces, so it only tells which slabs are not worth trying.
    free: AtomicUsize,
    totals: Arc<Totals>,
}

impl Drop for Slab {
    fn drop(&mut self) {
        self.totals.reserved.fetch_sub(self.plan.lanes.iter().sum(), Relaxed);
    }
}

#[derive(Default)]
struct Shared {
    slabs: Vec<Weak<Slab>>,
    /// Kept when empty, so that adding and dropping one module maps nothing.
    newest: Option<Arc<Slab>>,
}

pub(crate) struct Slabs {
    lane_size: usize,
    shared: Lock<Shared>,
    count: AtomicU64,
    pub totals: Arc<Totals>,
}

impl Slabs {
    pub fn new(lane_size: usize) -> Self {
        Self { lane_size, shared: Lock::default(), count: AtomicU64::new(0), totals: Arc::default() }
    }

    /// A claim on the next slab that may have room, after the one that `tried` was in.
    pub fn offer(&self, need: &Need, tried: Option<Allocation>) -> io::Result<Allocation> {
        let page = sys::page_size();
        let total = need.total(page);
        if total > LARGEST_MODULE || tried.as_ref().is_some_and(|tried| tried.slab.plan.stride == 0) {
            return Err(io::Error::other(format!(
                "it takes {total} bytes, and a module can span {LARGEST_MODULE}"
            )));
        }
        let after = tried.map_or(0, |tried| tried.slab.number);
        let suits = |slab: &Arc<Slab>| {
            slab.number > after && slab.plan.granule == need.granule(page) && slab.free.load(Relaxed) >= total
        };
        // Slabs are created and dropped outside the lock, since both call the dynamic loader.
        let candidates: Vec<_> = self.shared.lock().slabs.iter().filter_map(Weak::upgrade).collect();
        let slab = match candidates.into_iter().find(suits) {
            Some(slab) => slab,
            None => self.reserve(need, page).inspect(|slab| drop(self.share(slab, page)))?,
        };
        slab.free.fetch_sub(total, Relaxed);
        Ok(Allocation { slab, claimed: total, segments: Default::default() })
    }

    /// Offers a new slab to later modules, unless it is one module's own. Returns the slab that no
    /// longer needs to be kept.
    fn share(&self, slab: &Arc<Slab>, page: usize) -> Option<Arc<Slab>> {
        if slab.plan.stride == 0 {
            return None;
        }
        let mut shared = self.shared.lock();
        shared.slabs.retain(|slab| slab.strong_count() > 0);
        shared.slabs.push(Arc::downgrade(slab));
        if slab.plan.granule == page { shared.newest.replace(Arc::clone(slab)) } else { None }
    }

    fn reserve(&self, need: &Need, page: usize) -> io::Result<Arc<Slab>> {
        let mut refusal = io::ErrorKind::OutOfMemory.into();
        for plan in plans(need, page, self.lane_size) {
            let reservation = match Reservation::new(plan.lanes, plan.granule) {
                Ok(reservation) => reservation,
                Err(error) => {
                    refusal = error;
                    continue;
                }
            };
            let [constants, data, code] = plan.lanes;
            self.totals.reserved.fetch_add(constants + data + code, Relaxed);
            let code_lane = reservation.base() + constants + data;
            return Ok(Arc::new(Slab {
                // SAFETY: the slab drops the reservation later, and each allocation holds the slab.
                unwind: unsafe { UnwindTables::of(&reservation, code_lane..code_lane + code) },
                ranges: Arc::new(RangeManager::new(
                    reservation.base(),
                    plan.capacity,
                    plan.granule,
                    plan.stride,
                )),
                reservation,
                plan,
                number: self.count.fetch_add(1, Relaxed) + 1,
                free: AtomicUsize::new(plan.capacity),
                totals: Arc::clone(&self.totals),
            }));
        }
        Err(refusal)
    }
}

/// A module's share of a slab. Dropping it gives the pages back to the OS.
pub(crate) struct Allocation {
    slab: Arc<Slab>,
    claimed: usize,
    segments: [Range<usize>; 3],
}

fn pages(segment: &Range<usize>) -> Range<usize> {
    segment.start..segment.end.next_multiple_of(sys::page_size())
}

impl Allocation {
    pub fn ranges(&self) -> Arc<RangeManager> {
        Arc::clone(&self.slab.ranges)
    }

    pub fn segment(&self, lane: Lane) -> Range<usize> {
        self.segments[lane as usize].clone()
    }

    /// # Safety
    /// The slab's manager gave `segment` to this module for `lane`, and takes it back only after
    /// this is dropped. `content` is no longer than `segment`.
    pub unsafe fn write(&mut self, lane: Lane, segment: Range<usize>, content: &[u8]) -> io::Result<()> {
        let pages = pages(&segment);
        self.slab.totals.committed.fetch_add(pages.len(), Relaxed);
        self.slab.totals.used.fetch_add(segment.len(), Relaxed);
        self.segments[lane as usize] = segment;
        // SAFETY: the manager hands out whole pages, each to one module.
        unsafe { self.slab.reservation.write(lane, pages, content) }
    }

    /// `padding` is how much more of the code lane the module owns than it has written.
    ///
    /// # Safety
    /// `sections` were written through this, and the result is dropped before this is.
    pub unsafe fn register_unwind_tables(
        &self,
        sections: &[Section],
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
        self.slab.free.fetch_add(self.claimed, Relaxed);
    }
}
