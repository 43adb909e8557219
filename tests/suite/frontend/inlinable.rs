//! Runtime libraries that later modules inline.

use orcjit::{Error, Input, Jit, JitModule};

use super::eager_and_lazy;
use crate::{call, constant, forward, message, padding, start};

/// `where` gives the address of a label in itself, so a caller can tell whether it was inlined.
const RUNTIME: &str = r#"
    @count = internal global i64 0
    @public = global i64 100
    @mine = internal thread_local global i64 0
    declare ptr @llvm.returnaddress(i32)
    define internal i64 @bump() { %n = load i64, ptr @count  %m = add i64 %n, 1  store i64 %m, ptr @count  ret i64 %m }
    define i64 @next() { %n = call i64 @bump()  ret i64 %n }
    define i64 @next_called() noinline { %n = call i64 @bump()  ret i64 %n }
    define i64 @next_mine() { %n = load i64, ptr @mine  %m = add i64 %n, 1  store i64 %m, ptr @mine  ret i64 %m }
    define i64 @get() { %n = load i64, ptr @public  ret i64 %n }
    define i64 @seven() { ret i64 7 }
    define i64 @eight() { %n = call i64 @seven()  %m = add i64 %n, 1  ret i64 %m }"#;

fn with_library(jit: Jit, ir: &str) -> Jit {
    jit.add_inlinable(Input::ir("runtime", ir)).unwrap();
    jit
}

fn jits(ir: &str) -> [Jit; 2] {
    eager_and_lazy(Jit::builder()).map(|jit| with_library(jit, ir))
}

fn caller(jit: &Jit, callee: &str) -> JitModule {
    jit.add_ir("caller", forward("f", callee)).unwrap()
}

/// How many of the library's functions have been compiled, after compiling `@seven` to find the library.
fn compiled_of_library(jit: &Jit) -> usize {
    jit.symbol_at(jit.address("seven").unwrap()).unwrap().module().report().llvm_functions
}

#[test]
fn what_is_inlined_is_never_compiled_in_the_library() {
    for jit in jits(&(RUNTIME.to_owned() + &padding(200))) {
        assert_eq!(call(&caller(&jit, "eight"), "f"), 8);
        assert_eq!(compiled_of_library(&jit), 1);
        assert_eq!(
            call(&jit.module().opt_level(0).add(Input::ir("slow", &forward("f", "eight"))).unwrap(), "f"),
            8
        );
        assert_eq!(compiled_of_library(&jit), 2);
        assert_eq!(jit.stats().modules, 0);
    }
}

#[test]
fn a_librarys_globals_exist_once() {
    for jit in jits(RUNTIME) {
        let counts =
            ["next", "next_called", "next", "next_called"].map(|callee| call(&caller(&jit, callee), "f"));
        assert_eq!(counts, [1, 2, 3, 4]);
        assert_eq!([(); 2].map(|()| call(&caller(&jit, "next_mine"), "f")), [1, 2]);
        let ir = "@public = external global i64  declare i64 @get()
            define i64 @f() { store i64 5, ptr @public  %n = call i64 @get()  ret i64 %n }";
        assert_eq!(call(&jit.add_ir("writer", ir).unwrap(), "f"), 5);
        assert_eq!(call(&caller(&jit, "get"), "f"), 5);
    }
}

#[test]
fn inlining_never_changes_what_a_name_means() {
    extern "C" fn resolved() -> i64 {
        70
    }
    for jit in jits(RUNTIME) {
        // The library's `eight` calls the library's `seven`, whatever else has that name.
        let own = constant("seven", 0)
            + "@count = global i64 50\n"
            + &forward("f", "eight")
            + &forward("g", "next");
        let module = jit.add_ir("own", own).unwrap();
        assert_eq!(["f", "g"].map(|name| call(&module, name)), [8, 1]);
        let both = forward("f", "seven") + &forward("g", "eight");
        assert_eq!(["f", "g"].map(|name| call(&jit.add_ir("newer", &both).unwrap(), name)), [0, 8]);
        drop(module);
        let builder = jit.module().resolver(|name| (name == "seven").then_some(resolved as *const ()));
        let module = builder.add(Input::ir("resolved", &both)).unwrap();
        assert_eq!(["f", "g"].map(|name| call(&module, name)), [70, 8]);
        let module = jit.add_all([Input::ir("a", &both), Input::ir("b", &constant("seven", 1))]).unwrap();
        assert_eq!(["f", "g"].map(|name| call(&module, name)), [1, 8]);
        drop(module);
        assert!(matches!(jit.add_ir("internal", forward("f", "bump")), Err(Error::MissingSymbols { .. })));
    }
}

#[test]
fn a_library_keeps_the_imports_that_it_was_added_with() {
    for jit in eager_and_lazy(Jit::builder()) {
        let first = jit.add_ir("first", constant("base", 1)).unwrap();
        let jit = with_library(with_library(jit, &forward("low", "base")), &forward("high", "low"));
        let _second = jit.add_ir("second", constant("base", 2)).unwrap();
        drop(first);
        let module = jit.add_ir("both", forward("f", "high") + &forward("g", "base")).unwrap();
        drop(jit);
        assert_eq!(["f", "g"].map(|name| call(&module, name)), [1, 2]);
    }
}

#[test]
fn a_call_with_another_type_is_made_and_not_inlined() {
    for jit in jits("define ptr @same(ptr %p) { ret ptr %p }") {
        let ir = "declare i64 @same(i64)  define i64 @f() { %r = call i64 @same(i64 12)  ret i64 %r }";
        assert_eq!(call(&jit.add_ir("caller", ir).unwrap(), "f"), 12);
    }
}

#[test]
fn the_cache_is_keyed_by_the_library() {
    let folder = tempfile::tempdir().unwrap();
    for lazy in [false, true] {
        let outcomes = [1, 2, 1].map(|value| {
            let jit = Jit::builder().lazy(lazy).cache_dir(folder.path().join("cache")).build().unwrap();
            let module = caller(&with_library(jit, &constant("value", value)), "value");
            (call(&module, "f"), module.report().cached)
        });
        assert_eq!(outcomes, [(1, false), (2, false), (1, true)]);
    }
}

#[test]
fn a_librarys_constructors_run_once_before_its_first_user() {
    let library = "@n = internal global i64 0
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @init, ptr null }]
        define internal void @init() { %old = atomicrmw volatile add ptr @n, i64 5 monotonic  ret void }
        define i64 @get() { %n = load i64, ptr @n  ret i64 %n }";
    for jit in jits(library) {
        let module = caller(&jit, "get");
        assert!(matches!(
            module.function::<unsafe extern "C" fn() -> i64>("f"),
            Err(Error::ConstructorsPending { .. })
        ));
        start(&module);
        assert_eq!([call(&module, "f"), call(&caller(&jit, "get"), "f")], [5, 5]);
    }
}

#[test]
fn jump_tables_and_relative_tables_do_not_stop_a_library_from_being_inlined() {
    let tables = r#"
        @labels = internal constant [2 x ptr] [ptr blockaddress(@jump, %a), ptr blockaddress(@jump, %b)]
        @which = global i64 1
        define i64 @jump() {
          %i = load volatile i64, ptr @which  %p = getelementptr ptr, ptr @labels, i64 %i  %to = load ptr, ptr %p
          indirectbr ptr %to, [label %a, label %b]
          a: ret i64 10
          b: ret i64 20
        }
        @x = private constant i64 30
        @y = private constant i64 40
        @offsets = private constant [2 x i32] [
          i32 trunc (i64 sub (i64 ptrtoint (ptr @x to i64), i64 ptrtoint (ptr @offsets to i64)) to i32),
          i32 trunc (i64 sub (i64 ptrtoint (ptr @y to i64), i64 ptrtoint (ptr @offsets to i64)) to i32)]
        declare ptr @llvm.load.relative.i64(ptr, i64)
        define i64 @direct() noinline { %n = load volatile i64, ptr @x  ret i64 %n }
        define i64 @relative() {
          %i = load volatile i64, ptr @which  %at = shl i64 %i, 2
          %p = call ptr @llvm.load.relative.i64(ptr @offsets, i64 %at)  %n = load i64, ptr %p  ret i64 %n
        }"#;
    for jit in jits(&(RUNTIME.to_owned() + tables)) {
        assert_eq!(call(&caller(&jit, "eight"), "f"), 8);
        assert_eq!(compiled_of_library(&jit), 1);
        assert_eq!(
            ["direct", "relative", "jump"].map(|callee| call(&caller(&jit, callee), "f")),
            [30, 40, 20]
        );
    }
}

#[test]
fn a_library_that_cannot_be_split_is_still_linked_to() {
    for jit in jits(&format!("module asm \"nop\"\n{RUNTIME}")) {
        assert_eq!([(); 2].map(|()| call(&caller(&jit, "next"), "f")), [1, 2]);
    }
}

#[test]
fn a_bad_library_is_an_error_and_is_not_kept() {
    let jit = Jit::new().unwrap();
    let object = jit.compiler().object(Input::ir("runtime", RUNTIME)).unwrap();
    assert!(
        message(jit.add_inlinable(Input::object("runtime.o", &object))).contains("only IR can be inlined")
    );
    assert!(
        message(jit.add_inlinable(Input::ir("runtime", &forward("seven", "nowhere")))).contains("`nowhere`")
    );
    assert!(jit.address("seven").is_err());
}

#[cfg(feature = "cli")]
#[test]
fn a_compile_process_inlines_each_library() {
    for jit in eager_and_lazy(crate::compile_process::apart()) {
        let jit = with_library(jit, RUNTIME);
        assert_eq!(call(&caller(&jit, "eight"), "f"), 8);
        let jit = with_library(jit, &forward("second", "eight"));
        assert_eq!(call(&caller(&jit, "second"), "f"), 8);
        assert_eq!(compiled_of_library(&jit), 1);
    }
}
