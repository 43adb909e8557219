//! The thunks through which one module's trampolines are called.
//!
//! A thunk belongs to the address of a trampoline's memory, and reads the function and its `nest` value from
//! there at each call. So the next trampoline at that address reuses it, and nothing has to be freed when a
//! frame ends, in whichever way. Code is written once, a batch of thunks at a time. Each thunk finds its
//! trampoline through a cell in the data lane.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Allocation, Slabs};
use crate::base::layout::{Footprint, Lane};
use crate::runtime::trampolines::NestRegister;
use crate::sys;
use crate::sys::sync::Lock;

/// The bytes of a thunk, and of its cell.
const SIZE: usize = 16;
/// Batches double up to 2 to this power of pages, since each may cost a kernel mapping.
const MOST_DOUBLINGS: usize = 8;
const RECENT_BITS: u32 = 8;

/// Both fields are set once, when the thunk is handed out.
#[repr(C)]
struct Cell {
    memory: AtomicUsize,
    thunk: AtomicUsize,
}

const _: () = assert!(size_of::<Cell>() == SIZE);

/// The code of a thunk at `address`. Besides the `nest` register, it changes only those that any call may.
fn encode(nest: NestRegister, address: usize, cell: usize) -> [u8; SIZE] {
    let register = match nest {
        NestRegister::R10 => {
            let [a, b, c, d] = (cell.wrapping_sub(address + 7) as u32).to_le_bytes();
            return [
                0x4c, 0x8b, 0x1d, a, b, c, d, // mov r11, [rip + cell]
                0x4d, 0x8b, 0x53, 0x08, // mov r10, [r11 + 8]
                0x41, 0xff, 0x23, // jmp [r11]
                0xcc, 0xcc,
            ];
        }
        NestRegister::X15 => 15,
        NestRegister::X18 => 18,
    };
    let (pages, offset) = ((cell >> 12).wrapping_sub(address >> 12) as u32, cell as u32 & 0xfff);
    let words = [
        0x9000_0010 | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5, // adrp x16, cell
        0xf940_0210 | (offset / 8) << 10,                               // ldr  x16, [x16, :lo12:cell]
        0xa940_0211 | register << 10,                                   // ldp  x17, nest, [x16]
        0xd61f_0220,                                                    // br   x17
    ];
    std::array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
}

/// Places `size` bytes of thunks, and as many of cells.
fn new_batch(slabs: &Slabs, size: usize) -> io::Result<Allocation> {
    let mut batch = slabs.allocate(&Footprint { sizes: [0, size, size], alignment: SIZE })?;
    let cells = batch.range().start + batch.stride();
    let thunks = batch.range().start + size + 2 * batch.stride();
    let nest = NestRegister::of(sys::HOST.arch);
    let code = Vec::from_iter((0..size).step_by(SIZE).flat_map(|at| encode(nest, thunks + at, cells + at)));
    // SAFETY: `size` is whole pages. The two segments are the halves of the range, each moved to its lane.
    unsafe {
        batch.write(Lane::Data, cells..cells + size, &[])?;
        batch.write(Lane::Code, thunks..thunks + size, &code)?;
    }
    Ok(batch)
}

#[derive(Default)]
struct Table {
    /// The address of each cell in use, by that of its trampoline's memory.
    cells: HashMap<usize, usize>,
    batches: Vec<Allocation>,
    /// The unused cells of each batch that has some, with the distance from a cell to its thunk.
    unused: Vec<(Range<usize>, usize)>,
}

impl Table {
    /// `None` if `memory` has no cell and none is left.
    fn cell_for(&mut self, memory: usize) -> Option<usize> {
        if let Some(&cell) = self.cells.get(&memory) {
            return Some(cell);
        }
        let (unused, distance) = self.unused.last_mut()?;
        let address = unused.start;
        unused.start += SIZE;
        // SAFETY: the cell is in the data of one of `batches`.
        let cell = unsafe { &*(address as *const Cell) };
        cell.memory.store(memory, Relaxed);
        cell.thunk.store(address + *distance, Relaxed);
        self.unused.pop_if(|(unused, _)| unused.start == unused.end);
        self.cells.insert(memory, address);
        Some(address)
    }

    fn add(&mut self, batch: Allocation) {
        let cells = batch.segment(Lane::Data);
        self.unused.push((cells.clone(), batch.segment(Lane::Code).start - cells.start));
        self.batches.push(batch);
    }
}

/// Dropping this frees the thunks.
pub(crate) struct Trampolines {
    /// The addresses of cells, or 0, by a hash of their memory's. A function that is called again finds its
    /// thunk here, so threads do not meet at the lock.
    recent: [AtomicUsize; 1 << RECENT_BITS],
    table: Lock<Table>,
    slabs: Slabs,
}

impl Trampolines {
    pub fn new(slabs: Slabs) -> Self {
        Self { recent: [const { AtomicUsize::new(0) }; _], table: Lock::default(), slabs }
    }

    /// The thunk for the trampoline whose memory is at `memory`.
    pub fn thunk(&self, memory: usize) -> io::Result<usize> {
        // Threads' stacks differ only in their high bits, which Fibonacci hashing keeps.
        let recent = &self.recent[memory.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - RECENT_BITS)];
        let mut address = recent.load(Acquire);
        loop {
            // SAFETY: the address is 0 or that of a cell in use, whose batch lasts as long as `self`.
            let cell = unsafe { (address as *const Cell).as_ref() };
            if let Some(cell) = cell.filter(|cell| cell.memory.load(Relaxed) == memory) {
                return Ok(cell.thunk.load(Relaxed));
            }
            let mut table = self.table.lock();
            if let Some(cell) = table.cell_for(memory) {
                recent.store(cell, Release);
                address = cell;
                continue;
            }
            let size = sys::page_size() << table.batches.len().min(MOST_DOUBLINGS);
            // A new slab calls the dynamic loader, which must not happen under a lock.
            drop(table);
            let batch = new_batch(&self.slabs, size)?;
            self.table.lock().add(batch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected bytes are llvm-mc's.
    #[test]
    fn thunks_are_encoded_as_the_assembler_would() {
        let words = |code: [u8; SIZE]| {
            Vec::from_iter(code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)))
        };
        assert_eq!(
            words(encode(NestRegister::X15, 0x7000_0010, 0x8234_5ff0)),
            [0xb009_1a30, 0xf947_fa10, 0xa940_3e11, 0xd61f_0220]
        );
        assert_eq!(
            words(encode(NestRegister::X18, 0x7000_0ff0, 0x6bff_f010)),
            [0xf0fd_fff0, 0xf940_0a10, 0xa940_4a11, 0xd61f_0220]
        );
        assert_eq!(
            encode(NestRegister::R10, 0x2000, 0x1000)[..7],
            [0x4c, 0x8b, 0x1d, 0xf9, 0xef, 0xff, 0xff]
        );
    }
}
