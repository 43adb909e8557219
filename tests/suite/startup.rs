//! Constructors, destructors, exit handlers and thread-locals.

use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use orcjit::{Error, Jit};

use crate::{call, constant, forward, start};

/// A JIT whose code can call `note` with a number, and a way to take what has been noted.
pub fn noting() -> (Jit, impl Fn() -> Vec<i32>) {
    let (jit, notes) = (Jit::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let writer = Arc::clone(&notes);
    jit.define_closure("note", move |number: i32| writer.lock().unwrap().push(number)).unwrap();
    (jit, move || std::mem::take(&mut *notes.lock().unwrap()))
}

/// A module that notes each priority in a constructor, and its negative in a destructor.
fn noisy(priorities: &[i32]) -> String {
    let table = |list: &str, sign: i32| {
        let entries: Vec<_> = priorities
            .iter()
            .map(|p| format!("{{ i32, ptr, ptr }} {{ i32 {p}, ptr @{list}{p}, ptr null }}"))
            .collect();
        let bodies = priorities.iter().map(|p| {
            format!("define internal void @{list}{p}() {{ call void @note(i32 {})  ret void }}\n", sign * p)
        });
        format!(
            "@llvm.global_{list} = appending global [{} x {{ i32, ptr, ptr }}] [{}]\n{}",
            entries.len(),
            entries.join(","),
            bodies.collect::<String>()
        )
    };
    format!("declare void @note(i32)\n{}{}", table("ctors", 1), table("dtors", -1))
}

#[test]
fn constructors_run_once_on_request_with_dependencies_first() {
    let (jit, notes) = noting();
    let base = jit.add_ir("base", noisy(&[900, 300]) + &constant("g", 4)).unwrap();
    let plain = jit.add_ir("plain", forward("h", "g")).unwrap();
    let top = jit.add_ir("top", noisy(&[200]) + &forward("f", "h")).unwrap();
    for (module, name) in [(&base, "g"), (&plain, "h"), (&top, "f")] {
        assert!(matches!(
            module.function::<unsafe extern "C" fn() -> i64>(name),
            Err(Error::ConstructorsPending { .. })
        ));
    }
    assert!(notes().is_empty());
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| start(&top)))));
    start(&base);
    assert_eq!((notes(), call(&plain, "h"), call(&top, "f")), (vec![300, 900, 200], 4, 4));
    drop((base, plain, jit));
    assert!(notes().is_empty());
    drop(top);
    assert_eq!(notes(), [-200, -900, -300]);
}

#[test]
fn destructors_do_not_run_if_constructors_did_not() {
    let (jit, notes) = noting();
    drop(jit.add_ir("m", noisy(&[200])).unwrap());
    assert!(notes().is_empty());
}

#[test]
// Mach-O has no priorities across objects.
#[cfg(not(target_os = "macos"))]
fn priorities_hold_across_inputs_and_in_objects() {
    use orcjit::Input;
    let (jit, notes) = noting();
    let object = jit.compiler().object(Input::ir("b", &noisy(&[150, 700]))).unwrap();
    start(&jit.add_all([Input::ir("a", &noisy(&[65535, 500])), Input::object("b", &object)]).unwrap());
    assert_eq!(notes(), [150, 500, 700, 65535, -65535, -700, -500, -150]);
}

const AT_EXIT: &str = "
    declare void @note(i32)
    declare i32 @atexit(ptr)
    define internal void @first() { call void @note(i32 1)  ret void }
    define internal void @second() { call void @note(i32 2)  call i32 @atexit(ptr @first)  ret void }
    define i64 @f() { call i32 @atexit(ptr @first)  call i32 @atexit(ptr @second)  ret i64 0 }";

#[test]
fn exit_handlers_go_with_their_module() {
    crate::support::passes_in_child("orcjit", || {
        let (jit, notes) = noting();
        let [kept, dropped] = [0, 1].map(|_| jit.add_ir("m", AT_EXIT).unwrap());
        call(&kept, "f");
        call(&dropped, "f");
        drop(dropped);
        assert_eq!(notes(), [2, 1, 1]);
        std::mem::forget(kept);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn handlers_of_on_exit_get_the_status_and_go_with_their_module() {
    let ir = r#"@format = private constant [9 x i8] c"<%d %ld>\00"
        declare i32 @on_exit(ptr, ptr)
        declare i32 @printf(ptr, ...)
        define internal void @say(i32 %status, ptr %x) { call i32 (ptr, ...) @printf(ptr @format, i32 %status, ptr %x)  ret void }
        define i64 @f() { call i32 @on_exit(ptr @say, ptr inttoptr (i64 5 to ptr))  ret i64 0 }"#;
    let output = crate::support::in_child("orcjit", || {
        let jit = Jit::new().unwrap();
        let [kept, dropped] = [0, 1].map(|_| jit.add_ir("m", ir).unwrap());
        call(&kept, "f");
        call(&dropped, "f");
        drop(dropped);
        std::process::exit(7)
    });
    assert!(
        output
            .is_some_and(|output| output.stdout.ends_with(b"<0 5><7 5>") && output.status.code() == Some(7))
    );
}

const COUNTER: &str = "
    @count = thread_local global i64 10, align 256
    define i64 @f() { %old = load i64, ptr @count  %new = add i64 %old, 1  store i64 %new, ptr @count  ret i64 %new }
    define i64 @place() { %r = ptrtoint ptr @count to i64  ret i64 %r }";

#[test]
fn thread_locals_are_fresh_for_each_thread_and_module() {
    let jit = Jit::new().unwrap();
    for _ in 0..3 {
        let module = jit.add_ir("m", COUNTER).unwrap();
        let user = "@count = external thread_local global i64  define i64 @g() { %r = load i64, ptr @count  ret i64 %r }";
        let user = jit.add_ir("user", user).unwrap();
        let count =
            || (call(&module, "f"), call(&module, "f"), call(&user, "g"), call(&module, "place") % 256);
        assert_eq!(count(), (11, 12, 12, 0));
        assert_eq!(thread::scope(|scope| scope.spawn(count).join().unwrap()), (11, 12, 12, 0));
    }
}

#[test]
fn a_module_stays_until_its_thread_local_destructors_have_run() {
    let ir = "
        @value = thread_local global i32 8
        @__dso_handle = external hidden global i8
        declare void @note(i32)
        declare i32 @__cxa_thread_atexit(ptr, ptr, ptr)
        define internal void @destroy(ptr %p) { %x = load i32, ptr %p  call void @note(i32 %x)  ret void }
        define i64 @f() { call i32 @__cxa_thread_atexit(ptr @destroy, ptr @value, ptr @__dso_handle)  ret i64 0 }";
    let ((jit, notes), step) = (noting(), Arc::new(Barrier::new(2)));
    let (module, waiter) = (jit.add_ir("m", ir).unwrap(), Arc::clone(&step));
    let thread = thread::spawn(move || {
        call(&module, "f");
        drop(module);
        waiter.wait();
        waiter.wait();
    });
    step.wait();
    assert_eq!((jit.stats().modules, notes()), (1, vec![]));
    step.wait();
    thread.join().unwrap();
    assert_eq!((jit.stats().modules, notes()), (0, vec![8]));
}

#[test]
#[cfg(target_os = "linux")]
fn an_ifunc_is_resolved_with_the_constructors() {
    let ir = "@f = ifunc i64 (), ptr @resolve
        define internal i64 @chosen() { ret i64 6 }
        define internal ptr @resolve() { ret ptr @chosen }";
    let jit = Jit::new().unwrap();
    let module = jit.add_ir("m", ir).unwrap();
    let user = jit.add_ir("user", forward("g", "f")).unwrap();
    assert!(matches!(
        user.function::<unsafe extern "C" fn() -> i64>("g"),
        Err(Error::ConstructorsPending { .. })
    ));
    start(&user);
    assert_eq!((call(&module, "f"), call(&user, "g")), (6, 6));
}
