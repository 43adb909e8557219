//! Registers DWARF tables with LLVM's libunwind, which is macOS's unwinder.
//!
//! libunwind keeps all registered FDEs in one array, and each removal walks the whole of it. So a
//! table is registered as one group where that is possible, and goes in one walk.

use std::ffi::CStr;
use std::mem::transmute;

use crate::sys::sync::ForkGuard;
use crate::sys::unix::compact_unwind::TRAILER;

type GroupFunction = unsafe extern "C" fn(usize);

/// Functions that add and remove a group of FDEs, which is named by its address.
#[derive(Clone, Copy)]
struct GroupApi {
    add: GroupFunction,
    remove: GroupFunction,
}

#[derive(Clone, Copy)]
pub(crate) struct Libunwind {
    single: GroupApi,
    /// The functions for whole tables, which macOS 12 and LLVM 13 do not have.
    whole: Option<GroupApi>,
}

/// FDEs that libunwind can see. Dropping this hides them again.
pub(crate) struct FdeGroups {
    addresses: Box<[usize]>,
    remove: GroupFunction,
}

impl Libunwind {
    /// # Safety
    /// `find` gives the symbols of an LLVM libunwind, which stays loaded.
    pub unsafe fn new(find: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        // SAFETY: each of the four functions takes one address (libunwind_ext.h).
        let function = |name| find(name).map(|address| unsafe { transmute::<usize, GroupFunction>(address) });
        let interface = |add, remove| Some(GroupApi { add: function(add)?, remove: function(remove)? });
        Some(Self {
            single: interface(c"__register_frame", c"__deregister_frame")?,
            whole: interface(c"__unw_add_dynamic_eh_frame_section", c"__unw_remove_dynamic_eh_frame_section"),
        })
    }

    /// # Safety
    /// `tables` have been checked, and outlive the result. `fdes` are the addresses of their FDEs.
    pub unsafe fn register(&self, tables: &[&[u8]], fdes: impl Iterator<Item = usize>) -> FdeGroups {
        let (GroupApi { add, remove }, addresses): (_, Box<[usize]>) =
            match self.whole.filter(|_| tables.iter().all(|table| can_be_read_whole(table))) {
                Some(whole) => (whole, tables.iter().map(|table| table.as_ptr().addr()).collect()),
                None => (self.single, fdes.collect()),
            };
        // libunwind takes a lock here that a forked child would need.
        let _fork = ForkGuard::enter();
        // SAFETY: the caller's promise, and each address is of the kind that `add` takes.
        addresses.iter().for_each(|&address| unsafe { add(address) });
        FdeGroups { addresses, remove }
    }
}

impl Drop for FdeGroups {
    fn drop(&mut self) {
        let _fork = ForkGuard::enter();
        // SAFETY: `register` added each with the function that `remove` undoes.
        self.addresses.iter().for_each(|&address| unsafe { (self.remove)(address) });
    }
}

/// Whether `__unw_add_dynamic_eh_frame_section` would take every FDE of `table`, and stay inside it.
///
/// That function gives up in silence at an FDE whose CIE is not the last one before it, and its older
/// versions need [`TRAILER`] to stop them.
pub(crate) fn can_be_read_whole(table: &[u8]) -> bool {
    let word = |offset: usize| Some(u32::from_le_bytes(*table.get(offset..)?.first_chunk()?) as usize);
    let (mut offset, mut cie) = (0, 0..0);
    // The marker of a 64-bit length leads outside the table, and so to a refusal.
    while let (Some(length @ 1..), Some(cie_pointer)) = (word(offset), word(offset + 4)) {
        let end = offset + 4 + length;
        if cie_pointer == 0 {
            cie = offset..end;
        } else if cie.start + cie_pointer != offset + 4 {
            return false;
        }
        offset = end;
    }
    let overshoot = offset + cie.len();
    table.get(overshoot..overshoot + 8) == Some(&TRAILER[4..12])
}
