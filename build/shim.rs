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
        // clang-cl's preprocessor conforms already.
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
    for target in llvm.query("--targets-built")?.split_whitespace() {
        if matches!(target, "X86" | "AArch64") {
            build.define(&format!("ORCJIT_HAS_{}", target.to_uppercase()), None);
        }
    }

    build
        .files(["shim/units/ir.cpp", "shim/units/link.cpp"])
        .try_compile("orcjit_shim")
        .map_err(|e| llvm.advice(&format!("cannot compile its shim: {e}")))
}
