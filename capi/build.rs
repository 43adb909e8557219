//! Names the library for the loader.

fn main() {
    let argument = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // Threads keep destructors that are in this library, so `dlclose` must not unmap it. With
        // `defs`, a system library that LLVM needs is missed now, and not at load time.
        Ok("linux") => "-Wl,-soname,liborcjit.so,-z,nodelete,-z,defs",
        Ok("macos") => "-Wl,-install_name,@rpath/liborcjit.dylib",
        _ => return,
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib={argument}");
}
