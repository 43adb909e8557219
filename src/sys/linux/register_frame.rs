//! Registers unwind tables with `__register_frame`, for a slab that could not be made a library.
//!
//! Only the unwinder that orcjit itself is linked to learns of them.
//!
//! The checks here call `_Unwind_Find_FDE` under a `ForkGuard`, since it takes the unwinder's lock. It
//! may also call `dl_iterate_phdr`, which is an exception to the rule against loader calls. That
//! function's lock is not the one that the loader holds while it runs constructors.

use std::ffi::c_void;

use super::placeholder::Placeholder;
use crate::sys::sync::{ForkGuard, Once};
use crate::sys::unix::eh_frame::Fde;
use crate::sys::unix::signals::BlockedSignals;

unsafe extern "C" {
    fn __register_frame(record: *const c_void);
    fn __deregister_frame(record: *const c_void);
    safe fn _Unwind_Find_FDE(pc: usize, bases: &mut [usize; 3]) -> usize;
}

fn is_found(pc: usize) -> bool {
    _Unwind_Find_FDE(pc, &mut [0; 3]) != 0
}

/// Whether `__register_frame` reads on to the table's end marker, as libgcc's does. LLVM's
/// libunwind reads one FDE.
fn takes_whole_tables() -> bool {
    static ANSWER: Once<bool> = Once::new();
    static NOT_CODE: [u8; 8] = [0; 8];
    *ANSWER.get_or_init(|| {
        let pc = NOT_CODE.as_ptr() as usize;
        let table = Placeholder::new([pc..pc + 4, pc + 4..pc + 8]);
        let first = (&raw const table).wrapping_byte_add(Placeholder::FIRST_FDE).cast();
        // SAFETY: the FDE is valid, an end marker follows, and it is deregistered before it goes.
        unsafe {
            __register_frame(first);
            let found = is_found(pc + 5);
            __deregister_frame(first);
            found
        }
    })
}

/// A table that is registered, whole or FDE by FDE. Dropping this deregisters it.
pub(crate) struct RegisteredFrames {
    records: Box<[usize]>,
    /// False if the unwinder took the records but cannot find all of their code.
    ///
    /// libgcc 13 and 14 keep ranges in a B-tree, whose separators outlive the ranges that they came
    /// from. Of a new range that spans one, only the part before it is found (GCC PR119151). This can
    /// go with support for libgcc before 13.4 and 14.3.
    pub is_complete: bool,
}

impl RegisteredFrames {
    /// # Safety
    /// `table` is checked and outlives the result. `fdes` are its FDEs, sorted, and there is at least one.
    pub(super) unsafe fn new(table: usize, fdes: &[Fde]) -> Self {
        // The unwinder holds a lock here that a forked child or a profiler's signal handler would need.
        let (_fork, _signals) = (ForkGuard::enter(), BlockedSignals::new());
        let records: Box<[usize]> = match takes_whole_tables() {
            true => Box::new([table]),
            false => fdes.iter().map(|fde| fde.address).collect(),
        };
        for &record in &records {
            // SAFETY: the record is checked, is of the kind that this unwinder takes, and lasts.
            unsafe { __register_frame(record as *const c_void) };
        }
        // A first search also makes libgcc sort the table, which it must not do in a signal handler.
        let (first, last) = (fdes[0], fdes[fdes.len() - 1]);
        let loses_the_end = is_found(first.code) && !is_found(last.code + last.size - 1);
        Self { records, is_complete: !loses_the_end }
    }
}

impl Drop for RegisteredFrames {
    fn drop(&mut self) {
        let (_fork, _signals) = (ForkGuard::enter(), BlockedSignals::new());
        for &record in &self.records {
            // SAFETY: `new` registered it, and its caller keeps it mapped until now.
            unsafe { __deregister_frame(record as *const c_void) };
        }
    }
}
