// FLAGS: -C opt-level=z -C panic=abort -C lto=fat -C codegen-units=1
// no_std + alloc on malloc: Vec, Box<dyn Fn>, atomics, .init_array by link_section (as the ctor crate does).
#![no_std]
#![no_main]
extern crate alloc;
use alloc::{boxed::Box, vec::Vec};
use core::{
    alloc::{GlobalAlloc, Layout},
    hint::black_box,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
};
#[link(name = "c")]
unsafe extern "C" {
    fn printf(f: *const core::ffi::c_char, ...) -> i32;
    fn malloc(n: usize) -> *mut u8;
    fn free(p: *mut u8);
    fn abort() -> !;
}
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { abort() }
}
struct Malloc;
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, l: Layout) -> *mut u8 {
        malloc(l.size())
    }
    unsafe fn dealloc(&self, p: *mut u8, _: Layout) {
        free(p)
    }
}
#[global_allocator]
static A: Malloc = Malloc;
static SEED: AtomicU32 = AtomicU32::new(0);
extern "C" fn init() {
    SEED.store(17, SeqCst);
}
#[used]
#[unsafe(link_section = ".init_array")]
static INIT: extern "C" fn() = init;
#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let fs: Vec<Box<dyn Fn(u32) -> u32>> =
        (1..6).map(|k| Box::new(move |x: u32| x * k + SEED.fetch_add(1, SeqCst)) as _).collect();
    unsafe { printf(c"%u seed %u\n".as_ptr(), black_box(fs).iter().fold(1, |x, f| f(x)), SEED.load(SeqCst)) };
    0
}
