//! How imports are bound, and which calls of them are refused.

use orcjit::{Error, Input, Jit};

use super::eager_and_lazy;
use crate::{call, message};

type Unary = unsafe extern "C" fn(f64) -> f64;

extern "C" fn half(x: f64) -> f64 {
    x / 2.0
}

fn calling(name: &str, result: &str, parameters: &str, arguments: &str) -> String {
    format!(
        "declare {result} @{name}({parameters})  define {result} @f() {{ %r = call {result} @{name}({arguments})  ret {result} %r }}"
    )
}

#[test]
fn a_call_that_could_only_give_garbage_is_an_error_that_shows_both_types() {
    let folder = tempfile::tempdir().unwrap();
    for jit in eager_and_lazy(Jit::builder().cache_dir(folder.path().join("cache"))) {
        let body = |name: &str| {
            format!("define double @{name}(double %x) {{ %r = fmul double %x, 0.5  ret double %r }}")
        };
        jit.define("by_define", half as extern "C" fn(f64) -> f64).unwrap();
        jit.define_closure("by_closure", |x: f64| x / 2.0).unwrap();
        jit.add_inlinable(Input::ir("runtime", &body("by_library"))).unwrap();
        let module = jit.add_ir("module", body("by_module")).unwrap();
        let _kept =
            jit.define_replaceable("by_replaceable", module.function::<Unary>("by_module").unwrap()).unwrap();
        // The second round comes from the cache.
        for name in ["by_define", "by_closure", "by_library", "by_module", "by_replaceable"].repeat(2) {
            for (ir, called) in [
                (calling(name, "i64", "i64", "i64 84"), "i64 (i64)"),
                (calling(name, "double", "", ""), "double ()"),
            ] {
                let error = jit.add_ir("user", ir).unwrap_err();
                assert!(matches!(error, Error::Signature { .. }), "{error}");
                assert!(
                    [name, called, "double (double)"].iter().all(|part| error.to_string().contains(part)),
                    "{error}"
                );
            }
            let right = jit.add_ir("user", calling(name, "double", "double", "double 84.0")).unwrap();
            // SAFETY: it halves a number.
            assert_eq!(unsafe { right.function::<unsafe extern "C" fn() -> f64>("f").unwrap().call() }, 42.0);
        }
        let wrong = calling("sibling", "i64", "i64", "i64 84");
        assert!(
            message(jit.add_all([Input::ir("a", &wrong), Input::ir("b", &body("sibling"))]))
                .contains("double (double)")
        );
        let _data = jit.add_ir("data", "@variable = global i64 0").unwrap();
        assert!(message(jit.add_ir("user", calling("variable", "i64", "", ""))).contains("`data`"));
    }
}

#[test]
fn calls_that_work_in_practice_still_link() {
    extern "C" fn same(pointer: *const u8) -> *const u8 {
        pointer
    }
    for jit in eager_and_lazy(Jit::builder()) {
        jit.define("same", same as extern "C" fn(_) -> _).unwrap();
        jit.define("half", half as extern "C" fn(_) -> _).unwrap();
        // An address says nothing of what is there, and hosts define functions so.
        jit.define_data("untyped", same as *const ()).unwrap();
        let ignored = "declare i64 @half(double)  define i64 @f() { call i64 @half(double 1.0)  ret i64 5 }";
        let only_named = "declare void @half()  @pointer = global ptr @half  define i64 @f() { ret i64 5 }";
        let calls = [
            calling("same", "i64", "i64", "i64 5"),
            calling("same", "i64", "i64, i64", "i64 5, i64 6"),
            calling("untyped", "i64", "i64", "i64 5"),
        ];
        for ir in calls.iter().map(String::as_str).chain([ignored, only_named]) {
            assert_eq!(call(&jit.add_ir("user", ir).unwrap(), "f"), 5, "{ir}");
        }
    }
}

#[test]
fn another_modules_function_does_not_capture_a_call_that_llvm_makes_up() {
    for jit in eager_and_lazy(Jit::builder().opt_level(0)) {
        let users = jit.add_ir("users", "define double @log(double %x) { ret double 777.0 }").unwrap();
        let log_of_one = |callee: &str| {
            let ir = format!(
                "declare double @{callee}(double)  define double @f(double %x) {{ %r = call double @{callee}(double %x)  ret double %r }}"
            );
            let function = jit.add_ir("query", ir).unwrap().function::<Unary>("f").unwrap();
            // SAFETY: it calls a function of a number.
            (unsafe { function.call(1.0) }, function)
        };
        assert_eq!(log_of_one("log").0, 777.0);
        let (value, _query) = log_of_one("llvm.log.f64");
        drop(users);
        assert_eq!((value, jit.stats().modules), (0.0, 1));
    }
}
