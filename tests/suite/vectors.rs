//! Which CPU a function with wide vectors is compiled for. `tests/system/vectors.rs` runs such code.

use orcjit::{Input, Jit};

/// What clang writes by default.
const BASELINE: &str = r#""target-cpu"="x86-64" "target-features"="+sse2" "tune-cpu"="generic""#;

fn assembly(cpu: &str, ir: &str) -> orcjit::Result<String> {
    Jit::builder().cpu(cpu).build_compiler_for("x86_64-unknown-linux-gnu")?.assembly(Input::ir("m", ir))
}

fn uses_avx(ir: &str, attributes: &str) -> bool {
    assembly("haswell", &ir.replace("ATTRIBUTES", attributes)).unwrap().contains("ymm")
}

#[test]
fn a_named_baseline_stays_only_where_wide_vectors_leave_the_module() {
    let twice = "<8 x float> @twice(<8 x float> %v) noinline ATTRIBUTES { %w = fadd <8 x float> %v, %v  ret <8 x float> %w }";
    let caller = "define void @f(ptr %p) ATTRIBUTES {
        %v = load <8 x float>, ptr %p  %w = call <8 x float> @twice(<8 x float> %v)  store <8 x float> %w, ptr %p  ret void }";
    let cases = [
        (format!("define internal {twice} {caller}"), true),
        (format!("define internal {twice} {caller} @table = global ptr @twice"), false),
        (format!("define {twice}"), false),
        (format!("declare <8 x float> @twice(<8 x float>) {caller}"), false),
    ];
    for (ir, is_raised) in cases {
        assert_eq!(uses_avx(&ir, BASELINE), is_raised, "{ir}");
        for unnamed in ["", r#""target-cpu"="""#, r#""target-features"="+sse2""#] {
            assert!(uses_avx(&ir, unnamed), "{unnamed}: {ir}");
        }
    }
}

#[test]
fn an_fma_loop_with_an_exported_helper_is_fused() {
    let ir = "declare <8 x float> @llvm.fma.v8f32(<8 x float>, <8 x float>, <8 x float>)
        define <8 x float> @step(<8 x float> %x) ATTRIBUTES {
          %r = call <8 x float> @llvm.fma.v8f32(<8 x float> %x, <8 x float> %x, <8 x float> %x)
          ret <8 x float> %r
        }
        define void @run(ptr %p, i64 %n) ATTRIBUTES {
        entry: br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          %at = getelementptr <8 x float>, ptr %p, i64 %i
          %x = load <8 x float>, ptr %at  %y = call <8 x float> @step(<8 x float> %x)  store <8 x float> %y, ptr %at
          %next = add i64 %i, 1  %more = icmp ult i64 %next, %n
          br i1 %more, label %loop, label %done
        done: ret void
        }";
    let [unnamed, control] =
        ["", BASELINE].map(|attributes| assembly("haswell", &ir.replace("ATTRIBUTES", attributes)).unwrap());
    assert!(unnamed.contains("vfmadd") && !unnamed.contains("call"), "{unnamed}");
    assert!(control.contains("fmaf") && !control.contains("vfmadd"), "{control}");
}

#[test]
fn a_512_bit_argument_is_one_register_however_the_cpu_is_tuned() {
    let narrow = r#""min-legal-vector-width"="0""#;
    let by_value = format!(
        "define <16 x i32> @f(<16 x i32> %v) {narrow} {{ %w = mul <16 x i32> %v, %v  ret <16 x i32> %w }}"
    );
    assert!(assembly("skylake-avx512", &by_value).unwrap().contains("zmm0"));
    // The control: where no call is affected, the attribute stays, and splits the vector.
    let by_pointer = format!(
        "define void @f(ptr %p) {narrow} {{
           %v = load <16 x i32>, ptr %p  %w = mul <16 x i32> %v, %v  store <16 x i32> %w, ptr %p  ret void }}"
    );
    assert!(!assembly("skylake-avx512", &by_pointer).unwrap().contains("zmm"));
}

#[test]
fn a_musttail_call_between_conventions_is_refused() {
    let ir = format!(
        "define <4 x i64> @old(<4 x i64> %v) {BASELINE} {{ ret <4 x i64> %v }}
         define <4 x i64> @new(<4 x i64> %v) {{ %w = musttail call <4 x i64> @old(<4 x i64> %v)  ret <4 x i64> %w }}"
    );
    let refusal = crate::message(assembly("haswell", &ir));
    assert!(
        ["`old`", "`new`", "musttail", "target-cpu"].iter().all(|word| refusal.contains(word)),
        "{refusal}"
    );
    assembly("x86-64", &ir).unwrap();
}
