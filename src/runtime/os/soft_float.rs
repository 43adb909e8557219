//! The helpers for fp128 and bfloat, which compiler-rt leaves out of its archives for macOS and MSVC.
//! They can go when those archives have them: see
//! <https://github.com/rust-lang/compiler-builtins/issues/567>.

/// Looks a name up in Rust's `compiler_builtins`. LLVM compiled those too, so they have the ABI that it
/// expects.
macro_rules! from_rust {
    ($wanted:expr; $($name:ident)*) => {{
        unsafe extern "C" {
            $(fn $name();)*
        }
        [$((stringify!($name), $name as *const ())),*]
            .into_iter()
            .find_map(|(name, address)| (name.as_bytes() == $wanted).then_some(address))
    }};
}

pub(crate) fn find(name: &[u8]) -> Option<usize> {
    let address = match name {
        b"__truncsfbf2" => float_to_bfloat as *const (),
        b"__truncdfbf2" => double_to_bfloat as *const (),
        _ => from_rust!(name;
            __addtf3 __subtf3 __multf3 __divtf3 __powitf2
            __eqtf2 __netf2 __lttf2 __letf2 __gttf2 __getf2 __unordtf2
            __extendhftf2 __extendsftf2 __extenddftf2 __trunctfhf2 __trunctfsf2 __trunctfdf2
            __fixtfsi __fixtfdi __fixtfti __fixunstfsi __fixunstfdi __fixunstfti
            __floatsitf __floatditf __floattitf __floatunsitf __floatunditf __floatuntitf
        )?,
    };
    Some(address as usize)
}

/// Rounds to nearest, ties to even. The result is the low bits of a floating-point register.
extern "C" fn float_to_bfloat(value: f32) -> f32 {
    let bits = value.to_bits();
    let rounded = if value.is_nan() { bits | 1 << 22 } else { bits + 0x7fff + (bits >> 16 & 1) };
    f32::from_bits(rounded >> 16)
}

/// Converts through a float. Rounding that step to odd makes the two steps round only once.
extern "C" fn double_to_bfloat(value: f64) -> f32 {
    let nearest = value as f32;
    if value.is_nan() || f64::from(nearest) == value {
        return float_to_bfloat(nearest);
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    float_to_bfloat(f32::from_bits(toward_zero | 1))
}
