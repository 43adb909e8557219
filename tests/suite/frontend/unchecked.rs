//! Modules that are given away, and compiled without a check or a copy.

use std::cell::Cell;
use std::ffi::c_void;

use orcjit::inkwell::context::Context;
use orcjit::inkwell::llvm_sys::core::*;
use orcjit::inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use orcjit::inkwell::values::BasicValue;
use orcjit::{Error, Input, Jit};

use super::eager_and_lazy;
use crate::compile_process::apart;
use crate::support::modules::quick;
use crate::support::{passes_in_child, peers};
use crate::{call, constant, forward, message};

fn unchecked<'c>(context: &'c Context, ir: &str) -> Input<'c> {
    // SAFETY: the tests' IR is valid, nothing else holds the module, and each input is dropped before its
    // context.
    unsafe { Input::unchecked(peers::parse(context, ir)) }
}

/// The checks refuse the type, although it is in dead code that LLVM can compile.
const REFUSED: &str = "define i64 @f() { ret i64 5
    dead: %wide = load i70000, ptr null  unreachable }";

#[test]
fn no_option_brings_the_checks_back() {
    let (context, cache, dump) =
        (Context::create(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let builders = [
        Jit::builder(),
        quick(),
        quick().cache_dir(cache.path()),
        quick().dump_dir(dump.path()),
        Jit::builder().threads(2),
        apart(),
    ];
    let tiered = Jit::builder().tiered(true).build().unwrap();
    for jit in builders.into_iter().flat_map(eager_and_lazy).chain([tiered]) {
        // A module that names a section's bounds cannot be split, so a lazy JIT reads it twice.
        for ir in [REFUSED.to_owned(), format!("@__start_mine = global i8 0\n{REFUSED}")] {
            assert_eq!(call(&jit.add_all([unchecked(&context, &ir)]).unwrap(), "f"), 5);
            // Nor does a checked module get what the cache has of an unchecked one.
            let checked = jit.add_module(&peers::parse(&context, &ir)).and_then(|module| module.address("f"));
            assert!(message(checked).contains("the width of an integer"));
        }
    }
}

#[test]
fn the_cache_serves_an_unchecked_module() {
    let (context, cache) = (Context::create(), tempfile::tempdir().unwrap());
    let jit = quick().cache_dir(cache.path()).build().unwrap();
    let was_cached = |()| jit.add_all([unchecked(&context, &constant("f", 1))]).unwrap().report().cached;
    assert_eq!([(); 2].map(was_cached), [false, true]);
}

#[test]
fn it_is_adapted_as_a_checked_module_is() {
    let ir = r#"@far = external hidden global i64
        define linkonce i1 @f(i8 %x) nounwind "target-cpu"="generic" {
          %value = load i64, ptr @far  %is_zero = icmp eq i64 %value, 0  ret i1 %is_zero }"#;
    let context = Context::create();
    for builder in [quick(), Jit::builder()] {
        let jit = builder.build().unwrap();
        let (compiler, module) = (jit.compiler(), peers::parse(&context, ir));
        assert!(
            compiler.object(unchecked(&context, ir)).unwrap()
                == compiler.object(Input::module(&module)).unwrap()
        );
        assert_eq!(
            compiler.assembly(unchecked(&context, ir)).unwrap(),
            compiler.assembly(Input::module(&module)).unwrap()
        );

        jit.define_data("far", &0_i64).unwrap();
        let module = jit.add_all([unchecked(&context, ir)]).unwrap();
        assert!(matches!(module.function::<unsafe extern "C" fn()>("f"), Err(Error::Signature { .. })));
        let foreign = jit.add_all([unchecked(&context, "target triple = \"mips\"")]);
        assert!(matches!(foreign, Err(Error::WrongTarget { .. })));
    }
}

#[test]
fn it_can_be_a_runtime_library_and_be_compiled_again_for_one() {
    let context = Context::create();
    for jit in eager_and_lazy(Jit::builder()) {
        let library = constant("seven", 7)
            + "define i64 @eight() { %n = call i64 @seven()  %m = add i64 %n, 1  ret i64 %m }";
        jit.add_inlinable(unchecked(&context, &library)).unwrap();
        // The first try assumes that `seven` is the library's.
        let caller = forward("f", "seven") + &forward("g", "eight");
        let module =
            jit.add_all([unchecked(&context, &caller), unchecked(&context, &constant("seven", 1))]).unwrap();
        assert_eq!(["f", "g"].map(|name| call(&module, name)), [1, 8]);
        let newer = jit.add_all([unchecked(&context, &caller)]).unwrap();
        assert_eq!(["f", "g"].map(|name| call(&newer, name)), [1, 8]);
    }
}

extern "C" fn count(_: LLVMDiagnosticInfoRef, calls: *mut c_void) {
    // SAFETY: `watch` passes a cell that outlives the context.
    unsafe { &*calls.cast::<Cell<u32>>() }.update(|calls| calls + 1);
}

/// Gives the context a handler, and returns a test of whether it has its own settings and no diagnostic.
fn watch(context: &Context) -> impl Fn() -> bool {
    let calls: &Cell<u32> = Box::leak(Box::default());
    let pointer = std::ptr::from_ref(calls).cast_mut().cast();
    // SAFETY: the context is live, and the cell is never freed.
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(count), pointer) };
    // SAFETY: the closure borrows the context.
    move || unsafe {
        LLVMContextGetDiagnosticContext(context.raw()) == pointer
            && LLVMContextShouldDiscardValueNames(context.raw()) == 0
            && calls.get() == 0
    }
}

#[test]
fn the_context_keeps_its_settings_and_none_of_the_module() {
    let context = Context::create();
    let is_as_before = watch(&context);
    // A module that is left in the context still uses this constant.
    let marker = context.const_struct(&[context.i64_type().const_int(12345, false).into()], false);
    let ir = "@marked = global { i64 } { i64 12345 }\n".to_owned() + &constant("f", 1);
    let input = unchecked(&context, &ir);
    assert!(marker.get_first_use().is_some());
    drop(input);
    assert!(marker.get_first_use().is_none());

    let bad_assembly = ir.clone() + r#"define void @g() { call void asm "nosuch", ""()  ret void }"#;
    for jit in eager_and_lazy(quick()) {
        let module =
            jit.add_all([unchecked(&context, &ir), unchecked(&context, &forward("g", "f"))]).unwrap();
        assert_eq!(call(&module, "g"), 1);
        let failed = jit.add_all([unchecked(&context, &bad_assembly)]).and_then(|module| module.address("g"));
        assert!(matches!(failed, Err(Error::Compile { .. })), "{failed:?}");
        assert!(is_as_before() && marker.get_first_use().is_none());
    }
}

/// `tests/input/uncompilable.rs` has the control: stock LLVM ends the process on this intrinsic.
#[test]
fn a_fatal_error_leaves_a_context_that_can_be_dropped() {
    passes_in_child("fatal", || {
        for builder in [quick(), Jit::builder()] {
            let (context, jit) = (Context::create(), builder.build().unwrap());
            let is_as_before = watch(&context);
            let ir = "define void @f() { call void @llvm.set.loop.iterations.i32(i32 1)  ret void }";
            assert!(message(jit.add_all([unchecked(&context, ir)])).contains("Cannot select"));
            assert!(is_as_before());
            drop(is_as_before);
            drop(context);
            assert_eq!(call(&jit.add_ir("next", constant("f", 1)).unwrap(), "f"), 1);
        }
    });
}
