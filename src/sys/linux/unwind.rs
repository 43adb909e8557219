//! Shows modules' unwind tables to the process's unwinder.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use super::frame_index::{FrameIndex, Unwinder};
use crate::memory::Section;
use crate::sync::Lock;
use crate::sys::unix::frames::Frames;

unsafe extern "C" {
    fn __register_frame(table: *const c_void);
    fn __deregister_frame(table: *const c_void);
}

/// The unwind tables of one slab.
pub(crate) struct UnwindTables(Option<Arc<Lock<FrameIndex>>>);

/// A module's unwind table, which the unwinder can see. Dropping this hides it again.
pub(crate) struct Registration {
    state: State,
    _translated: Box<[u8]>,
}

enum State {
    Indexed { index: Arc<Lock<FrameIndex>>, code: Range<usize> },
    Direct(Box<[usize]>),
}

impl UnwindTables {
    /// `code_lane` is the start of the slab's code.
    pub fn new(code_lane: usize) -> Self {
        Self(FrameIndex::new(code_lane).map(|index| Arc::new(Lock::new(index))))
    }

    /// # Safety
    /// `sections` and `code` are a linked module's in this slab, and outlive the result.
    pub unsafe fn register(
        &self,
        sections: &[Section],
        code: Range<usize>,
    ) -> Result<Option<Registration>, String> {
        // SAFETY: the caller's promise.
        let Frames { entries, tables, translated } = unsafe { Frames::read(sections, &code) }?;
        if entries.is_empty() {
            return Ok(None);
        }
        if let Some(index) = &self.0 {
            // SAFETY: the entries are checked, and `Registration` removes them while they last.
            unsafe { index.lock().replace(&code, &entries) };
            let state = State::Indexed { index: Arc::clone(index), code };
            return Ok(Some(Registration { state, _translated: translated }));
        }
        let records: Box<[usize]> = match Unwinder::of_process() {
            Unwinder::Libunwind => entries.iter().map(|entry| entry.address).collect(),
            _ => tables.into(),
        };
        for &record in &records {
            // SAFETY: the record is checked, and is of the kind that this unwinder takes.
            unsafe { __register_frame(record as *const c_void) };
        }
        Ok(Some(Registration { state: State::Direct(records), _translated: translated }))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        match &self.state {
            // SAFETY: no entry is added.
            State::Indexed { index, code } => unsafe { index.lock().replace(code, &[]) },
            State::Direct(records) => {
                for &record in records {
                    // SAFETY: `register` registered it, and its caller keeps it mapped until now.
                    unsafe { __deregister_frame(record as *const c_void) };
                }
            }
        }
    }
}
