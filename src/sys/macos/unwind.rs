//! Shows modules' unwind tables to the system's unwinder.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{PoisonError, RwLock};

use once_cell::race::OnceBox;

use super::libunwind::{FdeGroups, Libunwind};
use crate::base::layout::LinkedSection;
use crate::sys::Reservation;
use crate::sys::sync::ForkGuard;
use crate::sys::unix::frames::Frames;
use crate::sys::unix::library::find_in_process;

/// The end of each registered module's code, by its start. Every access holds a [`ForkGuard`]. A `Lock`
/// would not do, since all throwing threads read this, some of them while they hold another lock.
static CODE: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());
/// The Mach-O header of the image that holds orcjit.
static HEADER: AtomicUsize = AtomicUsize::new(0);
static SYSTEM_UNWINDER: OnceBox<Option<Libunwind>> = OnceBox::new();

/// libunwind's `unw_dynamic_unwind_sections`.
#[repr(C)]
struct DynamicUnwindSections {
    header: usize,
    /// The address and the size of a DWARF table, and of a compact one.
    tables: [usize; 4],
}

/// Tells libunwind which image an address of JIT'd code belongs to.
///
/// Since macOS 14, resuming at a landing pad reads the Mach-O header of the pad's image, and crashes if
/// there is none (<https://github.com/flyinghead/flycast/pull/2211> has the same crash and cure). So
/// JIT'd code borrows our own header. This can go when every supported libunwind checks for a missing
/// header. No table is given here, since libunwind would cache its entries beyond the module's life.
extern "C" fn find_image(address: usize, sections: &mut MaybeUninit<DynamicUnwindSections>) -> c_int {
    let _fork = ForkGuard::enter();
    let code = CODE.read().unwrap_or_else(PoisonError::into_inner);
    let is_ours = code.range(..=address).next_back().is_some_and(|(_, &end)| address <= end);
    if is_ours {
        sections.write(DynamicUnwindSections { header: HEADER.load(Acquire), tables: [0; 4] });
    }
    is_ours.into()
}

/// Registers [`find_image`] with libunwind, which ignores a second registration. This is never undone,
/// since dyld does not unload an image that has thread-locals, as ours has.
fn install_finder() {
    type Add =
        unsafe extern "C" fn(extern "C" fn(usize, &mut MaybeUninit<DynamicUnwindSections>) -> c_int) -> c_int;
    let Some(add) = find_in_process(c"__unw_add_find_dynamic_unwind_sections") else { return };
    let mut image = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `image` when it succeeds, and `Add` is the type in libunwind_ext.h.
    unsafe {
        if libc::dladdr(find_image as *const c_void, image.as_mut_ptr()) != 0 {
            HEADER.store(image.assume_init().dli_fbase as usize, Release);
            // libunwind takes a lock here that a forked child would need.
            let _fork = ForkGuard::enter();
            transmute::<usize, Add>(add)(find_image);
        }
    }
}

/// Finds the system's unwinder. That calls the loader, so it is done when a JIT is built, before any link.
pub(crate) fn prepare_unwinders() {
    SYSTEM_UNWINDER.get_or_init(|| {
        install_finder();
        // SAFETY: libSystem has LLVM's libunwind, and is never unloaded.
        Box::new(unsafe { Libunwind::new(find_in_process) })
    });
}

/// How much of the code lane a module must own for its unwind table's sake. Only Linux needs any.
pub(crate) fn code_span(_fdes: usize) -> usize {
    0
}

/// The unwind tables of one slab.
pub(crate) struct UnwindTables {
    pub unwinder: Option<Libunwind>,
}

/// A module's unwind table, which the unwinder can see. Dropping this hides it again.
pub(crate) struct Registration {
    code: usize,
    // The fields are dropped in this order, since the groups point into the translated table.
    _groups: FdeGroups,
    _translated: Box<[u8]>,
}

impl UnwindTables {
    /// # Safety
    /// There is no condition on this OS.
    pub unsafe fn of(_: &Reservation, _code_lane: Range<usize>) -> Self {
        Self { unwinder: SYSTEM_UNWINDER.get().copied().flatten() }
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
        let _fork = ForkGuard::enter();
        CODE.write().unwrap_or_else(PoisonError::into_inner).insert(code.start, code.end);
        // SAFETY: `Frames` has checked the tables. The result owns the translated one, and the
        // caller keeps the other.
        let groups = unsafe { unwinder.register(&tables, entries.iter().map(|entry| entry.address)) };
        Ok(Some(Registration { code: code.start, _groups: groups, _translated: translated }))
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
        let _fork = ForkGuard::enter();
        CODE.write().unwrap_or_else(PoisonError::into_inner).remove(&self.code);
    }
}
