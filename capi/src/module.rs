//! A module that has been added.

use std::ffi::{c_char, c_void};

use orcjit::JitModule;

use crate::boundary::{free, guard, produce, required, text};
use crate::error::{Error, Result};

/// Any function. Cast it to its real type to call it.
pub type Function = Option<unsafe extern "C" fn()>;

/// Code that is linked and in memory.
pub struct Module(pub JitModule);

/// # Safety
/// `module` is null, or a handle that lasts for `'a`.
unsafe fn borrow<'a>(module: *const Module) -> Result<&'a JitModule> {
    // SAFETY: the caller's promise.
    Ok(&required("module", unsafe { module.as_ref() })?.0)
}

/// Looks up a function, which may be called until the handle is freed. Fails for data, for a
/// function that this CPU cannot run, and while constructors are pending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_function(
    module: *const Module,
    name: *const c_char,
    out: *mut Function,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || Ok(Some(borrow(module)?.function_unchecked(text("name", name)?)?.as_raw()))) }
}

/// Looks up a global or a function, with no checks. The address is valid until the handle is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_address(
    module: *const Module,
    name: *const c_char,
    out: *mut *mut c_void,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || Ok(borrow(module)?.address(text("name", name)?)? as *mut c_void)) }
}

/// Resolves ifuncs and runs constructors, first those of the modules that this one links to, and each
/// module's once. Constructors must not throw. Destructors then run at unload, or when the process exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_run_constructors(module: *const Module) -> *mut Error {
    // SAFETY: the header's rules, and the caller has asked for the module's code to run.
    guard(|| unsafe { Ok(borrow(module)?.run_constructors()?) })
}

/// Frees a handle. The code unloads once no live module links to it, and no thread has
/// thread-local destructors in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_free(module: *mut Module) {
    // SAFETY: the header's rules.
    unsafe { free(module) }
}
