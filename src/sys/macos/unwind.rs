//! Shows modules' unwind tables to the system's unwinder.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ops::Range;
use std::slice;
use std::sync::{OnceLock, PoisonError, RwLock};

use super::libunwind::{Groups, Libunwind};
use crate::base::layout::LinkedSection;
use crate::sys::unix::frames::Frames;
use crate::sys::unix::library::find_in_process;

/// The end of each registered module's code, by its start.
static CODE: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());
/// The Mach-O header of the image that we are in.
static HEADER: OnceLock<usize> = OnceLock::new();

/// libunwind's `unw_dynamic_unwind_sections`.
#[repr(C)]
struct Sections {
    header: usize,
    /// The address and the size of a DWARF table, and of a compact one.
    tables: [usize; 4],
}

/// Since macOS 14, resuming at a landing pad reads the header of its image, and crashes if there
/// is none. We give no table here: libunwind would cache its entries beyond the module's life.
extern "C" fn find_image(address: usize, sections: &mut MaybeUninit<Sections>) -> c_int {
    let code = CODE.read().unwrap_or_else(PoisonError::into_inner);
    let is_ours = code.range(..=address).next_back().is_some_and(|(_, &end)| address <= end);
    let Some(&header) = HEADER.get().filter(|_| is_ours) else { return 0 };
    sections.write(Sections { header, tables: [0; 4] });
    1
}

/// Never undone: dyld does not unload an image that has thread-locals, as this one has.
fn install_finder() {
    type Add = unsafe extern "C" fn(extern "C" fn(usize, &mut MaybeUninit<Sections>) -> c_int) -> c_int;
    let Some(add) = find_in_process(c"__unw_add_find_dynamic_unwind_sections") else { return };
    let mut image = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `image` when it succeeds, and `Add` is the type in libunwind_ext.h.
    unsafe {
        if libc::dladdr(find_image as *const c_void, image.as_mut_ptr()) != 0 {
            HEADER.get_or_init(|| image.assume_init().dli_fbase as usize);
            transmute::<usize, Add>(add)(find_image);
        }
    }
}

/// The unwind tables of one slab.
pub(crate) struct UnwindTables {
    pub(super) unwinder: Option<Libunwind>,
}

/// A module's unwind table, which the unwinder can see. Dropping this hides it again.
pub(crate) struct Registration {
    code: usize,
    // Dropped in this order, since the groups point into the translated table.
    _groups: Groups,
    _translated: Box<[u8]>,
}

impl UnwindTables {
    pub fn new(_code_lane: usize) -> Self {
        static SYSTEM: OnceLock<Option<Libunwind>> = OnceLock::new();
        let unwinder = *SYSTEM.get_or_init(|| {
            install_finder();
            // SAFETY: libSystem has LLVM's libunwind, and is never unloaded.
            unsafe { Libunwind::new(find_in_process) }
        });
        Self { unwinder }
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
        let unwinder = self.unwinder.ok_or("the process has no `__register_frame` for its unwind table")?;
        let bytes = |&start: &usize| {
            let mut ranges = sections.iter().map(|section| &section.range);
            // SAFETY: the caller promises that the sections are mapped.
            let read =
                |range: &Range<usize>| unsafe { slice::from_raw_parts(start as *const u8, range.len()) };
            ranges.find(|range| range.start == start && !range.is_empty()).map_or(&*translated, read)
        };
        let tables: Vec<&[u8]> = tables.iter().map(bytes).collect();
        CODE.write().unwrap_or_else(PoisonError::into_inner).insert(code.start, code.end);
        // SAFETY: `Frames` has checked the tables. The result owns the translated one, and the
        // caller keeps the other.
        let groups = unsafe { unwinder.register(&tables, entries.iter().map(|entry| entry.address)) };
        Ok(Some(Registration { code: code.start, _groups: groups, _translated: translated }))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        CODE.write().unwrap_or_else(PoisonError::into_inner).remove(&self.code);
    }
}
