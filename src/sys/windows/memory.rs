//! The pages of a slab: reserved at once, and committed while a module uses them.

use std::ffi::c_void;
use std::ops::Range;
use std::{io, ptr};

use windows_sys::Win32::Foundation::ERROR_DYNAMIC_CODE_BLOCKED;
use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_EXECUTE_READ, PAGE_NOACCESS, PAGE_READONLY,
    PAGE_READWRITE, VirtualAlloc, VirtualFree, VirtualProtect,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::base::layout::Lane;

/// A reservation starts this far below its lanes, at its modules' image base. It is also what
/// Windows aligns reservations to. Mirrored in `shim/link/coff.h`.
const LEAD: usize = 64 << 10;

/// The page size, which is the same on both architectures.
pub(crate) fn page_size() -> usize {
    4096
}

/// A job object limits committed memory, but not address space.
pub(crate) fn address_space_is_limited() -> bool {
    false
}

pub(crate) struct Reservation(Range<usize>);

impl Reservation {
    /// Reserves the lanes one after the other, in the order of [`Lane::ALL`].
    pub fn new(lanes: [usize; 3], alignment: usize) -> io::Result<Self> {
        if alignment > LEAD {
            return Err(io::Error::other(format!("Windows cannot align it to {alignment} bytes")));
        }
        let size = LEAD + lanes.iter().sum::<usize>();
        // SAFETY: the OS chooses the address, so nothing is replaced.
        match unsafe { VirtualAlloc(ptr::null(), size, MEM_RESERVE, PAGE_NOACCESS) } as usize {
            0 => Err(io::Error::last_os_error()),
            start => Ok(Self(start..start + size)),
        }
    }

    pub fn base(&self) -> usize {
        self.0.start + LEAD
    }

    /// All of the reserved addresses, from the image base on.
    pub(super) fn whole(&self) -> Range<usize> {
        self.0.clone()
    }

    fn span(&self, pages: &Range<usize>) -> (*mut c_void, usize) {
        assert!(self.base() <= pages.start && pages.end <= self.0.end, "pages outside their slab");
        // A size of 0 would mean all of the reservation.
        assert!(!pages.is_empty() && (pages.start | pages.end).is_multiple_of(page_size()), "no whole pages");
        (pages.start as *mut c_void, pages.len())
    }

    /// Fills the start of `pages`, whose other bytes are zero, and gives them their permissions.
    ///
    /// # Safety
    /// `pages` are in `lane`, hold `content`, and are the caller's alone.
    pub unsafe fn write(&self, lane: Lane, pages: Range<usize>, content: &[u8]) -> io::Result<()> {
        let (start, size) = self.span(&pages);
        let protection = match lane {
            Lane::Constants => PAGE_READONLY,
            Lane::Data => PAGE_READWRITE,
            Lane::Code => PAGE_EXECUTE_READ,
        };
        // SAFETY: the caller's promise; the pages are written only while committed and writable.
        let done = unsafe {
            if VirtualAlloc(start, size, MEM_COMMIT, PAGE_READWRITE).is_null() {
                return Err(io::Error::last_os_error());
            }
            ptr::copy_nonoverlapping(content.as_ptr(), start.cast(), content.len());
            (lane == Lane::Data || VirtualProtect(start, size, protection, &mut 0) != 0)
                && (lane != Lane::Code || FlushInstructionCache(GetCurrentProcess(), start, size) != 0)
        };
        match io::Error::last_os_error() {
            _ if done => Ok(()),
            error if error.raw_os_error() == Some(ERROR_DYNAMIC_CODE_BLOCKED as i32) => Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                format!("the OS denies executable memory (Arbitrary Code Guard): {error}"),
            )),
            error => Err(error),
        }
    }

    /// Gives the memory back to the OS. The pages are zero when next written.
    ///
    /// # Safety
    /// `pages` are in `lane`, and nothing uses them.
    pub unsafe fn discard(&self, _: Lane, pages: Range<usize>) {
        let (start, size) = self.span(&pages);
        // SAFETY: the caller's promise.
        unsafe { VirtualFree(start, size, MEM_DECOMMIT) };
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and every module in it holds its slab, so they are gone.
        unsafe { VirtualFree(self.0.start as *mut c_void, 0, MEM_RELEASE) };
    }
}
