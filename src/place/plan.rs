//! Decides the shape of slabs, with no call to the OS.
//!
//! A slab is three lanes, one for each kind of permissions. A module gets a range of offsets, and
//! each of its segments lies at its offset in its own lane. So a module's segments are always
//! near each other, and a slab is three kernel mappings however many modules it holds.

use crate::base::layout::Footprint;

/// The reach of x86-64's 32-bit displacements, less room for their addends.
pub(super) const LARGEST_MODULE: usize = (2 << 30) - (16 << 20);
/// Three lanes of this size are within that reach.
const LARGEST_LANE: usize = 512 << 20;

impl Footprint {
    /// The unit in which this module's slab must hand out ranges.
    pub fn granule(&self, page: usize) -> usize {
        self.alignment.max(page)
    }

    fn rounded(&self, page: usize) -> [usize; 3] {
        self.sizes.map(|size| size.checked_next_multiple_of(self.granule(page)).unwrap_or(usize::MAX))
    }

    pub fn total(&self, page: usize) -> usize {
        self.rounded(page).into_iter().fold(0, usize::saturating_add)
    }
}

/// Constants that fit in the rest of the code's last page save a page and two system calls there.
pub(crate) fn constants_join_code(footprint: &Footprint, page: usize) -> bool {
    let [constants, _, code] = footprint.sizes;
    constants > 0
        && code.next_multiple_of(footprint.alignment).saturating_add(constants) <= code.next_multiple_of(page)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SlabPlan {
    /// The bytes of address space in each lane.
    pub lanes: [usize; 3],
    /// How many bytes of offsets can be handed out.
    pub capacity: usize,
    /// The unit in which offsets are handed out.
    pub granule: usize,
    /// How far each lane's offsets start from the last's; 0 in a slab for one module.
    pub stride: usize,
}

impl SlabPlan {
    pub fn is_shared(&self) -> bool {
        self.stride != 0
    }
}

/// The slabs to try for a module, best first: ever smaller shared ones, then one of its own.
pub(super) fn plans(footprint: &Footprint, page: usize, lane_size: usize) -> impl Iterator<Item = SlabPlan> {
    let (granule, total) = (footprint.granule(page), footprint.total(page));
    // Falling by eighths leaves address space for the rest of the process.
    let sizes = std::iter::successors(Some(lane_size.min(LARGEST_LANE)), move |size| {
        (*size > page).then_some(size / 8)
    });
    let shared = sizes
        .map(move |size| size.next_multiple_of(page) / granule * granule)
        .take_while(move |&size| size >= total);
    let own = SlabPlan { lanes: footprint.rounded(page), capacity: total, granule, stride: 0 };
    shared.map(move |size| SlabPlan { lanes: [size; 3], capacity: size, granule, stride: size }).chain([own])
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn every_plan_holds_its_module_within_reach_on_every_page_size() {
        for page in [4096, 16384, 65536] {
            for (sizes, alignment) in
                [([0, 0, 1], 1), ([9, 70_000, 9], 16), ([1, 1, 1], 2 * MIB), ([MIB, 1500 * MIB, 1], 64)]
            {
                for lane_size in [1, page, 100_000, 64 * MIB, usize::MAX] {
                    let footprint = Footprint { sizes, alignment };
                    let all: Vec<SlabPlan> = plans(&footprint, page, lane_size).collect();
                    assert_eq!(all.last().unwrap().stride, 0);
                    for plan in all {
                        assert!(
                            plan.capacity >= footprint.total(page)
                                && plan.lanes.iter().sum::<usize>() <= LARGEST_MODULE,
                            "{plan:?}"
                        );
                        assert!(
                            plan.lanes.iter().all(|size| size % page == 0 && size % alignment == 0),
                            "{plan:?}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn constants_join_code_only_when_that_takes_no_page() {
        let joins = |constants, code| {
            constants_join_code(&Footprint { sizes: [constants, 0, code], alignment: 16 }, 4096)
        };
        assert!(joins(64, 100) && joins(4000, 4096 + 96));
        assert!(!joins(4000, 100) && !joins(64, 0) && !joins(0, 100));
    }
}
