//! The pages of a slab. All are private, so a forked child gets copies.
//!
//! Code is in `MAP_JIT` pages, the only kind that the hardened runtime lets a process write and
//! then run. Data is not: on Apple silicon, a thread can write those pages only while it cannot
//! run them.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{io, ptr};

use libc::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

use crate::base::layout::Lane;
use crate::sys::unix::mapping::Mapping;
use crate::sys::unix::signals::BlockedSignals;

/// Apple silicon switches between writing and running for each thread, and refuses `mprotect` on
/// such pages once they are executable. Intel has only `mprotect`.
const PER_THREAD: bool = cfg!(target_arch = "aarch64");

unsafe extern "C" {
    fn sys_icache_invalidate(start: *mut c_void, size: usize);
}

pub(crate) struct Reservation {
    mapping: Mapping,
}

fn protection(lane: Lane) -> c_int {
    match lane {
        Lane::Constants => PROT_READ,
        Lane::Data => PROT_READ | PROT_WRITE,
        Lane::Code if PER_THREAD => PROT_READ | PROT_WRITE | PROT_EXEC,
        Lane::Code => PROT_READ | PROT_EXEC,
    }
}

/// Adds the likely cause to a failure to get executable pages.
fn explain(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::OutOfMemory {
        return error;
    }
    let help = "under the hardened runtime, a program needs the entitlement com.apple.security.cs.allow-jit";
    io::Error::new(error.kind(), format!("the OS denies executable memory ({help}): {error}"))
}

impl Reservation {
    /// Reserves the lanes one after the other, in the order of [`Lane::ALL`].
    pub fn new(lanes: [usize; 3], alignment: usize) -> io::Result<Self> {
        // `MAP_JIT` cannot be given an address, so the whole range has it, and the other lanes are
        // mapped over their parts. That happens while no page is executable: the kernel guards
        // executable `MAP_JIT` pages against change, and need not go on letting them be replaced.
        // HotSpot also reserves such pages with no access, and protects them later.
        let mapping =
            Mapping::new(lanes.iter().sum(), alignment, PROT_NONE, libc::MAP_JIT).map_err(explain)?;
        let (mut start, mut code) = (mapping.base, 0..0);
        for (lane, size) in Lane::ALL.into_iter().zip(lanes) {
            let pages = start..start + size;
            start = pages.end;
            if lane == Lane::Code {
                code = pages;
            } else if size > 0 {
                // SAFETY: the pages are new.
                unsafe { mapping.replace(&pages, protection(lane), -1) }?;
            }
        }
        if !code.is_empty() {
            // SAFETY: the pages are new.
            unsafe { mapping.protect(&code, protection(Lane::Code)) }.map_err(explain)?;
        }
        Ok(Self { mapping })
    }

    pub fn base(&self) -> usize {
        self.mapping.base
    }

    /// Fills the start of `pages`, whose other bytes are zero, and gives them their permissions.
    ///
    /// # Safety
    /// `pages` are in `lane`, hold `content`, and are the caller's alone.
    pub unsafe fn write(&self, lane: Lane, pages: Range<usize>, content: &[u8]) -> io::Result<()> {
        let (start, size) = self.mapping.span(&pages);
        // SAFETY: the caller's promise.
        unsafe {
            if lane == Lane::Code {
                libc::madvise(start, size, libc::MADV_FREE_REUSE);
            }
            self.change(lane, &pages, || {
                ptr::copy_nonoverlapping(content.as_ptr(), start.cast(), content.len())
            })
        }
    }

    /// Gives the memory back to the OS. The pages are zero when next written.
    ///
    /// # Safety
    /// `pages` are in `lane`, and nothing uses them.
    pub unsafe fn discard(&self, lane: Lane, pages: Range<usize>) {
        let (start, size) = self.mapping.span(&pages);
        // SAFETY: the caller's promise.
        unsafe {
            // New pages in the code lane would not be `MAP_JIT`. Advice alone does not clear them.
            if lane == Lane::Code || self.mapping.replace(&pages, protection(lane), -1).is_err() {
                let _ = self.change(lane, &pages, || start.write_bytes(0, size));
            }
            if lane == Lane::Code {
                libc::madvise(start, size, libc::MADV_FREE_REUSABLE);
            }
        }
    }

    /// Calls `write` while this thread can write `pages`.
    ///
    /// # Safety
    /// `pages` are in `lane`, and are the caller's alone. `write` runs no JIT'd code.
    unsafe fn change(&self, lane: Lane, pages: &Range<usize>, write: impl FnOnce()) -> io::Result<()> {
        let (start, size) = self.mapping.span(pages);
        // SAFETY: the caller's promise.
        unsafe {
            match lane {
                Lane::Data => write(),
                Lane::Code if PER_THREAD => {
                    // A signal's handler may be JIT'd code, which this thread cannot run while it writes.
                    let _signals = BlockedSignals::new();
                    libc::pthread_jit_write_protect_np(0);
                    write();
                    libc::pthread_jit_write_protect_np(1);
                    sys_icache_invalidate(start, size);
                }
                _ => {
                    self.mapping.protect(pages, PROT_READ | PROT_WRITE)?;
                    write();
                    self.mapping.protect(pages, protection(lane))?;
                }
            }
        }
        Ok(())
    }
}
