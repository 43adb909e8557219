//! Compiling apart from loading.

use std::ffi::{c_char, c_void};

use crate::boundary::{free, handle, input, produce, required, text};
use crate::buffer::Buffer;
use crate::description::Description;
use crate::error::{Error, Result};
use crate::options::Options;

/// Turns IR into the objects that a JIT would link, without linking them.
pub struct Compiler {
    inner: orcjit::Compiler,
    description: Description,
}

impl Compiler {
    pub fn new(inner: orcjit::Compiler) -> Self {
        Self { description: Description::of_target(inner.target()), inner }
    }
}

/// # Safety
/// `compiler` is null, or a handle that lasts for `'a`.
unsafe fn borrow<'a>(compiler: *const Compiler) -> Result<&'a Compiler> {
    // SAFETY: the caller's promise.
    required("compiler", unsafe { compiler.as_ref() })
}

/// Creates a compiler. Null `options` are the defaults, and a null `triple` is the host's. The code
/// need not run here, so the CPU and features are taken as given. On another platform than the
/// host's, the default CPU is that platform's baseline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_compiler_new(
    options: *const Options,
    triple: *const c_char,
    out: *mut *mut Compiler,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let builder = Options::builder(options.as_ref());
            let inner = if triple.is_null() {
                builder.build_compiler()
            } else {
                builder.build_compiler_for(text("triple", triple)?)
            };
            Ok(handle(Compiler::new(inner?)))
        })
    }
}

/// Frees a compiler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_compiler_free(compiler: *mut Compiler) {
    // SAFETY: the header's rules.
    unsafe { free(compiler) }
}

/// Compiles IR text or bitcode to an object. The object holds no addresses, so any process whose CPU
/// has the same features can give it to `orcjit_jit_add`. `name` is for messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_compiler_object(
    compiler: *const Compiler,
    name: *const c_char,
    data: *const c_void,
    size: usize,
    out: *mut *mut Buffer,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let object = borrow(compiler)?.inner.object(input(name, data.cast(), size)?)?;
            Ok(handle(Buffer::new(object)))
        })
    }
}

/// As `orcjit_compiler_object`, to assembly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_compiler_assembly(
    compiler: *const Compiler,
    name: *const c_char,
    data: *const c_void,
    size: usize,
    out: *mut *mut Buffer,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let assembly = borrow(compiler)?.inner.assembly(input(name, data.cast(), size)?)?;
            Ok(handle(Buffer::new(assembly.into())))
        })
    }
}

/// Describes the target. The keys are "triple", "cpu", "features", "data_layout" and "reserve_x18"
/// ("true" or "false"). The text lasts as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_compiler_describe(
    compiler: *const Compiler,
    key: *const c_char,
    out: *mut *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || borrow(compiler)?.description.get(text("key", key)?)) }
}
