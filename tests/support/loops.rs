//! Loops over arrays, for the tests and benchmarks of floating-point code.

use orcjit::JitModule;

/// A function `name(out, xs, ys, count)`, whose `body` makes `%z` of type `to` from `%x` and `%y` of type `from`.
pub fn elementwise(name: &str, from: &str, to: &str, body: &str) -> String {
    format!(
        "define void @{name}(ptr noalias %out, ptr noalias %xs, ptr noalias %ys, i64 %count) {{
        entry: br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          %x.at = getelementptr inbounds {from}, ptr %xs, i64 %i  %x = load {from}, ptr %x.at, align 1
          %y.at = getelementptr inbounds {from}, ptr %ys, i64 %i  %y = load {from}, ptr %y.at, align 1
          {body}
          %z.at = getelementptr inbounds {to}, ptr %out, i64 %i  store {to} %z, ptr %z.at, align 1
          %next = add nuw nsw i64 %i, 1  %more = icmp slt i64 %next, %count
          br i1 %more, label %loop, label %exit
        exit: ret void
        }}\n"
    )
}

pub type Elementwise = unsafe extern "C" fn(*mut u8, *const u8, *const u8, i64);

/// Runs an [`elementwise`] function whose types have the sizes of `T` and `R`.
pub fn map<T, R: Copy + Default>(module: &JitModule, name: &str, xs: &[T], ys: &[T]) -> Vec<R> {
    assert!(!xs.is_empty() && xs.len() <= ys.len());
    let (function, mut out) = (module.function::<Elementwise>(name).unwrap(), vec![R::default(); xs.len()]);
    // SAFETY: each array has that many elements, and the function touches nothing else.
    unsafe {
        function.call(out.as_mut_ptr().cast(), xs.as_ptr().cast(), ys.as_ptr().cast(), xs.len() as i64)
    };
    out
}
