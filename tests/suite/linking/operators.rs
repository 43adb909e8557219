//! A replacement of `operator new` or `delete` also serves the forms that the standard has call it.

use std::cell::Cell;

use orcjit::{Input, Jit, JitModule};

use super::strategies::{each_strategy, each_strategy_after};
use crate::call;

/// A form's Itanium name, its MSVC name, its arguments after the first, and the index of the form it calls.
type Form = (&'static str, &'static str, &'static str, Option<usize>);

const ALIGNED: &str = ", i64 64";
const NOTHROW: &str = ", ptr @last";
const BOTH: &str = ", i64 64, ptr @last";
#[rustfmt::skip]
const FORMS: [Form; 20] = [
    ("_Znwm", "??2@YAPEAX_K@Z", "", None),
    ("_ZdlPv", "??3@YAXPEAX@Z", "", None),
    ("_ZnwmSt11align_val_t", "??2@YAPEAX_KW4align_val_t@std@@@Z", ALIGNED, None),
    ("_ZdlPvSt11align_val_t", "??3@YAXPEAXW4align_val_t@std@@@Z", ALIGNED, None),
    ("_Znam", "??_U@YAPEAX_K@Z", "", Some(0)),
    ("_ZdaPv", "??_V@YAXPEAX@Z", "", Some(1)),
    ("_ZnamSt11align_val_t", "??_U@YAPEAX_KW4align_val_t@std@@@Z", ALIGNED, Some(2)),
    ("_ZdaPvSt11align_val_t", "??_V@YAXPEAXW4align_val_t@std@@@Z", ALIGNED, Some(3)),
    ("_ZnwmRKSt9nothrow_t", "??2@YAPEAX_KAEBUnothrow_t@std@@@Z", NOTHROW, Some(0)),
    ("_ZnwmSt11align_val_tRKSt9nothrow_t", "??2@YAPEAX_KW4align_val_t@std@@AEBUnothrow_t@1@@Z", BOTH, Some(2)),
    ("_ZnamRKSt9nothrow_t", "??_U@YAPEAX_KAEBUnothrow_t@std@@@Z", NOTHROW, Some(4)),
    ("_ZnamSt11align_val_tRKSt9nothrow_t", "??_U@YAPEAX_KW4align_val_t@std@@AEBUnothrow_t@1@@Z", BOTH, Some(6)),
    ("_ZdlPvm", "??3@YAXPEAX_K@Z", ", i64 8", Some(1)),
    ("_ZdlPvmSt11align_val_t", "??3@YAXPEAX_KW4align_val_t@std@@@Z", ", i64 8, i64 64", Some(3)),
    ("_ZdaPvm", "??_V@YAXPEAX_K@Z", ", i64 8", Some(5)),
    ("_ZdaPvmSt11align_val_t", "??_V@YAXPEAX_KW4align_val_t@std@@@Z", ", i64 8, i64 64", Some(7)),
    ("_ZdlPvRKSt9nothrow_t", "??3@YAXPEAXAEBUnothrow_t@std@@@Z", NOTHROW, Some(1)),
    ("_ZdlPvSt11align_val_tRKSt9nothrow_t", "??3@YAXPEAXW4align_val_t@std@@AEBUnothrow_t@1@@Z", BOTH, Some(3)),
    ("_ZdaPvRKSt9nothrow_t", "??_V@YAXPEAXAEBUnothrow_t@std@@@Z", NOTHROW, Some(5)),
    ("_ZdaPvSt11align_val_tRKSt9nothrow_t", "??_V@YAXPEAXW4align_val_t@std@@AEBUnothrow_t@1@@Z", BOTH, Some(7)),
];
const DELETE: usize = 1;
const SIZED_DELETE: usize = 12;

fn name(form: usize) -> &'static str {
    if cfg!(windows) { FORMS[form].1 } else { FORMS[form].0 }
}

fn is_new(form: usize) -> bool {
    FORMS[form].0.starts_with("_Zn")
}

fn prototype(form: usize) -> String {
    let rest =
        FORMS[form].2.replace("i64 64", "i64 %alignment").replace("i64 8", "i64").replace(" @last", "");
    let (result, first) = if is_new(form) { ("ptr", "i64") } else { ("void", "ptr") };
    format!("{result} @\"{}\"({first} %x{rest})", name(form))
}

/// Replacements that record `base` plus their index and the alignment, and allocate nothing.
fn replacements(forms: impl IntoIterator<Item = usize>, base: usize) -> String {
    let define = |form: usize| {
        let alignment = if FORMS[form].2.contains(ALIGNED) { "%alignment" } else { "0" };
        format!(
            "define {} nobuiltin {{ %mark = add i64 {}, {alignment}  store volatile i64 %mark, ptr @last  ret {} }}\n",
            prototype(form),
            base + form,
            if is_new(form) { "ptr @last" } else { "void" }
        )
    };
    forms.into_iter().map(define).collect()
}

const LAST: &str = "@last = global i64 0\n";
const THEIR_LAST: &str = "@last = external global i64\n";

/// For each form a function `use.N`, which calls it and returns what was recorded. The first `defined` forms
/// are not declared.
fn users(defined: usize) -> String {
    let user = |form: usize| {
        let declaration = if form < defined { String::new() } else { format!("declare {}", prototype(form)) };
        let (result, first) = if is_new(form) { ("ptr", "i64 8") } else { ("void", "ptr @last") };
        format!(
            "{declaration}\ndefine i64 @use.{form}() {{ store volatile i64 -1, ptr @last
               call {result} @\"{}\"({first}{}) nobuiltin  %mark = load volatile i64, ptr @last  ret i64 %mark }}\n",
            name(form),
            FORMS[form].2
        )
    };
    (0..FORMS.len()).map(user).collect()
}

/// Each form must reach the nearest of the first `replaced`. The plainest come last, when a lazy module has
/// had to compile them for a companion.
#[track_caller]
fn check(module: &JitModule, replaced: usize, base: usize) {
    for form in (0..FORMS.len()).rev() {
        let chain = std::iter::successors(Some(form), |&form| FORMS[form].3);
        let reached = chain.into_iter().find(|&form| form < replaced).unwrap();
        let expected = base + reached + if FORMS[form].2.contains(ALIGNED) { 64 } else { 0 };
        assert_eq!(call(module, &format!("use.{form}")), expected as i64, "{}", name(form));
    }
}

#[test]
fn each_form_reaches_the_nearest_that_the_module_replaces() {
    for count in [4, 8] {
        let ir = LAST.to_owned() + &replacements(0..count, 1000) + &users(count);
        each_strategy(ir, |_, module| check(module, count, 1000));
    }
}

#[test]
fn another_input_may_hold_the_replacements_as_ir_or_as_an_object() {
    let (ir, users) = (LAST.to_owned() + &replacements(0..4, 1000), THEIR_LAST.to_owned() + &users(0));
    let object = Jit::new().unwrap().compiler().object(Input::ir("replacements", &ir)).unwrap();
    for bytes in [ir.as_bytes(), &object] {
        let inputs = [Input::ir("users", &users), Input::bytes("replacements", bytes)];
        check(&Jit::new().unwrap().add_all(inputs).unwrap(), 4, 1000);
    }
}

#[test]
fn a_newer_modules_plain_forms_come_before_an_older_ones_full_set() {
    let prepare = |jit: &Jit| {
        let older = jit.add_ir("older", LAST.to_owned() + &replacements(0..FORMS.len(), 1000)).unwrap();
        let first = jit.add_ir("first", THEIR_LAST.to_owned() + &users(0)).unwrap();
        let newer = jit.add_ir("newer", THEIR_LAST.to_owned() + &replacements(0..4, 2000)).unwrap();
        check(&first, FORMS.len(), 1000);
        (older, newer)
    };
    each_strategy_after(prepare, THEIR_LAST.to_owned() + &users(0), |_, module| check(module, 4, 2000));
}

thread_local! {
    static DELETED: Cell<usize> = const { Cell::new(0) };
}

extern "C" fn hosts_delete(block: *mut u8) {
    DELETED.set(block.addr());
}

fn deletes_sized(pointer: &str) -> String {
    format!(
        "declare {}\ndefine i64 @f() {{ call void @\"{}\"(ptr {pointer}, i64 8) nobuiltin  ret i64 0 }}\n",
        prototype(SIZED_DELETE),
        name(SIZED_DELETE)
    )
}

#[test]
fn the_host_or_a_resolver_may_replace_them() {
    let ir = deletes_sized("inttoptr (i64 4096 to ptr)");
    let check = |module: &JitModule| assert_eq!((call(module, "f"), DELETED.take()), (0, 4096));
    let define = |jit: &Jit| jit.define(name(DELETE), hosts_delete as extern "C" fn(*mut u8)).unwrap();
    each_strategy_after(define, &ir, |_, module| check(module));
    for lazy in [false, true] {
        let jit = Jit::builder().lazy(lazy).build().unwrap();
        let resolver = |wanted: &str| (wanted == name(DELETE)).then_some(hosts_delete as *const ());
        check(&jit.module().resolver(resolver).add(Input::ir("m", &ir)).unwrap());
    }
}

#[test]
fn a_lazy_module_ignores_a_replacement_that_comes_after_it() {
    let jit = Jit::builder().lazy(true).build().unwrap();
    let allocate = format!(
        "declare {}\ndefine ptr @new() {{ %p = call ptr @\"{}\"(i64 8)  ret ptr %p }}\n",
        prototype(0),
        name(0)
    );
    let ir = deletes_sized("%p").replace("@f() {", "@f() { %p = call ptr @new()") + &allocate;
    let module = jit.add_ir("m", ir).unwrap();
    jit.define(name(DELETE), hosts_delete as extern "C" fn(*mut u8)).unwrap();
    assert_eq!((call(&module, "f"), DELETED.take()), (0, 0));
}

#[test]
fn a_nothrow_form_catches_what_the_replacement_throws() {
    let throw = if cfg!(windows) { "?_Xbad_alloc@std@@YAXXZ" } else { "_ZSt17__throw_bad_allocv" };
    let ir = format!(
        "declare void @\"{throw}\"()
         declare {}
         define {} nobuiltin {{ call void @\"{throw}\"()  unreachable }}
         define i64 @f() {{ %p = call ptr @\"{}\"(i64 8, ptr @f) nobuiltin  %n = ptrtoint ptr %p to i64  ret i64 %n }}",
        prototype(10),
        prototype(0),
        name(10)
    );
    each_strategy(ir, |_, module| assert_eq!(call(module, "f"), 0));
}

#[cfg(target_os = "linux")]
mod linux {
    use orcjit::inkwell::OptimizationLevel;

    use super::*;
    use crate::linking::complex::link_natively;
    use crate::support::{fails_in_child, passes_in_child, peers};

    #[test]
    fn a_loaded_library_may_replace_them() {
        let folder = tempfile::tempdir().unwrap();
        let ir = LAST.to_owned() + &replacements(0..4, 1000);
        let library = link_natively(folder.path(), &["-xir", "-Wno-override-module"], &ir, &["-shared"]);
        // SAFETY: the library has no constructors.
        let load = |jit: &Jit| unsafe { jit.load_library(&library) }.unwrap();
        each_strategy_after(load, THEIR_LAST.to_owned() + &users(0), |_, module| check(module, 4, 1000));

        // A later library with all forms, as a second C++ library has, does not take any of them over.
        let folder = tempfile::tempdir().unwrap();
        let ir = LAST.to_owned() + &replacements(0..FORMS.len(), 2000);
        let later = link_natively(folder.path(), &["-xir", "-Wno-override-module"], &ir, &["-shared"]);
        // SAFETY: as above.
        let load_both = |jit: &Jit| (load(jit), unsafe { jit.load_library(&later) }.unwrap());
        each_strategy_after(load_both, THEIR_LAST.to_owned() + &users(0), |_, module| check(module, 4, 1000));
    }

    #[test]
    fn with_no_replacement_each_form_is_the_processs_own() {
        let ir = format!(
            "declare {}\ndefine i64 @f() {{ ret i64 ptrtoint (ptr @{} to i64) }}",
            prototype(SIZED_DELETE),
            name(SIZED_DELETE)
        );
        each_strategy(ir, |jit, module| {
            assert_eq!(call(module, "f") as usize, jit.address(name(SIZED_DELETE)).unwrap())
        });
    }

    #[test]
    fn a_sized_delete_of_a_pools_memory_does_not_reach_free() {
        let pool = "@pool = global [8 x i64] zeroinitializer, align 16\n";
        let ir =
            [LAST, pool, &replacements([DELETE], 0), &deletes_sized("getelementptr (i8, ptr @pool, i64 32)")]
                .concat();
        passes_in_child("ours", || assert_eq!(call(&Jit::new().unwrap().add_ir("m", &ir).unwrap(), "f"), 0));
        fails_in_child("stock", &["free()"], || {
            let stock = peers::Lljit::new(OptimizationLevel::None);
            let (address, _tracker) = stock.add_ir(&ir, "f").unwrap();
            // SAFETY: this is the function's type. The call is meant to abort.
            unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(address)() };
        });
    }
}
