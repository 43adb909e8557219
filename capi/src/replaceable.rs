//! Functions whose bodies can be swapped while other threads call them.

use std::ffi::c_char;

use orcjit::untyped::{TextSignature, UntypedReplaceable};

use crate::boundary::{cleared, free, guard, handle, produce, required, text};
use crate::error::Error;
use crate::jit::{self, Jit};
use crate::module::{self, Function, Module};
use crate::signature::parse;

/// A function whose body can be swapped while other threads call it. Every call goes through one indirect
/// jump, so pointers and modules from before a swap get the new body.
pub struct Replaceable(UntypedReplaceable);

/// A body that has been replaced, and that calls may still be running in.
pub struct Replaced(orcjit::Replaced);

/// Defines `name` for modules that are added from now on, as a replaceable function. Its first body is the
/// function `body` of `module`, which it keeps loaded. `signature` is written, and each body is checked
/// against it, as for `orcjit_module_typed_function`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_define_replaceable(
    jit: *const Jit,
    name: *const c_char,
    signature: *const c_char,
    module: *const Module,
    body: *const c_char,
    out: *mut *mut Replaceable,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let (jit, name) = (&jit::borrow(jit)?.inner, text("name", name)?);
            let body = Some((module::borrow(module)?, text("body", body)?));
            Ok(handle(Replaceable(parse(signature, TextSignature::parse)?.replaceable(jit, name, body)?)))
        })
    }
}

/// As `orcjit_jit_define_replaceable`, with no body yet, so that code can refer to a function before it is
/// written. A call before it has a body aborts the process with its name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_declare_replaceable(
    jit: *const Jit,
    name: *const c_char,
    signature: *const c_char,
    out: *mut *mut Replaceable,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let (jit, name) = (&jit::borrow(jit)?.inner, text("name", name)?);
            Ok(handle(Replaceable(parse(signature, TextSignature::parse)?.replaceable(jit, name, None)?)))
        })
    }
}

/// Gives a pointer that always calls the current body. It may be called until the handle is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_replaceable_function(
    replaceable: *const Replaceable,
    out: *mut Function,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || Ok(Some(required("replaceable", replaceable.as_ref())?.0.function().as_raw()))) }
}

/// Makes every call that begins from now on run the function `body` of `module`. If that has another
/// signature, the call fails and the current body stays.
///
/// Calls that are under way finish in the old body, which stays loaded until `out` is given to
/// `orcjit_replaced_unload`, or the function goes. `out` may be null, for a host that never unloads a body.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_replaceable_replace(
    replaceable: *const Replaceable,
    module: *const Module,
    body: *const c_char,
    out: *mut *mut Replaced,
) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let out = cleared("out", out).ok();
        let replaceable = required("replaceable", replaceable.as_ref())?;
        let old = replaceable.0.replace(module::borrow(module)?, text("body", body)?)?;
        if let Some(out) = out {
            *out = handle(Replaced(old));
        }
        Ok(())
    })
}

/// Frees a handle. The function and its bodies unload, and its name is free again, once no live module
/// calls it. Functions that only call themselves or each other are unloaded too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_replaceable_free(replaceable: *mut Replaceable) {
    // SAFETY: the header's rules.
    unsafe { free(replaceable) }
}

/// Lets go of the old body, and frees the handle. The body's module unloads unless something else keeps it.
/// Null does nothing.
///
/// Every call of the function that began before `orcjit_replaceable_replace` returned must have ended, calls
/// from JIT'd code included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_replaced_unload(replaced: *mut Replaced) {
    if replaced.is_null() {
        return;
    }
    // SAFETY: by the header's rules the pointer came from `handle` and is given up, and the caller promises
    // that no call is in the body. The only error is a panic, which the panic hook has printed.
    unsafe {
        free(guard(|| {
            Box::from_raw(replaced).0.free();
            Ok(())
        }));
    }
}

/// Frees the handle alone, which is safe at any time. The old body stays loaded as long as its function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_replaced_free(replaced: *mut Replaced) {
    // SAFETY: the header's rules.
    unsafe { free(replaced) }
}
