//! Functions' types, as text.

use std::ffi::c_char;
use std::ptr;

use orcjit::untyped::{self, HostSignature, TextSignature};

use crate::boundary::{guard, handle, produce, text};
use crate::buffer::Buffer;
use crate::error::{Error, Result};
use crate::jit::{self, Jit};
use crate::module::{self, Function, Module};

/// # Safety
/// `signature` is null, or a C string.
pub unsafe fn parse<T>(
    signature: *const c_char,
    parser: fn(&str) -> std::result::Result<T, String>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    let signature = unsafe { text("signature", signature) }?;
    parser(signature)
        .map_err(|reason| Error::argument(format!("cannot use the signature {signature:?}: {reason}")))
}

/// Gives a function's type as its IR has it, with the attributes that change how it is called, such as
/// "i64 (ptr, i8 signext)". An object carries no types, so for its functions the call succeeds with a null
/// `out`. Fails for data. A lazy module compiles nothing for this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_signature(
    module: *const Module,
    name: *const c_char,
    out: *mut *mut Buffer,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let signature = untyped::signature_of(module::borrow(module)?, text("name", name)?)?;
            Ok(signature.map_or(ptr::null_mut(), |signature| handle(Buffer::new(signature.into()))))
        })
    }
}

/// As `orcjit_module_function`, but fails unless the function's IR has this signature. An object carries no
/// types to check. Narrow integers arrive whole, however the IR extends them; where that takes a thunk,
/// `out` is the thunk.
///
/// A signature is a result and parameters, such as "double (ptr, i64)" or "void ()". The types are `ptr`,
/// `float`, `double`, `i32`, `i64`, `i128` (not on Windows), `i1 zeroext` for `bool`, and `i8` and `i16`,
/// each followed by `signext` if C's type is signed and by `zeroext` if it is not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_typed_function(
    module: *const Module,
    name: *const c_char,
    signature: *const c_char,
    out: *mut Function,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let (module, name) = (module::borrow(module)?, text("name", name)?);
            Ok(Some(parse(signature, TextSignature::parse)?.function(module, name)?.as_raw()))
        })
    }
}

/// A looser check than `orcjit_module_typed_function`: fails only if a call with this signature could only give
/// garbage, as with an integer for a `double`, or too few arguments. A pointer for an `i64`, extra arguments
/// and an ignored result all pass, and so does any function of an object or one with other types than those.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_check_call(
    module: *const Module,
    name: *const c_char,
    signature: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let call = parse(signature, TextSignature::parse)?.to_string();
        Ok(untyped::check_call(module::borrow(module)?, text("name", name)?, &call)?)
    })
}

/// As `orcjit_jit_define_function`, with the function's signature. A module whose call of it could only
/// give garbage is then refused with `ORCJIT_ERROR_SIGNATURE`. The signature is written as for
/// `orcjit_module_typed_function`, and its last parameter may be `...`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_define_typed_function(
    jit: *const Jit,
    name: *const c_char,
    signature: *const c_char,
    function: Function,
) -> *mut Error {
    let address = function.map_or(0, |function| function as usize);
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (jit, name) = (&jit::borrow(jit)?.inner, text("name", name)?);
        Ok(parse(signature, HostSignature::parse)?.define(jit, name, address)?)
    })
}
