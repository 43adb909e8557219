//! Finds and reserves free address space on macOS, with Mach's calls.

use std::ops::Range;

/// A multiple of every page size.
const GRAIN: usize = 64 << 10;

unsafe extern "C" {
    static mach_task_self_: u32;
    fn mach_vm_allocate(task: u32, address: &mut usize, size: usize, flags: i32) -> i32;
    fn mach_vm_region(
        task: u32,
        address: &mut usize,
        size: &mut usize,
        flavor: i32,
        info: *mut i32,
        count: &mut u32,
        object: &mut u32,
    ) -> i32;
}

/// The first mapping that ends above `address`.
fn next_region(mut address: usize) -> Option<Range<usize>> {
    const BASIC_INFO_64: i32 = 9;
    let mut info = [0; 9];
    let (mut size, mut count, mut object) = (0, info.len() as u32, 0);
    // SAFETY: `info` has `count` words, and the task's port never changes.
    let status = unsafe {
        mach_vm_region(
            mach_task_self_,
            &mut address,
            &mut size,
            BASIC_INFO_64,
            info.as_mut_ptr(),
            &mut count,
            &mut object,
        )
    };
    (status == 0).then(|| address..address + size)
}

/// The free ranges that overlap `window`.
pub fn holes(window: &Range<usize>) -> Vec<Range<usize>> {
    // The first 4 GiB are the null page.
    let (mut free_from, high) =
        ((window.start / GRAIN * GRAIN).max(1 << 32), window.end.next_multiple_of(GRAIN));
    let mut holes = Vec::new();
    while free_from < high {
        let next = next_region(free_from).unwrap_or(high..high);
        holes.push(free_from..next.start.min(high));
        free_from = next.end;
    }
    holes.retain(|hole| !hole.is_empty());
    holes
}

pub fn reserve(address: Option<usize>, size: usize) -> Option<Range<usize>> {
    const FIXED: i32 = 0;
    const ANYWHERE: i32 = 1;
    let mut start = address.unwrap_or(0);
    let flags = if address.is_some() { FIXED } else { ANYWHERE };
    // SAFETY: unlike `MAP_FIXED`, these flags replace no mapping, so the pages are new and ours.
    unsafe {
        if mach_vm_allocate(mach_task_self_, &mut start, size, flags) != 0 {
            return None;
        }
        libc::mprotect(start as *mut _, size, libc::PROT_NONE);
    }
    Some(start..start + size)
}

/// # Safety
/// `reserve` returned `range`.
pub unsafe fn release(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(range.start as *mut _, range.len()) };
}
