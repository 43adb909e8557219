//! Checked lookups, host functions and replaceable functions whose types are only known at run time.
//! They are for the C interface, and no part of the Rust API.

use std::fmt;

use super::abi::{Abi, signature};
use super::function::Function;
use super::jit::Jit;
use super::module::JitModule;
use super::replaceable::{self, Replaceable, Replaced};
use crate::base::error::{Error, Result};
use crate::base::platform::Os;
use crate::prepare::calls;
use crate::sys;

/// Stands for a function of any type. Whoever calls it casts it to its real type first.
type AnyFunction = unsafe extern "C" fn();

/// The IR types that [`Abi`] has on any platform, apart from `void`.
const TYPES: &[&str] = &[
    bool::IR,
    i8::IR,
    u8::IR,
    i16::IR,
    u16::IR,
    i32::IR,
    i64::IR,
    "i128",
    f32::IR,
    f64::IR,
    <*const ()>::IR,
];

/// A function's type, read from text such as `i64 (ptr, i8 signext)`.
///
/// Thunks are generated as IR text from these types. Each is therefore one of our own constants, and no
/// byte of the caller's text is kept.
#[derive(Clone, Debug)]
pub struct TextSignature {
    result: &'static str,
    parameters: Vec<&'static str>,
}

impl TextSignature {
    /// Fails with the reason. A variadic function is refused, since no thunk can pass its arguments on.
    pub fn parse(text: &str) -> Result<Self, String> {
        let signature = Self::parse_variadic(text)?;
        if signature.parameters.last() == Some(&"...") {
            return Err("only a host function can be variadic".into());
        }
        Ok(signature)
    }

    fn parse_variadic(text: &str) -> Result<Self, String> {
        let (result, parameters) = (text.trim().strip_suffix(')').and_then(|text| text.split_once('(')))
            .ok_or("write the result and then the parameters, as in `i64 (ptr, double)`")?;
        let result = if result.trim() == "void" { <()>::IR } else { known_type(result)? };
        let mut written: Vec<&str> = parameters.split(',').map(str::trim).collect();
        if written == [""] {
            written.clear();
        }
        let ellipsis = written.pop_if(|last| *last == "...").map(|_| Ok("..."));
        let parameters = written.into_iter().map(known_type).chain(ellipsis).collect::<Result<_, _>>()?;
        Ok(Self { result, parameters })
    }

    /// As [`JitModule::function`].
    pub fn function(&self, module: &JitModule, name: &str) -> Result<Function<AnyFunction>> {
        module.function_as(name, self.result, &self.parameters)
    }

    /// As [`Jit::define_replaceable`], with the module and the name of the body, or with no body as
    /// [`Jit::declare_replaceable`].
    pub fn replaceable(
        self,
        jit: &Jit,
        name: &str,
        body: Option<(&JitModule, &str)>,
    ) -> Result<UntypedReplaceable> {
        let body = body.map(|(module, name)| self.function(module, name)).transpose()?;
        let inner = replaceable::define_as(&jit.engine, name, self.result, &self.parameters, body)?;
        Ok(UntypedReplaceable { inner, signature: self })
    }
}

fn known_type(text: &str) -> Result<&'static str, String> {
    // On Windows, C passes a 128-bit integer in memory and IR in two registers.
    let types: Vec<_> =
        TYPES.iter().copied().filter(|&ty| ty != "i128" || sys::HOST.os != Os::Windows).collect();
    let found = types.iter().find(|ty| ty.split(' ').eq(text.split_whitespace()));
    found.copied().ok_or_else(|| format!("{:?} is not one of the types {}", text.trim(), types.join(", ")))
}

/// A [`TextSignature`] that may end in `...`, since no thunk is made from it.
#[derive(Clone, Debug)]
pub struct HostSignature(TextSignature);

impl HostSignature {
    /// Fails with the reason.
    pub fn parse(text: &str) -> Result<Self, String> {
        TextSignature::parse_variadic(text).map(Self)
    }

    /// As [`Jit::define`].
    pub fn define(&self, jit: &Jit, name: &str, address: usize) -> Result<()> {
        jit.engine.namespace.define_address(name, address, Some(self.0.to_string()))
    }
}

impl fmt::Display for TextSignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&signature(self.result, &self.parameters))
    }
}

/// A [`Replaceable`] that checks each body when it gets it.
#[derive(Debug)]
pub struct UntypedReplaceable {
    inner: Replaceable<AnyFunction>,
    signature: TextSignature,
}

impl UntypedReplaceable {
    /// As [`Replaceable::function`].
    pub fn function(&self) -> Function<AnyFunction> {
        self.inner.function()
    }

    /// As [`Replaceable::replace`], with the function `name` of `module`.
    pub fn replace(&self, module: &JitModule, name: &str) -> Result<Replaced> {
        Ok(self.inner.replace(self.signature.function(module, name)?))
    }
}

/// Fails if a call of the function `name`, with the types in `call`, could only give garbage. The rule is the
/// one for calls between modules.
pub fn check_call(module: &JitModule, name: &str, call: &str) -> Result<()> {
    match signature_of(module, name)? {
        Some(defined) if calls::gives_garbage(sys::HOST, call, defined) => Err(Error::Signature {
            symbol: name.to_owned(),
            defined: defined.to_owned(),
            requested: call.to_owned(),
            called_in: None,
        }),
        _ => Ok(()),
    }
}

/// The signature of an exported function, or `None` if it comes from an object. Nothing is compiled.
pub fn signature_of<'m>(module: &'m JitModule, name: &str) -> Result<Option<&'m str>> {
    let export = module.0.require(name.as_bytes())?;
    if export.contract.is_none() && !export.is_code {
        let (defined, requested) = ("data".into(), "a function".into());
        return Err(Error::Signature { symbol: name.to_owned(), defined, requested, called_in: None });
    }
    Ok(export.contract.as_ref().map(|contract| &*contract.signature))
}
