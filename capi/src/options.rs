//! Options, through setters.

use std::ffi::c_char;
use std::mem;
use std::time::Duration;

use orcjit::{FpContract, JitBuilder};

use crate::boundary::{file_path, free, guard, handle, required, text};
use crate::error::{Error, ORCJIT_ERROR_OPTION, Result};

/// Options for a JIT or a compiler. Most values are checked when one of those is created.
pub struct Options(JitBuilder);

impl Options {
    pub fn builder(options: Option<&Self>) -> JitBuilder {
        options.map(|options| options.0.clone()).unwrap_or_default()
    }
}

/// Applies one of the builder's methods, unless its argument is an error.
///
/// # Safety
/// `options` is null, or a live handle that no other thread is using.
unsafe fn set<T>(
    options: *mut Options,
    setter: impl FnOnce(JitBuilder, T) -> JitBuilder,
    value: impl FnOnce() -> Result<T>,
) -> *mut Error {
    guard(|| {
        // SAFETY: the caller's promise.
        let (options, value) = (required("options", unsafe { options.as_mut() })?, value()?);
        options.0 = setter(mem::take(&mut options.0), value);
        Ok(())
    })
}

pub fn checked_level(level: u32) -> Result<u32> {
    if level > 3 {
        let message = format!("cannot use level `{level}`: the levels are 0 to 3");
        return Err(Error::new(ORCJIT_ERROR_OPTION, &message));
    }
    Ok(level)
}

fn fp_contract(mode: &str) -> Result<FpContract> {
    match mode {
        "off" => Ok(FpContract::Off),
        "on" => Ok(FpContract::On),
        "fast" => Ok(FpContract::Fast),
        _ => {
            let message = format!("cannot use fp_contract `{mode}`: the modes are off, on and fast");
            Err(Error::new(ORCJIT_ERROR_OPTION, &message))
        }
    }
}

/// The default options, which are right for this host. Never null.
#[unsafe(no_mangle)]
pub extern "C" fn orcjit_options_new() -> *mut Options {
    handle(Options(JitBuilder::default()))
}

/// Frees options. What was created from them is not affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_free(options: *mut Options) {
    // SAFETY: the header's rules.
    unsafe { free(options) }
}

/// The CPU to compile for, by LLVM's name for it, in place of the host's. A JIT leaves out those
/// of its features that the host lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_cpu(options: *mut Options, cpu: *const c_char) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::cpu, || text("cpu", cpu)) }
}

/// Features to turn on or off on top of the CPU's, such as "+avx2,-fma". A JIT refuses one that
/// the host lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_features(
    options: *mut Options,
    features: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::features, || text("features", features)) }
}

/// The level of both the IR passes and code generation, from 0 to 3. It is 2 unless set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_opt_level(options: *mut Options, level: u32) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::opt_level, || checked_level(level)) }
}

/// Replaces the IR passes with a pipeline in the syntax of `opt -passes`. "" runs none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_passes(
    options: *mut Options,
    passes: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::passes, || text("passes", passes)) }
}

/// How many bytes of modules one slab holds. A slab reserves three times that much address space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_slab_size(options: *mut Options, bytes: usize) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::slab_size, || Ok(bytes)) }
}

/// Keeps modules from linking to each other's symbols.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_isolate_modules(
    options: *mut Options,
    isolate: bool,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::isolate_modules, || Ok(isolate)) }
}

/// Makes a weak, linkonce or common definition give way to one of the same name that the module would
/// import, as a dynamic linker does. Otherwise each module keeps its own. A hidden one never gives way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_share_weak(options: *mut Options, share: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::share_weak, || Ok(share)) }
}

/// Keeps code off AArch64's x18 on Linux too. On Apple and Windows that register is always reserved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_reserve_x18(options: *mut Options, reserve: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::reserve_x18, || Ok(reserve)) }
}

/// Compiles a function, and all that it can reach, when it is first looked up or linked to. A
/// function that cannot be compiled then fails its lookup.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_lazy(options: *mut Options, lazy: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::lazy, || Ok(lazy)) }
}

/// Makes a module callable as soon as it has been compiled unoptimised. A background thread then optimises
/// the functions that turn out to be hot, and swaps them in. No address changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_tiered(options: *mut Options, tiered: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::tiered, || Ok(tiered)) }
}

/// Compiles with orcjit's own code generator, which takes a small part of LLVM's time, and leaves the functions
/// that it does not know to LLVM. It implies level 0. A tiered JIT keeps its level, and uses this generator for
/// its first tier unless this is set to false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_baseline(options: *mut Options, baseline: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::baseline, || Ok(baseline)) }
}

/// How many calls and loop iterations make a small function of a tiered module hot: 1,000 unless set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_tier_threshold(options: *mut Options, count: u32) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::tier_threshold, || Ok(count)) }
}

/// How many threads may compile one module, the caller's included: 1 unless set, and 0 means one for each
/// core.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_threads(options: *mut Options, count: usize) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::threads, || Ok(count)) }
}

/// Lets loops over `exp`, `sin` and their kin call this system's vector routines, whose last bits may differ.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_vector_math(options: *mut Options, allow: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::vector_math, || Ok(allow)) }
}

/// Whether a multiplication and an addition may fuse: "off" (never), "on" (where the IR allows it, which is
/// the default) or "fast" (wherever they can).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_fp_contract(
    options: *mut Options,
    mode: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::fp_contract, || fp_contract(text("mode", mode)?)) }
}

/// Keeps compiled objects in this folder, which processes can share and which is made if need be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_cache_dir(
    options: *mut Options,
    path: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::cache_dir, || file_path(path)) }
}

/// How many bytes the cache may take: 1 GiB unless set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_cache_size(options: *mut Options, bytes: u64) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::cache_size, || Ok(bytes)) }
}

/// Keeps the IR's debug info, which is otherwise dropped, and on Linux shows modules to gdb.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_debug_info(options: *mut Options, keep: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::debug_info, || Ok(keep)) }
}

/// On Linux, lists functions in /tmp/perf-PID.map, so that perf can name them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_perf_map(options: *mut Options, write: bool) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::perf_map, || Ok(write)) }
}

/// Writes the optimised IR, the assembly and the object of each module to this folder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_dump_dir(
    options: *mut Options,
    path: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::dump_dir, || file_path(path)) }
}

/// Reads, verifies, optimises and generates code in a child process, so that a crash of LLVM becomes an
/// error. `path` is the `orcjit` command of this same version, or a program that calls
/// `orcjit_serve_compile_process`. A bare name is searched for in PATH.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_compile_process(
    options: *mut Options,
    path: *const c_char,
) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::compile_process, || file_path(path)) }
}

/// Fails any one compile that takes longer than this by the clock. The limit needs a compile process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_time_limit(options: *mut Options, seconds: f64) -> *mut Error {
    let checked = || {
        Duration::try_from_secs_f64(seconds).map_err(|reason| {
            Error::new(ORCJIT_ERROR_OPTION, &format!("cannot use time limit `{seconds}`: {reason}"))
        })
    };
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::time_limit, checked) }
}

/// Fails a compile during which the compile process has more than this many bytes resident, LLVM's own
/// code included. The limit needs a compile process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn orcjit_options_set_memory_limit(options: *mut Options, bytes: u64) -> *mut Error {
    // SAFETY: the header's rules.
    unsafe { set(options, JitBuilder::memory_limit, || Ok(bytes)) }
}
