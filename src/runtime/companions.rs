//! Small pieces of IR that are linked into the modules that use them, as a C library's static
//! parts are. A module's own copy of `atexit` is how a handler gets its owner.

/// Bound to the module's [`Owner`](super::handlers::Owner).
pub(crate) const OWNER: &[u8] = b"__orcjit_owner";

/// The IR that defines `name`.
pub(crate) fn source(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?;
    #[cfg(all(windows, target_arch = "x86_64"))]
    if let Some(source) = super::msvc::companion(name) {
        return Some(source);
    }
    let (parameters, helper, arguments) = match name {
        "atexit" => ("ptr %f", "exit", "ptr %f, ptr null"),
        "__cxa_atexit" => ("ptr %f, ptr %x, ptr %image", "exit", "ptr %f, ptr %x"),
        "on_exit" if cfg!(target_os = "linux") => ("ptr %f, ptr %x", "exit_with_status", "ptr %f, ptr %x"),
        "at_quick_exit" => ("ptr %f", "quick_exit", "ptr %f, ptr null"),
        "__cxa_thread_atexit" | "__cxa_thread_atexit_impl" | "_tlv_atexit" => {
            ("ptr %f, ptr %x", "thread_exit", "ptr %f, ptr %x")
        }
        "__tlregdtor" => ("ptr %f", "thread_exit", "ptr %f, ptr null"),
        "pthread_atfork" | "__register_atfork" if cfg!(unix) => {
            ("ptr %a, ptr %b, ptr %c", "fork", "ptr %a, ptr %b, ptr %c")
        }
        "pthread_key_create" if cfg!(unix) => return Some(key_function(name, CREATE_KEY, "%error")),
        "tss_create" if cfg!(target_os = "linux") => return Some(key_function(name, CREATE_KEY, "%c11")),
        "tss_set" if cfg!(target_os = "linux") => return Some(key_function(name, SET_KEY, "%c11")),
        "__dso_handle" => return Some("@__dso_handle = weak hidden constant i64 0".into()),
        "__truncxfbf2" => return Some(X87_TO_BFLOAT.into()),
        _ => return None,
    };
    let types = vec!["ptr"; arguments.split(',').count() + 1].join(", ");
    Some(format!(
        "@__orcjit_owner = external global i8
         declare void @__orcjit_at_{helper}({types})
         define weak hidden i32 @{name}({parameters}) {{
           call void @__orcjit_at_{helper}(ptr @__orcjit_owner, {arguments})
           ret i32 0
         }}"
    ))
}

const CREATE_KEY: &str = "(ptr %key, ptr %f) {
    %error = call i32 @__orcjit_key_create(ptr @__orcjit_owner, ptr %key, ptr %f)";
const SET_KEY: &str = "(i32 %key, ptr %x) {
    %error = call i32 @__orcjit_key_set(i32 %key, ptr %x)";

/// POSIX's functions give an `errno`, and C11's give `thrd_error`.
fn key_function(name: &str, start: &str, result: &str) -> String {
    format!(
        "@__orcjit_owner = external global i8
         declare i32 @__orcjit_key_create(ptr, ptr, ptr)
         declare i32 @__orcjit_key_set(i32, ptr)
         define weak hidden i32 @{name}{start}
           %failed = icmp ne i32 %error, 0
           %c11 = select i1 %failed, i32 2, i32 0
           ret i32 {result}
         }}"
    )
}

/// compiler-rt lacks this. Folding the bits that a double drops into its last one ("round to
/// odd") makes the first step exact, so the result is rounded once.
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
