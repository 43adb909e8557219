//! Compiles the C++ in `shim/` with the flags that LLVM's headers need.

use crate::llvm::Llvm;

pub fn compile(llvm: &Llvm) -> Result<(), String> {
    let mut build = cc::Build::new();
    // Most of the shim is LLVM's inline code: slow unoptimised, and huge with debug info.
    build.cpp(true).std("c++17").opt_level(2).debug(false).warnings(true).extra_warnings(true);

    let include = llvm.query("--includedir")?;
    let rtti = matches!(llvm.query("--has-rtti")?.as_str(), "YES" | "ON");
    let compiler = build.try_get_compiler().map_err(|e| llvm.advice(&e.to_string()))?;
    if compiler.is_like_msvc() {
        build.flag(format!("/external:I{include}")).flag("/external:W0");
        build.flags(["/EHs-c-", "/permissive-", "/utf-8"]).flag(if rtti { "/GR" } else { "/GR-" });
        // LLVM's headers need a standard preprocessor, which cl.exe only has on request.
        if !compiler.is_like_clang_cl() {
            build.flags(["/Zc:preprocessor", "/Zc:__cplusplus"]);
        }
    } else {
        // As a system directory, /usr/include would come before the C++ library's own headers.
        if include != "/usr/include" {
            build.flag("-isystem").flag(&include);
        }
        build.flags(["-fno-exceptions", "-fvisibility=hidden"]).flag(if rtti {
            "-frtti"
        } else {
            "-fno-rtti"
        });
    }
    for define in llvm.query("--cppflags")?.split_whitespace().filter(|flag| flag.starts_with("-D")) {
        build.flag(define);
    }
    if llvm.query("--assertion-mode")? != "ON" {
        build.define("NDEBUG", None);
    }
    let targets = llvm.query("--targets-built")?;
    let has_target = |name| targets.split_whitespace().any(|target| target == name);
    if !has_target("X86") {
        println!("cargo::rustc-cfg=llvm_lacks_x86");
    }
    if has_target("AArch64") {
        build.define("ORCJIT_HAS_AARCH64", None);
    } else {
        println!("cargo::rustc-cfg=llvm_lacks_aarch64");
    }

    build
        .files(["shim/units/ir.cpp", "shim/units/link.cpp", "shim/units/decode.cpp"])
        .try_compile("orcjit_shim")
        .map_err(|e| llvm.advice(&format!("cannot compile its shim: {e}")))
}
