//! The helpers that LLVM's code generator calls.

use orcjit::Jit;

use crate::support;

/// Converts through memory, so that no test depends on how a platform passes a half.
fn conversion(name: &str, operation: &str, from: &str, to: &str) -> String {
    format!(
        "define void @{name}(ptr %in, ptr %out) {{ %x = load {from}, ptr %in  %y = {operation} {from} %x to {to}  store {to} %y, ptr %out  ret void }}\n"
    )
}

/// A conversion of bits, on the oldest CPU at level 0, where helpers do it, and on the host's.
fn converters(operation: &str, from: &str, to: &str) -> [impl Fn(u128) -> u128; 2] {
    let baseline = if cfg!(target_arch = "x86_64") { "x86-64" } else { "generic" };
    [(baseline, 0), ("host", 2)].map(|(cpu, level)| {
        let module = Jit::builder()
            .cpu(cpu)
            .opt_level(level)
            .build()
            .unwrap()
            .add_ir("convert", conversion("f", operation, from, to))
            .unwrap();
        let convert = module.function::<unsafe extern "C" fn(*const u128, *mut u128)>("f").unwrap();
        move |bits| {
            let mut result = 0;
            // SAFETY: both have room for any of the types.
            unsafe { convert.call(&bits, &mut result) };
            result
        }
    })
}

fn half_value(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 => {
            if fraction == 0.0 {
                f64::INFINITY
            } else {
                f64::NAN
            }
        }
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

#[test]
fn every_half_converts_alike_on_the_baseline_and_the_host() {
    let (widen, narrow) = (converters("fpext", "half", "float"), converters("fptrunc", "float", "half"));
    for half in 0..=u16::MAX {
        let [soft, hard] = widen.each_ref().map(|widen| widen(half.into()) as u32);
        assert_eq!(soft, hard, "{half:#x}");
        let value = half_value(half) as f32;
        assert!(soft == value.to_bits() || value.is_nan() && f32::from_bits(soft).is_nan(), "{half:#x}");
        // The half itself, and the floats around the tie between it and the next.
        for float in [0, 0xfff, 0x1000, 0x1001].map(|step| soft.wrapping_add(step)) {
            let [soft, hard] = narrow.each_ref().map(|narrow| narrow(float.into()));
            assert_eq!(soft, hard, "{float:#x}");
        }
        assert!(value.is_nan() || narrow[0](soft.into()) == half.into(), "{half:#x}");
    }
}

#[test]
fn double_to_half_rounds_once() {
    for narrow in converters("fptrunc", "double", "half") {
        let narrow = |value: f64| narrow(value.to_bits().into()) as u16;
        assert_eq!(half_value(narrow(63343.99805)), 63328.0);
        for half in 0..0x7bff {
            // A float cannot tell these three apart.
            let tie = (half_value(half) + half_value(half + 1)) / 2.0;
            assert_eq!(
                [tie.next_down(), tie, tie.next_up()].map(narrow),
                [half, half + (half & 1), half + 1]
            );
        }
    }
}

#[test]
fn every_bfloat_converts_alike_on_the_baseline_and_the_host() {
    let converters =
        converters("fpext", "bfloat", "float").into_iter().zip(converters("fptrunc", "float", "bfloat"));
    for (cpu, (widen, narrow)) in converters.enumerate() {
        for bfloat in (0..0x7f80).chain(0x8000..0xff80u128) {
            assert_eq!(widen(bfloat), bfloat << 16);
            let around_tie = [0, 0x7fff, 0x8000, 0x8001].map(|step| narrow((bfloat << 16) + step));
            assert_eq!(
                around_tie,
                [bfloat, bfloat, bfloat + (bfloat & 1), bfloat + 1],
                "{bfloat:#x} on CPU {cpu}"
            );
        }
    }
}

#[test]
fn bfloat_arithmetic_keeps_subnormals() {
    let ir = "define void @f(ptr %p) { %x = load <8 x bfloat>, ptr %p, align 2  %y = fadd <8 x bfloat> %x, %x  store <8 x bfloat> %y, ptr %p, align 2  ret void }";
    let double = Jit::new()
        .unwrap()
        .add_ir("f", ir)
        .unwrap()
        .function::<unsafe extern "C" fn(*mut [u16; 8])>("f")
        .unwrap();
    let mut values = [1, 2, 3, 0x8001, 0x3f, 0x40, 0, 0x3f80];
    // SAFETY: the function uses 16 bytes.
    unsafe { double.call(&mut values) };
    assert_eq!(values, [2, 4, 6, 0x8002, 0x7e, 0x80, 0, 0x4000]);
}

#[test]
// LLVM 19 cannot compile the conversion.
#[cfg(all(target_arch = "x86_64", not(windows), not(feature = "llvm19-1")))]
fn x87_to_bfloat_rounds_once() {
    let tie = 0x3fff << 64 | 0x8080 << 48;
    for narrow in converters("fptrunc", "x86_fp80", "bfloat") {
        assert_eq!([tie - 1, tie, tie + 1].map(narrow), [0x3f80, 0x3f80, 0x3f81]);
    }
}

#[test]
fn a_bfloat_conversion_runs_where_mcjit_crashes() {
    const IR: &str = "target triple = \"unknown-unknown-unknown\"
        define i16 @f(double %x) { %b = fptrunc double %x to bfloat  %r = bitcast bfloat %b to i16  ret i16 %r }";
    type F = unsafe extern "C" fn(f64) -> u16;
    support::passes_in_child("orcjit", || {
        let f = Jit::new().unwrap().add_ir("f", IR).unwrap().function::<F>("f").unwrap();
        // SAFETY: the function only computes.
        assert_eq!(unsafe { f.call(1.5) }, 0x3fc0);
    });
    // libgcc has had the helper since version 13.
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if in_process(c"__truncdfbf2") == 0 {
        support::fails_in_child("mcjit", &["SIGSEGV"], || {
            let context = orcjit::inkwell::context::Context::create();
            let engine = support::peers::mcjit(&context, IR.split_once('\n').unwrap().1);
            // SAFETY: none; the call jumps to address 0, which is the point.
            unsafe { engine.get_function::<F>("f").unwrap().call(1.5) };
        });
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn in_process(name: &std::ffi::CStr) -> usize {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) as usize }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn our_half_helper_is_called_though_libgcc_exports_one() {
    let theirs = in_process(c"__truncsfhf2");
    assert_ne!(theirs, 0, "libgcc_s should export the helper");
    let jit = Jit::builder().cpu("x86-64").opt_level(0).build().unwrap();
    let ir = conversion("f", "fptrunc", "float", "half");
    assert!(jit.compiler().assembly(orcjit::Input::ir("f", &ir)).unwrap().contains("__truncsfhf2"));

    let module = jit
        .add_ir("f", ir + "@helper = constant ptr @__truncsfhf2  declare half @__truncsfhf2(float)")
        .unwrap();
    // SAFETY: the global is a pointer, and the module is loaded.
    let ours = unsafe { *(module.address("helper").unwrap() as *const usize) };
    assert_ne!(ours, theirs);
    assert!(ours.abs_diff(module.address("f").unwrap()) < jit.stats().reserved, "it lies in our slab");
}

#[test]
fn wide_and_loosely_aligned_atomics_work() {
    let ir = "
        define i64 @f(ptr %p) {
          %old = atomicrmw add ptr %p, i128 18446744073709551617 seq_cst, align 16
          %pair = cmpxchg ptr %p, i256 18446744073709551617, i256 340282366920938463463374607431768211456 seq_cst seq_cst, align 16
          %q = getelementptr i8, ptr %p, i64 12
          %loose = load atomic i64, ptr %q seq_cst, align 4
          %end = getelementptr i8, ptr %p, i64 32
          call void @llvm.memcpy.element.unordered.atomic.p0.p0.i64(ptr align 8 %end, ptr align 8 %p, i64 32, i32 8)
          ret i64 %loose
        }
        declare void @llvm.memcpy.element.unordered.atomic.p0.p0.i64(ptr, ptr, i64, i32)";
    let f = Jit::new()
        .unwrap()
        .add_ir("atomics", ir)
        .unwrap()
        .function::<unsafe extern "C" fn(*mut u128) -> u64>("f")
        .unwrap();
    let mut memory = [0u128; 4];
    // SAFETY: the function uses 64 aligned bytes.
    assert_eq!(unsafe { f.call(memory.as_mut_ptr()) }, 1 << 32);
    assert_eq!(memory, [0, 1, 0, 1]);
}
