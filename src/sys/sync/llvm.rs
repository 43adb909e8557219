//! The guard that a thread holds while it works in LLVM, and the end of all such work at `exit`.
//!
//! `exit` runs the destructors of LLVM's statics while other threads go on, and the host's later
//! handlers may still call us. So a handler that runs before those destructors waits for the work that
//! is under way, and from then on new work is refused.
//!
//! Handlers run in the reverse of the order in which they were registered. Ours comes after those for
//! LLVM's globals, but LLVM's function-local statics register theirs at their first use. Where the OS
//! layer can, it keeps those from being registered. Elsewhere, ours is registered again now and then.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use super::fork::{LLVM, PATIENCE_FOR_LOADER, SUSPENDED, assert_no_lock_held, assert_nothing_held};
use super::thread::poll;
use crate::base::error::{Error, Result};
use crate::sys;
use crate::sys::float_state::DefaultFloatState;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Whether LLVM's function-local statics may register destructors.
static LOCAL_STATICS_ARE_DESTROYED: AtomicBool = AtomicBool::new(true);

extern "C" fn before_exit() {
    IS_EXITING.store(true, SeqCst);
    if sys::other_threads_are_dead() {
        return;
    }
    // A link that has stepped out to call the loader may be waiting for this very thread. It is asked
    // about first, since it counts itself back in before it stops counting as suspended.
    let start = Instant::now();
    let links_are_back = || SUSPENDED.load(SeqCst) == 0 || start.elapsed() > PATIENCE_FOR_LOADER;
    let work_is_over = || LLVM.has_no_other_thread() || sys::StallWatch::others_have_stalled();
    poll(|| links_are_back() && work_is_over() && links_are_back());
}

/// Prepares for `exit`. It is called before any work in LLVM, with the address of a function of LLVM's.
pub(crate) fn watch_exit(in_llvm: usize) {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.swap(true, SeqCst) {
        sys::on_exit(before_exit);
        LOCAL_STATICS_ARE_DESTROYED.store(!sys::keep_local_statics(in_llvm), Relaxed);
    }
}

pub(crate) fn is_exiting() -> bool {
    IS_EXITING.load(SeqCst)
}

thread_local! {
    static IS_IN_BACKGROUND: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread as one of ours that no user waits for, so that it may be stopped for good.
pub(crate) fn enter_background() {
    IS_IN_BACKGROUND.set(true);
}

pub(crate) fn is_in_background() -> bool {
    IS_IN_BACKGROUND.get()
}

/// Lets a `fork` that is waiting go ahead, and never returns if the process is exiting. It is called on a
/// background thread that holds one [`LlvmGuard`], at a point where LLVM holds no lock.
pub(crate) fn make_way() {
    while LLVM.is_closed() || is_exiting() {
        LLVM.leave();
        assert_nothing_held();
        while is_exiting() {
            std::thread::park();
        }
        LLVM.enter();
    }
}

/// Whether this thread holds an [`LlvmGuard`].
#[cfg(target_os = "linux")]
pub(in crate::sys) fn is_in_llvm() -> bool {
    LLVM.is_entered()
}

/// Held while a thread works in LLVM, which has global locks and statics of its own. It holds off
/// `fork` and `exit` on other threads, and sets the caller's floating-point state aside.
pub(crate) struct LlvmGuard {
    _float_state: DefaultFloatState,
    watch: Option<sys::StallWatch>,
    _same_thread: PhantomData<*const ()>,
}

impl LlvmGuard {
    /// Fails once the process is exiting.
    pub fn enter() -> Result<Self> {
        assert_no_lock_held();
        LLVM.enter();
        let mut guard =
            Self { _float_state: DefaultFloatState::set(), watch: None, _same_thread: PhantomData };
        if IS_EXITING.load(SeqCst) {
            return Err(Error::Unavailable {
                reason: "the process is exiting, and LLVM is being shut down".into(),
            });
        }
        guard.watch = Some(sys::StallWatch::new());
        Ok(guard)
    }
}

impl Drop for LlvmGuard {
    fn drop(&mut self) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        LLVM.leave();
        if LOCAL_STATICS_ARE_DESTROYED.load(Relaxed) && !LLVM.is_entered() && !IS_EXITING.load(Relaxed) {
            // Most statics are made in the first few compiles, and a handler can never be taken back.
            let count = COUNT.fetch_add(1, Relaxed);
            if count < 256 || count.is_power_of_two() {
                sys::on_exit(before_exit);
            }
        }
    }
}
