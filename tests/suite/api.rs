//! Inputs, signatures, errors and the lifetimes of handles.

use std::ptr::NonNull;
use std::thread;

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::{Error, Function, Input, Jit, JitModule};

use crate::support::peers::parse;
use crate::{call, constant, message};

#[test]
fn handles_can_be_shared_and_stored() {
    fn check<T: Send + Sync + 'static>() {}
    check::<(Jit, JitModule, Function<unsafe extern "C" fn(*mut u8)>, Error)>();

    let jit = Jit::new().unwrap();
    let module = jit.add_ir("f", constant("f", 7)).unwrap();
    let function = module.function::<unsafe extern "C" fn() -> i64>("f").unwrap();
    drop((jit, module));
    // SAFETY: the function only returns, and its handle keeps it loaded.
    let twice = move || unsafe { function.clone().call() + function.as_raw()() };
    assert_eq!(thread::spawn(twice).join().unwrap(), 14);
}

#[test]
fn every_kind_of_input_gives_the_same_function() {
    let (jit, ir, folder) = (Jit::new().unwrap(), constant("f", 42), tempfile::tempdir().unwrap());
    let object = jit.compiler().object(Input::ir("f", &ir)).unwrap();
    let context = Context::create();
    let built = parse(&context, &ir);
    let (before, bitcode) = (built.to_string(), folder.path().join("f.bc"));
    assert!(built.write_bitcode_to_path(&bitcode));
    let mut modules = vec![
        jit.add_module(&built),
        jit.add_ir("f", std::fs::read(&bitcode).unwrap()),
        jit.add_object("f", &object),
        jit.add_file(&bitcode),
    ];
    assert_eq!(built.to_string(), before);
    drop(built);
    drop(context);
    for (name, bytes) in [("f.ll", ir.as_bytes()), ("f.o", &object)] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        modules.push(jit.add_file(folder.path().join(name)));
    }
    assert_eq!(modules.into_iter().map(|module| call(&module.unwrap(), "f")).collect::<Vec<_>>(), [42; 6]);
}

#[test]
fn a_signature_that_differs_is_refused_with_both() {
    let ir = "@data = global i32 0
        @alias = alias i32 (i32, ptr), ptr @f
        define i32 @f(i32 %a, ptr %b) { ret i32 %a }
        define fastcc void @fast() { ret void }
        define void @variadic(ptr %format, ...) { ret void }
        define void @copy(ptr byval(i64) %p) { ret void }
        define void @signed(i8 signext %x) { ret void }";
    let module = Jit::new().unwrap().add_ir("m", ir).unwrap();
    assert!(module.function::<unsafe extern "C-unwind" fn(u32, Option<NonNull<u8>>) -> u32>("alias").is_ok());
    assert!(module.function::<unsafe extern "C" fn(i8)>("signed").is_ok());
    assert_eq!(
        message(module.function::<unsafe extern "C" fn(i64, *mut u8) -> f32>("f")),
        "`f` is defined as `i32 (i32, ptr)`, but was requested as `float (i64, ptr)`"
    );
    let refusals = [
        (message(module.function::<unsafe extern "C" fn(i32) -> i32>("alias")), "i32 (i32, ptr)"),
        (message(module.function::<unsafe extern "C" fn()>("data")), "defined as `data`"),
        (message(module.function::<unsafe extern "C" fn()>("fast")), "fastcc"),
        (message(module.function::<unsafe extern "C" fn(*const u8)>("variadic")), "..."),
        (message(module.function::<unsafe extern "C" fn(*const u8)>("copy")), "byval"),
        (message(module.function::<unsafe extern "C" fn(u8)>("signed")), "signext"),
        (message(module.function::<unsafe extern "C" fn()>("fsat")), "did you mean `fast`"),
    ];
    for (message, cause) in refusals {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_i1_result_is_a_valid_bool() {
    let module = Jit::new()
        .unwrap()
        .add_ir("m", "define i1 @odd(i32 %x) { %b = trunc i32 %x to i1  ret i1 %b }")
        .unwrap();
    let odd = module.function_unchecked::<unsafe extern "C" fn(i32) -> u8>("odd").unwrap();
    // SAFETY: the function only computes, and a byte may hold anything.
    assert_eq!(unsafe { [odd.call(6), odd.call(7)] }, [0, 1]);
}

#[test]
fn errors_name_their_cause_and_leave_the_jit_usable() {
    let jit = Jit::new().unwrap();
    let other =
        if cfg!(target_arch = "x86_64") { "aarch64-unknown-linux-gnu" } else { "x86_64-unknown-linux-gnu" };
    let cases = [
        (
            "define void @f() {\n  rett void\n}",
            "bad.ll:2:3: expected instruction opcode\n    rett void\n    ^".to_owned(),
        ),
        (
            "define i32 @f() { %a = add i32 %b, 1  %b = add i32 %a, 1  ret i32 %a }",
            "in function `f`: Instruction does not dominate".into(),
        ),
        (
            "declare void @b()  @a = external global i8  @p = global [2 x ptr] [ptr @b, ptr @a]",
            "uses `a`, `b`, which nothing defines".into(),
        ),
        (
            &format!("target triple = \"{other}\""),
            format!("is for {other}, but the target is {}", jit.target().triple()),
        ),
    ];
    for (ir, cause) in cases {
        let message = message(jit.add_ir("bad.ll", ir));
        assert!(message.contains(&cause), "{message}");
        assert_eq!(call(&jit.add_ir("good", constant("f", 1)).unwrap(), "f"), 1);
    }
    assert!(matches!(jit.add_file("no such file.ll"), Err(Error::Io { .. })));
    assert!(message(jit.add_all([])).contains("no input"));
    assert!(message(Jit::builder().passes("no-such-pass").build()).contains("no-such-pass"));
    assert_eq!(jit.stats().modules, 0);
}

#[test]
fn levels_and_passes_shape_the_code() {
    let ir = "define internal i64 @helper() { ret i64 3 }  define i64 @f() { %r = call i64 @helper()  ret i64 %r }";
    let inlines = |builder: orcjit::JitBuilder| {
        !builder.build_compiler().unwrap().assembly(Input::ir("f", ir)).unwrap().contains("helper")
    };
    let none = Jit::builder().opt_level(OptimizationLevel::None);
    assert_eq!(
        [Jit::builder(), none.clone(), Jit::builder().passes(""), none.passes("cgscc(inline),globaldce")]
            .map(inlines),
        [true, false, false, true]
    );
}

#[test]
fn a_module_with_nothing_in_it_links() {
    let jit = Jit::new().unwrap();
    let modules = ["; nothing", "@empty = global [0 x i8] zeroinitializer", "declare void @unused()"]
        .map(|ir| jit.add_ir("m", ir).unwrap());
    assert_eq!(jit.stats().modules, modules.len());
    drop(modules);
    assert_eq!(jit.stats().committed, 0);
}

#[test]
fn stack_probes_need_no_runtime() {
    let jit = Jit::builder().passes("").build().unwrap();
    for probe in ["__zig_probe_stack", "__rust_probestack", "inline-asm"] {
        let ir = |attribute: &str| {
            format!(
                "define i64 @f() {attribute} {{
                   %frame = alloca [100000 x i8]  store volatile i64 7, ptr %frame
                   %r = load volatile i64, ptr %frame  ret i64 %r }}"
            )
        };
        let probed = ir(&format!(r#""probe-stack"="{probe}""#));
        assert_eq!(call(&jit.add_ir("m", &probed).unwrap(), "f"), 7);
        let [with, without] =
            [probed, ir("")].map(|ir| jit.compiler().assembly(Input::ir("m", &ir)).unwrap());
        assert!(if cfg!(windows) { with.contains("__chkstk") } else { with != without }, "{with}");
    }
}

#[test]
fn alignment_above_a_page_is_kept() {
    let jit = Jit::new().unwrap();
    for alignment in [1 << 13, 1 << 17, 1 << 21] {
        // COFF cannot express more.
        let alignment = if cfg!(windows) { 1 << 13 } else { alignment };
        let ir = format!(
            "@v = global i8 1, align {alignment}  @c = constant i8 2, align {alignment}  define i64 @f() align {alignment} {{ ret i64 3 }}"
        );
        let modules = [0, 1].map(|_| jit.add_ir("m", &ir).unwrap());
        for module in &modules {
            assert_eq!(["v", "c", "f"].map(|name| module.address(name).unwrap() % alignment), [0; 3]);
            assert_eq!(call(module, "f"), 3);
        }
    }
}
