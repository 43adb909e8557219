//! What an object's code calls for a native thread-local, in place of the loader's functions.
//! `link::elf::thread_locals` writes the descriptors.

use std::arch::naked_asm;
use std::ptr::null_mut;

use crate::runtime::tls::{self, ControlVariable};

#[repr(C)]
struct Descriptor {
    resolver: usize,
    /// `None` for a weak variable that nothing defines.
    control: Option<std::ptr::NonNull<ControlVariable>>,
    offset: usize,
}

pub(super) fn function(name: &str) -> Option<usize> {
    match name {
        "__orcjit_tls_get_address" => Some(get_address as *const () as usize),
        "__orcjit_tls_resolver" => Some(resolver()),
        _ => None,
    }
}

/// Stands in for `__tls_get_addr`.
///
/// # Safety
/// The descriptor is a loaded module's.
unsafe extern "C" fn get_address(descriptor: &Descriptor) -> *mut u8 {
    // SAFETY: the link bound the pointer to a control variable, which lasts as long as the module.
    let start =
        descriptor.control.map_or(null_mut(), |control| unsafe { tls::get_address(control.as_ptr()) });
    start.wrapping_add(descriptor.offset)
}

/// A function that takes a descriptor in `rax`, and returns there the variable's distance from the thread
/// pointer. It changes no other register but the flags.
#[cfg(target_arch = "x86_64")]
fn resolver() -> usize {
    use std::arch::x86_64::__cpuid_count;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    /// x87, SSE, AVX, AVX-512 and APX. Nothing that we call uses AMX's tiles, which take 8 KiB.
    const COMPONENTS: u32 = 0b1110_0111 | 1 << 19;
    /// `fxsave`'s area, and the header that `xsave` puts after it.
    const LEGACY_SIZE: u32 = 512 + 64;
    static AREA_SIZE: AtomicUsize = AtomicUsize::new(0);

    macro_rules! resolver {
        ($name:ident, $save:literal, $restore:literal) => {
            // SAFETY: the code restores all that it and `get_address` change, and aligns the stack for the call.
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                naked_asm!(
                    ".cfi_startproc",
                    "endbr64",
                    "push rbp",
                    ".cfi_def_cfa_offset 16",
                    ".cfi_offset rbp, -16",
                    "mov rbp, rsp",
                    ".cfi_def_cfa_register rbp",
                    ".irp name, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
                    "push \\name",
                    ".endr",
                    ".cfi_offset rbx, -24",
                    "mov rdi, rax",
                    "sub rsp, [rip + {size}]",
                    "and rsp, -64",
                    // `xrstor` faults unless the parts of the header that `xsave` leaves alone are zero.
                    "xor edx, edx",
                    ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568",
                    "mov [rsp + \\offset], rdx",
                    ".endr",
                    "mov eax, {components}",
                    $save,
                    "call {get_address}",
                    "mov rbx, rax",
                    "xor edx, edx",
                    "mov eax, {components}",
                    $restore,
                    "mov rax, rbx",
                    "sub rax, fs:[0]",
                    "lea rsp, [rbp - 72]",
                    ".irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rbp",
                    "pop \\name",
                    ".endr",
                    ".cfi_def_cfa rsp, 8",
                    "ret",
                    ".cfi_endproc",
                    size = sym AREA_SIZE,
                    components = const COMPONENTS,
                    get_address = sym get_address,
                )
            }
        };
    }
    resolver!(with_xsave, "xsave64 [rsp]", "xrstor64 [rsp]");
    resolver!(with_fxsave, "fxsave64 [rsp]", "fxrstor64 [rsp]");

    let has_xsave = is_x86_feature_detected!("xsave");
    // `cpuid` is slow in a virtual machine.
    if AREA_SIZE.load(Relaxed) == 0 {
        let present = if has_xsave { __cpuid_count(0xd, 0).eax & COMPONENTS } else { 0 };
        let extended = (2..32).filter(|bit| present >> bit & 1 == 1).map(|bit| __cpuid_count(0xd, bit));
        AREA_SIZE
            .store(extended.map(|part| part.ebx + part.eax).fold(LEGACY_SIZE, u32::max) as usize, Relaxed);
    }
    if has_xsave { with_xsave as *const () as usize } else { with_fxsave as *const () as usize }
}

/// A function that takes a descriptor in `x0`, and returns there the variable's distance from the thread
/// pointer. It changes no other register. A descriptor's caller would allow it the flags and SVE's registers,
/// but the stub for an initial-exec load does not.
#[cfg(target_arch = "aarch64")]
fn resolver() -> usize {
    macro_rules! resolver {
        ($name:ident, [$($save:literal),*], [$($restore:literal),*]) => {
            // SAFETY: the code restores all that it and `get_address` change, and keeps the stack aligned.
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                naked_asm!(
                    ".cfi_startproc",
                    "hint #34", // bti c
                    "stp x29, x30, [sp, #-176]!",
                    ".cfi_def_cfa_offset 176",
                    ".cfi_offset x29, -176",
                    ".cfi_offset x30, -168",
                    "mov x29, sp",
                    ".cfi_def_cfa_register x29",
                    ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
                    "str x\\n, [x29, #16 + 8 * \\n]",
                    ".endr",
                    "mrs x1, nzcv",
                    "str x1, [x29, #16]",
                    $($save,)*
                    "bl {get_address}",
                    "mrs x1, tpidr_el0",
                    "sub x0, x0, x1",
                    $($restore,)*
                    "ldr x1, [x29, #16]",
                    "msr nzcv, x1",
                    ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18",
                    "ldr x\\n, [x29, #16 + 8 * \\n]",
                    ".endr",
                    "mov sp, x29",
                    "ldp x29, x30, [sp], #176",
                    ".cfi_def_cfa sp, 0",
                    ".cfi_restore x29",
                    ".cfi_restore x30",
                    "ret",
                    ".cfi_endproc",
                    get_address = sym get_address,
                )
            }
        };
    }
    resolver!(
        with_neon,
        [
            "sub sp, sp, #512",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "str q\\n, [sp, #16 * \\n]",
            ".endr"
        ],
        [
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "ldr q\\n, [sp, #16 * \\n]",
            ".endr"
        ]
    );
    // The sixteen predicates take the room of two vectors.
    resolver!(
        with_sve,
        [
            ".arch_extension sve",
            "addvl sp, sp, #-32",
            "addvl sp, sp, #-2",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "str p\\n, [sp, #\\n, mul vl]",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "str z\\n, [sp, #\\n + 2, mul vl]",
            ".endr"
        ],
        [
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "ldr p\\n, [sp, #\\n, mul vl]",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "ldr z\\n, [sp, #\\n + 2, mul vl]",
            ".endr"
        ]
    );
    let has_sve = std::arch::is_aarch64_feature_detected!("sve");
    if has_sve { with_sve as *const () as usize } else { with_neon as *const () as usize }
}
