//! How fast the compiled code runs.

use std::cell::RefCell;
use std::ffi::CString;
use std::rc::Rc;

use orcjit::JitBuilder;

use crate::record::{Operation, timed};
use crate::workloads::{Workload, clang};

type Kernel = unsafe extern "C" fn(*mut u8, *mut u8, *mut u8, *mut u8, *mut u8, *mut u8);

#[repr(align(64))]
#[derive(Clone, Copy)]
struct Line(#[allow(dead_code, reason = "kernels read it")] [u32; 16]);

/// Larger than any kernel's buffers. All contenders share them, so that their places in the
/// caches are alike. The words are ordinary numbers, as floats and as pairs of halves.
#[derive(Clone)]
pub struct Buffers(Rc<RefCell<[Vec<Line>; 6]>>);

impl Buffers {
    pub fn new() -> Self {
        let word = |n: usize| 0x3c00_3c00 + ((n * 7 % 13) as u32 * 0x0010_0010);
        let line = |n: usize| Line(std::array::from_fn(|index| word(n * 16 + index)));
        Self(Rc::new(RefCell::new(std::array::from_fn(|buffer| {
            (buffer..(1 << 15) + 20 * buffer).map(line).collect()
        }))))
    }

    /// Short kernels are called many times, so that the clock's own cost does not count.
    fn calls(self, kernel: Kernel, keep: impl Sized + 'static) -> Operation<'static> {
        let repeat = move |count: u32| {
            let _loaded = &keep;
            let mut buffers = self.0.borrow_mut();
            let [a, b, c, d, e, f] = buffers.each_mut().map(|buffer| buffer.as_mut_ptr().cast());
            // SAFETY: the kernel is loaded, and each buffer is larger than it needs.
            timed(|| (0..count).for_each(|_| unsafe { kernel(a, b, c, d, e, f) })).0 / count
        };
        repeat(1);
        let count = (20_000 / repeat(1).as_nanos().max(20)).max(1) as u32;
        Box::new(move || repeat(count))
    }

    pub fn jit(self, builder: JitBuilder, workload: &Workload) -> Operation<'static> {
        let module = builder.build().unwrap().add_ir(&workload.name, &workload.ir).unwrap();
        self.calls(module.function_unchecked::<Kernel>(&workload.entry).unwrap().as_raw(), module)
    }

    pub fn ahead_of_time(self, workload: &Workload) -> Operation<'static> {
        let folder = tempfile::tempdir().unwrap();
        let (source, library) = (folder.path().join("kernel.ll"), folder.path().join("kernel.so"));
        std::fs::write(&source, &workload.ir).unwrap();
        let flags = ["-O3", "-march=native", "-fPIC", "-shared", "-Wno-override-module", "-o"];
        assert!(clang().args(flags).arg(&library).arg(&source).status().unwrap().success());
        let [library, entry] =
            [library.to_str().unwrap(), &workload.entry].map(|text| CString::new(text).unwrap());
        // SAFETY: the library holds only the kernel, and is never closed.
        let kernel: Option<Kernel> = unsafe {
            std::mem::transmute(libc::dlsym(libc::dlopen(library.as_ptr(), libc::RTLD_NOW), entry.as_ptr()))
        };
        self.calls(kernel.unwrap(), ())
    }
}
