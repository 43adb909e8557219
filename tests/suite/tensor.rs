//! Which modules get the short pipeline.

use orcjit::{Jit, JitBuilder, JitModule};

type Kernel = unsafe extern "C" fn(*mut u32, *const u32, u64);

fn with_optimised_ir(builder: JitBuilder, ir: &str) -> (JitModule, String) {
    let folder = tempfile::tempdir().unwrap();
    let module = builder.dump_dir(folder.path()).build().unwrap().add_ir("m", ir).unwrap();
    let mut paths = folder.path().read_dir().unwrap().map(|file| file.unwrap().path());
    (module, std::fs::read_to_string(paths.find(|path| path.extension().unwrap() == "ll").unwrap()).unwrap())
}

#[test]
fn a_tensor_kernel_is_vectorised_by_the_short_pipeline_and_other_code_by_llvms() {
    let kernel = |bound: &str| {
        format!("define void @f(ptr noalias %out, ptr noalias %in, i64 %n) {{
            entry: br label %loop
            loop:
              %i = phi i64 [0, %entry], [%next, %loop]
              %from = getelementptr i32, ptr %in, i64 %i  %x = load i32, ptr %from  %y = mul i32 %x, %x
              %to = getelementptr i32, ptr %out, i64 %i  store i32 %y, ptr %to
              %next = add i64 %i, 1  %more = icmp ult i64 %next, {bound}  br i1 %more, label %loop, label %exit
            exit: ret void }}")
    };
    for (bound, is_short) in [("1001", cfg!(target_arch = "x86_64")), ("%n", false)] {
        let (module, optimised) = with_optimised_ir(Jit::builder(), &kernel(bound));
        // Only LLVM's pipeline infers attributes.
        assert!(optimised.contains(" x i32>") && optimised.contains("norecurse") != is_short, "{optimised}");
        let (input, mut output) = ((0..1002).collect::<Vec<u32>>(), vec![0; 1002]);
        let square = module.function::<Kernel>("f").unwrap();
        // SAFETY: both buffers are longer than the bound.
        unsafe { square.call(output.as_mut_ptr(), input.as_ptr(), 1001) };
        assert!(output.iter().copied().eq((0..1001).map(|n| n * n).chain([0])));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_kernel_may_guard_its_loads_by_counters_and_not_by_data() {
    for (first, is_short) in [("2", true), ("%n", false)] {
        let ir = format!(
            "define void @f(ptr noalias %out, ptr noalias %in, i64 %n) {{
             entry: br label %loop
             loop:
               %i = phi i64 [0, %entry], [%next, %join]
               %above = icmp ult i64 {first}, %i  %below = icmp ult i64 %i, 6  %inside = and i1 %above, %below
               br i1 %inside, label %read, label %join
             read: %from = getelementptr i32, ptr %in, i64 %i  %loaded = load i32, ptr %from  br label %join
             join:
               %x = phi i32 [0, %loop], [%loaded, %read]  %to = getelementptr i32, ptr %out, i64 %i  store i32 %x, ptr %to
               %next = add i64 %i, 1  %more = icmp ult i64 %next, 8  br i1 %more, label %loop, label %exit
             exit: ret void }}"
        );
        let (module, optimised) = with_optimised_ir(Jit::builder(), &ir);
        assert!(optimised.contains("norecurse") != is_short, "{optimised}");
        let (copy, mut output) = (module.function::<Kernel>("f").unwrap(), [9; 8]);
        // SAFETY: both buffers are as long as the loop.
        unsafe { copy.call(output.as_mut_ptr(), [1; 8].as_ptr(), 2) };
        assert_eq!(output, [0, 0, 0, 1, 1, 1, 0, 0]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_row_of_accumulators_leaves_the_stack() {
    let ir = "define void @f(ptr noalias %out, ptr noalias %in, i64 %unused) {
         entry: %sums = alloca [96 x i32]  call void @llvm.memset.p0.i64(ptr %sums, i8 0, i64 384, i1 false)  br label %rows
         rows: %i = phi i64 [0, %entry], [%i.next, %rows.end]  br label %columns
         columns:
           %j = phi i64 [0, %rows], [%j.next, %columns]
           %from = getelementptr [96 x i32], ptr %in, i64 %i, i64 %j  %x = load i32, ptr %from
           %at = getelementptr i32, ptr %sums, i64 %j  %old = load i32, ptr %at  %new = add i32 %old, %x  store i32 %new, ptr %at
           %j.next = add i64 %j, 1  %j.more = icmp ult i64 %j.next, 96  br i1 %j.more, label %columns, label %rows.end
         rows.end: %i.next = add i64 %i, 1  %i.more = icmp ult i64 %i.next, 100  br i1 %i.more, label %rows, label %exit
         exit: call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %sums, i64 384, i1 false)  ret void }";
    let (module, optimised) = with_optimised_ir(Jit::builder().cpu("x86-64"), ir);
    assert!(!optimised.contains("norecurse") && !optimised.contains("alloca "), "{optimised}");
    let (input, mut output) = ((0..9600).collect::<Vec<u32>>(), [0; 96]);
    let sum = module.function::<Kernel>("f").unwrap();
    // SAFETY: the buffers are 96 and 100 × 96 long.
    unsafe { sum.call(output.as_mut_ptr(), input.as_ptr(), 0) };
    assert!(output.into_iter().eq((0..96).map(|j| (0..100).map(|i| 96 * i + j).sum::<u32>())));
}
