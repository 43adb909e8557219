//! Reserves ranges of addresses with `mmap`, and changes their pages.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

pub(crate) fn page_size() -> usize {
    static KNOWN: AtomicUsize = AtomicUsize::new(0);
    if KNOWN.load(Relaxed) == 0 {
        // SAFETY: `sysconf` has no preconditions.
        KNOWN.store(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize, Relaxed);
    }
    KNOWN.load(Relaxed)
}

pub(in crate::sys) const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;

pub(in crate::sys) fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// A range of addresses that nothing else in the process will be given.
pub(in crate::sys) struct Mapping {
    whole: Range<usize>,
    pub base: usize,
    /// False if the dynamic loader will unmap it.
    is_owned: bool,
}

impl Mapping {
    /// Maps `size` bytes of anonymous memory at a multiple of `alignment`, with `flags` added to the
    /// usual ones.
    pub fn new(size: usize, alignment: usize, protection: c_int, flags: c_int) -> io::Result<Self> {
        let padded = Self::padded(size, alignment);
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { libc::mmap(ptr::null_mut(), padded, protection, ANONYMOUS | flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = start as usize;
        Ok(Self { whole: start..start + padded, base: start.next_multiple_of(alignment), is_owned: true })
    }

    /// How much address space is sure to hold `size` bytes at a multiple of `alignment`.
    pub fn padded(size: usize, alignment: usize) -> usize {
        size + (alignment - page_size())
    }

    /// Takes over pages that someone else has mapped and will unmap.
    ///
    /// # Safety
    /// Nothing else uses `whole`, and it stays mapped while the result is used.
    #[cfg(target_os = "linux")]
    pub unsafe fn within(whole: Range<usize>, alignment: usize) -> io::Result<Self> {
        let mapping = Self { base: whole.start.next_multiple_of(alignment), whole, is_owned: false };
        // SAFETY: the caller's promise. This gives the pages `MAP_NORESERVE`, as `new` does.
        unsafe { mapping.replace(&mapping.whole, libc::PROT_NONE, -1) }?;
        Ok(mapping)
    }

    /// `pages` as a pointer and a length. qemu accepts ranges that a kernel would not, so they
    /// are checked here.
    pub fn span(&self, pages: &Range<usize>) -> (*mut c_void, usize) {
        assert!(self.whole.start <= pages.start && pages.end <= self.whole.end, "pages outside their slab");
        assert!((pages.start | pages.end).is_multiple_of(page_size()), "pages out of alignment");
        (pages.start as *mut c_void, pages.len())
    }

    /// # Safety
    /// Nothing uses `pages` in a way that `protection` forbids.
    pub unsafe fn protect(&self, pages: &Range<usize>, protection: c_int) -> io::Result<()> {
        let (start, size) = self.span(pages);
        // SAFETY: the pages are ours, and the rest is the caller's promise.
        check(unsafe { libc::mprotect(start, size, protection) })
    }

    /// Maps a file over `pages`, or fresh zeroes if `file` is -1.
    ///
    /// # Safety
    /// Nothing uses `pages`.
    pub unsafe fn replace(&self, pages: &Range<usize>, protection: c_int, file: c_int) -> io::Result<()> {
        let (start, size) = self.span(pages);
        let flags = libc::MAP_FIXED | if file == -1 { ANONYMOUS } else { libc::MAP_PRIVATE };
        // SAFETY: the pages are ours, and the caller promises that they are unused.
        let mapped = unsafe { libc::mmap(start, size, protection, flags, file, 0) };
        if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: the range is ours, and every module in it holds its slab, so they are gone.
            unsafe { libc::munmap(self.whole.start as *mut c_void, self.whole.len()) };
        }
    }
}
