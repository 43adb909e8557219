//! `pthread_key_create` and its kin. A key is deleted with the module that created it, and a thread
//! that has a value for its destructor keeps that module loaded.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Arc, Weak};

use crate::runtime::handlers::{AnyModule, Owner};
use crate::runtime::thread;
use crate::sys::keys::{self, Destructor, PthreadKey};
use crate::sys::sync::Lock;

struct Creator {
    /// The address of the creating module's [`Owner`].
    owner: usize,
    /// The module that holds the key's destructor, or `None` if the key has none.
    module: Option<Weak<AnyModule>>,
}

/// The modules that one thread keeps loaded: one for each key whose value it has set and not cleared.
/// The C library clears a value unseen before it calls the destructor, so the module stays while that runs.
#[derive(Default)]
pub(crate) struct KeyHolds(RefCell<Vec<(PthreadKey, Arc<AnyModule>)>>);

impl KeyHolds {
    /// Lets go of the modules. That may run their destructors, which may add new holds.
    pub fn release_all(&self) {
        drop(self.0.take());
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }
}

static CREATORS: Lock<BTreeMap<PthreadKey, Creator>> = Lock::new(BTreeMap::new());

pub(super) fn function(name: &str) -> Option<usize> {
    let address = match name {
        "__orcjit_key_create" => create as *const (),
        "pthread_key_delete" | "tss_delete" => delete as _,
        "pthread_setspecific" | "__orcjit_key_set" => set as _,
        _ => return None,
    };
    Some(address as usize)
}

/// # Safety
/// As for `pthread_key_create`.
unsafe extern "C" fn create(owner: &Owner, place: *mut PthreadKey, destructor: Destructor) -> c_int {
    // SAFETY: the caller's promise, and `delete_keys` deletes the key before the code goes.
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
unsafe extern "C" fn set(key: PthreadKey, value: *const c_void) -> c_int {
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
unsafe extern "C" fn delete(key: PthreadKey) -> c_int {
    let was_ours = CREATORS.lock().remove(&key).is_some();
    // SAFETY: the caller's promise.
    let (was_set, status) = unsafe { (was_ours && keys::is_set(key), keys::delete(key)) };
    if was_set {
        let_go(key);
    }
    status
}

fn hold(key: PthreadKey) {
    let module = CREATORS.lock().get(&key).and_then(|creator| creator.module.as_ref()?.upgrade());
    if let Some(module) = module {
        thread::with(|thread| thread.key_holds.0.borrow_mut().push((key, module)));
    }
}

fn let_go(key: PthreadKey) {
    // The hold is dropped after the borrow ends, since the module's destructors may use keys.
    let _entry = thread::with(|thread| {
        let mut held = thread.key_holds.0.borrow_mut();
        let place = held.iter().rposition(|entry| entry.0 == key)?;
        Some(held.remove(place))
    });
}

/// Deletes the keys that a module has created and not deleted.
///
/// # Safety
/// None of the module's code runs again.
pub(crate) unsafe fn delete_keys(owner: &Owner) {
    for (key, _) in CREATORS.lock().extract_if(.., |_, creator| creator.owner == ptr::from_ref(owner).addr())
    {
        // SAFETY: the key is the module's, and the caller promises that it is done with it.
        unsafe { keys::delete(key) };
    }
}
