//! The helpers for atomics that are too large or too loosely aligned for an instruction, which
//! compiler-rt's builtins lack.
//!
//! Every helper is sequentially consistent, and ignores the memory orderings that follow its arguments.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::{ptr, slice};

use portable_atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicU128};

use crate::sys::sync::Lock;

/// The address of a helper, given its name without the two leading underscores.
pub(super) fn function(name: &str) -> Option<usize> {
    if let Some(operation) = name.strip_prefix("atomic_") {
        return atomic_helper(operation);
    }
    let (operation, element) = name.strip_prefix("llvm_")?.split_once("_element_unordered_atomic_")?;
    macro_rules! by_element {
        ($($size:literal => $atomic:ty),*) => {
            match (operation, element) {
                $(("memcpy" | "memmove", $size) => {
                    unsafe extern "C" fn copy(to: *const $atomic, from: *const $atomic, size: usize) {
                        // SAFETY: by the intrinsic's contract, both pointers have `size` aligned bytes.
                        let step = |index| unsafe { (*to.add(index)).store((*from.add(index)).load(Relaxed), Relaxed) };
                        let indices = 0..size / size_of::<$atomic>();
                        if to <= from { indices.for_each(step) } else { indices.rev().for_each(step) }
                    }
                    copy as *const ()
                }
                ("memset", $size) => {
                    unsafe extern "C" fn fill(to: *const $atomic, byte: u32, size: usize) {
                        let value = u128::from_ne_bytes([byte as u8; 16]);
                        // SAFETY: by the intrinsic's contract, `to` has `size` aligned bytes.
                        (0..size / size_of::<$atomic>()).for_each(|index| unsafe { (*to.add(index)).store(value as _, Relaxed) });
                    }
                    fill as *const ()
                })*
                _ => return None,
            }
        };
    }
    Some(
        by_element!("1" => AtomicU8, "2" => AtomicU16, "4" => AtomicU32, "8" => AtomicU64, "16" => AtomicU128)
            as usize,
    )
}

/// Replaces an object's bytes in one step. `change` may be called more than once.
///
/// # Safety
/// `object` has `size` bytes, which are only accessed atomically.
unsafe fn update(object: *mut u8, size: usize, mut change: impl FnMut(&mut [u8])) {
    static LOCKS: [Lock<()>; 64] = [const { Lock::new(()) }; 64];
    macro_rules! natively {
        ($($atomic:ty, $integer:ty);*) => {$(
            if size == size_of::<$atomic>() && object.addr().is_multiple_of(size) {
                // SAFETY: the caller's promise, and the object is aligned.
                let _ = unsafe { <$atomic>::from_ptr(object.cast()) }.fetch_update(SeqCst, SeqCst, |old| {
                    let mut bytes = old.to_ne_bytes();
                    change(&mut bytes);
                    Some(<$integer>::from_ne_bytes(bytes)).filter(|new| *new != old)
                });
                return;
            }
        )*};
    }
    // An object that an instruction can update is updated by one, because other code may do so without
    // the lock.
    natively!(AtomicU8, u8; AtomicU16, u16; AtomicU32, u32; AtomicU64, u64; AtomicU128, u128);
    let _guard = LOCKS[object.addr() / 64 % LOCKS.len()].lock();
    // SAFETY: the caller's promise, and every access to this object holds the same lock.
    change(unsafe { slice::from_raw_parts_mut(object, size) });
}

unsafe extern "C" fn load(size: usize, object: *mut u8, result: *mut u8) {
    // SAFETY: the helper's contract: each pointer has `size` bytes.
    unsafe { update(object, size, |bytes| ptr::copy(bytes.as_ptr(), result, size)) }
}

unsafe extern "C" fn store(size: usize, object: *mut u8, value: *const u8) {
    // SAFETY: the helper's contract: each pointer has `size` bytes.
    unsafe { update(object, size, |bytes| ptr::copy(value, bytes.as_mut_ptr(), size)) }
}

unsafe extern "C" fn exchange(size: usize, object: *mut u8, value: *const u8, result: *mut u8) {
    // SAFETY: the helper's contract: each pointer has `size` bytes. The last two may be equal.
    unsafe {
        let new = slice::from_raw_parts(value, size).to_vec();
        update(object, size, |bytes| {
            ptr::copy(bytes.as_ptr(), result, size);
            bytes.copy_from_slice(&new);
        });
    }
}

unsafe extern "C" fn compare_exchange(
    size: usize,
    object: *mut u8,
    expected: *mut u8,
    desired: *const u8,
) -> bool {
    let (mut seen, mut swapped) = (vec![0; size], false);
    // SAFETY: the helper's contract: each pointer has `size` bytes.
    unsafe {
        update(object, size, |bytes| {
            seen.copy_from_slice(bytes);
            swapped = bytes == slice::from_raw_parts(expected, size);
            if swapped {
                ptr::copy(desired, bytes.as_mut_ptr(), size);
            }
        });
        // After a swap, another thread may own `expected`, as when it is a field of a node just published.
        if !swapped {
            ptr::copy(seen.as_ptr(), expected, size);
        }
        swapped
    }
}

extern "C" fn is_lock_free(size: usize, object: usize) -> bool {
    size.is_power_of_two()
        && object.is_multiple_of(size)
        && (size <= 8 || size == 16 && AtomicU128::is_lock_free())
}

/// The helper `__atomic_{operation}`. Of the sized helpers, LLVM calls only those for 16 bytes, since
/// smaller sizes have instructions.
fn atomic_helper(operation: &str) -> Option<usize> {
    macro_rules! wide {
        ($method:ident) => {{
            extern "C" fn helper(object: &AtomicU128, value: u128) -> u128 {
                object.$method(value, SeqCst)
            }
            helper as *const ()
        }};
    }
    extern "C" fn load_16(object: &AtomicU128) -> u128 {
        object.load(SeqCst)
    }
    extern "C" fn compare_exchange_16(object: &AtomicU128, expected: &mut [u8; 16], desired: u128) -> bool {
        let outcome = object.compare_exchange(u128::from_ne_bytes(*expected), desired, SeqCst, SeqCst);
        outcome.map_err(|seen| *expected = seen.to_ne_bytes()).is_ok()
    }
    let address = match operation {
        "load" => load as *const (),
        "store" => store as _,
        "exchange" => exchange as _,
        "compare_exchange" => compare_exchange as _,
        "is_lock_free" => is_lock_free as _,
        "load_16" => load_16 as _,
        "compare_exchange_16" => compare_exchange_16 as _,
        "store_16" | "exchange_16" => wide!(swap),
        "fetch_add_16" => wide!(fetch_add),
        "fetch_sub_16" => wide!(fetch_sub),
        "fetch_and_16" => wide!(fetch_and),
        "fetch_or_16" => wide!(fetch_or),
        "fetch_xor_16" => wide!(fetch_xor),
        "fetch_nand_16" => wide!(fetch_nand),
        _ => return None,
    };
    Some(address as usize)
}

#[cfg(test)]
mod tests {
    use std::cell::UnsafeCell;

    use super::*;

    #[test]
    fn no_update_is_lost_at_any_size() {
        #[repr(align(16))]
        struct Object(UnsafeCell<[u8; 48]>);
        for (size, offset) in [(4, 0), (8, 4), (16, 0), (24, 0)] {
            let object = Object(UnsafeCell::new([0; 48]));
            let address = object.0.get() as usize + offset;
            let count = |bytes: &[u8]| u32::from_ne_bytes(bytes[size - 4..size].try_into().unwrap());
            let increment = || {
                let (mut expected, mut desired) = ([0; 24], [0; 24]);
                while {
                    desired[size - 4..size].copy_from_slice(&(count(&expected) + 1).to_ne_bytes());
                    // SAFETY: all three have `size` bytes, and the object is only reached atomically.
                    !unsafe { compare_exchange(size, address as _, expected.as_mut_ptr(), desired.as_ptr()) }
                } {}
            };
            std::thread::scope(|scope| {
                (0..3).for_each(|_| drop(scope.spawn(|| (0..2000).for_each(|_| increment()))))
            });
            let mut swapped = [7; 24];
            let both = swapped.as_mut_ptr();
            // SAFETY: as above.
            unsafe { exchange(size, address as _, both, both) };
            assert_eq!(count(&swapped), 6000);
            assert_eq!(object.0.into_inner()[offset..offset + size], [7; 24][..size]);
        }
    }
}
