//! The pages of a slab. All are private, so a forked child gets copies.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libc::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

use super::eh_frame_hdr::EhFrameHdr;
use super::icache;
use super::slab_library::{SlabLibrary, memory_file};
use crate::base::layout::Lane;
use crate::sys::sync::Lock;
use crate::sys::unix::mapping::{Mapping, check, page_size};

pub(crate) struct Reservation {
    mapping: Mapping,
    /// The library through which the loader knows of the pages, unless none could be loaded.
    library: Option<SlabLibrary>,
    lanes: [Range<usize>; 3],
    /// How many bytes of each lane are accessible. `mlockall` makes all such pages resident, so a lane
    /// is opened as it fills.
    opened: Lock<[usize; 3]>,
    /// Where each module's data ends, as an offset in the data lane. Collectors scan up to the last.
    data_ends: Lock<BTreeSet<usize>>,
    /// Whether code is mapped from files, because `PR_SET_MDWE` or SELinux has refused to make anonymous
    /// memory executable.
    code_from_files: AtomicBool,
}

fn protection(lane: Lane) -> libc::c_int {
    match lane {
        Lane::Constants => PROT_READ,
        Lane::Data => PROT_READ | PROT_WRITE,
        Lane::Code => PROT_READ | PROT_EXEC,
    }
}

impl Reservation {
    /// Reserves the lanes one after the other, in the order of [`Lane::ALL`].
    pub fn new(lanes: [usize; 3], alignment: usize) -> io::Result<Self> {
        let size = lanes.iter().sum();
        let (space, table) = (Mapping::padded(size, alignment), EhFrameHdr::size(lanes[Lane::Code as usize]));
        // The table holds 32-bit offsets from itself.
        let is_in_reach = table + page_size() + space <= i32::MAX as usize;
        let library = is_in_reach.then(|| SlabLibrary::load(table, space)).flatten();
        let mapping = match &library {
            // SAFETY: the space is unused, and the reservation holds the library.
            Some(library) => unsafe { Mapping::within(library.space.clone(), alignment) },
            None => Mapping::new(size, alignment, PROT_NONE, 0),
        }?;
        let starts = [0, lanes[0], lanes[0] + lanes[1]].map(|offset| mapping.base + offset);
        library.as_ref().inspect(|library| library.describe_lanes(starts));
        let (start, size) = mapping.span(&(mapping.base..mapping.base + size));
        // SAFETY: the pages are ours. A huge page would make 2 MiB resident for the first byte.
        unsafe { libc::madvise(start, size, libc::MADV_NOHUGEPAGE) };
        Ok(Self {
            mapping,
            library,
            lanes: [0, 1, 2].map(|lane| starts[lane]..starts[lane] + lanes[lane]),
            opened: Lock::default(),
            data_ends: Lock::default(),
            code_from_files: AtomicBool::new(false),
        })
    }

    /// The memory in which unwinders look for this slab's `.eh_frame_hdr`, if it is a library.
    pub(super) fn eh_frame_hdr(&self) -> Option<Range<usize>> {
        self.library.as_ref().map(|library| library.eh_frame_hdr.clone())
    }

    /// Records that a module has taken or left `pages`, so that conservative collectors scan the data
    /// lane only as far as modules use it.
    fn track_data(&self, pages: &Range<usize>, is_used: bool) {
        let Some(library) = &self.library else { return };
        let (mut ends, end) = (self.data_ends.lock(), pages.end - self.lanes[Lane::Data as usize].start);
        if is_used {
            ends.insert(end);
        } else {
            ends.remove(&end);
        }
        library.set_lane_size(Lane::Data, ends.last().copied().unwrap_or(0));
    }

    /// Gives a lane its final permissions up to `end` at least, gaps between modules too, so that all
    /// of that is one kernel mapping.
    fn open(&self, lane: Lane, end: usize) -> io::Result<()> {
        const LEAST_GROWTH: usize = 256 << 10;
        let (whole, mut opened) = (&self.lanes[lane as usize], self.opened.lock());
        let size = &mut opened[lane as usize];
        if whole.start + *size >= end {
            return Ok(());
        }
        let grown = (end - whole.start).max(2 * *size).next_multiple_of(LEAST_GROWTH).min(whole.len());
        let pages = whole.start + *size..whole.start + grown;
        // SAFETY: no module has written to these pages, since each opens its own first. The first byte
        // is written only while it is writable.
        unsafe {
            // Pieces of a mapping only merge again if it had been written to before it was split.
            self.mapping.protect(&pages, PROT_READ | PROT_WRITE)?;
            (pages.start as *mut u8).write_volatile(0);
            self.release(lane, pages.clone());
            self.protect(lane, &pages)?;
        }
        *size = grown;
        self.library
            .as_ref()
            .filter(|_| lane != Lane::Data)
            .inspect(|library| library.set_lane_size(lane, grown));
        Ok(())
    }

    /// Gives `pages` their lane's permissions. Returns false if the OS forbids making them executable.
    ///
    /// # Safety
    /// Nothing uses `pages`.
    unsafe fn protect(&self, lane: Lane, pages: &Range<usize>) -> io::Result<bool> {
        // SAFETY: the caller's promise.
        match unsafe { self.mapping.protect(pages, protection(lane)) } {
            Err(error) if lane == Lane::Code && error.kind() == io::ErrorKind::PermissionDenied => {
                self.code_from_files.store(true, Relaxed);
                // SAFETY: the caller's promise.
                unsafe { self.mapping.replace(pages, PROT_NONE, -1) }.map(|()| false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    pub fn base(&self) -> usize {
        self.mapping.base
    }

    /// Fills the start of `pages`, whose other bytes are zero, and gives them their permissions.
    ///
    /// # Safety
    /// `pages` are in `lane`, hold `content`, and are the caller's alone.
    pub unsafe fn write(&self, lane: Lane, pages: Range<usize>, content: &[u8]) -> io::Result<()> {
        self.open(lane, pages.end)?;
        let written = pages.start..pages.start + content.len();
        // SAFETY: the caller's promise, and `fill` leaves the pages readable.
        unsafe {
            self.fill(lane, pages, content)?;
            if lane == Lane::Code {
                icache::publish(written);
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for `write`.
    unsafe fn fill(&self, lane: Lane, pages: Range<usize>, content: &[u8]) -> io::Result<()> {
        // SAFETY: the caller's promise; the pages are written only while writable.
        unsafe {
            if lane == Lane::Data {
                self.track_data(&pages, true);
                self.copy(&pages, content);
                return Ok(());
            }
            if lane == Lane::Constants || !self.code_from_files.load(Relaxed) {
                self.mapping.protect(&pages, PROT_READ | PROT_WRITE)?;
                self.copy(&pages, content);
                if self.protect(lane, &pages)? {
                    return Ok(());
                }
            }
            self.map_code(&pages, content).map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("the OS denies executable memory (PR_SET_MDWE, SELinux or seccomp): {error}"),
                )
            })
        }
    }

    /// # Safety
    /// `pages` are writable, hold `content`, and are the caller's alone.
    unsafe fn copy(&self, pages: &Range<usize>, content: &[u8]) {
        let (start, _) = self.mapping.span(pages);
        // SAFETY: the caller's promise.
        unsafe {
            // One call takes half the time of a fault for each page. Linux before 5.14 refuses it.
            if content.len() > 4 * page_size() {
                libc::madvise(start, content.len(), libc::MADV_POPULATE_WRITE);
            }
            ptr::copy_nonoverlapping(content.as_ptr(), start.cast(), content.len());
        }
    }

    /// Maps code from a sealed file in memory, which policies against writable code allow.
    ///
    /// # Safety
    /// Nothing uses `pages`.
    unsafe fn map_code(&self, pages: &Range<usize>, content: &[u8]) -> io::Result<()> {
        const SEALS: libc::c_int = libc::F_SEAL_WRITE | libc::F_SEAL_SHRINK | libc::F_SEAL_GROW;
        let mut file = memory_file(c"orcjit", pages.len())?;
        file.write_all(content)?;
        // SAFETY: the file is open, and the caller promises that the pages are unused.
        unsafe {
            check(libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, SEALS))?;
            self.mapping.replace(pages, protection(Lane::Code), file.as_raw_fd())
        }
    }

    /// Gives the memory back to the OS. The pages are zero when next written.
    ///
    /// # Safety
    /// `pages` are in `lane`, and nothing uses them.
    pub unsafe fn discard(&self, lane: Lane, pages: Range<usize>) {
        if lane == Lane::Data {
            self.track_data(&pages, false);
        }
        // SAFETY: the caller's promise.
        unsafe { self.release(lane, pages) }
    }

    /// # Safety
    /// As for `discard`.
    unsafe fn release(&self, lane: Lane, pages: Range<usize>) {
        let (start, size) = self.mapping.span(&pages);
        // SAFETY: the caller's promise.
        unsafe {
            if lane == Lane::Code && self.code_from_files.load(Relaxed) {
                let _ = self.mapping.replace(&pages, PROT_NONE, -1);
            // Unlike a change of permissions, `madvise` splits no mapping. `MADV_DONTNEED` refuses locked
            // pages, and `MADV_DONTNEED_LOCKED` came with Linux 5.18.
            } else if [libc::MADV_DONTNEED, libc::MADV_DONTNEED_LOCKED]
                .iter()
                .all(|&advice| libc::madvise(start, size, advice) != 0)
            {
                let _ = self.mapping.replace(&pages, protection(lane), -1);
            }
        }
    }
}
