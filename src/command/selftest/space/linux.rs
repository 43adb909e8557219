//! Finds and reserves free address space on Linux, from `/proc/self/maps` and `mmap`.

use std::ops::Range;

/// A multiple of every page size.
const GRAIN: usize = 64 << 10;

/// The free ranges that overlap `window`.
pub fn holes(window: &Range<usize>) -> Vec<Range<usize>> {
    const ROOM_TO_GROW: usize = 16 << 20;
    let (low, high) = ((window.start / GRAIN * GRAIN).max(GRAIN), window.end.next_multiple_of(GRAIN));
    let (mut holes, mut free_from) = (Vec::new(), low);
    for line in std::fs::read_to_string("/proc/self/maps").unwrap_or_default().lines() {
        let mut bounds = line.split(['-', ' ']).map(|number| usize::from_str_radix(number, 16).unwrap_or(0));
        let (start, end) = (bounds.next().unwrap_or(0), bounds.next().unwrap_or(0));
        let start = if line.ends_with("[stack]") { start - ROOM_TO_GROW } else { start };
        holes.push(free_from..start.min(high));
        free_from = free_from.max(end);
    }
    holes.push(free_from..high);
    holes.retain(|hole| !hole.is_empty());
    holes
}

pub fn reserve(address: Option<usize>, size: usize) -> Option<Range<usize>> {
    let flags = libc::MAP_PRIVATE
        | libc::MAP_ANONYMOUS
        | libc::MAP_NORESERVE
        | address.map_or(0, |_| libc::MAP_FIXED_NOREPLACE);
    // SAFETY: these flags replace no mapping.
    let start = unsafe { libc::mmap(address.unwrap_or(0) as *mut _, size, libc::PROT_NONE, flags, -1, 0) };
    let range = (start != libc::MAP_FAILED).then(|| start as usize..start as usize + size)?;
    // qemu takes the address as a hint.
    if address.is_some_and(|address| address != range.start) {
        // SAFETY: it was reserved just now.
        unsafe { release(range) };
        return None;
    }
    Some(range)
}

/// # Safety
/// `reserve` returned `range`.
pub unsafe fn release(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(range.start as *mut _, range.len()) };
}
