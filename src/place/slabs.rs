//! Reserves slabs as they are needed, and gives them back when they empty.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Allocation;
use super::free_ranges::{FreeRanges, SlabRange};
use super::plan::{LARGEST_MODULE, SlabPlan, plans};
use crate::base::layout::Footprint;
use crate::sys::sync::Lock;
use crate::sys::{self, Reservation, UnwindTables};

/// Byte counts over all of a JIT's slabs, as [`Stats`](crate::Stats) describes them.
#[derive(Default)]
pub(crate) struct Totals {
    pub reserved: AtomicUsize,
    pub committed: AtomicUsize,
    pub used: AtomicUsize,
}

pub(super) struct Slab {
    // The fields are dropped in this order: no unwinder may know of addresses that we no longer own.
    pub unwind: UnwindTables,
    pub reservation: Reservation,
    pub plan: SlabPlan,
    pub totals: Arc<Totals>,
}

impl Drop for Slab {
    fn drop(&mut self) {
        self.totals.reserved.fetch_sub(self.plan.lanes.iter().sum(), Relaxed);
    }
}

/// The slabs that modules share. Creating or dropping a slab calls the dynamic loader, so the methods
/// return the slabs that they let go of, to be dropped once the pool's lock is released.
#[derive(Default)]
pub(super) struct Pool {
    slabs: BTreeMap<u64, Arc<Slab>>,
    free: FreeRanges,
    next_number: u64,
    /// The newest slab is kept when it is empty, so that adding and dropping one module maps nothing.
    kept: Option<u64>,
    kept_is_empty: bool,
}

impl Pool {
    fn take(&mut self, granule: usize, size: usize) -> Option<(Arc<Slab>, SlabRange)> {
        let range = self.free.take(granule, size)?;
        self.kept_is_empty &= self.kept != Some(range.slab);
        Some((Arc::clone(&self.slabs[&range.slab]), range))
    }

    fn whole(&self, number: u64) -> SlabRange {
        let SlabPlan { granule, capacity, .. } = self.slabs[&number].plan;
        SlabRange { granule, size: capacity, slab: number, offset: 0 }
    }

    fn remove_empty(&mut self, number: u64) -> Option<Arc<Slab>> {
        self.free.remove(self.whole(number));
        self.slabs.remove(&number)
    }

    /// Adds a slab, and takes its first `size` bytes.
    fn add(&mut self, slab: &Arc<Slab>, size: usize) -> (SlabRange, Option<Arc<Slab>>) {
        let (number, mut released) = (self.next_number, None);
        self.next_number += 1;
        self.slabs.insert(number, Arc::clone(slab));
        // A slab for over-aligned modules is unlikely to be needed again.
        if slab.plan.granule == sys::page_size() {
            let was_empty = std::mem::take(&mut self.kept_is_empty);
            released = self.kept.replace(number).filter(|_| was_empty).and_then(|old| self.remove_empty(old));
        }
        (self.free.split(self.whole(number), size), released)
    }

    #[must_use = "the slab must be dropped outside the lock"]
    pub fn give_back(&mut self, range: SlabRange) -> Option<Arc<Slab>> {
        let is_empty = self.free.give_back(range) == self.whole(range.slab);
        if self.kept == Some(range.slab) {
            self.kept_is_empty = is_empty;
            return None;
        }
        is_empty.then(|| self.remove_empty(range.slab))?
    }
}

/// All the slabs of one JIT. Clones share them.
#[derive(Clone)]
pub(crate) struct Slabs {
    lane_size: usize,
    pool: Arc<Lock<Pool>>,
    pub totals: Arc<Totals>,
}

impl Slabs {
    pub fn new(lane_size: usize) -> Self {
        Self { lane_size, pool: Arc::default(), totals: Arc::default() }
    }

    /// Finds room for a module, in a new slab if need be.
    pub fn allocate(&self, footprint: &Footprint) -> io::Result<Allocation> {
        let page = sys::page_size();
        let size = footprint.total(page);
        if size > LARGEST_MODULE {
            return Err(io::Error::other(format!(
                "it takes {size} bytes, and a module can span {LARGEST_MODULE}"
            )));
        }
        let found = self.pool.lock().take(footprint.granule(page), size);
        let (slab, range) = match found {
            Some(found) => found,
            None => {
                let slab = self.reserve(footprint, page)?;
                if !slab.plan.is_shared() {
                    return Ok(Allocation::new(slab, None));
                }
                let (range, _released) = self.pool.lock().add(&slab, size);
                (slab, range)
            }
        };
        Ok(Allocation::new(slab, Some((Arc::clone(&self.pool), range))))
    }

    fn reserve(&self, footprint: &Footprint, page: usize) -> io::Result<Arc<Slab>> {
        let mut refusal = io::ErrorKind::OutOfMemory.into();
        for plan in plans(footprint, page, self.lane_size) {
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
            // SAFETY: the slab drops the reservation later, and each allocation holds the slab.
            let unwind = unsafe { UnwindTables::of(&reservation, code_lane..code_lane + code) };
            return Ok(Arc::new(Slab { unwind, reservation, plan, totals: Arc::clone(&self.totals) }));
        }
        Err(refusal)
    }
}
