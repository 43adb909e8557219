//! `<2 x float>`, which is how clang passes two `float`s of a struct on x86-64.

use orcjit::{Input, Jit};

use super::registers::call_guarded;
use super::{add_baseline, baseline, counts, quick};

const CALLEE: &str = "
    define {<2 x float>, float} @pick(<2 x float> %a, float %z, i64 %n, <2 x float> %b) {
    entry: %first = icmp eq i64 %n, 0  br i1 %first, label %join, label %other
    other: br label %join
    join:
      %pair = phi <2 x float> [%a, %entry], [%b, %other]
      %half = insertvalue {<2 x float>, float} poison, <2 x float> %pair, 0
      %all = insertvalue {<2 x float>, float} %half, float %z, 1
      ret {<2 x float>, float} %all
    }";

/// Gives the floats that come back, as decimal digits.
const CALLER: &str = "
    @pair = internal global [2 x float] [float 1.0, float 2.0]
    declare {<2 x float>, float} @pick(<2 x float>, float, i64, <2 x float>)
    define internal i64 @append(i64 %digits, ptr %floats, i64 %index) {
      %at = getelementptr float, ptr %floats, i64 %index  %x = load float, ptr %at
      %digit = fptosi float %x to i64  %moved = mul i64 %digits, 10  %r = add i64 %moved, %digit  ret i64 %r
    }
    define i64 @entry() {
      %out = alloca [5 x float]
      %a = load <2 x float>, ptr @pair, align 4
      %x = call {<2 x float>, float} @pick(<2 x float> %a, float 3.0, i64 0, <2 x float> zeroinitializer)
      %y = call {<2 x float>, float} @pick(<2 x float> %a, float 9.0, i64 1, <2 x float> <float 4.0, float 5.0>)
      store {<2 x float>, float} %x, ptr %out, align 4
      %last = getelementptr float, ptr %out, i64 3  %b = extractvalue {<2 x float>, float} %y, 0
      store <2 x float> %b, ptr %last, align 4
      %1 = call i64 @append(i64 0, ptr %out, i64 0)   %2 = call i64 @append(i64 %1, ptr %out, i64 1)
      %3 = call i64 @append(i64 %2, ptr %out, i64 2)  %4 = call i64 @append(i64 %3, ptr %out, i64 3)
      %5 = call i64 @append(i64 %4, ptr %out, i64 4)  ret i64 %5
    }";

#[test]
fn a_pair_is_passed_as_llvm_passes_it() {
    let jit = baseline().build().unwrap();
    for peer in [Jit::builder().passes(""), quick()].map(|builder| builder.build_compiler().unwrap()) {
        for is_baseline in [[false, false], [true, false], [false, true], [true, true]] {
            let [_callee, caller] = [0, 1].map(|side| match ([CALLEE, CALLER][side], is_baseline[side]) {
                // Windows passes a vector by its address, which is left to LLVM.
                (ir, true) if cfg!(windows) => jit.add_ir("baseline", ir).unwrap(),
                (ir, true) => add_baseline(&jit, ir),
                (ir, false) => jit.add_object("peer", peer.object(Input::ir("peer", ir)).unwrap()).unwrap(),
            });
            assert_eq!(call_guarded(&caller, "entry"), 12345, "{is_baseline:?}");
        }
    }
}

#[test]
fn all_but_moving_a_pair_is_left_to_llvm() {
    let jit = baseline().build().unwrap();
    for operation in [
        "fadd <2 x float> %a, %a",
        "fneg <2 x float> %a",
        "call <2 x float> @llvm.fabs.v2f32(<2 x float> %a)",
        "insertelement <2 x float> %a, float 1.0, i32 0",
        "call <2 x float> %p(<2 x float> <float 1.0, float undef>)",
        // The ninth is on the stack, where it takes more room than a `double`.
        &format!("call <2 x float> %p({})", ["<2 x float> %a"; 9].join(", ")),
    ] {
        let ir = format!(
            "define void @f(ptr %p) {{
               %a = load <2 x float>, ptr %p  %r = {operation}  store <2 x float> %r, ptr %p  ret void
             }}"
        );
        assert_eq!(counts(&jit.add_ir("pair", ir).unwrap()), (0, 1), "{operation}");
    }
}
