//! The code that `vector_math` and `fp_contract` give, for platforms that need not be this one. Running it is
//! left to `tests/system`.

use orcjit::{FpContract, Input, Jit, JitBuilder};

use crate::support::loops::elementwise;

fn assembly(builder: JitBuilder, triple: &str, ir: &str) -> String {
    builder.build_compiler_for(triple).unwrap().assembly(Input::ir("maths", ir)).unwrap()
}

/// Each architecture that this LLVM has, with a CPU that can fuse.
fn architectures() -> impl Iterator<Item = (&'static str, &'static str)> {
    let all = [
        (cfg!(not(llvm_lacks_x86)), "x86_64-unknown-linux-gnu", "haswell"),
        (cfg!(not(llvm_lacks_aarch64)), "aarch64-unknown-linux-gnu", "generic"),
    ];
    all.into_iter().filter_map(|(is_built, triple, cpu)| is_built.then_some((triple, cpu)))
}

#[test]
fn the_mode_decides_what_fuses_at_every_level() {
    use FpContract::{Fast, Off, On};
    let function = |attributes: &str, body: &str| {
        format!("define double @f(double %a, double %b, double %c) {attributes} {{ {body}  ret double %r }}")
    };
    let plain = "%p = fmul double %a, %b  %r = fadd double %p, %c";
    let call = |name: &str| format!("%r = call double @llvm.{name}.f64(double %a, double %b, double %c)");
    let strict = call("experimental.constrained.fmuladd")
        .replace(')', r#", metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp"#);
    let cases = [
        (function("", plain), &[Fast][..], &[Off, On][..]),
        (function("noinline optnone", plain), &[Fast], &[Off, On]),
        (function(r#""unsafe-fp-math"="true""#, &plain.replace("double", "fast double")), &[Fast], &[Off]),
        (function("", &call("fmuladd")), &[On, Fast], &[Off]),
        (function("strictfp", &strict), &[On, Fast], &[Off]),
        (function("", &call("fma")), &[Off, On, Fast], &[]),
    ];
    for (triple, cpu) in architectures() {
        for (level, mode) in [0, 1, 2].into_iter().flat_map(|level| [Off, On, Fast].map(|mode| (level, mode)))
        {
            let builder = Jit::builder().cpu(cpu).opt_level(level).fp_contract(mode);
            let compiler = builder.build_compiler_for(triple).unwrap();
            for (ir, fusing, separate) in &cases {
                let assembly = compiler.assembly(Input::ir("f", ir)).unwrap();
                let forbidden = if assembly.contains("fmadd") { separate } else { fusing };
                assert!(!forbidden.contains(&mode), "{mode:?} at level {level}: {ir}\n{assembly}");
            }
        }
    }
}

#[test]
fn another_platform_gets_the_routines_that_all_its_systems_have() {
    let ir = elementwise(
        "f",
        "float",
        "float",
        "%e = call float @llvm.exp.f32(float %x)  %z = call float @erfcf(float %e)",
    ) + "declare float @erfcf(float)";
    let exp = elementwise("f", "float", "float", "%z = call float @llvm.exp.f32(float %x)");
    let platforms = [
        ("x86_64-unknown-linux-gnu", "haswell", Some("_ZGVdN8v_expf")),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", Some("_ZGVnN4v_expf")),
        ("aarch64-unknown-linux-gnu", "a64fx", Some("_ZGVsMxv_expf")),
        ("x86_64-apple-macosx", "haswell", Some("__simd_exp_f4")),
        ("aarch64-apple-macosx", "apple-m1", Some("__simd_exp_f4")),
        ("x86_64-pc-windows-msvc", "haswell", None),
    ];
    let host = Jit::builder().build_compiler().unwrap();
    for (triple, cpu, routine) in platforms {
        let arch = triple.split('-').next().unwrap();
        if !architectures().any(|(built, _)| built.starts_with(arch))
            || Jit::builder().build_compiler_for(triple).unwrap().target().triple() == host.target().triple()
        {
            continue;
        }
        let has_any = |assembly: &str| assembly.contains("_ZGV") || assembly.contains("_simd_");
        let builder = Jit::builder().cpu(cpu);
        assert!(!has_any(&assembly(builder.clone(), triple, &exp)));
        let code = assembly(builder.clone().vector_math(true), triple, &exp);
        assert!(routine.map_or(!has_any(&code), |routine| code.contains(routine)), "{triple}: {code}");
        let code = assembly(builder.vector_math(true), triple, &ir);
        assert!(!code.contains("v_erfc") && !code.contains("_simd_erfc"), "{triple}: {code}");
    }
}

#[test]
#[cfg(all(feature = "cli", not(llvm_lacks_x86)))]
fn the_command_has_both_options() {
    use crate::support::{orcjit, stdout, with_input};
    let body = "%e = call float @llvm.exp.f32(float %x)  %p = fmul float %e, %y  %z = fadd float %p, %x";
    let emit = |options: &[&str]| {
        let target = ["emit", "-", "--asm", "--target", "x86_64-apple-darwin", "--cpu", "haswell"];
        let code =
            stdout(with_input(orcjit().args(target).args(options), elementwise("f", "float", "float", body)));
        (code.contains("_simd_exp"), code.contains("fmadd"))
    };
    assert_eq!(emit(&[]), (false, false));
    assert_eq!(emit(&["--vector-math", "--fp-contract", "fast"]), (true, true));
}
