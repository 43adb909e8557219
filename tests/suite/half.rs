//! Without F16C, optimised code converts `half` inline. The helpers, which level 0 calls, give the right bits.

use std::arch::asm;

use orcjit::{Input, Jit, JitBuilder, JitModule};

use crate::support::loops::{Elementwise, elementwise, map};

fn baseline() -> JitBuilder {
    Jit::builder().cpu("x86-64")
}

fn assembly(builder: JitBuilder, ir: &str) -> String {
    builder.build_compiler().unwrap().assembly(Input::ir("half", ir)).unwrap()
}

fn calls_a_helper(assembly: &str) -> bool {
    ["extendhfsf2", "truncsfhf2", "truncdfhf2"].iter().any(|helper| assembly.contains(helper))
}

/// The module with the helpers' calls, and then with scalar and with vectorised conversions.
fn modules(ir: &str) -> [JitModule; 3] {
    [0, 1, 2].map(|level| {
        assert_eq!(calls_a_helper(&assembly(baseline().opt_level(level), ir)), level == 0, "{ir}");
        baseline().opt_level(level).build().unwrap().add_ir("half", ir).unwrap()
    })
}

/// The default, each other rounding mode, and flushing of both results and operands to zero.
const MXCSRS: [u32; 5] = [0x1f80, 0x3f80, 0x5f80, 0x7f80, 0x9fc0];

/// As [`map`] of `f`, under a value of MXCSR.
fn map_under<T, R: Copy + Default>(mxcsr: u32, module: &JitModule, xs: &[T], ys: &[T]) -> Vec<R> {
    let (function, mut out) = (module.function::<Elementwise>("f").unwrap(), vec![R::default(); xs.len()]);
    // SAFETY: the arrays are as long as `xs`. The Rust between the two loads does no floating-point arithmetic.
    unsafe {
        asm!("ldmxcsr [{}]", in(reg) &mxcsr);
        function.call(out.as_mut_ptr().cast(), xs.as_ptr().cast(), ys.as_ptr().cast(), xs.len() as i64);
        asm!("ldmxcsr [{}]", in(reg) &MXCSRS[0]);
    }
    out
}

fn agrees<T: std::fmt::LowerHex, R: Copy + Default + PartialEq>(
    types: [&str; 2],
    body: &str,
    xs: &[T],
    ys: &[T],
) {
    let [helpers, inline @ ..] = modules(&elementwise("f", types[0], types[1], body));
    for mxcsr in MXCSRS {
        let expected: Vec<R> = map_under(mxcsr, &helpers, xs, ys);
        for module in &inline {
            let got: Vec<R> = map_under(mxcsr, module, xs, ys);
            if let Some(at) = (0..xs.len()).find(|&at| got[at] != expected[at]) {
                panic!("`{body}` differs for {:#x} and {:#x}, with MXCSR {mxcsr:#x}", xs[at], ys[at]);
            }
        }
    }
}

fn halves() -> Vec<u16> {
    (0..=u16::MAX).collect()
}

#[test]
fn every_half_widens_as_the_helper_has_it() {
    let all = halves();
    agrees::<_, u32>(["half", "float"], "%z = fpext half %x to float", &all, &all);
    agrees::<_, u64>(["half", "double"], "%z = fpext half %x to double", &all, &all);
}

#[test]
fn floats_and_doubles_narrow_as_the_helpers_have_it() {
    // Ties lie at other bits for subnormal results, so every value of the high bits is tried.
    let floats: Vec<u32> = (0..1 << 20).flat_map(|high| [0, 1, 0xfff].map(|low| high << 12 | low)).collect();
    agrees::<_, u16>(["float", "half"], "%z = fptrunc float %x to half", &floats, &floats);
    let exponents = [0, 1, 896, 1151, 2046, 2047].into_iter().chain(995..1041);
    let highs = exponents
        .flat_map(|exponent: u64| (0..1 << 12).map(move |n| n << 63 | exponent << 52 | n >> 1 << 41));
    let doubles: Vec<u64> =
        highs.flat_map(|high| [0, 1, 1 << 31, 1 << 32, (1 << 41) - 1].map(|low| high | low)).collect();
    agrees::<_, u16>(["double", "half"], "%z = fptrunc double %x to half", &doubles, &doubles);
}

#[test]
fn arithmetic_rounds_after_each_operation_as_the_helpers_have_it() {
    let (xs, mut random) = (halves(), fastrand::Rng::with_seed(16));
    // LLVM may swap operands, so which of two NaNs gives its payload is not fixed.
    let is_nan = |half: u16| half & 0x7fff > 0x7c00;
    let ys: Vec<u16> = xs.iter().map(|&x| random.u16(..) & if is_nan(x) { 0xbfff } else { 0xffff }).collect();
    for body in [
        "%z = fadd half %x, %y",
        "%z = fsub half %x, %y",
        "%z = fmul half %x, %y",
        "%z = fdiv half %x, %y",
        "%z = fmul half %x, 0xH3555",
        "%z = call half @llvm.fmuladd.f16(half %x, half %y, half 0xH3C01)",
        "%z = call half @llvm.sqrt.f16(half %x)",
        "%less = fcmp olt half %x, %y  %z = select i1 %less, half 0xH3C00, half 0xH4000",
        "%n = bitcast half %x to i16  %z = sitofp i16 %n to half",
        "%n = bitcast half %x to i16  %z = uitofp i16 %n to half",
    ] {
        agrees::<_, u16>(["half", "half"], body, &xs, &ys);
    }
    let finite: Vec<u16> = xs.into_iter().filter(|half| half & 0x7c00 != 0x7c00).collect();
    agrees::<_, i32>(["half", "i32"], "%z = fptosi half %x to i32", &finite, &finite);
}

#[test]
fn vectors_of_half_convert_inline_too() {
    let xs: Vec<u16> = (0..64).map(|lane| lane * 997).collect();
    for (lanes, repeats) in [1, 3, 4, 21, 32].into_iter().flat_map(|lanes| [(lanes, 1), (lanes, 4)]) {
        let ty = format!("<{lanes} x half>");
        let step = |n| format!("%v{} = fadd {ty} %v{n}, %v0\n", n + 1);
        let ir = format!(
            "define void @f(ptr %out, ptr %xs, ptr %ys, i64 %count) {{
               %v0 = load {ty}, ptr %xs, align 2  {}  store {ty} %v{repeats}, ptr %out, align 2  ret void
             }}",
            (0..repeats).map(step).collect::<String>()
        );
        let [expected, inline @ ..] = modules(&ir).map(|module| map::<_, u16>(&module, "f", &xs, &xs));
        assert!(inline.iter().all(|got| *got == expected), "{ir}");
    }
}

#[test]
fn a_block_with_many_conversions_shares_them() {
    let step = |n| format!("%v{} = fadd half %v{n}, %y\n", n + 1);
    let body =
        format!("%v0 = fmul half %x, %y {} %z = fmul half %v40, %x", (0..40).map(step).collect::<String>());
    let xs: Vec<u16> = (0..0x7c00).collect();
    agrees::<_, u16>(["half", "half"], &body, &xs, &xs);
    let assembly = assembly(baseline(), &elementwise("f", "half", "half", &body));
    assert!((1..10).contains(&assembly.matches("cvttps2dq").count()), "{assembly}");
}

#[test]
fn loops_and_straight_code_vectorise_in_every_pipeline() {
    let looped = elementwise("f", "half", "half", "%z = fmul half %x, %y");
    let kernel = looped.replace("%next, %count", "%next, 4096");
    let lane = |n| {
        format!(
            "%p{n} = getelementptr half, ptr %p, i64 {n}  %x{n} = load half, ptr %p{n}
             %z{n} = fmul half %x{n}, %x{n}  store half %z{n}, ptr %p{n}\n"
        )
    };
    let straight = format!("define void @f(ptr %p) {{ {} ret void }}", (0..8).map(lane).collect::<String>());
    for builder in [baseline(), baseline().opt_level(3), baseline().passes("loop-vectorize,slp-vectorizer")] {
        for ir in [&looped, &kernel, &straight] {
            let assembly = assembly(builder.clone(), ir);
            assert!(assembly.contains("cvttps2dq") && !calls_a_helper(&assembly), "{assembly}");
            assert!(!assembly.contains("__orcjit"), "{assembly}");
        }
    }
}

#[test]
fn each_function_follows_its_own_features() {
    let ir = elementwise("f", "float", "half", "%z = fptrunc float %x to half");
    let with = |attributes: &str| ir.replace("%count) {", &format!("%count) {attributes} {{"));
    let old = with("\"target-cpu\"=\"nehalem\"").replace("@f(", "@g(");
    let both = assembly(Jit::builder().cpu("haswell"), &(ir.clone() + &old));
    assert!(both.contains("vcvtps2ph") && both.contains("cvttps2dq") && !calls_a_helper(&both), "{both}");
    assert!(calls_a_helper(&assembly(baseline(), &with("minsize"))));
}
