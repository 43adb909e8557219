//! Thread-safe initialisation of C++'s local statics.
//!
//! A guard is 0 at first, -1 while its variable is being initialised, and then a negative epoch.
//! Code skips the calls if the guard is at most the last epoch that its thread has seen.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

const UNSET: i32 = 0;
const RUNNING: i32 = -1;

static EPOCH: Mutex<i32> = Mutex::new(i32::MIN);
static FINISHED: Condvar = Condvar::new();

pub(super) const IR: &str = "
    @_Init_thread_epoch = weak hidden thread_local global i32 -2147483648
    declare void @__orcjit_static_begin(ptr, ptr)
    declare void @__orcjit_static_end(ptr, ptr)
    define weak hidden void @_Init_thread_header(ptr %guard) {
      call void @__orcjit_static_begin(ptr %guard, ptr @_Init_thread_epoch)
      ret void
    }
    define weak hidden void @_Init_thread_footer(ptr %guard) {
      call void @__orcjit_static_end(ptr %guard, ptr @_Init_thread_epoch)
      ret void
    }";

fn lock() -> MutexGuard<'static, i32> {
    EPOCH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Leaves the guard `RUNNING` if the caller is to initialise the variable.
pub(super) extern "C" fn begin(guard: &AtomicI32, seen: &mut i32) {
    let epoch = FINISHED
        .wait_while(lock(), |_| guard.load(Acquire) == RUNNING)
        .unwrap_or_else(PoisonError::into_inner);
    match guard.load(Acquire) {
        UNSET => guard.store(RUNNING, Release),
        _ => *seen = *epoch,
    }
}

pub(super) extern "C" fn end(guard: &AtomicI32, seen: &mut i32) {
    let mut epoch = lock();
    *epoch = (*epoch + 1).min(RUNNING - 1);
    guard.store(*epoch, Release);
    *seen = *epoch;
    FINISHED.notify_all();
}

/// The initialiser has thrown, so the next caller tries again.
pub(super) extern "C" fn abort(guard: &AtomicI32) {
    let _epoch = lock();
    guard.store(UNSET, Release);
    FINISHED.notify_all();
}
