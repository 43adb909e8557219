//! A module that has been added.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::time::Duration;

use orcjit::JitModule;

use crate::boundary::{array, cleared, free, guard, handle, produce, required, text};
use crate::buffer::Buffer;
use crate::description::find;
use crate::error::{Error, Result, to_c};

/// Any function. Cast it to its real type to call it.
pub type Function = Option<unsafe extern "C" fn()>;

/// Code that is linked and in memory.
pub struct Module {
    inner: JitModule,
    name: CString,
}

impl Module {
    pub fn new(inner: JitModule) -> Self {
        Self { name: to_c(inner.name()), inner }
    }
}

/// # Safety
/// `module` is null, or a handle that lasts for `'a`.
pub unsafe fn borrow<'a>(module: *const Module) -> Result<&'a JitModule> {
    // SAFETY: the caller's promise.
    Ok(&required("module", unsafe { module.as_ref() })?.inner)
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

/// The name that the module was added under. It lasts as long as the handle. Null for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_name(module: *const Module) -> *const c_char {
    // SAFETY: the header's rules.
    unsafe { module.as_ref() }.map_or(ptr::null(), |module| module.name.as_ptr())
}

/// Finds a read-only section as it was linked, by the name that the object format gives it. On every
/// platform, ".llvm_stackmaps" finds LLVM's stack maps. If there is no such section, the call succeeds
/// with a null `out` and a `size` of 0. The bytes last as long as the handle.
///
/// A lazy module only has the sections that its IR puts variables in by name. A module with stack maps is
/// never lazy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_section(
    module: *const Module,
    name: *const c_char,
    out: *mut *const c_void,
    size: *mut usize,
) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        // Both results are cleared before either can fail the call.
        let (out, size) = (cleared("out", out), cleared("size", size));
        let (out, size) = (out?, size?);
        if let Some(section) = borrow(module)?.section(text("name", name)?) {
            (*out, *size) = (section.as_ptr().cast(), section.len());
        }
        Ok(())
    })
}

/// Gives one of the ways in which the module will not behave as an executable would, as text that names the
/// cause and the way round. `index` counts from 0. Past the last one, the call succeeds with a null `out`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_warning(
    module: *const Module,
    index: usize,
    out: *mut *mut Buffer,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let text = borrow(module)?.warnings().get(index).map(ToString::to_string);
            Ok(text.map_or(ptr::null_mut(), |text| handle(Buffer::new(text.into_bytes()))))
        })
    }
}

/// Reads a figure of what adding the module has taken. A lazy module's figures grow as lookups compile
/// more of it. The keys are:
/// - "read_ns", "prepare_ns", "optimize_ns", "generate_ns" and "link_ns": nanoseconds by the clock;
/// - "size": bytes of code and data in memory;
/// - "cached": 1 if the cache had all of the code, and otherwise 0;
/// - "llvm_functions": how many functions LLVM's code generator compiled, now or for the cache;
/// - "optimized_functions": how many functions of a tiered module have had their quick code replaced;
/// - "baseline_functions": how many functions the baseline code generator compiled;
/// - "fallback_" and a reason, as in "fallback_type": how many it left to LLVM for that reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_report(
    module: *const Module,
    key: *const c_char,
    out: *mut u64,
) -> *mut Error {
    let nanoseconds = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
    // SAFETY: the header's rules.
    unsafe {
        produce(out, || {
            let report = borrow(module)?.report();
            let fallbacks = Vec::from_iter(
                report.fallbacks().map(|(reason, count)| (format!("fallback_{reason}"), count as u64)),
            );
            let mut table = vec![
                ("read_ns", nanoseconds(report.read)),
                ("prepare_ns", nanoseconds(report.prepare)),
                ("optimize_ns", nanoseconds(report.optimize)),
                ("generate_ns", nanoseconds(report.generate)),
                ("link_ns", nanoseconds(report.link)),
                ("size", report.size as u64),
                ("cached", report.cached.into()),
                ("llvm_functions", report.llvm_functions as u64),
                ("optimized_functions", report.optimized_functions as u64),
                ("baseline_functions", report.baseline_functions as u64),
            ];
            table.extend(fallbacks.iter().map(|(key, count)| (key.as_str(), *count)));
            find(&table, text("key", key)?).copied()
        })
    }
}

/// Optimises `count` functions of a tiered module, and all of the module that they can reach, whether or not
/// they are hot. They are swapped in before this returns. A lazy module compiles them, and any other has
/// nothing left to do. After an error the quick code stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_optimize(
    module: *const Module,
    count: usize,
    names: *const *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules, by which `names` holds `count` strings.
    guard(|| unsafe {
        let names = array("names", names, count)?.iter().map(|&name| text("names", name));
        Ok(borrow(module)?.optimize(names.collect::<Result<Vec<_>>>()?)?)
    })
}

/// As `orcjit_module_optimize`, for every function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_optimize_all(module: *const Module) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| Ok(unsafe { borrow(module) }?.optimize_all()?))
}

/// Returns once the functions of a tiered module that are hot by now have been swapped in. Fails if a hot
/// function could not be optimised since the last call; it keeps its quick code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_module_wait_for_optimizer(module: *const Module) -> *mut Error {
    // SAFETY: the header's rules.
    guard(|| Ok(unsafe { borrow(module) }?.wait_for_optimizer()?))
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
