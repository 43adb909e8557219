//! Shows modules' unwind tables to the process's unwinder.

use std::ffi::c_void;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::frame_index::{FrameIndex, Unwinder};
use crate::memory::Section;
use crate::sync::Lock;
use crate::sys::unix::eh_frame;

unsafe extern "C" {
    fn __register_frame(table: *const c_void);
    fn __deregister_frame(table: *const c_void);
}

/// The unwind tables of one slab.
pub(crate) struct UnwindTables(Option<Arc<Lock<FrameIndex>>>);

/// A module's unwind table, which the unwinder can see. Dropping this hides it again.
pub(crate) struct Registration(State);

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
        let Some(section) =
            sections.iter().find(|section| matches!(&*section.name, b".eh_frame" | b"__TEXT,__eh_frame"))
        else {
            return Ok(None);
        };
        // SAFETY: the caller promises that the section is mapped.
        let table = unsafe { slice::from_raw_parts(section.range.start as *const u8, section.range.len()) };
        let entries = eh_frame::entries(table, &code)?;
        if entries.is_empty() {
            return Ok(None);
        }
        if let Some(index) = &self.0 {
            // SAFETY: the entries are checked, and `Registration` removes them while they last.
            unsafe { index.lock().replace(&code, &entries) };
            return Ok(Some(Registration(State::Indexed { index: Arc::clone(index), code })));
        }
        let records: Box<[usize]> = match Unwinder::of_process() {
            Unwinder::Libunwind => entries.iter().map(|entry| entry.address).collect(),
            _ if table.ends_with(&[0; 4]) => Box::new([section.range.start]),
            _ => return Err("its unwind table has no end marker".into()),
        };
        for &record in &records {
            // SAFETY: the record is checked, and is of the kind that this unwinder takes.
            unsafe { __register_frame(record as *const c_void) };
        }
        Ok(Some(Registration(State::Direct(records))))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        match &self.0 {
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
