//! Ranges and slabs are given back. `tests/system/memory.rs` measures the process as a whole.

use crate::support::modules::{quick, three_lanes};

#[test]
fn a_failed_link_gives_back_its_range() {
    let jit = quick().build().unwrap();
    jit.define_data("far", (1usize << 46) as *const u8).unwrap();
    let place = || jit.add_ir("m", three_lanes("f")).unwrap().address("f").unwrap();
    let before = place();
    let failure = crate::message(
        jit.add_ir("m", "@far = external global i8  @short = global i32 ptrtoint (ptr @far to i32)"),
    );
    assert!(failure.contains("out of range"), "{failure}");
    assert_eq!(place(), before);
}

#[test]
fn a_reused_range_starts_as_zeros() {
    const SIZE: usize = 1 << 20;
    let jit = quick().build().unwrap();
    let addresses = [(); 2].map(|()| {
        let module = jit.add_ir("m", format!("@big = global [{SIZE} x i8] zeroinitializer")).unwrap();
        let address = module.address("big").unwrap();
        // SAFETY: the global has `SIZE` bytes, and its module outlives the slice.
        let bytes = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, SIZE) };
        assert!(bytes.iter().all(|&byte| byte == 0));
        bytes.fill(1);
        address
    });
    assert_eq!(addresses[0], addresses[1]);
}

#[test]
fn empty_slabs_are_given_back() {
    let jit = quick().slab_size(256 << 10).build().unwrap();
    let modules: Vec<_> = (0..100).map(|_| jit.add_ir("m", three_lanes("f")).unwrap()).collect();
    let one_slab = 3 * (256 << 10);
    assert!(jit.stats().reserved > 3 * one_slab);
    drop(modules);
    assert_eq!(jit.stats().reserved, one_slab);
}
