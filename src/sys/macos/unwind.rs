//! Shows modules' unwind tables to libunwind, which takes one entry at a time.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ops::Range;
use std::sync::{Once, OnceLock, PoisonError, RwLock};

use crate::memory::Section;
use crate::sys::unix::frames::Frames;
use crate::sys::unix::library::find_in_process;

unsafe extern "C" {
    fn __register_frame(entry: *const c_void);
    fn __deregister_frame(entry: *const c_void);
}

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
pub(crate) struct UnwindTables;

/// A module's unwind table, which the unwinder can see. Dropping this hides it again.
pub(crate) struct Registration {
    code: usize,
    entries: Box<[usize]>,
    _translated: Box<[u8]>,
}

impl UnwindTables {
    pub fn new(_code_lane: usize) -> Self {
        static FINDER: Once = Once::new();
        FINDER.call_once(install_finder);
        Self
    }

    /// # Safety
    /// `sections` and `code` are a linked module's in this slab, and outlive the result.
    pub unsafe fn register(
        &self,
        sections: &[Section],
        code: Range<usize>,
    ) -> Result<Option<Registration>, String> {
        // SAFETY: the caller's promise.
        let Frames { entries, translated, .. } = unsafe { Frames::read(sections, &code) }?;
        if entries.is_empty() {
            return Ok(None);
        }
        CODE.write().unwrap_or_else(PoisonError::into_inner).insert(code.start, code.end);
        let entries: Box<[usize]> = entries.iter().map(|entry| entry.address).collect();
        for &entry in &entries {
            // SAFETY: the entry is checked, and `Registration` removes it while it lasts.
            unsafe { __register_frame(entry as *const c_void) };
        }
        Ok(Some(Registration { code: code.start, entries, _translated: translated }))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        for &entry in &self.entries {
            // SAFETY: `register` registered it, and its caller keeps it mapped until now.
            unsafe { __deregister_frame(entry as *const c_void) };
        }
        CODE.write().unwrap_or_else(PoisonError::into_inner).remove(&self.code);
    }
}
