//! Shows modules' `.pdata` to the system's unwinder.
//!
//! The system gets one callback for each slab, not a table for each module. Windows would search such
//! tables in a list, and Wine takes each to cover everything from its image base up, other modules' code
//! too.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};
use std::{ptr, slice};

use super::memory::Reservation;
use crate::base::layout::LinkedSection;

/// x86-64's `RUNTIME_FUNCTION`. Each field is an offset from the image base.
#[repr(C)]
#[derive(Clone, Copy)]
struct RuntimeFunction {
    begin: u32,
    end: u32,
    unwind_info: u32,
}

#[link(name = "kernel32")]
unsafe extern "system" {
    fn RtlInstallFunctionTableCallback(
        identifier: usize,
        base: usize,
        length: u32,
        callback: unsafe extern "system" fn(usize, *const c_void) -> *const RuntimeFunction,
        context: *const c_void,
        debugger_library: *const u16,
    ) -> bool;
    fn RtlDeleteFunctionTable(identifier: usize) -> bool;
}

struct FunctionTables {
    base: usize,
    /// By the start of each module's code, its entries in order. The unwinder points into these
    /// for as long as it works on a frame of that module.
    modules: RwLock<BTreeMap<usize, Box<[RuntimeFunction]>>>,
}

impl FunctionTables {
    /// The identifier of the slab's callback, in which Windows requires the two low bits to be set.
    fn identifier(&self) -> usize {
        self.base | 3
    }
}

unsafe extern "system" fn find(address: usize, index: *const c_void) -> *const RuntimeFunction {
    // SAFETY: `UnwindTables` removes this callback before it lets go of the index.
    let index = unsafe { &*index.cast::<FunctionTables>() };
    let offset = address.wrapping_sub(index.base);
    let modules = index.modules.read().unwrap_or_else(PoisonError::into_inner);
    let entry = modules.range(..=address).next_back().and_then(|(_, entries)| {
        entries[..entries.partition_point(|entry| entry.begin as usize <= offset)].last()
    });
    entry.filter(|entry| offset < entry.end as usize).map_or(ptr::null(), ptr::from_ref)
}

/// Does nothing: Windows has one unwinder, which needs no preparation.
pub(crate) fn prepare_unwinders() {}

/// How much of the code lane a module must own for its unwind table's sake. Only Linux needs any.
pub(crate) fn code_span(_fdes: usize) -> usize {
    0
}

/// The unwind tables of one slab; `None` if the system refused the callback.
pub(crate) struct UnwindTables(Option<Arc<FunctionTables>>);

/// A module's unwind table, which the unwinder can see. Dropping this hides it again.
pub(crate) struct Registration {
    index: Arc<FunctionTables>,
    code: usize,
}

impl UnwindTables {
    /// # Safety
    /// This is called once for `reservation`, which outlives the result and its registrations.
    pub unsafe fn of(reservation: &Reservation, _code_lane: Range<usize>) -> Self {
        let slab = reservation.whole();
        let index = Arc::new(FunctionTables { base: slab.start, modules: RwLock::default() });
        // SAFETY: `find` takes an index, and `drop` removes it while the index lasts.
        let installed = u32::try_from(slab.len()).is_ok_and(|length| unsafe {
            let context = Arc::as_ptr(&index).cast();
            RtlInstallFunctionTableCallback(
                index.identifier(),
                slab.start,
                length,
                find,
                context,
                ptr::null(),
            )
        });
        Self(installed.then_some(index))
    }

    /// # Safety
    /// `sections` and `code` are a linked module's in this slab, and outlive the result.
    pub unsafe fn register(
        &self,
        sections: &[LinkedSection],
        code: Range<usize>,
    ) -> Result<Option<Registration>, String> {
        let index = self.0.as_ref().ok_or("Windows refused its unwind table")?;
        let mut entries = Vec::new();
        let is_table =
            |section: &&LinkedSection| section.name.split(|&byte| byte == b'\'').next() == Some(b".pdata");
        for LinkedSection { range, .. } in sections.iter().filter(is_table) {
            // SAFETY: the caller promises that the section is mapped.
            let bytes = unsafe { slice::from_raw_parts(range.start as *const u8, range.len()) };
            entries.extend(bytes.as_chunks().0.as_chunks().0.iter().map(|fields| {
                let [begin, end, unwind_info] = fields.map(u32::from_le_bytes);
                RuntimeFunction { begin, end, unwind_info }
            }));
        }
        entries.retain(|entry| entry.begin != entry.end);
        let is_inside = |entry: &RuntimeFunction| {
            let (begin, end) = (index.base + entry.begin as usize, index.base + entry.end as usize);
            code.start <= begin && begin < end && end <= code.end
        };
        if !entries.iter().all(is_inside) {
            return Err("its unwind table describes code that is not its own".into());
        }
        if entries.is_empty() {
            return Ok(None);
        }
        // Each COMDAT brings its own entries.
        entries.sort_unstable_by_key(|entry| entry.begin);
        index.modules.write().unwrap_or_else(PoisonError::into_inner).insert(code.start, entries.into());
        Ok(Some(Registration { index: Arc::clone(index), code: code.start }))
    }
}

impl Drop for UnwindTables {
    fn drop(&mut self) {
        if let Some(index) = &self.0 {
            // SAFETY: `of` installed the callback. The slab is empty, so no stack has a frame in it.
            unsafe { RtlDeleteFunctionTable(index.identifier()) };
        }
    }
}

impl Registration {
    /// Whether the unwinder finds all of the module's code, which on this OS it always does.
    pub fn is_complete(&self) -> bool {
        true
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.index.modules.write().unwrap_or_else(PoisonError::into_inner).remove(&self.code);
    }
}
