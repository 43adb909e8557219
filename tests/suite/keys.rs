//! Thread-specific data that a module creates.

use std::sync::Barrier;
use std::thread;

use orcjit::inkwell::OptimizationLevel;

use crate::call;
use crate::startup::noting;
use crate::support::peers::Lljit;
use crate::support::{fails_in_child, passes_in_child, scaled};

const POSIX: [&str; 3] = ["pthread_key_create", "pthread_setspecific", "pthread_key_delete"];
const C11: [&str; 3] = ["tss_create", "tss_set", "tss_delete"];

/// `set` creates a key and gives it the value 8, which its destructor notes.
fn ir([create, set, delete]: [&str; 3]) -> String {
    format!(
        "@key = internal global i32 0
         declare void @note(i32)  declare i32 @{create}(ptr, ptr)  declare i32 @{set}(i32, ptr)  declare void @{delete}(i32)
         define internal void @destroy(ptr %p) {{ %x = ptrtoint ptr %p to i32  call void @note(i32 %x)  ret void }}
         define i64 @set() {{
           %a = call i32 @{create}(ptr @key, ptr @destroy)  %k = load i32, ptr @key
           %b = call i32 @{set}(i32 %k, ptr inttoptr (i64 8 to ptr))
           %errors = or i32 %a, %b  %r = zext i32 %errors to i64  ret i64 %r }}
         define i64 @clear() {{ %k = load i32, ptr @key  call i32 @{set}(i32 %k, ptr null)  ret i64 0 }}
         define i64 @delete() {{ %k = load i32, ptr @key  call void @{delete}(i32 %k)  ret i64 0 }}"
    )
}

#[test]
fn a_module_stays_until_its_keys_destructors_have_run() {
    passes_in_child("orcjit", || {
        for names in [POSIX, C11] {
            let ((jit, notes), step) = (noting(), &Barrier::new(2));
            let module = jit.add_ir("m", ir(names)).unwrap();
            let (before, status) = thread::scope(|scope| {
                let thread = scope.spawn(move || {
                    let status = call(&module, "set");
                    drop(module);
                    step.wait();
                    step.wait();
                    status
                });
                step.wait();
                let before = (jit.stats().modules, notes());
                step.wait();
                (before, thread.join().unwrap())
            });
            assert_eq!((status, before, jit.stats().modules, notes()), (0, (1, vec![]), 0, vec![8]));
        }
    });
    fails_in_child("stock LLJIT", &["SIGSEGV", "SIGILL"], || {
        extern "C" fn ignore(_: i32) {}
        let scenario = || {
            let jit = Lljit::new(OptimizationLevel::None);
            jit.define("note", ignore as *const () as usize);
            let (set, tracker) = jit.add_ir(&ir(POSIX), "set").unwrap();
            // SAFETY: the function is loaded, and has this type.
            let set = unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(set) };
            set();
            jit.remove(tracker);
        };
        thread::spawn(scenario).join().unwrap();
    });
}

#[test]
fn a_key_with_no_value_goes_with_its_module() {
    passes_in_child("orcjit", || {
        let (jit, notes) = noting();
        let objects =
            [POSIX, C11].map(|names| jit.compiler().object(orcjit::Input::ir("m", &ir(names))).unwrap());
        // Half of them leave a key behind, which is more than the 1,024 that a process can have.
        for number in 0..scaled(2400) {
            let module = jit.add_object("m", &objects[number / 2 % 2]).unwrap();
            assert_eq!(call(&module, "set"), 0);
            call(&module, ["clear", "delete"][number % 2]);
            drop(module);
            assert_eq!((jit.stats().modules, notes()), (0, vec![]));
        }
    });
}
