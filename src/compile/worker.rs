//! Compile workers: a large stack, and the LLVM objects that are worth keeping between modules.
//!
//! A worker is no thread. The caller borrows one and runs it itself, so there is no hand-over to
//! wait for, as many compiles run at once as there are callers, and workers survive `fork`.

use std::mem;

use crate::error::{Error, Result};
use crate::ffi::fatal::{Failure, Stack};
use crate::ffi::machine::Machine;
use crate::ir::cpu::KnownAttributes;
use crate::sync::{Lock, Section};
use crate::target::Target;

/// LLVM recurses over nested types, constants and metadata. Untouched pages cost nothing.
const STACK_SIZE: usize = 64 << 20;

pub(super) struct Backend {
    pub machine: Machine,
    pub known_attributes: KnownAttributes,
}

struct Worker {
    stack: Stack,
    backend: Backend,
}

#[derive(Default)]
pub(super) struct Workers {
    idle: Lock<Vec<Worker>>,
}

impl Workers {
    /// The inner error is a fatal one of LLVM's, which leaks what `job` and its worker held.
    ///
    /// # Safety
    /// As for [`Stack::run`], where the backend is taken care of.
    pub unsafe fn run<R>(
        &self,
        target: &Target,
        level: u32,
        job: impl FnOnce(&mut Backend) -> R,
    ) -> Result<Result<R, Failure>> {
        let _section = Section::enter();
        let idle = self.idle.lock().pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Worker {
                stack: Stack::new(STACK_SIZE)
                    .map_err(|source| Error::Memory { purpose: "a stack to compile on".into(), source })?,
                backend: Backend {
                    machine: target.machine(level)?,
                    known_attributes: KnownAttributes::default(),
                },
            },
        };
        // SAFETY: the caller's promise; after an error the backend is forgotten.
        let outcome = unsafe { worker.stack.run(|| job(&mut worker.backend)) };
        match outcome {
            Ok(_) => self.idle.lock().push(worker),
            Err(_) => mem::forget(worker.backend.machine),
        }
        Ok(outcome)
    }
}
