//! What Microsoft's compiler and compiler-rt expect to be linked into each program.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

use orcjit::inkwell::OptimizationLevel as Level;
use orcjit::{Input, Jit, JitModule};

use crate::support::space::{GIB, Taken};
use crate::support::{fails_in_child, passes_in_child, peers};
use crate::{call, message};

/// The status with which a failed security check ends the process.
const STACK_BUFFER_OVERRUN: &str = "0xc0000409";

#[test]
fn ir_for_control_flow_guard_runs_where_mcjit_crashes() {
    type F = unsafe extern "C" fn(extern "C" fn(i64, f64, i64, i64) -> i64) -> i64;
    extern "C" fn sum(a: i64, b: f64, c: i64, d: i64) -> i64 {
        a + b as i64 + c + d
    }
    const CALL: &str = "%r = call i64 %p(i64 1, double 20.0, i64 300, i64 4000)";
    let dispatched = format!(
        "define i64 @f(ptr %p) {{ {CALL}  ret i64 %r }}
         !llvm.module.flags = !{{!0}}  !0 = !{{i32 2, !\"cfguard\", i32 2}}"
    );
    // This is what LLVM's pass makes of the call when the mechanism is a separate check.
    let checked = format!(
        "@__guard_check_icall_fptr = external dso_local global ptr
         define i64 @f(ptr %p) {{
           %check = load ptr, ptr @__guard_check_icall_fptr
           call void %check(ptr %p)
           {CALL}  ret i64 %r
         }}"
    );
    passes_in_child("orcjit", || {
        let _near_host = Taken::around(sum as *const () as usize, 5 * GIB);
        let mut cases = vec![(dispatched.clone(), "dispatch"), (checked, "check")];
        if cfg!(feature = "llvm23-1") {
            let flag = "!llvm.module.flags = !{!1}  !1 = !{i32 2, !\"cfguard-mechanism\", i32 1}";
            cases.push((format!("{dispatched}  {flag}"), "check"));
        }
        for (ir, mechanism) in cases {
            for (level, lazy) in [(Level::None, false), (Level::Default, false), (Level::None, true)] {
                let jit = Jit::builder().opt_level(level).lazy(lazy).build().unwrap();
                let assembly = jit.compiler().assembly(Input::ir("f", &ir)).unwrap();
                assert!(assembly.contains(&format!("__guard_{mechanism}_icall_fptr")), "{assembly}");
                let f = jit.add_ir("f", &ir).unwrap().function::<F>("f").unwrap();
                // SAFETY: the code only calls `sum`.
                assert_eq!(unsafe { f.call(sum) }, 4321);
            }
        }
    });
    fails_in_child("mcjit", &["0xc0000005", "__guard_dispatch_icall_fptr"], || {
        let context = orcjit::inkwell::context::Context::create();
        let engine = peers::mcjit(&context, &dispatched);
        // SAFETY: none; nothing defines the pointer that the code reads, which is the point.
        unsafe { engine.get_function::<F>("f").unwrap().call(sum) };
    });
}

type Guarded = unsafe extern "C-unwind" fn(extern "C-unwind" fn(), u64);

/// Calls its first argument from a frame as cl.exe's `/GS` lays it out, with the second argument
/// mixed into the cookie. `data` is the language's handler data, and `phases` has a bit for the
/// search and one for unwinding.
fn guarded_frame(handler: &str, data: &str, phases: u32) -> String {
    let assembly = format!(
        ".text
         .globl frame
         .seh_proc frame
         frame: subq $56, %rsp
         .seh_stackalloc 56
         .seh_endprologue
         xorq __security_cookie(%rip), %rdx
         xorq %rsp, %rdx
         movq %rdx, 40(%rsp)
         begin: callq *%rcx
         nop
         end: addq $56, %rsp
         retq
         .seh_handler {handler}, @unwind, @except
         .seh_handlerdata
         {data}
         .long 40 + {phases}
         .text
         .seh_endproc"
    );
    let lines: String = assembly.lines().map(|line| format!("module asm \"{}\"\n", line.trim())).collect();
    lines
        + "declare void @frame(ptr, i64)  define void @f(ptr %p, i64 %x) { call void @frame(ptr %p, i64 %x)  ret void }"
}

fn panic_through(module: &JitModule, damage: u64) {
    extern "C-unwind" fn throw() {
        resume_unwind(Box::new(()))
    }
    let f = module.function::<Guarded>("f").unwrap();
    // SAFETY: the code only calls `throw`, and its type allows unwinding.
    catch_unwind(AssertUnwindSafe(|| unsafe { f.call(throw, damage) })).unwrap_err();
}

const SCOPE_TABLE: &str = ".long 1, begin@IMGREL, end@IMGREL, finally@IMGREL, 0";

#[test]
fn a_gs_handler_calls_its_language_handler_in_the_phases_that_the_frame_asks_for() {
    let jit = Jit::new().unwrap();
    for (handler, language, data) in [
        ("__GSHandlerCheck_EH", "__CxxFrameHandler3", ".long 0"),
        ("__GSHandlerCheck_EH4", "__CxxFrameHandler4", ".long 0"),
        ("__GSHandlerCheck_SEH", "__C_specific_handler", SCOPE_TABLE),
        ("__GSHandlerCheck_SEH_noexcept", "__C_specific_handler_noexcept", SCOPE_TABLE),
    ] {
        for phases in 0..4 {
            // It adds 1 in the search and 2 when unwinding, by the flag EXCEPTION_UNWINDING.
            let recorder = format!(
                "@seen = global i32 0
                 define void @finally() {{ ret void }}
                 define i64 @phases() {{ %n = load i32, ptr @seen  %r = zext i32 %n to i64  ret i64 %r }}
                 define i32 @{language}(ptr %record, ptr, ptr, ptr) {{
                   %field = getelementptr i32, ptr %record, i64 1
                   %flags = load i32, ptr %field
                   %unwinding = and i32 %flags, 2
                   %phase = call i32 @llvm.umax.i32(i32 %unwinding, i32 1)
                   atomicrmw add ptr @seen, i32 %phase monotonic
                   ret i32 1
                 }}"
            );
            let module = jit.add_ir(handler, guarded_frame(handler, data, phases) + &recorder).unwrap();
            panic_through(&module, 0);
            assert_eq!(call(&module, "phases"), i64::from(phases), "{handler}");
        }
    }
}

#[test]
fn a_gs_frame_runs_its_finally_block_unless_its_cookie_is_damaged() {
    let run = |damage| {
        let ir = guarded_frame("__GSHandlerCheck_SEH", SCOPE_TABLE, 2)
            + "@ran = global i64 0
               define void @finally() { store i64 1, ptr @ran  ret void }
               define i64 @has_run() { %r = load i64, ptr @ran  ret i64 %r }";
        let module = Jit::new().unwrap().add_ir("frame", ir).unwrap();
        panic_through(&module, damage);
        assert_eq!(call(&module, "has_run"), 1);
    };
    passes_in_child("intact", || run(0));
    fails_in_child("damaged", &[STACK_BUFFER_OVERRUN], || run(1));
}

#[test]
fn a_failed_range_check_ends_the_process() {
    fails_in_child("range", &[STACK_BUFFER_OVERRUN], || {
        let ir = "declare void @__report_rangecheckfailure()
            define i64 @f() { call void @__report_rangecheckfailure()  ret i64 0 }";
        call(&Jit::new().unwrap().add_ir("range", ir).unwrap(), "f");
    });
}

#[test]
fn the_runtimes_description_of_the_cpu_is_read_directly_from_any_distance() {
    passes_in_child("far", || {
        let _near_host = Taken::around(guarded_frame as *const () as usize, 5 * GIB);
        let jit = Jit::new().unwrap();
        let read = |name: &str| {
            let ir = format!(
                "define i64 @f() {{ %r = call i64 asm \"movslq {name}(%rip), $0\", \"=r\"()  ret i64 %r }}"
            );
            call(&jit.add_ir(name, ir).unwrap(), "f")
        };
        // The levels and bits are those of <isa_availability.h>.
        let has_avx2 = is_x86_feature_detected!("avx2");
        assert_eq!(read("__isa_available") >= 5, has_avx2);
        assert_eq!(read("__isa_enabled") & 1 << 5 != 0, has_avx2);
        assert_eq!(read("__isa_inverted") & 2 == 0, has_avx2);
        assert!(read("__favor") >= 0 && read("__avx10_version") >= 0);
    });
}

#[test]
fn the_elements_of_an_array_are_destroyed_when_a_later_constructor_throws() {
    static EVENTS: Mutex<Vec<(char, usize)>> = Mutex::new(Vec::new());
    extern "C-unwind" fn construct(element: usize) {
        if element == 116 {
            resume_unwind(Box::new(()));
        }
        EVENTS.lock().unwrap().push(('+', element));
    }
    extern "C-unwind" fn destroy(element: usize) {
        EVENTS.lock().unwrap().push(('-', element));
    }
    let ir = r#"
        declare void @"??_L@YAXPEAX_K1P6AX0@Z2@Z"(i64, i64, i64, ptr, ptr)
        declare void @"??_M@YAXPEAX_K1P6AX0@Z@Z"(i64, i64, i64, ptr)
        define void @f(ptr %construct, ptr %destroy) {
          call void @"??_M@YAXPEAX_K1P6AX0@Z@Z"(i64 200, i64 4, i64 2, ptr %destroy)
          call void @"??_L@YAXPEAX_K1P6AX0@Z2@Z"(i64 100, i64 8, i64 5, ptr %construct, ptr %destroy)
          ret void
        }"#;
    type F = unsafe extern "C-unwind" fn(extern "C-unwind" fn(usize), extern "C-unwind" fn(usize));
    let f = Jit::new().unwrap().add_ir("array", ir).unwrap().function::<F>("f").unwrap();
    // SAFETY: the elements' addresses are only passed on, and the type allows unwinding.
    catch_unwind(AssertUnwindSafe(|| unsafe { f.call(construct, destroy) })).unwrap_err();
    assert_eq!(
        *EVENTS.lock().unwrap(),
        [('-', 204), ('-', 200), ('+', 100), ('+', 108), ('-', 108), ('-', 100)]
    );
}

#[test]
fn an_object_that_uses_another_native_thread_local_than_the_epoch_is_refused() {
    let jit = Jit::new().unwrap();
    let add = |name: &str| {
        let ir = format!("module asm \"movl _tls_index(%rip), %ecx\\0Amovl {name}@SECREL32(%rax), %eax\"");
        jit.add_object(name, jit.compiler().object(Input::ir(name, &ir)).unwrap())
    };
    drop(add("_Init_thread_epoch").unwrap());
    assert!(message(add("other")).contains("native thread-locals"));
}

/// Checks the result for 3 of `body`, which turns the double `%x` into the double `%r`.
fn gives(jit: &Jit, body: &str, expected: f64) -> orcjit::Result<()> {
    let module = jit.add_ir("f", format!("define double @f(double %x) {{ {body}  ret double %r }}"))?;
    let f = module.function::<unsafe extern "C" fn(f64) -> f64>("f").unwrap();
    // SAFETY: the function only computes.
    assert_eq!(unsafe { f.call(3.0) }, expected, "{body}");
    Ok(())
}

/// Built for MSVC, compiler-rt's helpers for these check a `/GS` cookie.
#[test]
fn wide_integers_divide_and_convert_at_any_distance_from_the_host() {
    passes_in_child("far", || {
        let _near_host = Taken::around(gives as *const () as usize, 5 * GIB);
        let jit = Jit::new().unwrap();
        for (operation, expected) in [("sdiv", 33.0), ("udiv", 33.0), ("srem", 1.0), ("urem", 1.0)] {
            let body = format!(
                "%n = fptosi double %x to i128  %y = {operation} i128 100, %n  %r = sitofp i128 %y to double"
            );
            gives(&jit, &body, expected).unwrap();
        }
    });
}

#[test]
fn every_fp128_helper_agrees_with_the_code_generator() {
    // Without passes, nothing folds a pair of conversions.
    let jit = Jit::builder().opt_level(Level::None).build().unwrap();
    let check = |body: &str, expected| {
        let body = format!(
            "%slot = alloca fp128  %q = fpext double %x to fp128  {body}  store volatile fp128 %y, ptr %slot
             %z = load volatile fp128, ptr %slot  %r = fptrunc fp128 %z to double"
        );
        gives(&jit, &body, expected)
    };
    const ONE: &str = "0xL00000000000000003FFF000000000000";
    for (operation, expected) in [("fadd", 4.0), ("fsub", 2.0), ("fmul", 3.0), ("fdiv", 3.0)] {
        check(&format!("%y = {operation} fp128 %q, {ONE}"), expected).unwrap();
    }
    check("%n = fptosi double %x to i32  %y = call fp128 @llvm.powi.f128.i32(fp128 %q, i32 %n)", 27.0)
        .unwrap();
    // Whether each holds for 3 and 1, and for 1 and 3.
    for (condition, holds) in [
        ("oeq", [false, false]),
        ("une", [true, true]),
        ("olt", [false, true]),
        ("ole", [false, true]),
        ("ogt", [true, false]),
        ("oge", [true, false]),
        ("uno", [false, false]),
    ] {
        for (operands, holds) in [format!("%q, {ONE}"), format!("{ONE}, %q")].iter().zip(holds) {
            let body =
                format!("%c = fcmp {condition} fp128 {operands}  %y = select i1 %c, fp128 %q, fp128 {ONE}");
            check(&body, if holds { 3.0 } else { 1.0 }).unwrap();
        }
    }
    let through = |narrow: &str, widen: &str, ty: &str| {
        check(
            &format!(
                "%narrow = alloca {ty}  %m = {narrow} fp128 %q to {ty}  store volatile {ty} %m, ptr %narrow
                 %n = load volatile {ty}, ptr %narrow  %y = {widen} {ty} %n to fp128"
            ),
            3.0,
        )
    };
    for ty in ["half", "float"] {
        through("fptrunc", "fpext", ty).unwrap();
    }
    for ty in ["i32", "i64", "i128"] {
        through("fptosi", "sitofp", ty).unwrap();
        through("fptoui", "uitofp", ty).unwrap();
    }
    // Only a compiler-rt that was built for MinGW has these two.
    if let Err(error) = through("fptrunc", "fpext", "x86_fp80") {
        assert!(error.to_string().contains("`__trunctfxf2`"), "{error}");
    }
}
