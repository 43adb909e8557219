//! The adapters between Windows's two conventions for returning an `fp128`.

use crate::runtime::os::windows::msvc::quad::adapter;
use crate::{Input, Jit};

/// Any one rustc has only one of the conventions, so these helpers stand in for Rust's.
#[test]
fn an_adapter_gets_a_result_by_either_convention() {
    let in_memory = "void @helper(ptr %out, ptr %x, ptr %y) {
        %v = load i128, ptr %y  store i128 %v, ptr %out  ret void }";
    let in_xmm0 = "<2 x i64> @helper(ptr %x, ptr %y) { %v = load <2 x i64>, ptr %y  ret <2 x i64> %v }";
    let user = "define void @f(ptr %p) {
        %y = load fp128, ptr %p
        %r = fdiv fp128 0xL00000000000000003FFF000000000000, %y
        %out = getelementptr fp128, ptr %p, i64 1
        store fp128 %r, ptr %out
        ret void }";
    for (helper, convention) in [(in_memory, (|| true) as fn() -> bool), (in_xmm0, || false)] {
        let helper = format!("define {}", helper.replace("@helper", "@__orcjit_rust__divtf3"));
        let files = [user, &adapter("__divtf3", convention).unwrap(), &helper];
        let module = Jit::new().unwrap().add_all(files.map(|ir| Input::ir("f", ir))).unwrap();
        let f = module.function::<unsafe extern "C" fn(*mut [u128; 2])>("f").unwrap();
        let mut values = [5 << 100 | 7, 0];
        // SAFETY: the function uses two aligned values.
        unsafe { f.call(&mut values) };
        assert_eq!(values[1], values[0]);
    }
}
