//! Finds and reserves free address space on Windows, with `VirtualQuery` and `VirtualAlloc`.

use std::ffi::c_void;
use std::ops::Range;

use windows_sys::Win32::System::Memory::{
    MEM_FREE, MEM_RELEASE, MEM_RESERVE, MEMORY_BASIC_INFORMATION, PAGE_NOACCESS, VirtualAlloc, VirtualFree,
    VirtualQuery,
};

/// Reservations start at multiples of this.
const GRAIN: usize = 64 << 10;

/// The free ranges that overlap `window`.
pub fn holes(window: &Range<usize>) -> Vec<Range<usize>> {
    let (mut next, high) = ((window.start / GRAIN * GRAIN).max(GRAIN), window.end.next_multiple_of(GRAIN));
    let (mut holes, mut info) = (Vec::new(), MEMORY_BASIC_INFORMATION::default());
    // SAFETY: `info` is a place for the result, and any address may be asked about.
    while next < high && unsafe { VirtualQuery(next as *const c_void, &mut info, size_of_val(&info)) } != 0 {
        let end = (info.BaseAddress as usize + info.RegionSize).min(high);
        if info.State == MEM_FREE {
            holes.push(next..end);
        }
        next = end.next_multiple_of(GRAIN);
    }
    holes
}

pub fn reserve(address: Option<usize>, size: usize) -> Option<Range<usize>> {
    // SAFETY: reserving fails where anything is in use.
    let start =
        unsafe { VirtualAlloc(address.unwrap_or(0) as *const c_void, size, MEM_RESERVE, PAGE_NOACCESS) };
    (!start.is_null()).then(|| start as usize..start as usize + size)
}

/// # Safety
/// `reserve` returned `range`.
pub unsafe fn release(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(range.start as *mut c_void, 0, MEM_RELEASE) };
}
