//! Loops over libm's functions, and over `half` without F16C. It ends by printing its tables for
//! `docs/maths.md`.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod record;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod workloads;

use std::ffi::CString;
use std::path::Path;

use orcjit::{Jit, JitBuilder};

use crate::record::{Operation, Record, header, timed};
use crate::workloads::clang;

type Loop = unsafe extern "C" fn(*mut u8, *const u8, *const u8, usize);

const COUNT: usize = 2048;
/// What clang needs to use libmvec at all. Our IR is made without it, so its calls may set `errno`.
const PEER: [&str; 3] = ["-O3", "-march=native", "-fno-math-errno"];

#[repr(align(64))]
struct Array<T>([T; COUNT]);

fn source(from: &str, to: &str, expression: &str) -> String {
    format!(
        "#include <math.h>
         void f({to} *restrict z, const {from} *restrict xs, const {from} *restrict ys, long n) {{
           for (long i = 0; i < n; i++) {{ {from} x = xs[i], y = ys[i]; z[i] = {expression}; }}
         }}"
    )
}

fn build(source: &str, flags: &[&str], output: &Path) {
    let file = output.with_extension("c");
    std::fs::write(&file, source).unwrap();
    assert!(clang().arg(file).args(flags).arg("-o").arg(output).status().unwrap().success());
}

/// The IR as clang's frontend makes it for the baseline CPU, before any pass.
fn ir(source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.ll");
    build(source, &["-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"], &path);
    std::fs::read(path).unwrap()
}

fn ahead_of_time(source: &str, flags: &[&str]) -> Loop {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.so");
    build(source, &[flags, &["-fPIC", "-shared", "-lmvec", "-lm"]].concat(), &path);
    let path = CString::new(path.to_str().unwrap()).unwrap();
    // SAFETY: the library holds only the loop, and is never closed.
    let function: Option<Loop> = unsafe {
        std::mem::transmute(libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_NOW), c"f".as_ptr()))
    };
    function.unwrap()
}

/// The module is never unloaded.
fn just_in_time(builder: JitBuilder, ir: &[u8]) -> Loop {
    Box::leak(Box::new(builder.build().unwrap().add_ir("loop", ir).unwrap().function::<Loop>("f").unwrap()))
        .as_raw()
}

/// All contenders share the arrays, so that their places in the caches are alike.
fn compare<T>(record: &mut Record, row: &str, value: impl Fn(usize) -> T, loops: &[(&'static str, Loop)]) {
    const CALLS: u32 = 20;
    let [xs, ys] = [0, 1].map(|array| Box::new(Array(std::array::from_fn(|n| value(2 * n + array)))));
    let mut out = Box::new(Array([0u64; COUNT]));
    let (out, xs, ys) = (out.0.as_mut_ptr().cast(), xs.0.as_ptr().cast(), ys.0.as_ptr().cast());
    let operation = |function: Loop| -> Operation<'_> {
        // SAFETY: each array has that many elements, and outlives the comparison.
        Box::new(move || timed(|| (0..CALLS).for_each(|_| unsafe { function(out, xs, ys, COUNT) })).0 / CALLS)
    };
    record.compare(row, loops.iter().map(|&(name, function)| (name, operation(function))).collect());
}

/// Numbers from 0.1 to 5, in no order.
fn sample(n: usize) -> f64 {
    0.1 + (n * 7919 % 4900) as f64 / 1000.0
}

fn vector_math(record: &mut Record) -> String {
    let columns = ["Function", "`vector_math`", "clang with libmvec", "Without `vector_math`"];
    let mut table = header("A loop over 2,048 elements", &columns);
    for stem in ["exp", "log", "sin", "pow", "tanh", "erf"] {
        for (ty, suffix) in [("float", "f"), ("double", "")] {
            let source =
                source(ty, ty, &format!("{stem}{suffix}({})", if stem == "pow" { "x, y" } else { "x" }));
            let (ir, row) = (ir(&source), format!("maths/{stem}{suffix}"));
            let loops = [
                ("orcjit", just_in_time(Jit::builder().vector_math(true), &ir)),
                ("clang", ahead_of_time(&source, &[&PEER[..], &["-fveclib=libmvec"]].concat())),
                ("scalar", just_in_time(Jit::builder(), &ir)),
            ];
            match ty {
                "float" => compare(record, &row, |n| sample(n) as f32, &loops),
                _ => compare(record, &row, sample, &loops),
            }
            table += &record.line(&format!("`{stem}{suffix}`"), &[(&row, "orcjit", &["clang", "scalar"])]);
        }
    }
    table
}

fn half(record: &mut Record) -> String {
    let columns = ["Loop", "`x86-64`", "With calls", "`x86-64-v2`", "With calls"];
    let mut table = header("A loop over 2,048 halves, without F16C", &columns);
    let cases = [
        ("multiply", "_Float16", "_Float16", "x * y"),
        ("to float", "_Float16", "float", "x"),
        ("from float", "float", "_Float16", "x"),
    ];
    for (name, from, to, expression) in cases {
        let source = source(from, to, expression);
        let rows = ["x86-64", "x86-64-v2"].map(|cpu| {
            let (row, builder) = (format!("half/{name}/{cpu}"), Jit::builder().cpu(cpu));
            let loops = [
                ("inline", just_in_time(builder.clone(), &ir(&source))),
                ("calls", with_helpers(builder, cpu, &source)),
            ];
            match from {
                "float" => compare(record, &row, |n| sample(n) as f32, &loops),
                // These are the halves from 1/8 to 8.
                _ => compare(record, &row, |n| 0x3000 + (n * 7919 % 0x1800) as u16, &loops),
            }
            row
        });
        table += &record.line(name, &rows.each_ref().map(|row| (&**row, "inline", &["calls"][..])));
    }
    table
}

/// clang's object calls the helpers, and the JIT links it to those that it would use itself.
fn with_helpers(builder: JitBuilder, cpu: &str, source: &str) -> Loop {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.o");
    build(source, &["-O2", &format!("-march={cpu}"), "-fPIC", "-c"], &path);
    let module = builder.build().unwrap().add_file(path).unwrap();
    Box::leak(Box::new(module)).function_unchecked::<Loop>("f").unwrap().as_raw()
}

fn main() {
    let mut record = Record::new();
    let mut tables = vector_math(&mut record);
    if cfg!(target_arch = "x86_64") {
        tables += &half(&mut record);
    }
    println!("{tables}\nEach ratio is a median time over the nearest time to its left.");
}
