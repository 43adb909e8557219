//! A large stack that costs only the memory that is used of it, even under `mlockall`.

use std::io;
use std::ops::Range;

use corosensei::stack::{Stack, StackPointer};
use libc::{PROT_NONE, PROT_READ, PROT_WRITE};

use crate::sys::unix::mapping::{Mapping, page_size};

/// The top of the stack, which most compiles stay within, is always accessible.
const ALWAYS_OPEN: usize = 512 << 10;

/// `mlockall` makes every accessible page of a process resident, now or as it is mapped. So between
/// uses, most of this stack is inaccessible.
pub(crate) struct StackMemory {
    mapping: Mapping,
    /// The stack's addresses, without the guard page below them.
    usable: Range<usize>,
}

impl StackMemory {
    pub fn new(size: usize) -> io::Result<Self> {
        let mapping = Mapping::new(page_size() + size, page_size(), PROT_NONE, libc::MAP_STACK)?;
        let usable = mapping.base + page_size()..mapping.base + page_size() + size;
        // SAFETY: the pages are new.
        unsafe { mapping.protect(&(usable.end - ALWAYS_OPEN..usable.end), PROT_READ | PROT_WRITE) }?;
        Ok(Self { mapping, usable })
    }

    fn depths(&self) -> Range<usize> {
        self.usable.start..self.usable.end - ALWAYS_OPEN
    }

    /// Makes all of the stack accessible, and returns it.
    pub fn open(&mut self) -> io::Result<&mut Self> {
        let (start, size) = self.mapping.span(&self.depths());
        // SAFETY: the pages are ours, and only gain permissions. Locked ones would all become resident.
        unsafe {
            libc::munlock(start, size);
            self.mapping.protect(&self.depths(), PROT_READ | PROT_WRITE)?;
        }
        Ok(self)
    }

    /// Undoes [`open`](Self::open), until that is next called.
    pub fn close(&mut self) {
        // SAFETY: code that runs on the stack borrows it, and `self` is borrowed exclusively, so none is
        // running.
        let _ = unsafe { self.mapping.protect(&self.depths(), PROT_NONE) };
    }
}

// SAFETY: the mapping lives as long as this does, and is aligned to pages. Running off the accessible
// part hits an inaccessible page, since the lowest one always is.
unsafe impl Stack for StackMemory {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.usable.end).expect("a mapping is not at address 0")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.mapping.base).expect("a mapping is not at address 0")
    }
}
