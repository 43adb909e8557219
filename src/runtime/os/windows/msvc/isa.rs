//! The variables in which the C runtime describes the CPU. cl.exe's vectorised loops and the
//! headers of the C++ library choose instructions by them.

unsafe extern "C" {
    safe static __isa_available: i32;
    safe static __isa_enabled: i32;
    safe static __favor: i32;
    safe static __isa_inverted: i64;
    safe static __avx10_version: i32;
}

// Older C runtimes lack the last two variables, so the linker is given fallbacks that claim no feature.
std::arch::global_asm!(
    ".section .drectve",
    ".ascii \" /alternatename:__isa_inverted=orcjit_all_ones /alternatename:__avx10_version=orcjit_zero\"",
    ".section .rdata, \"dr\"",
    ".globl orcjit_all_ones, orcjit_zero",
    ".balign 8",
    "orcjit_all_ones: .quad -1",
    "orcjit_zero: .long 0",
    ".text",
);

/// Code reads these variables with 32-bit offsets, so each module gets its own copy of the host's value.
pub(super) fn companion(name: &str) -> Option<String> {
    let (ty, value) = match name {
        "__isa_available" => ("i32", __isa_available.into()),
        "__isa_enabled" => ("i32", __isa_enabled.into()),
        "__favor" => ("i32", __favor.into()),
        "__isa_inverted" => ("i64", __isa_inverted),
        "__avx10_version" => ("i32", __avx10_version.into()),
        _ => return None,
    };
    Some(format!("@{name} = weak hidden global {ty} {value}"))
}
