//! Companions: small pieces of IR that are linked into each module that uses them, as glibc's
//! `libc_nonshared.a` is into each library. Because a module has its own copy of `atexit`, that copy can
//! tell the runtime which module a handler belongs to.

use super::trampolines;

/// The symbol that each link binds to the module's [`Owner`](super::handlers::Owner).
pub(crate) const OWNER: &[u8] = b"__orcjit_owner";

/// The IR that defines `name`.
pub(crate) fn source(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?;
    if let Some(source) = super::os::companion(name) {
        return Some(source);
    }
    let (parameters, helper, arguments) = match name {
        "atexit" => ("ptr %f", "exit", "ptr %f, ptr null"),
        "__cxa_atexit" => ("ptr %f, ptr %x, ptr %image", "exit", "ptr %f, ptr %x"),
        "at_quick_exit" => ("ptr %f", "quick_exit", "ptr %f, ptr null"),
        "__cxa_thread_atexit" | "__cxa_thread_atexit_impl" | "_tlv_atexit" => {
            ("ptr %f, ptr %x", "thread_exit", "ptr %f, ptr %x")
        }
        "__tlregdtor" => ("ptr %f", "thread_exit", "ptr %f, ptr null"),
        "__dso_handle" => return Some("@__dso_handle = weak hidden constant i64 0".into()),
        "__truncxfbf2" => return Some(X87_TO_BFLOAT.into()),
        trampolines::ADJUST => return Some(with_owner("ptr", name, "ptr %memory", "trampoline")),
        _ => return None,
    };
    Some(registrar(name, parameters, helper, arguments))
}

/// The IR of a function that registers a handler, by passing the module's owner and `arguments` to
/// `__orcjit_at_{helper}`.
pub(super) fn registrar(name: &str, parameters: &str, helper: &str, arguments: &str) -> String {
    let types = vec!["ptr"; arguments.split(',').count() + 1].join(", ");
    format!(
        "@__orcjit_owner = external global i8
         declare void @__orcjit_at_{helper}({types})
         define weak hidden i32 @{name}({parameters}) {{
           call void @__orcjit_at_{helper}(ptr @__orcjit_owner, {arguments})
           ret i32 0
         }}"
    )
}

/// The IR of a function that passes the module's owner and its own `parameters` to `__orcjit_{helper}`.
pub(super) fn with_owner(result: &str, name: &str, parameters: &str, helper: &str) -> String {
    format!(
        "@__orcjit_owner = external global i8
         declare {result} @__orcjit_{helper}(ptr, {parameters})
         define weak hidden {result} @{name}({parameters}) {{
           %result = call {result} @__orcjit_{helper}(ptr @__orcjit_owner, {parameters})
           ret {result} %result
         }}"
    )
}

/// Whether the companion `name` looks names up while the module runs.
pub(crate) fn looks_names_up(name: &[u8]) -> bool {
    matches!(name, b"dlsym" | b"GetProcAddress")
}

/// The conversion from `x86_fp80` to `bfloat`, which compiler-rt lacks. It goes through a `double`.
/// Folding the bits that the `double` drops into its last one ("round to odd") makes that step exact, so
/// the result is rounded once.
const X87_TO_BFLOAT: &str = "
    define weak hidden bfloat @__truncxfbf2(x86_fp80 %x) {
      %bits = bitcast x86_fp80 %x to i80
      %dropped = and i80 %bits, 2047
      %carry = add i80 %dropped, 2047
      %marked = or i80 %bits, %carry
      %kept = and i80 %marked, -2048
      %odd = bitcast i80 %kept to x86_fp80
      %double = fptrunc x86_fp80 %odd to double
      %result = fptrunc double %double to bfloat
      ret bfloat %result
    }";
