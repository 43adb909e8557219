//! What is compiled.

use std::fs;
use std::path::Path;
use std::process::Command;

pub struct Workload {
    pub name: String,
    pub ir: String,
    /// The function to look up.
    pub entry: String,
}

pub const TINY: &str = "define i64 @f(i64 %a, i64 %b) { %c = add i64 %a, %b  ret i64 %c }";

pub fn tiny() -> Workload {
    Workload { name: "tiny".into(), ir: TINY.into(), entry: "f".into() }
}

/// A thousand small loops, named `f0` to `f999`.
pub fn big() -> String {
    let function = |n| {
        format!(
            "define i64 @f{n}(i64 %seed, i64 %count) {{
             entry: br label %loop
             loop:
               %i = phi i64 [0, %entry], [%next, %join]
               %state = phi i64 [%seed, %entry], [%new, %join]
               %scaled = mul i64 %state, {}
               %mixed = xor i64 %scaled, %i
               %bit = and i64 %mixed, 4
               %clear = icmp eq i64 %bit, 0
               br i1 %clear, label %down, label %up
             down: %shifted = lshr i64 %mixed, 3  %low = add i64 %shifted, %count  br label %join
             up: %doubled = shl i64 %mixed, 1  %high = sub i64 %doubled, {n}  br label %join
             join:
               %new = phi i64 [%low, %down], [%high, %up]
               %next = add i64 %i, 1
               %more = icmp slt i64 %next, %count
               br i1 %more, label %loop, label %exit
             exit: ret i64 %new
             }}\n",
            2 * n + 3
        )
    };
    (0..1000).map(function).collect()
}

/// 128 × 128, as a tensor backend writes it: a row is summed in floats, and then stored.
fn matmul(name: &str, element: &str) -> Workload {
    let convert = |operation, from, value: &str, to| match element {
        "float" => format!("bitcast float {value} to float"),
        _ => format!("{operation} {from} {value} to {to}"),
    };
    let [x, y] = ["%x", "%y"].map(|value| convert("fpext", element, value, "float"));
    let result = convert("fptrunc", "float", "%sum", element);
    let at = |buffer, row, column| {
        format!("getelementptr [128 x {element}], ptr {buffer}, i64 {row}, i64 {column}")
    };
    let (a, b, out) = (at("%a", "%i", "%k"), at("%b", "%k", "%j"), at("%out", "%i", "%n"));
    let step = |counter, again, done| {
        format!(
            "%{counter}.next = add nuw i64 %{counter}, 1  %{counter}.more = icmp ult i64 %{counter}.next, 128
                 br i1 %{counter}.more, label %{again}, label %{done}"
        )
    };
    let steps = [
        step("j", "columns", "terms.end"),
        step("k", "terms", "results"),
        step("n", "results", "rows.end"),
        step("i", "rows", "exit"),
    ];
    let [next_j, next_k, next_n, next_i] = steps;
    let ir = format!(
        "define void @run(ptr noalias %out, ptr noalias %a, ptr noalias %b) {{
         entry: %row = alloca [128 x float]  br label %rows
         rows:
           %i = phi i64 [0, %entry], [%i.next, %rows.end]
           call void @llvm.memset.p0.i64(ptr %row, i8 0, i64 512, i1 false)
           br label %terms
         terms:
           %k = phi i64 [0, %rows], [%k.next, %terms.end]
           %x.at = {a}  %x = load {element}, ptr %x.at  %x.wide = {x}
           br label %columns
         columns:
           %j = phi i64 [0, %terms], [%j.next, %columns]
           %y.at = {b}  %y = load {element}, ptr %y.at  %y.wide = {y}
           %old.at = getelementptr float, ptr %row, i64 %j  %old = load float, ptr %old.at
           %new = call float @llvm.fmuladd.f32(float %x.wide, float %y.wide, float %old)
           store float %new, ptr %old.at
           {next_j}
         terms.end: {next_k}
         results:
           %n = phi i64 [0, %terms.end], [%n.next, %results]
           %sum.at = getelementptr float, ptr %row, i64 %n  %sum = load float, ptr %sum.at
           %result = {result}  %result.at = {out}  store {element} %result, ptr %result.at
           {next_n}
         rows.end: {next_i}
         exit: ret void
         }}"
    );
    Workload { name: name.into(), ir, entry: "run".into() }
}

/// The clang of the LLVM that orcjit uses.
pub fn clang() -> Command {
    let bin = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../llvm-config"))
        .arg("--bindir")
        .output()
        .unwrap();
    Command::new(Path::new(String::from_utf8(bin.stdout).unwrap().trim()).join("clang"))
}

fn files(folder: &str) -> Vec<std::path::PathBuf> {
    let listed = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<_> = listed.map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}

/// A file of `programs/` as a frontend would emit it, with allocas and no optimisation.
pub fn unoptimized(path: &Path, entry: &str) -> Workload {
    let flags = ["-O2", "-march=native", "-fPIC", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"];
    let output = clang().args(flags).args(["-o", "-"]).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Workload { name: stem(path), ir: String::from_utf8(output.stdout).unwrap(), entry: entry.into() }
}

/// `programs/frontend_*`, which take up to six buffers.
pub fn frontends() -> impl Iterator<Item = Workload> {
    let paths = files("programs").into_iter().filter(|path| stem(path).starts_with("frontend_"));
    paths.map(|path| unoptimized(&path, "run"))
}

/// Functions that take up to six buffers: tinygrad's in `kernels/`, two matmuls, and the [`frontends`].
pub fn kernels() -> Vec<Workload> {
    let tinygrad = files("kernels").into_iter().map(|path| {
        let ir = fs::read_to_string(&path).unwrap();
        let entry =
            ir.split_once("define void @").unwrap().1.split('(').next().unwrap().trim_matches('"').to_owned();
        Workload { name: stem(&path), ir, entry }
    });
    tinygrad.chain([matmul("matmul_f32", "float"), matmul("matmul_f16", "half")]).chain(frontends()).collect()
}
