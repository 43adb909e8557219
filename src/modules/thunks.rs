//! IR for the small functions that stand between a caller and a closure, a replaceable body, or a
//! function that extends narrow integers differently. Types are named as [`crate::Abi`] names them.
//! Each function is called `entry`.

use std::io::{self, Write};
use std::{process, slice};

use crate::prepare::interface::split_extension;

/// Who extends a narrow result to the width of a register.
#[derive(Clone, Copy, PartialEq)]
enum ExtendedBy {
    /// The thunk can then end in a tail call.
    Callee,
    Thunk,
}

struct Callee<'a> {
    /// Instructions that compute `pointer`.
    prelude: &'a str,
    pointer: String,
    /// An argument that comes before the thunk's own.
    first: Option<String>,
    result: ExtendedBy,
}

/// `entry`, which passes its arguments on. It extends narrow ones itself, since its caller may not.
fn forward(result: &str, parameters: &[&str], callee: Callee<'_>) -> String {
    let Callee { prelude, pointer, first, result: extended_by } = callee;
    let numbered = || parameters.iter().enumerate();
    let taken: Vec<String> =
        numbered().map(|(index, ty)| format!("{} %p{index}", split_extension(ty).0)).collect();
    let passed: Vec<String> =
        first.into_iter().chain(numbered().map(|(index, ty)| format!("{ty} %p{index}"))).collect();
    let (result, extension) = split_extension(result);
    let received = if extended_by == ExtendedBy::Callee { extension } else { "" };
    let (assign, value) = if result == "void" { ("", "") } else { ("%result =", "%result") };
    format!(
        "define hidden {extension} {result} @entry({}) {{
           {prelude}
           {assign} tail call {received} {result} {pointer}({})
           ret {result} {value}
         }}",
        taken.join(", "),
        passed.join(", ")
    )
}

fn pointer_to(address: usize) -> String {
    format!("inttoptr (i64 {address} to ptr)")
}

/// Calls `function` with `closure` before the other arguments. Only for Apple's systems does rustc
/// extend a narrow integer result, and the IR that calls the closure may rely on that anywhere.
pub(crate) fn call_closure(result: &str, parameters: &[&str], function: usize, closure: usize) -> String {
    let first = Some(format!("ptr {}", pointer_to(closure)));
    let callee = Callee { prelude: "", pointer: pointer_to(function), first, result: ExtendedBy::Thunk };
    forward(result, parameters, callee)
}

/// Calls `function`, and extends its narrow arguments and its result as the types say.
pub(crate) fn call_extending(result: &str, parameters: &[&str], function: usize) -> String {
    let callee =
        Callee { prelude: "", pointer: pointer_to(function), first: None, result: ExtendedBy::Thunk };
    forward(result, parameters, callee)
}

/// Calls whatever the global `slot` points to. A body comes from a lookup with the same types, so
/// its result is extended already. With `declared_as`, the slot starts at code that aborts with that name.
pub(crate) fn jump_through_slot(result: &str, parameters: &[&str], declared_as: Option<&str>) -> String {
    let prelude = "%body = load atomic ptr, ptr @slot acquire, align 8";
    let callee = Callee { prelude, pointer: "%body".into(), first: None, result: ExtendedBy::Callee };
    let (first_body, definition) =
        declared_as.map_or(("null", String::new()), |name| ("@no_body", no_body(name)));
    format!(
        "@slot = hidden global ptr {first_body}, align 8\n{definition}\n{}",
        forward(result, parameters, callee)
    )
}

fn no_body(name: &str) -> String {
    unsafe extern "C" fn abort(name: *const u8, length: usize) -> ! {
        // SAFETY: the IR below passes its constant, with that length.
        let name = String::from_utf8_lossy(unsafe { slice::from_raw_parts(name, length) });
        let _ = writeln!(
            io::stderr(),
            "orcjit: `{}` was called, but it is only declared and has no body yet",
            name.escape_debug()
        );
        process::abort()
    }
    let (length, escaped) =
        (name.len(), name.bytes().map(|byte| format!("\\{byte:02X}")).collect::<String>());
    format!(
        "@name = private constant [{length} x i8] c\"{escaped}\"
         define internal void @no_body() {{
           call void {}(ptr @name, i64 {length})
           unreachable
         }}",
        pointer_to(abort as *const () as usize)
    )
}
