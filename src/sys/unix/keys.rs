//! The C library's thread-specific data.

use std::ffi::{c_int, c_void};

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
