//! Small modules, and calls into them.

use orcjit::inkwell::OptimizationLevel;
use orcjit::{Input, Jit, JitBuilder, JitModule};

/// IR for a function that returns a number.
pub fn constant(name: &str, value: i64) -> String {
    format!("define i64 @{name}() {{ ret i64 {value} }}\n")
}

/// IR for a function that returns what another does.
pub fn forward(name: &str, callee: &str) -> String {
    format!("declare i64 @{callee}()  define i64 @{name}() {{ %r = call i64 @{callee}()  ret i64 %r }}\n")
}

/// IR for variables that nothing uses.
pub fn padding(count: usize) -> String {
    (0..count).map(|n| format!("\n@padding{n} = global i8 0\n")).collect()
}

#[track_caller]
pub fn call(module: &JitModule, name: &str) -> i64 {
    let function = module.function::<unsafe extern "C" fn() -> i64>(name).unwrap();
    // SAFETY: the tests only call their own IR with this, and its type was checked.
    unsafe { function.call() }
}

#[track_caller]
pub fn start(module: &JitModule) {
    // SAFETY: the tests only start their own IR.
    unsafe { module.run_constructors() }.unwrap();
}

#[track_caller]
pub fn message<T: std::fmt::Debug>(result: orcjit::Result<T>) -> String {
    result.unwrap_err().to_string()
}

/// A JIT that does not optimise.
pub fn quick() -> JitBuilder {
    Jit::builder().opt_level(OptimizationLevel::None)
}

/// IR for code, a constant too large to share its page, and a variable.
pub fn three_lanes(name: &str) -> String {
    format!(
        "@table.{name} = constant [600 x i64] zeroinitializer
         @count.{name} = global i64 1
         define i64 @{name}() {{ %old = atomicrmw add ptr @count.{name}, i64 1 monotonic  ret i64 %old }}"
    )
}

/// Adding `input` must fail with each of `causes` in its message, and leave the JIT usable.
#[track_caller]
pub fn refused(jit: &Jit, input: impl AsRef<[u8]>, causes: &[&str]) {
    let message = jit.add_all([Input::bytes("bad", &input)]).expect_err(causes[0]).to_string();
    assert!(causes.iter().all(|cause| message.contains(cause)), "{causes:?} is not in: {message}");
    assert_eq!(call(&jit.add_ir("good", constant("answer", 42)).unwrap(), "answer"), 42);
}

/// IR for one function that takes LLVM minutes and gigabytes.
pub fn huge_function() -> String {
    let step = |n: usize| {
        format!(
            "%p{n} = getelementptr double, ptr %a, i64 {n}\n%v{n} = load double, ptr %p{n}
             %m{n} = fmul double %v{n}, {n}.5\n%q{n} = getelementptr double, ptr %b, i64 {n}\nstore double %m{n}, ptr %q{n}\n"
        )
    };
    format!("define void @f(ptr %a, ptr %b) {{\n{}ret void }}", String::from_iter((0..60_000).map(step)))
}

/// `ir` with ballast before each function, so that threads divide it even if it is small. The passes
/// remove the ballast's instructions at once.
pub fn spread_out(ir: &str) -> String {
    let mut functions = ir.split("\ndefine ");
    let head = functions.next().unwrap().to_owned();
    let body = "freeze i64 0\n".repeat(15_000 / functions.clone().count());
    let ballast = |(n, rest)| format!("\ndefine void @ballast.{n}() {{\n{body}ret void }}\ndefine {rest}");
    head + &String::from_iter(functions.enumerate().map(ballast))
}

/// Sets `%tier` to 0 in quick code, and to 1 in optimised code.
pub const TIER: &str = "%cell = alloca i64  store i64 1, ptr %cell  %one = load i64, ptr %cell
    %known = call i1 @llvm.is.constant.i64(i64 %one)  %tier = zext i1 %known to i64";

/// IR for a function that returns its tier.
pub fn reporter(name: &str) -> String {
    format!("define i64 @{name}() noinline {{ {TIER}  ret i64 %tier }}\n")
}

/// Calls `name` until it says that it is optimised, and does nothing else to bring that about.
pub fn call_until_swapped(module: &JitModule, name: &str) {
    let function = module.function::<unsafe extern "C" fn() -> i64>(name).unwrap();
    // SAFETY: the IR is the test's own.
    while unsafe { function.call() } == 0 {
        std::thread::yield_now();
    }
}
