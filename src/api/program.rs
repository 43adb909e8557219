//! A process that exists to run one module as its program, as `orcjit run` does. A host that has a life of
//! its own must not use this: it changes what the process's libraries see.

use std::ffi::OsStr;

use super::builder::JitBuilder;
use super::input::Input;
use super::jit::Jit;
use super::module::JitModule;
use crate::base::error::Result;
use crate::base::platform::Os;
pub use crate::modules::Dependency;
use crate::sys;

/// A JIT whose libraries see each other, and that loads those which its input asks for.
///
/// # Errors
/// As [`JitBuilder::build`] and [`Jit::load_library`].
///
/// # Safety
/// The constructors and destructors of all those libraries are sound to run.
pub unsafe fn jit(builder: JitBuilder, dependencies: &[Dependency]) -> Result<Jit> {
    // SAFETY: the caller's promise.
    let jit = unsafe { builder.autolink(true) }.build_with(Some(Default::default()))?;
    // glibc's `-lm` brings libmvec with it, and a program always has libm.
    jit.engine.namespace.add_vector_math();
    // SAFETY: the caller's promise.
    unsafe { jit.engine.load_dependencies(dependencies) }?;
    jit.find_library_routines();
    Ok(jit)
}

/// Links the program, and binds its libraries to it. It is never unloaded: other threads may outlive `main`,
/// and `exit` runs the destructors.
///
/// # Errors
/// As [`Jit::add_all`]. Also [`Error::Library`](crate::Error::Library) if a library needs a name that the program lacks.
///
/// # Safety
/// `jit` comes from [`jit`], and no other thread runs a library's code.
pub unsafe fn link<'a>(jit: &Jit, inputs: impl IntoIterator<Item = Input<'a>>) -> Result<&'static JitModule> {
    let mut builder = jit.module();
    // A DLL never shares its inline variables with a program.
    builder.recipe.options.share_weak = sys::HOST.os != Os::Windows && jit.engine.namespace.has_libraries();
    let module: &JitModule = Box::leak(Box::new(builder.add_all(inputs)?));
    // SAFETY: the module has been leaked, and the rest is the caller's promise.
    unsafe { module.0.become_program() }?;
    Ok(module)
}

/// Gives the C library the name that its messages start with.
///
/// # Safety
/// No other thread reads the name.
pub unsafe fn set_name(name: &OsStr) {
    // SAFETY: the caller's promise.
    unsafe { sys::set_program_name(name) }
}
