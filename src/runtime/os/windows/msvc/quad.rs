//! The helpers for `fp128`, which compiler-rt leaves out when it is built for MSVC.
//!
//! Rust's runtime has them, but Windows's convention for the type depends on the LLVM that compiled
//! the code: arguments go by address since LLVM 21, and results since LLVM 23. So each helper is an
//! adapter, which our LLVM compiles with its own convention, and which spells out rustc's.

use std::mem::transmute;

use crate::runtime::os::soft_float;

/// The prefix by which an adapter names Rust's version of a helper.
pub(super) const RUST_PREFIX: &str = "__orcjit_rust";

/// A helper's result and parameters. An `i128` is passed by address, and returned in xmm0.
fn signature(name: &str) -> Option<(&'static str, &'static [&'static str])> {
    Some(match name.strip_prefix("__")? {
        "addtf3" | "subtf3" | "multf3" | "divtf3" => ("fp128", &["fp128", "fp128"]),
        "eqtf2" | "netf2" | "lttf2" | "letf2" | "gttf2" | "getf2" | "unordtf2" => {
            ("i32", &["fp128", "fp128"])
        }
        "powitf2" => ("fp128", &["fp128", "i32"]),
        "extendhftf2" => ("fp128", &["half"]),
        "extendsftf2" => ("fp128", &["float"]),
        "extenddftf2" => ("fp128", &["double"]),
        "floatsitf" | "floatunsitf" => ("fp128", &["i32"]),
        "floatditf" | "floatunditf" => ("fp128", &["i64"]),
        "floattitf" | "floatuntitf" => ("fp128", &["ptr"]),
        "trunctfhf2" => ("half", &["fp128"]),
        "trunctfsf2" => ("float", &["fp128"]),
        "trunctfdf2" => ("double", &["fp128"]),
        "fixtfsi" | "fixunstfsi" => ("i32", &["fp128"]),
        "fixtfdi" | "fixunstfdi" => ("i64", &["fp128"]),
        "fixtfti" | "fixunstfti" => ("<2 x i64>", &["fp128"]),
        _ => return None,
    })
}

pub(super) fn companion(name: &str) -> Option<String> {
    if name == "__extendxftf2" {
        return option_env!("ORCJIT_BUILTINS_RETURN_FP128_IN_XMM0").map(|_| FROM_X87.into());
    }
    adapter(name, rust_returns_in_memory)
}

/// Whether Rust's helpers return an `fp128` in memory. One is called to find out, since the convention is
/// that of whichever LLVM built Rust's runtime.
fn rust_returns_in_memory() -> bool {
    let helper = soft_float::find(b"__floatsitf").expect("it is one of the helpers");
    let mut result = 0;
    // SAFETY: a helper that returns in memory has this signature. One that returns in xmm0 converts
    // the pointer's low bits instead, and touches no memory.
    unsafe { transmute::<usize, extern "C" fn(&mut u128, i32)>(helper)(&mut result, 1) };
    result != 0
}

/// The IR of the adapter for the helper `name`. `returns_in_memory` tells the convention of Rust's runtime.
pub(crate) fn adapter(name: &str, returns_in_memory: fn() -> bool) -> Option<String> {
    let (result, types) = signature(name)?;
    let (mut parameters, mut arguments, mut spills) = (Vec::new(), Vec::new(), String::new());
    for (n, &ty) in types.iter().enumerate() {
        parameters.push(format!("{ty} %x{n}"));
        if ty == "fp128" {
            spills += &format!("%p{n} = alloca fp128, align 16  store fp128 %x{n}, ptr %p{n}\n");
            arguments.push(format!("ptr %p{n}"));
        } else {
            arguments.push(format!("{ty} %x{n}"));
        }
    }
    let (parameters, arguments) = (parameters.join(", "), arguments.join(", "));
    let call = match result {
        "fp128" if returns_in_memory() => format!(
            "%out = alloca fp128, align 16
             call void @{RUST_PREFIX}{name}(ptr %out, {arguments})
             %result = load fp128, ptr %out"
        ),
        "fp128" => format!(
            "%bits = call <2 x i64> @{RUST_PREFIX}{name}({arguments})
             %result = bitcast <2 x i64> %bits to fp128"
        ),
        _ => format!("%result = call {result} @{RUST_PREFIX}{name}({arguments})"),
    };
    Some(format!(
        "declare void @{RUST_PREFIX}{name}()
         define weak hidden {result} @{name}({parameters}) {{ {spills} {call}  ret {result} %result }}"
    ))
}

/// The adapter for `__extendxftf2`. Rust has no x87 type, so that helper is compiler-rt's, if it was
/// built for MinGW. The adapter joins a compiler-rt from before LLVM 23 to a newer code generator.
const FROM_X87: &str = "
    declare <2 x i64> @__orcjit_unadapted__extendxftf2(ptr)
    define weak hidden ptr @__extendxftf2(ptr %result, ptr %x) {
      %value = call <2 x i64> @__orcjit_unadapted__extendxftf2(ptr %x)
      store <2 x i64> %value, ptr %result, align 1
      ret ptr %result
    }";
