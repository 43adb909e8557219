//! The stack that LLVM runs on, which a fatal error leaves for good.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::{io, ptr};

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Failure;
use crate::ffi::bytes::text;
use crate::sys::StackMemory;
use crate::sys::sync::Once;

unsafe extern "C" {
    safe fn orcjit_shim_catch_fatal_errors(handler: unsafe extern "C" fn(*const c_char));
    safe fn orcjit_shim_save_pretty_stack() -> *const c_void;
    fn orcjit_shim_restore_pretty_stack(saved: *const c_void);
}

thread_local! {
    /// The yielder of the coroutine that this thread is running, or null while it is on its own stack.
    static ESCAPE: Cell<*const Yielder<(), Failure>> = const { Cell::new(ptr::null()) };
}

unsafe extern "C" fn contain(reason: *const c_char) {
    // SAFETY: `ESCAPE` is only set while its coroutine is running on this thread.
    if let Some(escape) = unsafe { ESCAPE.get().as_ref() } {
        // SAFETY: LLVM passes a C string.
        escape.suspend(Failure::here(text(unsafe { CStr::from_ptr(reason) }.to_bytes())));
    }
}

/// A stack for LLVM to run on, whose frames are abandoned after a fatal error.
pub(crate) struct Stack(StackMemory);

// SAFETY: between calls of `run`, the stack holds no frames and is only a mapping.
unsafe impl Send for Stack {}

impl Stack {
    pub fn new(size: usize) -> io::Result<Self> {
        static INSTALL: Once<()> = Once::new();
        INSTALL.get_or_init(|| orcjit_shim_catch_fatal_errors(contain));
        StackMemory::new(size).map(Self)
    }

    /// Runs `job` on this stack. After a fatal error, what `job` owned is leaked.
    ///
    /// # Safety
    /// `job` can be cut short at any call into LLVM: across those it holds no lock and lends its
    /// locals to no other thread. After an error, LLVM objects that it borrowed mutably are
    /// neither used nor dropped.
    pub unsafe fn run<R>(&mut self, job: impl FnOnce() -> R) -> Result<R, Failure> {
        struct Restore(*const Yielder<(), Failure>, *const c_void);
        impl Drop for Restore {
            fn drop(&mut self) {
                ESCAPE.set(self.0);
                // SAFETY: the state was saved on this thread, by a frame that is still live.
                unsafe { orcjit_shim_restore_pretty_stack(self.1) }
            }
        }

        let no_memory = |error| Failure {
            reason: format!("there is no memory for LLVM's stack: {error}"),
            function: None,
        };
        let memory = self.0.open().map_err(no_memory)?;
        let _restore = Restore(ESCAPE.get(), orcjit_shim_save_pretty_stack());
        let body = |escape: &Yielder<(), Failure>, ()| {
            ESCAPE.set(escape);
            job()
        };
        // SAFETY: the coroutine has returned or been reset by the end of this function, so it
        // outlives nothing that `job` borrows.
        let mut coroutine = unsafe { Coroutine::with_stack_unchecked(memory, body) };
        let outcome = match coroutine.resume(()) {
            CoroutineResult::Return(result) => Ok(result),
            CoroutineResult::Yield(failure) => {
                // SAFETY: the caller promises that the frames may go without being dropped.
                unsafe { coroutine.force_reset() };
                Err(failure)
            }
        };
        drop(coroutine);
        self.0.close();
        outcome
    }
}
