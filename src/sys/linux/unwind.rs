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
use crate::sys::unix::eh_frame::Fde;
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

/// A module's unwind tables, which unwinders can see. Dropping this hides them again.
pub(crate) struct Registration {
    /// The `.eh_frame_hdr` that has rows for the module, and the code that owns those rows.
    indexed: Option<(Arc<Lock<EhFrameHdr>>, Range<usize>)>,
    // The fields are dropped in this order, since the translated table may be a registered one.
    registered: Vec<RegisteredFrames>,
    _translated: Box<[u8]>,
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
        let Frames { entries, tables, translated } = unsafe { Frames::read(sections, &code) }?;
        if entries.is_empty() {
            return Ok(None);
        }
        let code = code.start..code.end.next_multiple_of(page_size());
        // Mach-O, which the tests link, has a second table on the heap, beyond the reach of
        // `.eh_frame_hdr`. Only that one is registered: the two tables' functions interleave, and libgcc
        // searches just one of the registered tables whose ranges hold an address.
        let is_translated = |address| translated.as_ptr_range().contains(&(address as *const u8));
        let (mut indexed, mut registered) = (None, Vec::new());
        for table in tables {
            let of_table = |fde: &Fde| is_translated(fde.address) == is_translated(table);
            let fdes: Vec<Fde> = entries.iter().copied().filter(of_table).collect();
            // SAFETY: the FDEs are checked, and the registration removes them while they are mapped.
            match self.0.as_ref().filter(|hdr| unsafe { hdr.lock().insert(&code, &fdes) }) {
                Some(hdr) => indexed = Some((Arc::clone(hdr), code.clone())),
                // SAFETY: the table is the module's, or the translated one, which is dropped later.
                None => registered.push(unsafe { RegisteredFrames::new(table, &fdes) }),
            }
        }
        Ok(Some(Registration { indexed, registered, _translated: translated }))
    }
}

impl Registration {
    /// False if the unwinder cannot find all of the code at these addresses, though it could at others.
    pub fn is_complete(&self) -> bool {
        self.registered.iter().all(|frames| frames.is_complete)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some((hdr, code)) = &self.indexed {
            hdr.lock().remove(code);
            libunwind::flush_cache();
        }
    }
}
