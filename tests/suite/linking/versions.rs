//! ELF's symbol versions, between the inputs of one module.

use orcjit::Jit;

use super::modes::in_every_mode;
use crate::support::clang;
use crate::{call, constant, forward};

fn object(source: &str) -> Vec<u8> {
    clang(&["-xc", "-O1", "-fPIC", "-c"], source)
}

#[test]
fn a_default_version_defines_the_bare_name_and_others_stay_apart() {
    let library = object(
        r#"long old(void) { return 1; }  long new(void) { return 2; }  long same(void) { return 3; }
           __asm__(".symver old, f@V1\n.symver new, f@@V2\n.symver same, same@@V1");"#,
    );
    let pinned = r#"module asm ".symver one, f@V1"  module asm ".symver two, f@V2""#.to_owned()
        + &forward("first", "one")
        + &forward("second", "two");
    in_every_mode(&[&pinned, &forward("bare", "f")], &[&library], |module, mode| {
        assert_eq!(
            ["first", "second", "bare", "f", "same"].map(|name| call(module, name)),
            [1, 2, 2, 2, 3],
            "{mode}"
        );
    });
}

#[test]
fn a_definition_with_no_version_stands_in_for_any() {
    let user = object(
        r#"long f(void), pinned(void);  __asm__(".symver pinned, f@V7");  long sum(void) { return f() + pinned(); }"#,
    );
    in_every_mode(&[&constant("f", 4)], &[&user], |module, mode| {
        assert_eq!(call(module, "sum"), 8, "{mode}")
    });
}

#[test]
fn a_pinned_atexit_still_belongs_to_its_module() {
    let user = object(
        r#"int __cxa_atexit(void (*)(void *), void *, void *);  __asm__(".symver __cxa_atexit, __cxa_atexit@GLIBC_2.17");
           static void set(void *flag) { *(long *)flag = 1; }
           void arm(long *flag) { __cxa_atexit(set, flag, 0); }"#,
    );
    let (module, mut flag) = (Jit::new().unwrap().add_object("user", user).unwrap(), 0_i64);
    // SAFETY: the function has this type, and the flag outlives the module.
    unsafe {
        module.function_unchecked::<unsafe extern "C" fn(*mut i64)>("arm").unwrap().call(&raw mut flag)
    };
    drop(module);
    assert_eq!(flag, 1);
}

#[test]
fn names_in_ir_may_still_hold_an_at_sign() {
    let names = ["f@@A", "f@@B", "g@1", "@h"];
    let ir = String::from_iter((0..).zip(names).map(|(n, name)| constant(&format!("\"{name}\""), n)));
    let module = Jit::new().unwrap().add_ir("m", ir).unwrap();
    assert_eq!(names.map(|name| call(&module, name)), [0, 1, 2, 3]);
}
