//! The C library's thread-specific data.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

pub(crate) type Key = libc::pthread_key_t;
pub(crate) type Destructor = Option<unsafe extern "C" fn(*mut c_void)>;

/// The error is an `errno`.
///
/// # Safety
/// The destructor is sound to call with any value that is set, until the key is deleted.
pub(crate) unsafe fn create(destructor: Destructor) -> Result<Key, c_int> {
    let mut key = 0;
    // SAFETY: `key` is a place for the result, and the caller vouches for the destructor.
    match unsafe { libc::pthread_key_create(&mut key, destructor) } {
        0 => Ok(key),
        error => Err(error),
    }
}

/// # Safety
/// The key is the caller's, and is not used again.
pub(crate) unsafe fn delete(key: Key) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libc::pthread_key_delete(key) }
}

/// # Safety
/// The key has been created, and not deleted.
pub(crate) unsafe fn is_set(key: Key) -> bool {
    // SAFETY: the caller's promise.
    !unsafe { libc::pthread_getspecific(key) }.is_null()
}

/// # Safety
/// The key has been created and not deleted, and its destructor can take `value`.
pub(crate) unsafe fn set(key: Key, value: *const c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libc::pthread_setspecific(key, value) }
}

/// The key of [`set_lasting_pointer`]. It is never deleted.
static LASTING: OnceLock<Option<Key>> = OnceLock::new();

/// Gives this thread a pointer that lasts through every round of key destructors. The C library
/// clears each key in each round, so this key's destructor puts its value back.
pub(crate) fn set_lasting_pointer(pointer: *mut c_void) {
    extern "C" fn put_back(pointer: *mut c_void) {
        set_lasting_pointer(pointer);
    }
    // SAFETY: the key is never deleted, and its destructor does not read through its value.
    unsafe {
        if let Some(key) = *LASTING.get_or_init(|| create(Some(put_back)).ok()) {
            set(key, pointer);
        }
    }
}

/// What this thread last gave to [`set_lasting_pointer`], or null.
pub(crate) fn lasting_pointer() -> *mut c_void {
    // SAFETY: the key has been created, and is never deleted.
    LASTING.get().copied().flatten().map_or(null_mut(), |key| unsafe { libc::pthread_getspecific(key) })
}
