//! Wide vectors keep all their lanes across calls, whichever CPUs the two sides name.

use orcjit::inkwell::OptimizationLevel;
use orcjit::inkwell::context::Context;
use orcjit::{Input, Jit};

use crate::Test;
use crate::needs::{AVX2, AVX512};
use crate::support::modules::call;
use crate::support::{passes_in_child, peers};

pub const TESTS: &[Test] = &[
    #[cfg(unix)]
    test!(rust_exchanges_256_bits_with_a_function_that_names_no_cpu, AVX2),
    #[cfg(unix)]
    test!(rust_exchanges_512_bits_with_a_function_that_names_no_cpu, AVX512),
    #[cfg(target_os = "linux")]
    test!(glibcs_vector_cosine_gets_all_lanes, AVX2, crate::Need::Library("libmvec.so.1")),
    test!(an_avx_intrinsic_needs_no_attribute, AVX2),
    test!(any_two_cpus_in_a_module_agree_on_256_bits, AVX2),
    test!(any_two_cpus_in_a_module_agree_on_512_bits, AVX512),
    test!(bridged_calls_keep_their_other_arguments, AVX2),
    test!(inlining_does_not_change_how_baseline_code_is_called, AVX2),
];

const BASELINE: &str = r#""target-cpu"="x86-64""#;

/// Loads `@twice`, which doubles each of `lanes` doubles.
#[cfg(unix)]
fn twice(lanes: usize, attributes: &str) -> orcjit::JitModule {
    let v = format!("<{lanes} x double>");
    let ir = format!("define {v} @twice({v} %x) {attributes} {{ %r = fadd {v} %x, %x  ret {v} %r }}");
    Jit::new().unwrap().add_ir("m", ir).unwrap()
}

#[cfg(unix)]
fn rust_exchanges_256_bits_with_a_function_that_names_no_cpu() {
    use std::arch::x86_64::__m256d;
    use std::mem::transmute;

    #[target_feature(enable = "avx")]
    #[allow(improper_ctypes_definitions, reason = "the vector's convention is what is tested")]
    fn doubled(attributes: &str) -> [f64; 4] {
        let module = twice(4, attributes);
        // SAFETY: the function is loaded, only uses registers, and has this type. A vector and an
        // array of doubles hold any bits.
        unsafe {
            let twice =
                transmute::<usize, extern "C" fn(__m256d) -> __m256d>(module.address("twice").unwrap());
            transmute(twice(transmute::<[f64; 4], __m256d>([1., 2., 3., 4.])))
        }
    }
    // SAFETY: this test needs AVX2.
    let [unnamed, control] = ["", BASELINE].map(|attributes| unsafe { doubled(attributes) });
    assert_eq!(unnamed, [2., 4., 6., 8.]);
    assert_ne!(control, unnamed);
}

#[cfg(unix)]
fn rust_exchanges_512_bits_with_a_function_that_names_no_cpu() {
    use std::arch::x86_64::__m512d;
    use std::mem::transmute;

    #[target_feature(enable = "avx512f")]
    #[allow(improper_ctypes_definitions, reason = "the vector's convention is what is tested")]
    fn doubled(attributes: &str) -> [f64; 8] {
        let module = twice(8, attributes);
        // SAFETY: the function is loaded, only uses registers, and has this type. A vector and an
        // array of doubles hold any bits.
        unsafe {
            let twice =
                transmute::<usize, extern "C" fn(__m512d) -> __m512d>(module.address("twice").unwrap());
            transmute(twice(transmute::<[f64; 8], __m512d>([1., 2., 3., 4., 5., 6., 7., 8.])))
        }
    }
    let tuned_for_256 = r#""min-legal-vector-width"="0" "prefer-vector-width"="256""#;
    // SAFETY: this test needs AVX-512.
    let [unnamed, tuned, control] =
        ["", tuned_for_256, r#""target-cpu"="haswell""#].map(|attributes| unsafe { doubled(attributes) });
    assert_eq!([unnamed, tuned], [[2., 4., 6., 8., 10., 12., 14., 16.]; 2]);
    assert_ne!(control, unnamed);
}

#[cfg(target_os = "linux")]
fn glibcs_vector_cosine_gets_all_lanes() {
    let right_lanes = |attributes: &str| {
        let ir = format!(
            "@in = global <4 x double> zeroinitializer
             declare <4 x double> @_ZGVdN4v_cos(<4 x double>)
             define i64 @f() {attributes} {{
               %x = load volatile <4 x double>, ptr @in
               %y = call <4 x double> @_ZGVdN4v_cos(<4 x double> %x)
               %right = fcmp oeq <4 x double> %y, splat (double 1.0)
               %bits = bitcast <4 x i1> %right to i4  %mask = zext i4 %bits to i64
               ret i64 %mask
             }}"
        );
        let jit = Jit::new().unwrap();
        // SAFETY: libmvec is part of glibc, and its initialisers only pick routines.
        unsafe { jit.load_library("libmvec.so.1") }.unwrap();
        call(&jit.add_ir("m", ir).unwrap(), "f")
    };
    assert_eq!(right_lanes(""), 0b1111);
    assert_ne!(right_lanes(BASELINE), 0b1111);
}

fn an_avx_intrinsic_needs_no_attribute() {
    let ir = "declare <8 x float> @llvm.x86.avx.rcp.ps.256(<8 x float>)
        define <8 x float> @f(<8 x float> %x) ATTRIBUTES {
          %r = call <8 x float> @llvm.x86.avx.rcp.ps.256(<8 x float> %x)  ret <8 x float> %r }";
    let jit = Jit::new().unwrap();
    assert_ne!(jit.add_ir("m", ir.replace("ATTRIBUTES", "")).unwrap().address("f").unwrap(), 0);
    jit.add_ir("control", ir.replace("ATTRIBUTES", BASELINE)).unwrap_err();
}

/// IR for `@in`, a vector of the numbers from 1, and for `@squares`, which squares each lane.
fn squares(lanes: i64, attributes: &str) -> String {
    let v = format!("<{lanes} x i64>");
    let numbers: Vec<_> = (1..=lanes).map(|lane| format!("i64 {lane}")).collect();
    format!(
        "@in = global {v} <{}>
         define {v} @squares({v} %x) {attributes} {{ %r = mul {v} %x, %x  ret {v} %r }}\n",
        numbers.join(", ")
    )
}

fn sum_of_squares(lanes: i64) -> i64 {
    (1..=lanes).map(|lane| lane * lane).sum()
}

const WAYS_TO_CALL: &[&str] = &[
    "direct",
    "by_alias",
    "by_pointer",
    // Windows has no landing pads.
    #[cfg(unix)]
    "invoked",
    #[cfg(unix)]
    "invoked_by_pointer",
];

/// A module in which each of [`WAYS_TO_CALL`] gives [`sum_of_squares`].
fn mixed(lanes: i64, caller: &str, callee: &str) -> String {
    let v = format!("<{lanes} x i64>");
    let call = |target| format!("%y = call {v} {target}({v} %x)");
    let invoke = |target| {
        format!(
            "%result = invoke {v} {target}({v} %x) to label %returned unwind label %thrown
             thrown: %exception = landingpad {{ ptr, i32 }} cleanup  ret i64 0
             returned: %y = phi {v} [%result, %entry]"
        )
    };
    let calls = [call("@squares"), call("@alias"), call("%pointer"), invoke("@squares"), invoke("%pointer")];
    let functions = WAYS_TO_CALL.iter().zip(calls).map(|(name, call)| {
        format!(
            "define i64 @{name}() {caller} personality ptr @personality {{
             entry:
               %x = load volatile {v}, ptr @in  %pointer = load volatile ptr, ptr @table
               {call}
               %sum = call i64 @llvm.vector.reduce.add.v{lanes}i64({v} %y)
               ret i64 %sum
             }}\n"
        )
    });
    format!(
        "{}{}
         @table = global [2 x ptr] [ptr @squares, ptr @decoy]
         @alias = alias {v} ({v}), ptr @squares
         define {v} @decoy({v} %x) {BASELINE} {{ ret {v} zeroinitializer }}
         define i32 @personality() {{ ret i32 0 }}
         declare i64 @llvm.vector.reduce.add.v{lanes}i64({v})",
        squares(lanes, &format!("noinline {callee}")),
        functions.collect::<String>()
    )
}

/// One that only verifies the IR that we made, one that optimises, and a lazy one.
fn jits() -> [Jit; 3] {
    let unoptimised = Jit::builder().opt_level(OptimizationLevel::None).passes("verify");
    [unoptimised, Jit::builder(), Jit::builder().lazy(true)].map(|builder| builder.build().unwrap())
}

fn any_two_agree(lanes: i64, cpus: &[&str]) {
    passes_in_child("orcjit", || {
        for jit in jits() {
            for (caller, callee) in
                cpus.iter().flat_map(|caller| cpus.iter().map(move |callee| (caller, callee)))
            {
                let module = jit.add_ir("m", mixed(lanes, caller, callee)).unwrap();
                for name in WAYS_TO_CALL {
                    assert_eq!(
                        call(&module, name),
                        sum_of_squares(lanes),
                        "{name}, from {caller} to {callee}"
                    );
                }
            }
        }
    });
    // Windows passes the pieces by address, so there the control follows wild pointers, and can hang.
    #[cfg(unix)]
    crate::support::fails_in_child("stock LLJIT", &["lost lanes"], || {
        let jit = peers::Lljit::new(OptimizationLevel::None);
        let baseline = format!(r#"{BASELINE} "target-features"="+sse2""#);
        let v = format!("<{lanes} x i64>");
        let ir = format!(
            "{} declare i64 @llvm.vector.reduce.add.v{lanes}i64({v})
             define i64 @f() nounwind {{
               %x = load {v}, ptr @in  %y = call {v} @squares({v} %x)
               %sum = call i64 @llvm.vector.reduce.add.v{lanes}i64({v} %y)  ret i64 %sum }}",
            squares(lanes, &format!("nounwind {baseline}"))
        );
        // SAFETY: none is claimed: this is the control, in a child.
        let f =
            unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(jit.add_ir(&ir, "f").unwrap().0) };
        assert_eq!(f(), sum_of_squares(lanes), "lost lanes");
    });
}

fn any_two_cpus_in_a_module_agree_on_256_bits() {
    any_two_agree(4, &["", BASELINE, r#""target-cpu"="nehalem""#, r#""target-cpu"="haswell""#]);
}

fn any_two_cpus_in_a_module_agree_on_512_bits() {
    let tuned_for_256 = r#""target-cpu"="skylake-avx512" "min-legal-vector-width"="0""#;
    any_two_agree(8, &["", BASELINE, r#""target-cpu"="haswell""#, tuned_for_256]);
}

fn bridged_calls_keep_their_other_arguments() {
    let ir = format!(
        "%pair = type {{ i64, <4 x i64> }}
         @number = global i64 1000
         @mask = global i32 -2147483648
         define fastcc %pair @callee(i8 signext %small, ptr byval(i64) %copy, %pair %pair, <32 x i1> %mask) noinline {BASELINE} {{
           %number = load i64, ptr %copy  store volatile i64 0, ptr %copy
           %last = extractelement <32 x i1> %mask, i32 31
           %wide = sext i8 %small to i64  %chosen = select i1 %last, i64 %wide, i64 0
           %sum = add i64 %number, %chosen
           %result = insertvalue %pair %pair, i64 %sum, 0
           ret %pair %result
         }}
         define i64 @f() {{
           %bits = load volatile i32, ptr @mask  %mask = bitcast i32 %bits to <32 x i1>
           %pair = call fastcc %pair @callee(i8 signext -1, ptr byval(i64) @number,
                     %pair {{ i64 0, <4 x i64> <i64 0, i64 0, i64 0, i64 20000> }}, <32 x i1> %mask)
           %first = extractvalue %pair %pair, 0
           %vector = extractvalue %pair %pair, 1  %lane = extractelement <4 x i64> %vector, i32 3
           %kept = load volatile i64, ptr @number
           %part = add i64 %first, %lane  %sum = add i64 %part, %kept
           ret i64 %sum
         }}"
    );
    let context = Context::create();
    for jit in jits() {
        assert_eq!(call(&jit.add_module(&peers::parse(&context, &ir)).unwrap(), "f"), 999 + 20000 + 1000);
    }
}

/// `@helper` must go on calling an object that was built for the baseline as the baseline does.
fn inlining_does_not_change_how_baseline_code_is_called() {
    let baseline = Jit::builder().cpu("x86-64").build_compiler().unwrap();
    let object = baseline.object(Input::ir("library", &squares(4, ""))).unwrap();
    for (linkage, inlining) in
        [("internal", ""), ("internal", "alwaysinline"), ("available_externally", "alwaysinline")]
    {
        let ir = format!(
            "@in = external global <4 x i64>
             declare <4 x i64> @squares(<4 x i64>)
             declare i64 @llvm.vector.reduce.add.v4i64(<4 x i64>)
             define {linkage} i64 @helper() {inlining} {BASELINE} {{
               %x = load <4 x i64>, ptr @in  %y = call <4 x i64> @squares(<4 x i64> %x)
               %sum = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %y)  ret i64 %sum
             }}
             define i64 @f() {{ %sum = call i64 @helper()  ret i64 %sum }}"
        );
        for jit in jits() {
            let _library = jit.add_object("library.o", &object).unwrap();
            assert_eq!(call(&jit.add_ir("m", &ir).unwrap(), "f"), sum_of_squares(4), "{linkage} {inlining}");
        }
    }
}
