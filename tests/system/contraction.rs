//! `fp_contract` decides the bits of a result.

use orcjit::{FpContract, Jit};

use crate::support::loops::{elementwise, map};
use crate::{Need, Test};

#[cfg(target_arch = "x86_64")]
const FMA: Need = crate::needs::AVX2;
#[cfg(target_arch = "aarch64")]
const FMA: Need = Need::Probe("fma", "nothing, since every AArch64 can fuse", || true);

pub const TESTS: &[Test] = &[test!(a_product_is_rounded_unless_it_fuses, FMA)];

fn a_product_is_rounded_unless_it_fuses() {
    use FpContract::{Fast, Off, On};
    // The square is 1 + 2^-29 + 2^-60, and rounding it loses the last term.
    let (x, y, lost) = (1.0 + 2f64.powi(-30), 1.0 + 2f64.powi(-29), 2f64.powi(-60));
    let muladd = |x: &str, y: &str| {
        format!("%n = fneg double {y}  %z = call double @llvm.fmuladd.f64(double {x}, double {x}, double %n)")
    };
    let [constant_x, constant_y] = [x, y].map(|value: f64| format!("0x{:X}", value.to_bits()));
    let cases = [
        ("left", "%p = fmul double %x, %x  %z = fsub double %p, %y".into(), lost, &[Fast][..]),
        ("right", "%p = fmul double %x, %x  %z = fsub double %y, %p".into(), -lost, &[Fast]),
        ("intrinsic", muladd("%x", "%y"), lost, &[On, Fast]),
    ];
    let ir: String =
        cases.iter().map(|(name, body, ..)| elementwise(name, "double", "double", body)).collect();
    let ir = ir + &elementwise("folded", "double", "double", &muladd(&constant_x, &constant_y));
    // One cache serves all modes, so its keys must tell them apart.
    let cache = tempfile::tempdir().unwrap();
    for (level, lazy) in [(0, false), (1, true), (2, false), (3, false)] {
        for mode in [Off, On, Fast] {
            let builder = Jit::builder().opt_level(level).lazy(lazy).fp_contract(mode);
            let module =
                builder.cache_dir(cache.path().join("cache")).build().unwrap().add_ir("f", &ir).unwrap();
            let run = |name| map::<f64, f64>(&module, name, &[x; 67], &[y; 67]);
            for (name, _, fused, fusing) in &cases {
                let expected = if fusing.contains(&mode) { *fused } else { 0.0 };
                assert_eq!(run(name), [expected; 67], "{name}, {mode:?} at level {level}");
            }
            assert!(mode != Off || run("folded") == [0.0; 67], "level {level}");
        }
    }
}
