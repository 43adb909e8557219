//! Conversions that need compiler-rt's helpers on the baseline CPU.

use std::error::Error;

use orcjit::JitBuilder;

/// The IR is written as tinygrad writes it: with typed pointers, an unknown triple and an empty layout.
const IR: &str = r#"
    target triple = "unknown-unknown-unknown"
    target datalayout = ""
    define void @narrow(double %x, half* %half, bfloat* %bfloat) {
      %h = fptrunc double %x to half
      store half %h, half* %half
      %b = fptrunc double %x to bfloat
      store bfloat %b, bfloat* %bfloat
      ret void
    }"#;

/// A double, and its bits as a half and a bfloat. The last rounds wrongly through a float.
const CASES: [(f64, [u16; 2]); 3] =
    [(1.5, [0x3e00, 0x3fc0]), (-1e-7, [0x8002, 0xb3d7]), (63343.99805, [0x7bbb, 0x4777])];

pub fn run(builder: JitBuilder) -> Result<String, Box<dyn Error>> {
    let baseline = if cfg!(target_arch = "x86_64") { "x86-64" } else { "generic" };
    for builder in [builder.clone(), builder.cpu(baseline)] {
        let narrow = builder
            .build()?
            .add_ir("half", IR)?
            .function::<unsafe extern "C" fn(f64, *mut u16, *mut u16)>("narrow")?;
        for (value, expected) in CASES {
            let [mut half, mut bfloat] = [0; 2];
            // SAFETY: the function writes two bytes to each.
            unsafe { narrow.call(value, &mut half, &mut bfloat) };
            if [half, bfloat] != expected {
                return Err(format!("{value} became {:x?}, not {expected:x?}", [half, bfloat]).into());
            }
        }
    }
    Ok(format!("on this CPU and on {baseline}"))
}
