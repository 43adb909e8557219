//! A slab's `.eh_frame_hdr`: the sorted table in which unwinders search for a function's FDE.
//!
//! Unwinders search it with no lock, from signal handlers too, so a row can never move. Instead each
//! row belongs to a fixed stretch of the code lane, and only ever holds addresses of the module that
//! owns that stretch. A search for an address of any other module compares the same way with every
//! value that the row can have, so it is right even while the row is being rewritten.

use std::iter;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};

use gimli::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4};

use super::placeholder::Placeholder;
use crate::sys::unix::eh_frame::Fde;

/// How many bytes of the code lane own one row. A module of smaller functions than this is padded
/// with address space. Rows take a 32nd of the lane, up to the highest address ever used.
const BYTES_PER_ROW: usize = 256;

/// The offsets of the number of rows and of the first row. Before them come a version, three encodings
/// and a pointer to `.eh_frame`.
const COUNT: usize = 8;
const ROWS: usize = 12;

/// How much of the code lane a module with this many FDEs must own. One more row covers what lies
/// before its first function.
pub(crate) fn code_span(fdes: usize) -> usize {
    if fdes == 0 { 0 } else { (fdes + 1) * BYTES_PER_ROW }
}

pub(crate) struct EhFrameHdr {
    address: usize,
    code_lane: Range<usize>,
    /// An FDE that covers no code, for the rows that stand for none.
    empty_fde: usize,
    /// How many rows have been published. It never shrinks: a search may have read it already.
    count: usize,
}

fn row_count(code_lane: usize) -> usize {
    code_lane / BYTES_PER_ROW
}

impl EhFrameHdr {
    /// The bytes that the table of a lane of this size takes.
    pub fn size(code_lane: usize) -> usize {
        ROWS + 8 * row_count(code_lane) + size_of::<Placeholder>() + 4
    }

    /// # Safety
    /// `memory` is aligned to 8, has [`size`](Self::size) writable zeroes that only unwinders read,
    /// and outlives the result. `code_lane` ends within 2 GiB after it.
    pub unsafe fn new(memory: Range<usize>, code_lane: Range<usize>) -> Self {
        let placeholder = memory.end - size_of::<Placeholder>();
        let encodings = [
            1,
            DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0,
            DW_EH_PE_udata4.0,
            DW_EH_PE_datarel.0 | DW_EH_PE_sdata4.0,
        ];
        // Some unwinders scan `.eh_frame` when the table has no match. Ours is an end marker alone.
        let end_marker = (placeholder - 4) - (memory.start + 4);
        // SAFETY: the caller's promise, and both places are aligned and within `memory`.
        unsafe {
            (memory.start as *mut [u32; 2]).write([u32::from_le_bytes(encodings), end_marker as u32]);
            (placeholder as *mut Placeholder).write(Placeholder::new([0..0, 0..0]));
        }
        let empty_fde = placeholder + Placeholder::FIRST_FDE;
        Self { address: memory.start, code_lane, empty_fde, count: 0 }
    }

    fn rows_of(&self, code: &Range<usize>) -> Range<usize> {
        row_count(code.start - self.code_lane.start)..row_count(code.end - self.code_lane.start)
    }

    fn store(&self, row: usize, entry: Fde) {
        let first = (self.address + ROWS + 8 * row) as *mut u32;
        for (field, address) in [entry.code, entry.address].into_iter().enumerate() {
            // SAFETY: rows come from `rows_of` for a range in the lane, so they are in the table.
            unsafe { AtomicU32::from_ptr(first.add(field)) }.store((address - self.address) as u32, Relaxed);
        }
    }

    fn no_function_at(&self, code: usize) -> Fde {
        Fde { code, size: 0, address: self.empty_fde }
    }

    fn clear(&self, rows: Range<usize>) {
        for row in rows {
            self.store(row, self.no_function_at(self.code_lane.start + row * BYTES_PER_ROW));
        }
    }

    /// Adds a module's sorted FDEs, and returns false if they are too many for its `code`, which is
    /// whole pages, or lie outside the slab.
    ///
    /// # Safety
    /// The FDEs are valid, describe only `code`, and stay mapped until `code` is removed.
    pub(super) unsafe fn insert(&mut self, code: &Range<usize>, entries: &[Fde]) -> bool {
        assert!(
            self.code_lane.start <= code.start && code.end <= self.code_lane.end,
            "code outside its lane"
        );
        let (rows, slab) = (self.rows_of(code), self.address..self.code_lane.end);
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return true };
        if entries.len() >= rows.len() || !entries.iter().all(|entry| slab.contains(&entry.address)) {
            return false;
        }
        // A row covers the code before the first function. Without it, a search could end at the FDE of a
        // neighbour that is unloading.
        let before = (code.start < first.code).then(|| self.no_function_at(code.start));
        let padded = before.iter().chain(entries).chain(iter::repeat(last));
        rows.clone().zip(padded).for_each(|(row, entry)| self.store(row, *entry));
        if rows.end > self.count {
            self.clear(self.count..rows.start);
            self.count = rows.end;
            // SAFETY: the count is an aligned word of the header.
            unsafe { AtomicU32::from_ptr((self.address + COUNT) as *mut u32) }
                .store(rows.end as u32, Release);
        }
        true
    }

    /// Takes out what [`insert`](Self::insert) added for `code`.
    pub fn remove(&mut self, code: &Range<usize>) {
        let rows = self.rows_of(code);
        self.clear(rows.start..rows.end.min(self.count));
    }
}

#[cfg(test)]
mod tests {
    use gimli::{BaseAddresses, LittleEndian, Pointer};

    use super::*;

    const PAGE: usize = 4096;
    const PAGES: usize = 24;

    /// gimli stands in for an unwinder. The lane and the FDEs are only numbers.
    #[test]
    fn every_search_finds_its_own_modules_fde_through_any_order_of_changes() {
        let size = EhFrameHdr::size(PAGES * PAGE);
        let mut memory = vec![0u64; size / 8];
        let start = memory.as_mut_ptr() as usize;
        let lane = start + size..start + size + PAGES * PAGE;
        // SAFETY: `memory` has the size, and outlives the table.
        let mut table = unsafe { EhFrameHdr::new(start..start + size, lane.clone()) };
        let (mut random, mut live) = (fastrand::Rng::with_seed(11), Vec::<(Range<usize>, Vec<Fde>)>::new());
        for _ in 0..2000 {
            let first = lane.start + random.usize(..PAGES) * PAGE;
            let code = first..lane.end.min(first + random.usize(1..4) * PAGE);
            for (gone, _) in live.extract_if(.., |(old, _)| old.start < code.end && code.start < old.end) {
                table.remove(&gone);
            }
            let most = code.len() / BYTES_PER_ROW - 1;
            let mut starts = random.choose_multiple(code.clone().step_by(64), most);
            starts.truncate(random.usize(1..=most));
            starts.sort_unstable();
            let entries: Vec<Fde> =
                starts.iter().map(|&code| Fde { code, size: 1, address: code + 1 }).collect();
            // SAFETY: no unwinder knows this table, so nothing reads the FDEs.
            assert!(unsafe { table.insert(&code, &entries) });
            live.push((code, entries));

            let bases = BaseAddresses::default().set_eh_frame_hdr(start as u64);
            // SAFETY: these are the bytes of `memory`, which nothing writes during this turn.
            let bytes = unsafe { std::slice::from_raw_parts(start as *const u8, size) };
            let parsed = gimli::EhFrameHdr::new(bytes, LittleEndian).parse(&bases, 8).unwrap();
            for (code, entries) in &live {
                for pc in [code.start, random.usize(code.clone()), code.end - 1] {
                    let own = entries.iter().rfind(|entry| entry.code <= pc);
                    let expected = own.map_or(table.empty_fde, |entry| entry.address);
                    let found = parsed.table().unwrap().lookup(pc as u64, &bases).unwrap();
                    assert_eq!(found, Pointer::Direct(expected as u64));
                }
            }
        }
    }
}
