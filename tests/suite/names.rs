//! Which definition a name binds to.

use orcjit::{Error, Input, Jit};

use crate::{call, constant, forward, message};

extern "C" fn from_host() -> i64 {
    100
}

#[test]
fn modules_have_their_own_names_and_the_newest_is_linked_to() {
    let jit = Jit::new().unwrap();
    let mut kernels: Vec<_> =
        (0..3).map(|number| jit.add_ir("k", constant("kernel", number)).unwrap()).collect();
    assert_eq!(kernels.iter().map(|module| call(module, "kernel")).collect::<Vec<_>>(), [0, 1, 2]);
    let user = || jit.add_ir("user", forward("f", "kernel"));
    let first_user = user().unwrap();
    kernels.pop();
    // The newest is kept by its user, and so is still live.
    assert_eq!((call(&first_user, "f"), call(&user().unwrap(), "f")), (2, 2));
    drop(first_user);
    assert_eq!(call(&user().unwrap(), "f"), 1);
    kernels.clear();
    assert!(matches!(user(), Err(Error::MissingSymbols { symbols, .. }) if symbols == ["kernel"]));
}

#[test]
fn lookup_goes_from_the_host_to_builtins_to_modules_to_the_process() {
    let jit = Jit::new().unwrap();
    let bound = |name: &str| {
        let module =
            jit.add_ir("user", format!("declare void @{name}()  @p = constant ptr @{name}")).unwrap();
        // SAFETY: the global is a pointer, and the module is loaded.
        unsafe { *(module.address("p").unwrap() as *const usize) }
    };
    let (process, builtin) = (bound("rand"), bound("__divti3"));
    let module = jit.add_ir("m", constant("rand", 1) + &constant("__divti3", 2)).unwrap();
    assert_ne!(process, module.address("rand").unwrap());
    assert_eq!((bound("rand"), bound("__divti3")), (module.address("rand").unwrap(), builtin));
    for name in ["rand", "__divti3", "atexit"] {
        jit.define(name, from_host as extern "C" fn() -> i64).unwrap();
        assert_eq!(
            call(
                &jit.add_ir(
                    "user",
                    format!(
                        "@p = global ptr @{name}  declare i64 @{name}()
            define i64 @f() {{ %p = load ptr, ptr @p  %r = call i64 %p()  ret i64 %r }}"
                    )
                )
                .unwrap(),
                "f"
            ),
            100
        );
    }
}

#[test]
fn the_host_defines_data_once_and_never_at_null() {
    static VALUE: i64 = 9;
    let jit = Jit::new().unwrap();
    jit.define_data("value", &VALUE).unwrap();
    let ir = "@value = external global i64  define i64 @f() { %r = load i64, ptr @value  ret i64 %r }";
    assert_eq!(call(&jit.add_ir("m", ir).unwrap(), "f"), 9);
    assert!(message(jit.define_data("value", &VALUE)).contains("already"));
    assert!(message(jit.define_data("other", std::ptr::null::<u8>())).contains("null"));
}

#[test]
fn isolated_modules_and_hidden_definitions_are_not_seen() {
    let isolated = Jit::builder().isolate_modules(true).build().unwrap();
    for (jit, ir) in
        [(isolated, constant("g", 1)), (Jit::new().unwrap(), "define hidden i64 @g() { ret i64 1 }".into())]
    {
        let module = jit.add_ir("g", ir).unwrap();
        assert_eq!(call(&module, "g"), 1);
        // COFF has no hidden symbols of its own, so this also checks that the IR's marks are kept.
        assert!(matches!(jit.add_ir("user", forward("f", "g")), Err(Error::MissingSymbols { .. })));
    }
}

#[test]
fn weak_definitions_merge_only_among_inputs_that_are_added_together() {
    let counter = |name: &str| {
        format!(
            "@count = linkonce_odr global i64 0
            define i64 @{name}() {{ %old = atomicrmw add ptr @count, i64 1 monotonic  ret i64 %old }}"
        )
    };
    let (jit, a, b) = (Jit::new().unwrap(), counter("a"), counter("b"));
    let together = jit.add_all([Input::ir("a", &a), Input::ir("b", &b)]).unwrap();
    let apart = jit.add_ir("b", &b).unwrap();
    assert_eq!([call(&together, "a"), call(&together, "b"), call(&apart, "b")], [0, 1, 0]);
}

#[test]
fn inputs_that_are_added_together_link_as_a_program_does() {
    let jit = Jit::new().unwrap();
    let weak = "define weak i64 @choice() { ret i64 1 }  define i64 @chosen() { %r = call i64 @choice()  ret i64 %r }".to_owned() + &forward("ping", "pong");
    let strong = constant("choice", 2) + &forward("pong", "chosen");
    let object = jit.compiler().object(Input::ir("strong", &strong)).unwrap();
    for reversed in [false, true] {
        let mut inputs = [Input::ir("weak", &weak), Input::object("strong", &object)];
        inputs.rotate_left(usize::from(reversed));
        assert_eq!(call(&jit.add_all(inputs).unwrap(), "ping"), 2);
    }
    let twice = message(jit.add_all([Input::ir("a", &constant("f", 1)), Input::ir("b", &constant("f", 2))]));
    assert!(twice.contains("f` is defined twice"), "{twice}");
}

#[test]
fn a_weak_use_of_a_missing_name_is_null() {
    let ir = "declare extern_weak void @absent()  define i64 @f() { %r = ptrtoint ptr @absent to i64  ret i64 %r }";
    assert_eq!(call(&Jit::new().unwrap().add_ir("m", ir).unwrap(), "f"), 0);
}

#[test]
fn a_chain_of_modules_unloads_on_a_small_stack() {
    let jit = Jit::builder().passes("").build().unwrap();
    let mut last = jit.add_ir("first", constant("f0", 5)).unwrap();
    let length = crate::support::scaled(2000);
    for number in 1..=length {
        last = jit.add_ir("next", forward(&format!("f{number}"), &format!("f{}", number - 1))).unwrap();
    }
    assert_eq!((call(&last, &format!("f{length}")), jit.stats().modules), (5, length + 1));
    std::thread::Builder::new().stack_size(128 << 10).spawn(move || drop(last)).unwrap().join().unwrap();
    assert_eq!(jit.stats().modules, 0);
}
