//! The C library's thread-specific data.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use once_cell::race::OnceBox;

pub(crate) type PthreadKey = libc::pthread_key_t;
pub(crate) type Destructor = Option<unsafe extern "C" fn(*mut c_void)>;

/// Creates a key, or returns an `errno`.
///
/// # Safety
/// The destructor is sound to call with any value that is set, until the key is deleted.
pub(crate) unsafe fn create(destructor: Destructor) -> Result<PthreadKey, c_int> {
    let mut key = 0;
    // SAFETY: `key` is a place for the result, and the caller vouches for the destructor.
    match unsafe { libc::pthread_key_create(&mut key, destructor) } {
        0 => Ok(key),
        error => Err(error),
    }
}

/// # Safety
/// The key is the caller's, and is not used again.
pub(crate) unsafe fn delete(key: PthreadKey) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libc::pthread_key_delete(key) }
}

/// # Safety
/// The key has been created, and not deleted.
pub(crate) unsafe fn is_set(key: PthreadKey) -> bool {
    // SAFETY: the caller's promise.
    !unsafe { libc::pthread_getspecific(key) }.is_null()
}

/// # Safety
/// The key has been created and not deleted, and its destructor can take `value`.
pub(crate) unsafe fn set(key: PthreadKey, value: *const c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libc::pthread_setspecific(key, value) }
}

/// A key of orcjit's own. One that is stored in a static is never deleted, and one that loses the race
/// to be stored there is deleted unused.
pub(super) struct OwnedKey(pub Option<PthreadKey>);

impl Drop for OwnedKey {
    fn drop(&mut self) {
        // SAFETY: the key is ours, and goes out of reach with `self`.
        self.0.map(|key| unsafe { delete(key) });
    }
}

/// The key of [`set_lasting_pointer`].
static LASTING: OnceBox<OwnedKey> = OnceBox::new();

/// Gives this thread a pointer that lasts through every round of key destructors. The C library
/// clears each key in each round, so this key's destructor puts its value back.
pub(crate) fn set_lasting_pointer(pointer: *mut c_void) {
    extern "C" fn put_back(pointer: *mut c_void) {
        set_lasting_pointer(pointer);
    }
    // SAFETY: the key is never deleted, and its destructor does not read through its value.
    unsafe {
        if let Some(key) = LASTING.get_or_init(|| Box::new(OwnedKey(create(Some(put_back)).ok()))).0 {
            set(key, pointer);
        }
    }
}

/// What this thread last gave to [`set_lasting_pointer`], or null.
pub(crate) fn lasting_pointer() -> *mut c_void {
    // SAFETY: the key has been created, and is never deleted.
    LASTING.get().and_then(|key| key.0).map_or(null_mut(), |key| unsafe { libc::pthread_getspecific(key) })
}
