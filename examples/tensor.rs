//! A tensor backend: one f16 kernel for each shape, all called `kernel`. They give the same bits
//! on the host's CPU and on a baseline that has no half instructions.

use orcjit::{Function, Jit, Result};

type Kernel = unsafe extern "C" fn(*mut u16, *const u16, *const u16);

/// `out[i] = max(a[i] * b[i], 0)`. Like tinygrad's IR, it has no triple and no data layout.
fn compile(jit: &Jit, length: usize) -> Result<Function<Kernel>> {
    let ir = format!(
        "define void @kernel(ptr noalias %out, ptr noalias %a, ptr noalias %b) {{
         entry:
           br label %loop
         loop:
           %i = phi i64 [0, %entry], [%next, %loop]
           %a.at = getelementptr half, ptr %a, i64 %i
           %b.at = getelementptr half, ptr %b, i64 %i
           %out.at = getelementptr half, ptr %out, i64 %i
           %x = load half, ptr %a.at
           %y = load half, ptr %b.at
           %product = fmul half %x, %y
           %positive = fcmp ogt half %product, 0.0
           %result = select i1 %positive, half %product, half 0.0
           store half %result, ptr %out.at
           %next = add i64 %i, 1
           %more = icmp ult i64 %next, {length}
           br i1 %more, label %loop, label %exit
         exit:
           ret void
         }}"
    );
    jit.add_ir(&format!("relu_mul_{length}"), ir)?.function("kernel")
}

fn main() -> Result<()> {
    const HALVES: [u16; 4] = [0x3e00, 0xc000, 0x4248, 0x2e66]; // 1.5, -2, 3.14, 0.1
    const DOUBLED: [u16; 4] = [0x4200, 0x0000, 0x4648, 0x3266];
    let baseline = if cfg!(target_arch = "x86_64") { "x86-64" } else { "generic" };
    for jit in [Jit::new()?, Jit::builder().cpu(baseline).build()?] {
        for repeats in [1, 1024] {
            let (a, two) = (HALVES.repeat(repeats), vec![0x4000; 4 * repeats]);
            let mut out = vec![0; a.len()];
            // SAFETY: the kernel was compiled for the length of these buffers.
            unsafe { compile(&jit, a.len())?.call(out.as_mut_ptr(), a.as_ptr(), two.as_ptr()) };
            assert_eq!(out, DOUBLED.repeat(repeats));
            println!("{:>12}: {:4} halves, starting {:04x?}", jit.target().cpu(), out.len(), &out[..4]);
        }
        assert_eq!(jit.stats().modules, 0, "kernels unload with their handles");
    }
    Ok(())
}
