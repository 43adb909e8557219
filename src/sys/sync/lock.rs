//! A mutex and a lazy value that no forked child can inherit half-changed.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::ForkGuard;

thread_local! {
    /// Only debug builds keep this.
    static HOLDS_A_LOCK: Cell<bool> = const { Cell::new(false) };
}

/// A mutex that holds off `fork` while it is locked.
#[derive(Debug, Default)]
pub(crate) struct Lock<T>(Mutex<T>);

pub(crate) struct LockGuard<'a, T> {
    // The fields are dropped in this order, so the mutex is free before `fork` may go on.
    value: MutexGuard<'a, T>,
    _fork: ForkGuard,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> LockGuard<'_, T> {
        debug_assert!(!HOLDS_A_LOCK.replace(true), "one lock inside another");
        let fork = ForkGuard::enter();
        LockGuard { value: self.0.lock().unwrap_or_else(PoisonError::into_inner), _fork: fork }
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for LockGuard<'_, T> {
    fn drop(&mut self) {
        debug_assert!(HOLDS_A_LOCK.replace(false));
    }
}

impl<T> Deref for LockGuard<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for LockGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// A `OnceLock` whose initialiser holds off `fork`. A child would wait for ever for one that another
/// thread had begun.
pub(crate) struct Once<T>(OnceLock<T>);

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// `initialise` is subject to the rules for holding a lock.
    pub fn get_or_init(&self, initialise: impl FnOnce() -> T) -> &T {
        self.0.get().unwrap_or_else(|| {
            let _fork = ForkGuard::enter();
            self.0.get_or_init(initialise)
        })
    }
}
