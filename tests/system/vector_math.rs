//! Loops over libm's functions call the routines of libmvec or SLEEF, and only where they may.

use std::ffi::c_int;

use orcjit::{Input, Jit, JitBuilder, JitModule};

use crate::support::loops::{elementwise, map};
use crate::{Need, Test};

const LIBMVEC: Need = Need::Library("libmvec.so.1");
const SLEEF: Need = Need::Library("libsleef.so.3");

pub const TESTS: &[Test] = &[
    test!(each_function_that_libmvec_has_is_used_and_is_close_to_libm, LIBMVEC),
    test!(sleef_is_used_once_it_is_loaded, SLEEF),
    test!(every_pipeline_and_way_of_compiling_gets_routines, LIBMVEC),
    test!(vectors_of_any_length_are_computed_in_pieces, LIBMVEC),
    test!(the_users_own_function_is_never_replaced, LIBMVEC),
    test!(errno_is_kept_outside_loops_and_where_it_is_used, LIBMVEC),
    #[cfg(target_arch = "x86_64")]
    test!(a_loaded_librarys_own_function_is_never_replaced, LIBMVEC, Need::Program("cc")),
    #[cfg(target_arch = "x86_64")]
    test!(each_function_gets_the_routines_of_its_own_features, LIBMVEC, crate::needs::AVX512),
];

const FUNCTIONS: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 hypot log \
    log10 log1p log2 pow sin sinh tan tanh tgamma";
/// The mangling of a routine for 128 bits.
const NARROWEST: &str = if cfg!(target_arch = "x86_64") { "_ZGVbN" } else { "_ZGVnN" };

fn builder() -> JitBuilder {
    Jit::builder().vector_math(true)
}

fn assembly(jit: &Jit, ir: &str) -> String {
    jit.compiler().assembly(Input::ir("f", ir)).unwrap()
}

fn arity(stem: &str) -> usize {
    if matches!(stem, "atan2" | "hypot" | "pow") { 2 } else { 1 }
}

/// A loop `f` that calls `callee` as clang would, so that it may set `errno` unless it is an intrinsic.
fn loop_over(callee: &str, ty: &str, arity: usize) -> String {
    let arguments = [format!("{ty} %x"), format!("{ty} %y")][..arity].join(", ");
    elementwise("f", ty, ty, &format!("%z = call {ty} @{callee}({arguments})"))
        + &format!("declare {ty} @{callee}({}) nounwind\n", [ty; 2][..arity].join(", "))
}

fn exp_loop() -> String {
    loop_over("llvm.exp.f32", "float", 1)
}

/// The special values come first, where the vectorised part of a loop meets them.
fn samples() -> Vec<f64> {
    let special = [0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1000.0, -1000.0];
    special.into_iter().chain((0..523).map(|n| f64::from(n) / 64.0 - 3.01)).collect()
}

fn results(module: &JitModule, ty: &str) -> Vec<f64> {
    let (xs, ys): (Vec<f64>, Vec<f64>) = samples().into_iter().zip(samples().into_iter().rev()).unzip();
    if ty == "double" {
        return map(module, "f", &xs, &ys);
    }
    let [xs, ys] = [xs, ys].map(|values| values.into_iter().map(|x| x as f32).collect::<Vec<_>>());
    map::<f32, f32>(module, "f", &xs, &ys).into_iter().map(f64::from).collect()
}

/// Checks a loop's results against those of scalar code.
fn check(jit: &Jit, ir: &str, ty: &str) {
    let scalar = Jit::builder().opt_level(0).build().unwrap();
    let [got, expected] = [jit, &scalar].map(|jit| results(&jit.add_ir("f", ir).unwrap(), ty));
    let tolerance = 8.0 * if ty == "double" { f64::EPSILON } else { f32::EPSILON.into() };
    for ((got, expected), x) in got.iter().zip(expected).zip(samples()) {
        let is_close = *got == expected || (got - expected).abs() <= tolerance * expected.abs();
        assert!(is_close || got.is_nan() && expected.is_nan(), "{got} is not {expected}, for {x}: {ir}");
    }
}

fn each_function_that_libmvec_has_is_used_and_is_close_to_libm() {
    // SAFETY: the library is a part of glibc.
    let libmvec = unsafe { libloading::Library::new("libmvec.so.1") }.unwrap();
    let jit = builder().build().unwrap();
    for stem in FUNCTIONS.split(' ') {
        for (ty, suffix, bits) in [("float", "f", 32), ("double", "", 64)] {
            let ending = format!("{}_{stem}{suffix}", "v".repeat(arity(stem)));
            // SAFETY: the symbol is not used.
            let exists =
                unsafe { libmvec.get::<*const ()>(format!("{NARROWEST}{}{ending}", 128 / bits).as_bytes()) }
                    .is_ok();
            let has_intrinsic =
                ["cos", "exp", "exp2", "exp10", "log", "log2", "log10", "pow", "sin", "tanh"].contains(&stem);
            let intrinsic = has_intrinsic.then(|| format!("llvm.{stem}.f{bits}"));
            for callee in intrinsic.into_iter().chain([format!("{stem}{suffix}")]) {
                let ir = loop_over(&callee, ty, arity(stem));
                assert_eq!(assembly(&jit, &ir).contains(&ending), exists, "{callee}");
                check(&jit, &ir, ty);
            }
        }
    }
    assert!(!assembly(&Jit::new().unwrap(), &exp_loop()).contains("_ZGV"));
}

fn sleef_is_used_once_it_is_loaded() {
    let jit = builder().build().unwrap();
    assert!(!assembly(&jit, &exp_loop()).contains("Sleef_"));
    // SAFETY: SLEEF has no constructors of note.
    unsafe { jit.load_library("libsleef.so.3") }.unwrap();
    for stem in FUNCTIONS.split(' ') {
        for (ty, suffix) in [("float", "f"), ("double", "")] {
            let ir = loop_over(&format!("{stem}{suffix}"), ty, arity(stem));
            assert!(assembly(&jit, &ir).contains(&format!("Sleef_{stem}{}", &ty[..1])), "{stem}{suffix}");
            check(&jit, &ir, ty);
        }
    }
}

/// A JIT in which each routine for `expf` is the function that returns its argument.
fn with_marked_routines(builder: JitBuilder) -> Jit {
    let jit = builder.build().unwrap();
    let identity = jit.add_ir("identity", "define void @identity() { ret void }").unwrap();
    let address = Box::leak(Box::new(identity)).address("identity").unwrap();
    for shape in ["bN4", "cN8", "dN8", "eN16", "nN4", "sMx"] {
        jit.define_data(&format!("_ZGV{shape}v_expf"), address as *const u8).unwrap();
    }
    jit
}

/// What a loop `f` makes of 2: 2 from a marked routine, and about 7.39 from libm.
fn of_two(module: &JitModule) -> f32 {
    map::<f32, f32>(module, "f", &[2.0; 1024], &[0.0; 1024])[0]
}

fn every_pipeline_and_way_of_compiling_gets_routines() {
    let (ir, cache) = (exp_loop(), tempfile::tempdir().unwrap());
    let run = |builder, ir: &str| of_two(&with_marked_routines(builder).add_ir("f", ir).unwrap());
    let cached = builder().cache_dir(cache.path().join("cache"));
    assert!(run(cached.clone().vector_math(false), &ir) > 7.0);
    let mut builders = vec![cached, builder().opt_level(3), builder().lazy(true)];
    builders.extend(["default<O2>", "function(loop-vectorize)"].map(|passes| builder().passes(passes)));
    #[cfg(feature = "cli")]
    builders.extend(
        (!crate::support::is_emulated()).then(|| builder().compile_process(env!("CARGO_BIN_EXE_orcjit"))),
    );
    for builder in builders {
        assert_eq!(run(builder.clone(), &ir), 2.0, "{builder:?}");
        check(&builder.build().unwrap(), &ir, "float");
    }
    let tiered = with_marked_routines(builder().tiered(true)).add_ir("f", &ir).unwrap();
    tiered.optimize_all().unwrap();
    tiered.wait_for_optimizer().unwrap();
    assert_eq!(of_two(&tiered), 2.0);
    // Constant bounds make it a tensor kernel.
    assert_eq!(run(builder(), &ir.replace("%next, %count", "%next, 1024")), 2.0);
}

fn vectors_of_any_length_are_computed_in_pieces() {
    for level in [0, 2] {
        let jit = builder().opt_level(level).build().unwrap();
        for lanes in [2, 3, 4, 7, 16, 21, 64] {
            let ty = format!("<{lanes} x float>");
            let ir = format!(
                "define void @f(ptr %out, ptr %xs, ptr %ys, i64 %count) {{
                   %x = load {ty}, ptr %xs, align 4
                   %z = call {ty} @llvm.log.v{lanes}f32({ty} %x)
                   store {ty} %z, ptr %out, align 4
                   ret void
                 }}"
            );
            assert!(assembly(&jit, &ir).contains("v_logf"), "{ir}");
            let xs: Vec<f32> = (0..lanes).map(|lane| lane as f32 + 2.0).collect();
            let got: Vec<f32> = map(&jit.add_ir("f", &ir).unwrap(), "f", &xs, &xs);
            assert!(got.iter().zip(&xs).all(|(got, x)| (got - x.ln()).abs() < 1e-5), "{got:?}");
        }
    }
}

fn the_users_own_function_is_never_replaced() {
    extern "C" fn own(_: f32) -> f32 {
        -1.0
    }
    const OWN: &str = "define float @expf(float %x) noinline { %r = fsub float 1.0, %x  ret float %r }";
    // Optimised IR says that the call is pure, which is all that a vectoriser needs.
    let caller = loop_over("expf", "float", 1).replace("nounwind", "nounwind memory(none)");
    let definer = elementwise("f", "float", "float", "%z = call float @expf(float %x)") + OWN;
    for lazy in [false, true] {
        let jit = || with_marked_routines(builder().lazy(lazy));
        assert_eq!(of_two(&jit().add_ir("control", &caller).unwrap()), 2.0);

        let module = jit().add_ir("both", &definer).unwrap();
        module.address("expf").unwrap();
        assert_eq!(of_two(&module), -1.0);
        assert_eq!(of_two(&jit().add_all([Input::ir("f", &caller), Input::ir("own", OWN)]).unwrap()), -1.0);

        let context = orcjit::inkwell::context::Context::create();
        // SAFETY: the module is valid, as the add above has shown.
        let unchecked = unsafe { Input::unchecked(crate::support::peers::parse(&context, &definer)) };
        assert_eq!(of_two(&jit().add_all([unchecked]).unwrap()), -1.0);

        let (earlier, runtime) = (jit(), jit());
        let _own = earlier.add_ir("own", OWN).unwrap();
        runtime.add_inlinable(Input::ir("own", OWN)).unwrap();
        for jit in [earlier, runtime] {
            assert_eq!(of_two(&jit.add_ir("f", &caller).unwrap()), -1.0);
        }
        for ir in [&caller, &exp_loop()] {
            let (defining, resolving) = (jit(), jit());
            defining.define("expf", own as extern "C" fn(f32) -> f32).unwrap();
            assert_eq!(of_two(&defining.add_ir("f", ir).unwrap()), -1.0);
            let resolving = resolving.module().resolver(|name| (name == "expf").then_some(own as *const ()));
            assert_eq!(of_two(&resolving.add(Input::ir("f", ir)).unwrap()), -1.0);
        }
    }
    let no_builtin = caller.replace("@expf(float %x)", "@expf(float %x) nobuiltin");
    assert!(of_two(&with_marked_routines(builder()).add_ir("f", no_builtin).unwrap()) > 7.0);
}

#[cfg(target_arch = "x86_64")]
fn a_loaded_librarys_own_function_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (mut cc, library) = (std::process::Command::new("cc"), folder.path().join("own.so"));
    cc.args(["-shared", "-fPIC", "-xc", "-", "-o"]).arg(&library);
    crate::support::stdout(crate::support::with_input(&mut cc, "float expf(float x) { return -1; }"));
    let jit = builder().build().unwrap();
    // SAFETY: the library has no constructors.
    unsafe { jit.load_library(library) }.unwrap();
    assert_eq!(of_two(&jit.add_ir("f", exp_loop()).unwrap()), -1.0);
}

fn errno_is_kept_outside_loops_and_where_it_is_used() {
    let looped = loop_over("expf", "float", 1);
    let clears = looped
        .replace("entry: br", "entry: %errno = call ptr @__errno_location()  store i32 0, ptr %errno  br")
        + "declare ptr @__errno_location()";
    let once = looped.replace("icmp slt i64 %next, %count", "icmp slt i64 1, 0");
    let errno_after = |ir: &str| -> c_int {
        let module = with_marked_routines(builder()).add_ir("f", ir).unwrap();
        let f = module.function::<crate::support::loops::Elementwise>("f").unwrap();
        let (xs, mut out) = ([1000f32; 1024], [0f32; 1024]);
        // SAFETY: the arrays have that many elements, and `errno` is this thread's.
        unsafe {
            *libc::__errno_location() = 0;
            f.call(out.as_mut_ptr().cast(), xs.as_ptr().cast(), xs.as_ptr().cast(), 1024);
            *libc::__errno_location()
        }
    };
    assert_eq!([&looped, &clears, &once].map(|ir| errno_after(ir)), [0, libc::ERANGE, libc::ERANGE]);
}

#[cfg(target_arch = "x86_64")]
fn each_function_gets_the_routines_of_its_own_features() {
    let jit = builder().build().unwrap();
    let forced = exp_loop().replace("label %exit\n", "label %exit, !llvm.loop !0\n")
        + r#"!0 = distinct !{!0, !1}  !1 = !{!"llvm.loop.vectorize.width", i32 16}"#;
    for (attributes, routine) in [
        (r#""target-cpu"="nehalem""#, "_ZGVbN4v"),
        (r#""target-cpu"="sandybridge""#, "_ZGVcN8v"),
        (r#""target-cpu"="haswell""#, "_ZGVdN8v"),
        (r#""target-cpu"="skylake-avx512" "min-legal-vector-width"="0""#, "_ZGVdN8v"),
        (r#""target-cpu"="skylake-avx512" "prefer-vector-width"="512""#, "_ZGVeN16v"),
    ] {
        let ir = forced.replace("%count) {", &format!("%count) {attributes} {{"));
        let assembly = assembly(&jit, &ir);
        assert!(assembly.contains(routine), "{attributes}: {assembly}");
        check(&jit, &ir, "float");
    }
}
