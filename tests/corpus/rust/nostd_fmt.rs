// FLAGS: -C opt-level=s -C panic=abort -C lto=fat -C codegen-units=1
// no_std with core::fmt linked in by LTO: trait objects, u128 division, powi, a frame that needs stack probes.
#![no_std]
#![no_main]
use core::{fmt::Write, hint::black_box};
#[link(name = "c")]
unsafe extern "C" {
    fn putchar(c: i32) -> i32;
    fn abort() -> !;
}
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { abort() }
}
struct Out;
impl Write for Out {
    fn write_str(&mut self, s: &str) -> core::fmt::Result {
        for b in s.bytes() {
            unsafe { putchar(b as i32) };
        }
        Ok(())
    }
}
trait Step {
    fn step(&self, x: u128) -> u128;
}
struct Mul(u128);
struct Div(u128);
impl Step for Mul {
    fn step(&self, x: u128) -> u128 {
        x.saturating_mul(self.0)
    }
}
impl Step for Div {
    fn step(&self, x: u128) -> u128 {
        x.checked_div(self.0).unwrap_or(0)
    }
}
#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let steps: [&dyn Step; 3] = black_box([&Mul(1 << 70), &Div(1_000_003), &Mul(77)]);
    let x = steps.iter().fold(12345, |x, s| s.step(x));
    let mut big = [0u8; 100_000];
    black_box(&mut big)[99_999] = 4;
    let _ = writeln!(Out, "{} {} {} {}", (x >> 64) as u64, x as u64, (x as f64).to_bits(), big[99_999]);
    0
}
