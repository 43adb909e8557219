//! Thread-safe initialisation of C++'s local statics.
//!
//! A guard is 0 at first, -1 while its variable is being initialised, and then a negative epoch.
//! Code skips the calls if the guard is at most the last epoch that its thread has seen.
//!
//! That epoch is the thread-local `_Init_thread_epoch`. IR has an emulated one in each module.
//! cl.exe's objects can only use a native one, so they are given one in the host's own block.

use std::arch::asm;
use std::cell::Cell;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

const UNSET: i32 = 0;
const RUNNING: i32 = -1;

static EPOCH: Mutex<i32> = Mutex::new(i32::MIN);
static FINISHED: Condvar = Condvar::new();

thread_local! {
    static NATIVE_EPOCH: Cell<i32> = const { Cell::new(i32::MIN) };
}

unsafe extern "C" {
    /// Which of a thread's blocks of native thread-locals is this image's.
    pub(super) safe static _tls_index: u32;
}

/// Where [`NATIVE_EPOCH`] lies in this image's block. The C runtime's marker comes first, so it is
/// never 0.
pub(super) fn native_epoch_offset() -> usize {
    let block: usize;
    // SAFETY: gs:0x58 points to the thread's blocks, and the loader has set this image's index.
    unsafe {
        asm!(
            "mov {block}, gs:[0x58]",
            "mov {block}, [{block} + 8 * {index}]",
            block = out(reg) block,
            index = in(reg) _tls_index as usize,
            options(nostack, readonly, preserves_flags),
        );
    }
    NATIVE_EPOCH.with(|epoch| epoch.as_ptr().expose_provenance()) - block
}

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

fn see(epoch: i32, emulated: &mut i32) {
    *emulated = epoch;
    NATIVE_EPOCH.set(epoch);
}

/// Leaves the guard `RUNNING` if the caller is to initialise the variable.
pub(super) extern "C" fn begin(guard: &AtomicI32, seen: &mut i32) {
    let epoch = FINISHED
        .wait_while(lock(), |_| guard.load(Acquire) == RUNNING)
        .unwrap_or_else(PoisonError::into_inner);
    match guard.load(Acquire) {
        UNSET => guard.store(RUNNING, Release),
        _ => see(*epoch, seen),
    }
}

pub(super) extern "C" fn end(guard: &AtomicI32, seen: &mut i32) {
    let mut epoch = lock();
    *epoch = (*epoch + 1).min(RUNNING - 1);
    guard.store(*epoch, Release);
    see(*epoch, seen);
    FINISHED.notify_all();
}

/// Resets a guard whose initialiser has thrown, so that the next caller tries again.
pub(super) extern "C" fn abort(guard: &AtomicI32) {
    let _epoch = lock();
    guard.store(UNSET, Release);
    FINISHED.notify_all();
}
