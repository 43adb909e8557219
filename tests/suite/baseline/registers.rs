//! Both sides of the rule that a callee preserves some registers, and may change all the others.

use std::arch::naked_asm;
use std::array;

use orcjit::JitModule;

type Entry = unsafe extern "C" fn() -> i64;
type Registers = [u64; 28];

/// How many words of [`Registers`] a callee must preserve.
const PRESERVED: usize = match (cfg!(target_arch = "aarch64"), cfg!(windows)) {
    (true, _) => 18,
    (false, true) => 28,
    (false, false) => 6,
};

/// Calls a function that has no parameters, and checks that it preserves what it must.
#[track_caller]
pub fn call_guarded(module: &JitModule, name: &str) -> i64 {
    let before: Registers = array::from_fn(|n| 0x9e37_79b9_7f4a_7c15u64.wrapping_mul(n as u64 + 1));
    let (function, mut after) = (module.function::<Entry>(name).unwrap(), before);
    // SAFETY: the tests only call their own IR with this, which does not unwind, and its type was checked.
    let result = unsafe { call_with(function.as_raw(), &mut after) };
    assert_eq!(after[..PRESERVED], before[..PRESERVED], "{name} changed a register that it must preserve");
    result
}

/// Loads the registers, calls the function, and stores them again.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "sysv64" fn call_with(function: Entry, registers: &mut Registers) -> i64 {
    naked_asm!(
        ".irp name, rbx, rbp, r12, r13, r14, r15; push \\name; .endr",
        "push rsi; sub rsp, 32; mov rax, rdi; mov rcx, rsi",
        ".irp name, rbx, rbp, r12, r13, r14, r15, rsi, rdi; mov \\name, [rcx]; add rcx, 8; .endr",
        ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movups xmm\\n, [rcx]; add rcx, 16; .endr",
        "call rax; add rsp, 32; pop rcx",
        ".irp name, rbx, rbp, r12, r13, r14, r15, rsi, rdi; mov [rcx], \\name; add rcx, 8; .endr",
        ".irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movups [rcx], xmm\\n; add rcx, 16; .endr",
        ".irp name, r15, r14, r13, r12, rbp, rbx; pop \\name; .endr",
        "ret",
    )
}

/// Loads the registers, calls the function, and stores them again. It finds its frame through x29.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn call_with(function: Entry, registers: &mut Registers) -> i64 {
    macro_rules! each {
        ($instructions:literal) => {
            concat!(
                ".irp name, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, d8, d9, d10, d11, d12, d13, d14, d15\n",
                $instructions,
                "\n.endr"
            )
        };
    }
    naked_asm!(
        "stp x29, x30, [sp, #-176]!\n mov x29, sp\n str x1, [x29, #16]\n add x2, x29, #24",
        each!("str \\name, [x2], #8\n ldr \\name, [x1], #8"),
        "blr x0\n ldr x1, [x29, #16]\n add x2, x29, #24",
        each!("str \\name, [x1], #8\n ldr \\name, [x2], #8"),
        "ldp x29, x30, [sp], #176\n ret",
    )
}

/// Changes every register that a callee may, and traps if the stack is not aligned.
#[unsafe(naked)]
pub extern "C" fn scramble() {
    #[cfg(all(target_arch = "x86_64", unix))]
    naked_asm!(
        "movaps xmm0, [rsp + 8]",
        ".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; mov \\name, -77; .endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; movq xmm\\n, rax; .endr",
        "ret",
    );
    // The four words above the return address are the callee's too.
    #[cfg(all(target_arch = "x86_64", windows))]
    naked_asm!(
        ".irp name, rax, rcx, rdx, r8, r9, r10, r11; mov \\name, -77; .endr",
        ".irp n, 0, 1, 2, 3, 4, 5; movq xmm\\n, rax; .endr",
        "movaps [rsp + 8], xmm0; movaps [rsp + 24], xmm0; ret",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "mov x0, sp\n tst x0, #15\n b.eq 2f\n brk #1\n 2:",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17\n mov x\\n, #-77\n .endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
        "fmov d\\n, x0\n .endr\n ret",
    );
}
