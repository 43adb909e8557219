//! Widens a half on an x86-64 without F16C. compiler-rt's helper leaves a signalling NaN as it is, where
//! the instruction makes it quiet, so results would depend on the CPU. This file can go when
//! compiler-rt's `__extendhfsf2` makes NaNs quiet. Above level 0, `shim/codegen/half.cpp` gives the same
//! results inline.

pub(super) fn widen(half: u16) -> f32 {
    const QUIET: u32 = 1 << 22;
    let (sign, magnitude) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff));
    let bits = match magnitude {
        0..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        0x400..0x7c00 => (magnitude << 13) + ((127 - 15) << 23),
        0x7c00 => f32::INFINITY.to_bits(),
        _ => (magnitude << 13) | f32::INFINITY.to_bits() | QUIET,
    };
    f32::from_bits(sign | bits)
}

/// `__extendhfsf2` on Linux and Windows, where the half is in the low bits of a floating-point register.
pub(super) extern "C" fn widen_from_float_register(register: f32) -> f32 {
    widen(register.to_bits() as u16)
}
