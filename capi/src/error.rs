//! Errors as objects.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::{ptr, slice};

use orcjit::Caller;

use crate::boundary::free;

/// A failure of no kind below. Later versions may add kinds, and never renumber one.
pub const ORCJIT_ERROR_OTHER: u32 = 1;
/// A bug in orcjit.
pub const ORCJIT_ERROR_INTERNAL: u32 = 2;
/// An argument breaks the rules of this header.
pub const ORCJIT_ERROR_ARGUMENT: u32 = 3;
/// An option's value cannot be used.
pub const ORCJIT_ERROR_OPTION: u32 = 4;
/// A file cannot be read.
pub const ORCJIT_ERROR_IO: u32 = 5;
/// The input is not IR, bitcode or an object that can be read.
pub const ORCJIT_ERROR_FORMAT: u32 = 6;
/// The text has a syntax error.
pub const ORCJIT_ERROR_PARSE: u32 = 7;
/// LLVM's verifier refuses the module.
pub const ORCJIT_ERROR_INVALID: u32 = 8;
/// The input was made for another platform.
pub const ORCJIT_ERROR_WRONG_TARGET: u32 = 9;
/// No code can be generated for the module, or its compile process crashed or went over a limit.
pub const ORCJIT_ERROR_COMPILE: u32 = 10;
/// The module uses symbols that nothing defines.
pub const ORCJIT_ERROR_MISSING_SYMBOLS: u32 = 11;
/// The code cannot be linked.
pub const ORCJIT_ERROR_LINK: u32 = 12;
/// The OS refused memory.
pub const ORCJIT_ERROR_MEMORY: u32 = 13;
/// The module does not export the symbol, or the JIT has nothing of that name.
pub const ORCJIT_ERROR_NOT_FOUND: u32 = 14;
/// The symbol has another type than was asked for, or than a module calls it with.
pub const ORCJIT_ERROR_SIGNATURE: u32 = 15;
/// The function needs features that this CPU lacks.
pub const ORCJIT_ERROR_MISSING_FEATURES: u32 = 16;
/// `orcjit_module_run_constructors` must be called first.
pub const ORCJIT_ERROR_CONSTRUCTORS_PENDING: u32 = 17;
/// The symbol cannot be defined.
pub const ORCJIT_ERROR_DEFINE: u32 = 18;
/// The shared library cannot be loaded.
pub const ORCJIT_ERROR_LIBRARY: u32 = 19;
/// The process is exiting, or `fork` has left it without a thread whose work the call needs.
pub const ORCJIT_ERROR_UNAVAILABLE: u32 = 20;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
pub struct Error {
    kind: u32,
    message: CString,
    python_message: CString,
    symbols: Vec<CString>,
}

/// Makes a C string, in which a NUL of the text is spelt `\0`.
pub fn to_c(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

impl Error {
    pub fn new(kind: u32, message: &str) -> Self {
        Self { kind, message: to_c(message), python_message: to_c(message), symbols: Vec::new() }
    }

    pub fn argument(message: String) -> Self {
        Self::new(ORCJIT_ERROR_ARGUMENT, &message)
    }

    pub fn panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let reason = formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Self::new(ORCJIT_ERROR_INTERNAL, &format!("a bug in orcjit: {reason}"))
    }
}

impl From<orcjit::Error> for Error {
    fn from(error: orcjit::Error) -> Self {
        use orcjit::Error as E;
        let (kind, symbols): (u32, &[String]) = match &error {
            E::Option { .. } => (ORCJIT_ERROR_OPTION, &[]),
            E::Io { .. } => (ORCJIT_ERROR_IO, &[]),
            E::Format { .. } => (ORCJIT_ERROR_FORMAT, &[]),
            E::Parse { .. } => (ORCJIT_ERROR_PARSE, &[]),
            E::Invalid { function, .. } => (ORCJIT_ERROR_INVALID, function.as_slice()),
            E::WrongTarget { .. } => (ORCJIT_ERROR_WRONG_TARGET, &[]),
            E::Compile { function, .. } => (ORCJIT_ERROR_COMPILE, function.as_slice()),
            E::MissingSymbols { symbols, .. } => (ORCJIT_ERROR_MISSING_SYMBOLS, symbols),
            E::Link { .. } => (ORCJIT_ERROR_LINK, &[]),
            E::Memory { .. } => (ORCJIT_ERROR_MEMORY, &[]),
            E::NotFound { symbol, .. } => (ORCJIT_ERROR_NOT_FOUND, slice::from_ref(symbol)),
            E::Signature { symbol, .. } => (ORCJIT_ERROR_SIGNATURE, slice::from_ref(symbol)),
            E::MissingFeatures { symbol, .. } => (ORCJIT_ERROR_MISSING_FEATURES, slice::from_ref(symbol)),
            E::ConstructorsPending { .. } => (ORCJIT_ERROR_CONSTRUCTORS_PENDING, &[]),
            E::Define { symbol, .. } => (ORCJIT_ERROR_DEFINE, slice::from_ref(symbol)),
            E::Library { .. } => (ORCJIT_ERROR_LIBRARY, &[]),
            E::Unavailable { .. } => (ORCJIT_ERROR_UNAVAILABLE, &[]),
            _ => (ORCJIT_ERROR_OTHER, &[]),
        };
        let [message, python_message] =
            [Caller::C, Caller::Python].map(|caller| to_c(&error.message_for(caller).to_string()));
        Self { kind, message, python_message, symbols: symbols.iter().map(|symbol| to_c(symbol)).collect() }
    }
}

/// One of the `ORCJIT_ERROR_` constants, or 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_error_kind(error: *const Error) -> u32 {
    // SAFETY: the header's rules.
    unsafe { error.as_ref() }.map_or(0, |error| error.kind)
}

/// Text for a person, which lasts as long as the error. It is empty for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_error_message(error: *const Error) -> *const c_char {
    // SAFETY: the header's rules.
    unsafe { error.as_ref() }.map_or(c"", |error| &error.message).as_ptr()
}

/// As `orcjit_error_message`, with help that names the Python package's methods.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_error_python_message(error: *const Error) -> *const c_char {
    // SAFETY: the header's rules.
    unsafe { error.as_ref() }.map_or(c"", |error| &error.python_message).as_ptr()
}

/// A symbol that the error is about, such as each missing one, or null past the last. It lasts as
/// long as the error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_error_symbol(error: *const Error, index: usize) -> *const c_char {
    // SAFETY: the header's rules.
    let symbol = unsafe { error.as_ref() }.and_then(|error| error.symbols.get(index));
    symbol.map_or(ptr::null(), |symbol| symbol.as_ptr())
}

/// Frees an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_error_free(error: *mut Error) {
    // SAFETY: the header's rules.
    unsafe { free(error) }
}
