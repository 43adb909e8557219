//! `pthread_key_create` and its kin. A key is deleted with the module that created it, and a thread
//! that has a value for its destructor keeps that module loaded.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Arc, Weak};

use super::handlers::{Module, Owner};
use super::thread;
use crate::sys::keys::{self, Destructor, Key};
use crate::sys::sync::Lock;

struct Creator {
    /// The address of its [`Owner`].
    owner: usize,
    /// `None` if the key has no destructor.
    module: Option<Weak<Module>>,
}

pub(super) type Hold = (Key, Arc<Module>);

static CREATORS: Lock<BTreeMap<Key, Creator>> = Lock::new(BTreeMap::new());

pub(super) fn function(name: &[u8]) -> Option<usize> {
    let address = match name {
        b"__orcjit_key_create" => create as *const (),
        b"pthread_key_delete" | b"tss_delete" => delete as _,
        b"pthread_setspecific" | b"__orcjit_key_set" => set as _,
        _ => return None,
    };
    Some(address as usize)
}

/// # Safety
/// As for `pthread_key_create`.
unsafe extern "C" fn create(owner: &Owner, place: *mut Key, destructor: Destructor) -> c_int {
    // SAFETY: the caller's promise, and `release` deletes the key before the code goes.
    match unsafe { keys::create(destructor) } {
        Ok(key) => {
            let creator =
                Creator { owner: ptr::from_ref(owner).addr(), module: destructor.and(owner.module()) };
            CREATORS.lock().insert(key, creator);
            // SAFETY: the caller's promise.
            unsafe { place.write(key) };
            0
        }
        Err(error) => error,
    }
}

/// # Safety
/// As for `pthread_setspecific`.
unsafe extern "C" fn set(key: Key, value: *const c_void) -> c_int {
    // SAFETY: the caller's promise.
    let (was_set, status) = unsafe { (keys::is_set(key), keys::set(key, value)) };
    match (status, was_set, value.is_null()) {
        (0, false, false) => hold(key),
        (0, true, true) => let_go(key),
        _ => {}
    }
    status
}

/// # Safety
/// As for `pthread_key_delete`.
unsafe extern "C" fn delete(key: Key) -> c_int {
    let was_ours = CREATORS.lock().remove(&key).is_some();
    // SAFETY: the caller's promise.
    let (was_set, status) = unsafe { (was_ours && keys::is_set(key), keys::delete(key)) };
    if was_set {
        let_go(key);
    }
    status
}

fn hold(key: Key) {
    let module = CREATORS.lock().get(&key).and_then(|creator| creator.module.as_ref()?.upgrade());
    if let Some(module) = module {
        thread::with(|thread| thread.held.borrow_mut().push((key, module)));
    }
}

fn let_go(key: Key) {
    // Dropped after the borrow ends, since a module's destructors may use keys.
    let _entry = thread::with(|thread| {
        let mut held = thread.held.borrow_mut();
        let place = held.iter().rposition(|entry| entry.0 == key)?;
        Some(held.remove(place))
    });
}

/// Deletes the keys that a module has created and not deleted.
///
/// # Safety
/// None of the module's code runs again.
pub(super) unsafe fn release(owner: &Owner) {
    for (key, _) in CREATORS.lock().extract_if(.., |_, creator| creator.owner == ptr::from_ref(owner).addr())
    {
        // SAFETY: the key is the module's, and the caller promises that it is done with it.
        unsafe { keys::delete(key) };
    }
}
