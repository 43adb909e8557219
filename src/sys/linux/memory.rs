//! The pages of a slab. All are private, so a forked child gets copies.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libc::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

use super::icache;
use crate::memory::Lane;
use crate::sys::unix::mapping::{Mapping, check, page_size};

pub(crate) struct Reservation {
    mapping: Mapping,
    /// `PR_SET_MDWE` or SELinux has refused to make anonymous memory executable.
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
        let mapping = Mapping::new(lanes.iter().sum(), alignment, PROT_NONE, 0)?;
        let reservation = Self { mapping, code_from_files: AtomicBool::new(false) };
        let mut start = reservation.base();
        for (lane, size) in Lane::ALL.into_iter().zip(lanes).filter(|(_, size)| *size > 0) {
            reservation.open(lane, start..start + size)?;
            start += size;
        }
        Ok(reservation)
    }

    /// A whole lane has its final permissions from the start, so it stays one kernel mapping.
    fn open(&self, lane: Lane, pages: Range<usize>) -> io::Result<()> {
        let (start, size) = self.mapping.span(&pages);
        let first = pages.start..pages.start + page_size();
        // SAFETY: the pages are ours and still unused; the first is written only while writable.
        unsafe {
            // A huge page would make 2 MiB resident for the first byte.
            libc::madvise(start, size, libc::MADV_NOHUGEPAGE);
            // Pieces of a mapping only merge again if it had been written to before it was split.
            self.mapping.protect(&pages, PROT_READ | PROT_WRITE)?;
            start.cast::<u8>().write_volatile(0);
            self.discard(lane, first);
            self.protect(lane, &pages).map(drop)
        }
    }

    /// Returns false if the pages may not be made executable.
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
        let (start, _) = self.mapping.span(&pages);
        // SAFETY: the caller's promise; the pages are written only while writable.
        unsafe {
            if lane == Lane::Data {
                ptr::copy_nonoverlapping(content.as_ptr(), start.cast(), content.len());
                return Ok(());
            }
            if lane == Lane::Constants || !self.code_from_files.load(Relaxed) {
                self.mapping.protect(&pages, PROT_READ | PROT_WRITE)?;
                ptr::copy_nonoverlapping(content.as_ptr(), start.cast(), content.len());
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

    /// Maps code from a sealed file in memory, which policies against writable code allow.
    ///
    /// # Safety
    /// Nothing uses `pages`.
    unsafe fn map_code(&self, pages: &Range<usize>, content: &[u8]) -> io::Result<()> {
        const SEALS: libc::c_int = libc::F_SEAL_WRITE | libc::F_SEAL_SHRINK | libc::F_SEAL_GROW;
        // SAFETY: the name is a C string, and the descriptor is new, so it is ours to own.
        let mut file = unsafe {
            match libc::memfd_create(c"orcjit".as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(pages.len() as u64)?;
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
        let (start, size) = self.mapping.span(&pages);
        // SAFETY: the caller's promise.
        unsafe {
            if lane == Lane::Code && self.code_from_files.load(Relaxed) {
                let _ = self.mapping.replace(&pages, PROT_NONE, -1);
            // Unlike a change of permissions, this splits no mapping. It refuses locked pages.
            } else if libc::madvise(start, size, libc::MADV_DONTNEED) != 0 {
                let _ = self.mapping.replace(&pages, protection(lane), -1);
            }
        }
    }
}
