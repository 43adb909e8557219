//! The unused ranges of all of a JIT's slabs. Every operation takes logarithmic time, however many
//! holes unloading has left.

use std::collections::{BTreeMap, BTreeSet};

/// A range of offsets in one slab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SlabRange {
    // The order of the fields is the order in which holes are preferred: of those with the right
    // granule, the smallest that fits, then the one in the oldest slab, then the lowest.
    /// The slab's unit of allocation, of which `size` and `offset` are multiples.
    pub granule: usize,
    pub size: usize,
    pub slab: u64,
    pub offset: usize,
}

#[derive(Default)]
pub(super) struct FreeRanges {
    by_size: BTreeSet<SlabRange>,
    /// The same ranges by their slab and offset, to find the neighbours of one that is freed.
    by_position: BTreeMap<(u64, usize), SlabRange>,
}

impl FreeRanges {
    fn insert(&mut self, range: SlabRange) {
        self.by_size.insert(range);
        self.by_position.insert((range.slab, range.offset), range);
    }

    pub fn remove(&mut self, range: SlabRange) {
        self.by_size.remove(&range);
        self.by_position.remove(&(range.slab, range.offset));
    }

    /// Takes `size` bytes from the start of the hole that fits best.
    pub fn take(&mut self, granule: usize, size: usize) -> Option<SlabRange> {
        let smallest = SlabRange { granule, size, slab: 0, offset: 0 };
        let hole = *self.by_size.range(smallest..).next().filter(|hole| hole.granule == granule)?;
        self.remove(hole);
        Some(self.split(hole, size))
    }

    /// Gives the first `size` bytes of `hole`, which is not among the free ranges, and frees the rest.
    pub fn split(&mut self, hole: SlabRange, size: usize) -> SlabRange {
        if hole.size > size {
            self.insert(SlabRange { offset: hole.offset + size, size: hole.size - size, ..hole });
        }
        SlabRange { size, ..hole }
    }

    /// Frees a range, and gives the hole that it is now a part of.
    pub fn give_back(&mut self, mut range: SlabRange) -> SlabRange {
        let before = self.by_position.range((range.slab, 0)..(range.slab, range.offset)).next_back();
        if let Some((_, &before)) = before.filter(|(_, before)| before.offset + before.size == range.offset) {
            self.remove(before);
            range = SlabRange { size: before.size + range.size, ..before };
        }
        if let Some(&after) = self.by_position.get(&(range.slab, range.offset + range.size)) {
            self.remove(after);
            range.size += after.size;
        }
        self.insert(range);
        range
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_are_found_if_they_fit_and_merge_again() {
        const UNITS: usize = 64;
        let whole = |slab| SlabRange { granule: 1, size: UNITS, slab, offset: 0 };
        let (mut free, mut random) = (FreeRanges::default(), fastrand::Rng::with_seed(13));
        (0..3).for_each(|slab| free.insert(whole(slab)));
        let (mut used, mut taken) = ([[false; UNITS]; 3], Vec::new());
        for _ in 0..5000 {
            let size = random.usize(1..12);
            let fits = used.iter().any(|slab| slab.windows(size).any(|units| !units.contains(&true)));
            let range = free.take(1, size);
            assert_eq!(range.is_some(), fits);
            assert_eq!(free.take(2, 2), None);
            if let Some(range) = range {
                let units = &mut used[range.slab as usize][range.offset..][..size];
                assert!(!units.contains(&true));
                units.fill(true);
                taken.push(range);
            }
            if range.is_none() || random.bool() {
                let range = taken.swap_remove(random.usize(..taken.len()));
                used[range.slab as usize][range.offset..][..range.size].fill(false);
                free.give_back(range);
            }
        }
        for range in taken {
            free.give_back(range);
        }
        assert!(free.by_size.into_iter().eq((0..3).map(whole)));
    }
}
