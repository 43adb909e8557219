//! The thread's floating-point control and status registers.
//!
//! LLVM folds calls such as `sqrt` with the CPU's own arithmetic. With the caller's rounding mode or
//! flush-to-zero it would put other constants in the code, and with its traps it would get `SIGFPE`.

use std::arch::asm;

/// Gives the thread the default state, and puts back the caller's, flags too, when it is dropped.
#[cfg(target_arch = "x86_64")]
pub(super) struct DefaultFloatState {
    x87: [u32; 7],
    mxcsr: u32,
}

#[cfg(target_arch = "x86_64")]
impl DefaultFloatState {
    pub fn set() -> Self {
        const DEFAULT_MXCSR: u32 = 0x1f80;
        let mut saved = Self { x87: [0; 7], mxcsr: 0 };
        // SAFETY: the stores fit their fields. The x87 stack is empty between Rust's statements, and
        // the new state is the one that Rust assumes.
        unsafe {
            asm!(
                "fnstenv [{x87}]", "stmxcsr [{mxcsr}]", "fninit", "ldmxcsr [{default}]",
                x87 = in(reg) &raw mut saved.x87, mxcsr = in(reg) &raw mut saved.mxcsr,
                default = in(reg) &DEFAULT_MXCSR, options(nostack),
            )
        };
        saved
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for DefaultFloatState {
    fn drop(&mut self) {
        // SAFETY: this is the state that the thread had when it called us.
        unsafe {
            asm!(
                "fldenv [{x87}]", "ldmxcsr [{mxcsr}]",
                x87 = in(reg) &self.x87, mxcsr = in(reg) &self.mxcsr, options(nostack),
            )
        };
    }
}

/// Gives the thread the default state, and puts back the caller's, flags too, when it is dropped.
#[cfg(target_arch = "aarch64")]
pub(super) struct DefaultFloatState {
    control: u64,
    status: u64,
}

#[cfg(target_arch = "aarch64")]
impl DefaultFloatState {
    pub fn set() -> Self {
        let (control, status);
        // SAFETY: zero is the state that Rust assumes.
        unsafe {
            asm!(
                "mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, xzr", "msr fpsr, xzr",
                out(reg) control, out(reg) status, options(nostack),
            )
        };
        Self { control, status }
    }
}

#[cfg(target_arch = "aarch64")]
impl Drop for DefaultFloatState {
    fn drop(&mut self) {
        // SAFETY: this is the state that the thread had when it called us.
        unsafe {
            asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status, options(nostack))
        };
    }
}
