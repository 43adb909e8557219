//! Our two shortcuts must give exactly what LLVM's plain way gives, on the whole corpus.
//!
//! The direct copy of a user's module (`shim/ir/copy.cpp`) is compared with a round trip through bitcode,
//! and the reused code generator with a fresh one. Each shortcut declines a module with anything unusual
//! in it, as most C++ and Rust has somewhere. So each function is also tried in a module of its own.

use std::fs;
use std::path::PathBuf;

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::inkwell::llvm_sys::comdat::LLVMSetComdat;
use orcjit::inkwell::llvm_sys::core::*;
use orcjit::inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef, LLVMValueRef};
use orcjit::inkwell::module::{Linkage, Module};
use orcjit::inkwell::passes::PassBuilderOptions;
use orcjit::inkwell::targets::TargetMachine;
use orcjit::inkwell::values::AsValueRef;
use orcjit::{Compiler, Input, Jit};

use crate::Test;
use crate::needs::NATIVE;
use crate::support::{fixtures, peers};

pub const TESTS: &[Test] = &[
    test!(stored_ir_compiles_alike, NATIVE),
    #[cfg(target_os = "linux")]
    test!(c_and_cpp_compile_alike, NATIVE),
    #[cfg(target_os = "linux")]
    test!(rust_compiles_alike, NATIVE, crate::corpus::RUSTC),
    #[cfg(all(windows, target_arch = "x86_64"))]
    test!(c_cpp_and_rust_compile_alike, LINUX_CORPUS),
];

#[cfg(all(windows, target_arch = "x86_64"))]
const LINUX_CORPUS: crate::Need =
    crate::Need::Probe("linux-corpus", "the IR that scripts/windows-programs writes on Linux", || {
        std::env::var_os("ORCJIT_WINDOWS_PROGRAMS")
            .is_some_and(|folder| PathBuf::from(folder).join("corpus").is_dir())
    });

const X86_64_LINUX: &str = "x86_64-unknown-linux-gnu";

unsafe extern "C" {
    /// The public API does not tell whether a module was copied directly, so the test asks the shim.
    fn orcjit_shim_copy(module: LLVMModuleRef, context: LLVMContextRef, discard_tbaa: bool) -> LLVMModuleRef;
}

fn through_bitcode<'c>(module: &Module<'_>, context: &'c Context) -> Module<'c> {
    Module::parse_bitcode_from_buffer(&module.write_bitcode_to_memory(), context).unwrap()
}

/// The module's text, without the comments that give its name and each block's predecessors. Those are in
/// the order of their uses, which neither way of copying keeps.
fn printed(module: &Module<'_>) -> Vec<String> {
    let text = module.print_to_string().to_string();
    let lines = text.lines().filter(|line| !line.starts_with("; ModuleID"));
    lines.map(|line| line.split("; preds").next().unwrap().trim_end().to_owned()).collect()
}

/// Compares the IR of a direct copy with that of a round trip. Returns false if the copy was declined.
fn compare_copies(name: &str, module: &Module<'_>) -> bool {
    let [direct, plain] = [(); 2].map(|()| Context::create());
    let before = printed(module);
    // SAFETY: the module is valid, the contexts are live, and the copy is ours to own.
    let copy = unsafe {
        LLVMContextSetDiscardValueNames(plain.raw(), 1);
        let copy = orcjit_shim_copy(module.as_mut_ptr(), direct.raw(), false);
        (!copy.is_null()).then(|| Module::new(copy))
    };
    assert_eq!(printed(module), before, "{name}: copying changed the original");
    let Some(copy) = copy else { return false };
    copy.set_data_layout(&module.get_data_layout());
    copy.verify().unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(printed(&copy), printed(&through_bitcode(module, &plain)), "{name}");
    true
}

/// A module in which only the function with this index has a body.
fn only_function<'c>(whole: &Module<'c>, index: usize, machine: &TargetMachine) -> Module<'c> {
    type Next = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;
    let part = whole.clone();
    part.strip_debug_info();
    let functions = part.get_functions().map(|function| function.as_global_value());
    for (position, global) in functions.chain(part.get_globals()).enumerate().collect::<Vec<_>>() {
        let raw = global.as_value_ref();
        // SAFETY: the global is a live function or variable. Nothing refers to a list such as
        // `llvm.global_ctors`, and its handle is not used after it is deleted.
        unsafe {
            LLVMSetComdat(raw, std::ptr::null_mut());
            match global.get_linkage() {
                _ if global.is_declaration() => {}
                Linkage::Appending => LLVMDeleteGlobal(raw),
                _ if position == index => global.set_linkage(Linkage::External),
                _ if LLVMIsAFunction(raw).is_null() => global.set_linkage(Linkage::Internal),
                _ => global.set_linkage(Linkage::AvailableExternally),
            }
        }
    }
    // An alias or an ifunc must refer to a definition. So its users get its operand instead, and it becomes
    // internal, which lets `globaldce` delete it.
    // SAFETY: the module is live, and each alias and ifunc has one operand, which is a pointer as it is.
    unsafe {
        let aliases = (LLVMGetFirstGlobalAlias(part.as_mut_ptr()), LLVMGetNextGlobalAlias as Next);
        let ifuncs = (LLVMGetFirstGlobalIFunc(part.as_mut_ptr()), LLVMGetNextGlobalIFunc as Next);
        for (mut global, next) in [aliases, ifuncs] {
            while !global.is_null() {
                LLVMReplaceAllUsesWith(global, LLVMGetOperand(global, 0));
                LLVMSetLinkage(global, Linkage::Internal.into());
                global = next(global);
            }
        }
    }
    part.run_passes("elim-avail-extern,globaldce", machine, PassBuilderOptions::create()).unwrap();
    part.verify().unwrap();
    part
}

/// Compiles `module` in the plain way, and with each shortcut.
fn compare_objects(name: &str, module: &Module<'_>, fresh: &Compiler, reused: &Compiler) {
    let bitcode = module.write_bitcode_to_memory();
    let as_bitcode = || Input::ir(name, bitcode.as_slice());
    let expected = fresh.object(as_bitcode()).unwrap();
    assert!(
        reused.object(as_bitcode()).unwrap() == expected,
        "{name}: the reused generator's object differs"
    );
    assert!(reused.object(Input::module(module)).unwrap() == expected, "{name}: the copy's object differs");
}

fn compare(triple: &str, programs: impl IntoIterator<Item = (PathBuf, String)>) {
    let compiler = |level| Jit::builder().opt_level(level).build_compiler_for(triple).unwrap();
    let reused = [OptimizationLevel::None, OptimizationLevel::Default].map(|level| (level, compiler(level)));
    let machine = reused[0].1.target_machine().unwrap();
    let (mut tried, mut copied) = (0, 0);
    let mut check = |name: &str, module: &Module<'_>| {
        tried += 1;
        copied += usize::from(compare_copies(name, module));
        reused.iter().for_each(|(level, reused)| compare_objects(name, module, &compiler(*level), reused));
    };
    for (path, ir) in programs {
        let context = Context::create();
        let whole = peers::parse(&context, &ir);
        check(&path.to_string_lossy(), &whole);
        let functions = whole.get_functions().enumerate();
        let defined: Vec<_> = functions.filter(|(_, function)| function.count_basic_blocks() > 0).collect();
        for (index, function) in defined.iter().filter(|_| defined.len() > 1) {
            let name = format!("{} {:?}", path.display(), function.get_name());
            let part = only_function(&whole, *index, &machine);
            // A function that has lost its body keeps its personality's slot, until it is read anew.
            check(&name, &through_bitcode(&part, &Context::create()));
        }
    }
    println!("{copied} of {tried} modules were copied directly");
    assert!(copied * 4 >= tried, "too few modules were copied directly for this to test much");
}

fn read_all(folder: &str) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    fixtures(folder, "ll").into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

fn stored_ir_compiles_alike() {
    compare(X86_64_LINUX, ["corpus", "corpus/tinygrad", "../benches/kernels"].into_iter().flat_map(read_all));
}

#[cfg(target_os = "linux")]
fn compare_for_host(programs: Vec<crate::support::corpus::Program>) {
    let host = Jit::builder().build_compiler().unwrap();
    compare(
        host.target().triple(),
        programs.iter().map(|program| (program.path.clone(), program.ir().to_owned())),
    );
}

#[cfg(target_os = "linux")]
fn c_and_cpp_compile_alike() {
    compare_for_host(crate::support::corpus::c_and_cpp());
}

#[cfg(target_os = "linux")]
fn rust_compiles_alike() {
    compare_for_host(crate::support::corpus::rust());
}

/// The programs need Linux's headers, so `scripts/windows-programs` has turned them into IR for Linux.
#[cfg(all(windows, target_arch = "x86_64"))]
fn c_cpp_and_rust_compile_alike() {
    compare(X86_64_LINUX, read_all(&(std::env::var("ORCJIT_WINDOWS_PROGRAMS").unwrap() + "/corpus")));
}
