//! The JIT.

use std::ffi::{c_char, c_void};
use std::ptr;

use crate::boundary::{array, file_path, free, guard, handle, input, produce, required, text};
use crate::compiler::Compiler;
use crate::description::{Description, find};
use crate::error::{Error, Result};
use crate::module::{Function, Module};
use crate::module_options::ModuleOptions;
use crate::options::Options;
use crate::watch::Watch;

/// Compiles and links code in this process.
///
/// Each module has its own names. A name that a module uses and does not define is looked up in this
/// order: what the host has defined; the builtins that LLVM's code generator calls; the JIT's live
/// modules, newest first; loaded libraries; the process.
pub struct Jit {
    pub(crate) inner: orcjit::Jit,
    description: Description,
}

/// # Safety
/// `jit` is null, or a handle that lasts for `'a`.
pub unsafe fn borrow<'a>(jit: *const Jit) -> Result<&'a Jit> {
    // SAFETY: the caller's promise.
    required("jit", unsafe { jit.as_ref() })
}

/// Creates a JIT for this host. Null `options` are the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_new(options: *const Options, out: *mut *mut Jit) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let inner = Options::builder(options.as_ref()).build()?;
            let description = Description::of_target(inner.target()).with_host(&inner.host());
            Ok(handle(Jit { inner, description }))
        })
    }
}

/// Frees a JIT. Its modules keep working.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_free(jit: *mut Jit) {
    // SAFETY: the header's rules.
    unsafe { free(jit) }
}

/// Compiles and links IR text, bitcode or a relocatable object; the content tells which. `name` is
/// for messages. No code of the module runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_add(
    jit: *const Jit,
    name: *const c_char,
    data: *const c_void,
    size: usize,
    out: *mut *mut Module,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { orcjit_jit_add_all(jit, 1, &name, &data, &size, out) }
}

/// As `orcjit_jit_add`, from a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_add_file(
    jit: *const Jit,
    path: *const c_char,
    out: *mut *mut Module,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { orcjit_jit_add_file_with(jit, ptr::null(), path, out) }
}

/// As `orcjit_jit_add_with`, from a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_add_file_with(
    jit: *const Jit,
    options: *const ModuleOptions,
    path: *const c_char,
    out: *mut *mut Module,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let builder = ModuleOptions::builder(options.as_ref(), &borrow(jit)?.inner);
            Ok(handle(Module::new(builder.add(orcjit::Input::file(file_path(path)?))?)))
        })
    }
}

/// As `orcjit_jit_add`, for `count` inputs that become one module. They may refer to each other,
/// they see each other's hidden symbols, and their weak definitions merge.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_add_all(
    jit: *const Jit,
    count: usize,
    names: *const *const c_char,
    data: *const *const c_void,
    sizes: *const usize,
    out: *mut *mut Module,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { orcjit_jit_add_with(jit, ptr::null(), count, names, data, sizes, out) }
}

/// As `orcjit_jit_add_all`, with options for this module alone. Null `options` are the JIT's. The module
/// shares the JIT's names like any other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_add_with(
    jit: *const Jit,
    options: *const ModuleOptions,
    count: usize,
    names: *const *const c_char,
    data: *const *const c_void,
    sizes: *const usize,
    out: *mut *mut Module,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let names = array("names", names, count)?;
            let (data, sizes) = (array("data", data, count)?, array("sizes", sizes, count)?);
            let inputs = (0..count).map(|index| input(names[index], data[index].cast(), sizes[index]));
            let builder = ModuleOptions::builder(options.as_ref(), &borrow(jit)?.inner);
            Ok(handle(Module::new(builder.add_all(inputs.collect::<Result<Vec<_>>>()?)?)))
        })
    }
}

/// Adds a runtime library, as IR text or bitcode, for the JIT's life. Later modules link to it, and those
/// with IR passes may inline it. Its globals exist once, and its constructors run with those of the first
/// module that uses it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_add_inlinable(
    jit: *const Jit,
    name: *const c_char,
    data: *const c_void,
    size: usize,
) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| unsafe { Ok(borrow(jit)?.inner.add_inlinable(input(name, data.cast(), size)?)?) })
}

/// Looks up the address that a module added now would bind `name` to. The address keeps nothing loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_address(
    jit: *const Jit,
    name: *const c_char,
    out: *mut *mut c_void,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || Ok(borrow(jit)?.inner.address(text("name", name)?)? as *mut c_void)) }
}

/// Gives a host function to modules that are added from now on. A name can be defined once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_define_function(
    jit: *const Jit,
    name: *const c_char,
    function: Function,
) -> *mut Error {
    let address = function.map_or(ptr::null(), |function| function as *const c_void);
    // SAFETY: the header's rules.
    unsafe { orcjit_jit_define_data(jit, name, address) }
}

/// As `orcjit_jit_define_function`, for data. The data must stay valid while code that uses it can
/// run, which `orcjit_jit_watch` tells.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_define_data(
    jit: *const Jit,
    name: *const c_char,
    address: *const c_void,
) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| unsafe { Ok(borrow(jit)?.inner.define_data(text("name", name)?, address)?) })
}

/// Creates a watch, which tells when no code of this JIT can run any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_watch(jit: *const Jit, out: *mut *mut Watch) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || Ok(handle(Watch(borrow(jit)?.inner.watch())))) }
}

/// Loads a shared library, which runs its constructors, for modules that are added from now on. A
/// name with no directory is searched for as the OS does. The file may also be a linker script, or a
/// static archive, from which each later module takes the members that it needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_load_library(jit: *const Jit, path: *const c_char) -> *mut Error {
    // SAFETY: the header's rules, and the caller has asked for the library's code to run.
    guard(|| unsafe { Ok(borrow(jit)?.inner.load_library(file_path(path)?)?) })
}

/// Creates a compiler with the JIT's target and options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_compiler(jit: *const Jit, out: *mut *mut Compiler) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || Ok(handle(Compiler::new(borrow(jit)?.inner.compiler().clone())))) }
}

/// Describes the host. The keys are those of `orcjit_compiler_describe`, and "code_model",
/// "page_size", "llvm_version" and "builtins". The text lasts as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_describe(
    jit: *const Jit,
    key: *const c_char,
    out: *mut *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { produce(out, || borrow(jit)?.description.get(text("key", key)?)) }
}

/// Reads a counter. The keys are "modules" (how many are loaded), "reserved" (bytes of address space),
/// "committed" (bytes of the pages that modules have) and "used" (bytes of code and data in those pages).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_jit_stat(jit: *const Jit, key: *const c_char, out: *mut usize) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let orcjit::Stats { modules, reserved, committed, used, .. } = borrow(jit)?.inner.stats();
            let table =
                [("modules", modules), ("reserved", reserved), ("committed", committed), ("used", used)];
            find(&table, text("key", key)?).copied()
        })
    }
}
