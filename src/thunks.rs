//! IR for the small functions that stand between JIT'd code and a closure or a replaceable body.
//! Types are named as [`crate::Abi`] names them. Each function is called `entry`.

/// Splits `i8 signext` into the type and its extension.
fn split(ty: &str) -> (&str, &str) {
    ty.split_once(' ').unwrap_or((ty, ""))
}

/// `entry`, which passes its arguments on after `first`. It extends narrow integers itself, since
/// IR that declares it may not.
fn forward(result: &str, parameters: &[&str], prelude: &str, callee: &str, first: Option<String>) -> String {
    let numbered = || parameters.iter().enumerate();
    let taken: Vec<String> = numbered().map(|(index, ty)| format!("{} %p{index}", split(ty).0)).collect();
    let passed: Vec<String> =
        first.into_iter().chain(numbered().map(|(index, ty)| format!("{ty} %p{index}"))).collect();
    let (result, extension) = split(result);
    let (assign, value) = if result == "void" { ("", "") } else { ("%result =", "%result") };
    format!(
        "define hidden {extension} {result} @entry({}) {{
           {prelude}
           {assign} tail call {extension} {result} {callee}({})
           ret {result} {value}
         }}",
        taken.join(", "),
        passed.join(", ")
    )
}

/// Calls `function` with `closure` before the other arguments.
pub(crate) fn call_closure(result: &str, parameters: &[&str], function: usize, closure: usize) -> String {
    let pointer = |address| format!("inttoptr (i64 {address} to ptr)");
    forward(result, parameters, "", &pointer(function), Some(format!("ptr {}", pointer(closure))))
}

/// Calls whatever the global `slot` points to.
pub(crate) fn jump_through_slot(result: &str, parameters: &[&str]) -> String {
    let load = "%body = load atomic ptr, ptr @slot acquire, align 8";
    format!("@slot = hidden global ptr null, align 8\n{}", forward(result, parameters, load, "%body", None))
}
