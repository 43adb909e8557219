//! Compiling without linking.

use std::fmt;
use std::sync::Arc;

use super::input::Input;
use crate::base::error::Result;
use crate::compile::{Dispatcher, Inlining, Job, JobInput, Options, Output};
use crate::read::Payload;
use crate::sys::sync::{LlvmGuard, Lock};
use crate::target::Target;
use crate::target::vector_math::VectorRoutines;

/// Turns IR into the objects that a [`Jit`](crate::Jit) would link, without linking them.
///
/// An object holds no addresses, so it can be stored, or sent to another process, and then given
/// to [`Jit::add_object`](crate::Jit::add_object).
///
/// ```
/// use orcjit::{Input, Jit};
///
/// let compiler = Jit::builder().build_compiler()?;
/// let object = compiler.object(Input::ir("one.ll", "define i32 @one() { ret i32 1 }"))?;
///
/// let one = Jit::new()?.add_object("one.o", object)?.function::<unsafe extern "C" fn() -> i32>("one")?;
/// assert_eq!(unsafe { one.call() }, 1);
/// # Ok::<(), orcjit::Error>(())
/// ```
#[derive(Clone)]
pub struct Compiler {
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) options: Arc<Options>,
    /// `None` unless vector maths is on. A JIT adds to these when it loads a library.
    pub(crate) vector_routines: Option<Arc<Lock<VectorRoutines>>>,
}

impl Compiler {
    /// What this compiles for.
    pub fn target(&self) -> &Target {
        &self.dispatcher.target
    }

    /// A target machine like the one that this compiles with, for a frontend to ask about types or
    /// to run its own passes with.
    ///
    /// # Errors
    /// [`Error::Unavailable`](crate::Error::Unavailable) once the process is exiting.
    pub fn target_machine(&self) -> Result<inkwell::targets::TargetMachine> {
        let _llvm = LlvmGuard::enter()?;
        Ok(self.target().machine(self.options.level)?.into_inkwell())
    }

    /// Compiles IR to a relocatable object in the target's format.
    ///
    /// # Errors
    /// As [`Jit::add_all`](crate::Jit::add_all), for reading and compiling. Imports are not looked for.
    pub fn object(&self, input: Input<'_>) -> Result<Vec<u8>> {
        let (name, payload) = input.open()?;
        Ok(self.dispatcher.object(job(&name, &payload, &self.job_options()))?.code)
    }

    /// Compiles IR to assembly.
    ///
    /// # Errors
    /// As [`Jit::add_all`](crate::Jit::add_all), for reading and compiling. Imports are not looked for.
    pub fn assembly(&self, input: Input<'_>) -> Result<String> {
        let (name, payload) = input.open()?;
        let assembly =
            self.dispatcher.generate(job(&name, &payload, &self.job_options()), Output::Assembly)?;
        Ok(String::from_utf8_lossy(&assembly.code).into_owned())
    }

    pub(crate) fn vector_routines(&self) -> Option<VectorRoutines> {
        self.vector_routines.as_ref().map(|routines| routines.lock().clone())
    }

    fn job_options(&self) -> Options {
        Options {
            vector_routines: self.vector_routines().unwrap_or_default(),
            ..Options::clone(&self.options)
        }
    }
}

fn job<'a>(name: &'a str, payload: &'a Payload<'_>, options: &'a Options) -> Job<'a> {
    Job { name, input: JobInput::Whole(payload.source(), Inlining::default()), options }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("target", self.target()).field("options", &self.options).finish()
    }
}
