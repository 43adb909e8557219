//! GDB's list of JIT'd objects is one for the whole process, and every MCJIT changes it too.

use std::{ptr, thread};

use orcjit::Jit;
use orcjit::inkwell::context::Context;

use crate::support::{passes_in_child, peers, scaled};

#[repr(C)]
struct CodeEntry {
    next: *const CodeEntry,
    previous: *const CodeEntry,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *const CodeEntry,
    first: *const CodeEntry,
}

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
}

/// Counts the entries, and checks their links.
///
/// # Safety
/// No other thread is changing the list.
unsafe fn count_entries() -> usize {
    // SAFETY: the caller's promise, and an entry is live for as long as it is in the list.
    unsafe {
        let (mut count, mut previous, mut next) = (0, ptr::null(), __jit_debug_descriptor.first);
        while let Some(entry) = next.as_ref() {
            assert_eq!(entry.previous, previous);
            (count, previous, next) = (count + 1, next, entry.next);
        }
        count
    }
}

#[test]
fn our_entries_come_and_go_among_those_of_mcjit() {
    const IR: &str = "define i64 @f() { ret i64 1 }";
    passes_in_child("shared list", || {
        let jit = Jit::builder().debug_info(true).build().unwrap();
        let kept = jit.add_ir("kept", IR).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..scaled(100) {
                    peers::mcjit(&Context::create(), IR).get_function_address("f").unwrap();
                }
            });
            (0..scaled(100)).for_each(|_| drop(jit.add_ir("passing", "@v = global i8 1").unwrap()));
        });
        // SAFETY: the other thread has ended.
        let count = || unsafe { count_entries() };
        assert_eq!(count(), 1);
        drop(kept);
        assert_eq!(count(), 0);
    });
}
