//! Shows modules' unwind tables to the process's unwinders.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::Arc;

use super::eh_frame_hdr::EhFrameHdr;
use super::memory::Reservation;
use super::register_frame::RegisteredFrames;
use super::{libunwind, loader};
use crate::base::layout::LinkedSection;
use crate::sys::sync::Lock;
use crate::sys::unix::frames::Frames;
use crate::sys::unix::mapping::page_size;

unsafe extern "C" {
    safe fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, usize) -> c_int, argument: usize) -> c_int;
}

/// Readies the unwinders that the process has loaded so far for JIT'd frames.
pub(crate) fn prepare_unwinders() {
    extern "C" fn stop(_: *mut c_void, _: usize) -> c_int {
        1
    }
    loader::call(|| {
        libunwind::find_if_loaded();
        // A host with its own copy of libgcc throws with that, but a module's personality routine
        // calls the shared one, which aborts unless it has once begun to unwind by itself.
        _Unwind_Backtrace(stop, 0);
    });
}

/// The `.eh_frame_hdr` of one slab, or `None` if the slab is not a library.
pub(crate) struct UnwindTables(Option<Arc<Lock<EhFrameHdr>>>);

/// A module's unwind table, which unwinders can see. Dropping this hides it again.
pub(crate) enum Registration {
    Indexed { table: Arc<Lock<EhFrameHdr>>, code: Range<usize> },
    Registered { frames: RegisteredFrames, _translated: Box<[u8]> },
}

impl UnwindTables {
    /// # Safety
    /// This is called once for `reservation`, which outlives the result and its registrations.
    pub unsafe fn of(reservation: &Reservation, code_lane: Range<usize>) -> Self {
        Self(reservation.eh_frame_hdr().map(|memory| {
            // SAFETY: the reservation sized and placed the memory for this lane, and the caller
            // promises that it is ours alone and lasts.
            Arc::new(Lock::new(unsafe { EhFrameHdr::new(memory, code_lane) }))
        }))
    }

    /// # Safety
    /// `sections` and `code` are a linked module's in this slab, and outlive the result.
    pub unsafe fn register(
        &self,
        sections: &[LinkedSection],
        code: Range<usize>,
    ) -> Result<Option<Registration>, String> {
        // SAFETY: the caller's promise.
        let frames = unsafe { Frames::read(sections, &code) }?;
        if frames.entries.is_empty() {
            return Ok(None);
        }
        let code = code.start..code.end.next_multiple_of(page_size());
        // SAFETY: the entries are checked, and the registration removes them while they are mapped.
        let indexed = self.0.as_ref().filter(|table| unsafe { table.lock().insert(&code, &frames.entries) });
        Ok(Some(match indexed {
            Some(table) => Registration::Indexed { table: Arc::clone(table), code },
            None => Registration::Registered {
                // SAFETY: the tables are the module's, or the translated one, which is dropped later.
                frames: unsafe { RegisteredFrames::new(&frames) },
                _translated: frames.translated,
            },
        }))
    }
}

impl Registration {
    /// False if the unwinder cannot find all of the code at these addresses, though it could at others.
    pub fn is_complete(&self) -> bool {
        match self {
            Self::Indexed { .. } => true,
            Self::Registered { frames, .. } => frames.is_complete,
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Self::Indexed { table, code } = self {
            table.lock().remove(code);
            libunwind::flush_cache();
        }
    }
}
