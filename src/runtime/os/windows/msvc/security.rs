//! What code needs when it is compiled with `/GS`, which is the default, or for Control Flow Guard.

unsafe extern "C" {
    fn __security_check_cookie();
    fn __GSHandlerCheck();
    fn __GSHandlerCheckCommon();
    fn __report_gsfailure();
    fn __report_rangecheckfailure();
    fn __report_securityfailure();
    safe static __security_cookie: usize;
    safe static __guard_check_icall_fptr: usize;
    safe static __guard_dispatch_icall_fptr: usize;
}

/// The address of one of the host's own helpers for `/GS`. Those serve, since modules use the host's
/// cookie.
pub(super) fn function(name: &str) -> Option<usize> {
    let address = match name {
        "__security_check_cookie" => __security_check_cookie as *const (),
        "__GSHandlerCheck" => __GSHandlerCheck as _,
        "__GSHandlerCheckCommon" => __GSHandlerCheckCommon as _,
        "__report_gsfailure" => __report_gsfailure as _,
        "__report_rangecheckfailure" => __report_rangecheckfailure as _,
        "__report_securityfailure" => __report_securityfailure as _,
        "__security_cookie" => (&raw const __security_cookie).cast(),
        // `shim/workarounds/coff_reader.cpp` makes each object's copy of the cookie from this.
        "__orcjit_security_cookie" => return Some(__security_cookie),
        _ => return None,
    };
    Some(address as usize)
}

pub(super) fn companion(name: &str) -> Option<String> {
    // The loader has set the host's Control Flow Guard pointers to its checks if the host is guarded, and
    // to functions that check nothing if not. To the checks, all executable pages outside an image are
    // valid targets.
    let pointer = |value: usize| format!("@{name} = weak hidden constant i64 {value}");
    Some(match name {
        "__guard_check_icall_fptr" => pointer(__guard_check_icall_fptr),
        "__guard_dispatch_icall_fptr" => pointer(__guard_dispatch_icall_fptr),
        "__GSHandlerCheck_EH" => checked_handler(name, "__CxxFrameHandler3", AFTER_FUNCTION_INFO),
        "__GSHandlerCheck_EH4" => checked_handler(name, "__CxxFrameHandler4", AFTER_FUNCTION_INFO),
        "__GSHandlerCheck_SEH" => checked_handler(name, "__C_specific_handler", AFTER_SCOPE_TABLE),
        "__GSHandlerCheck_SEH_noexcept" => {
            checked_handler(name, "__C_specific_handler_noexcept", AFTER_SCOPE_TABLE)
        }
        _ => return None,
    })
}

/// A C++ handler's data is one 32-bit offset.
const AFTER_FUNCTION_INFO: &str = "%cookie_data = getelementptr i32, ptr %data, i64 1";

/// A structured handler's data is a 32-bit count, and as many scopes.
const AFTER_SCOPE_TABLE: &str = "
    %count = load i32, ptr %data
    %cookie_data = getelementptr { i32, [0 x [4 x i32]] }, ptr %data, i64 0, i32 1, i32 %count";

/// The exception handler of a frame that has a cookie and a language's `handler`.
///
/// The frame's handler data holds the language's part, and then the cookie's, whose two low bits
/// say whether `handler` takes part in the search and in unwinding. The host's copy would not do:
/// with `+crt-static` it calls the host's runtime, which does not know the modules' exceptions.
fn checked_handler(name: &str, handler: &str, find_cookie_data: &str) -> String {
    /// The offsets of `DISPATCHER_CONTEXT::HandlerData` and `EXCEPTION_RECORD::ExceptionFlags`.
    const HANDLER_DATA: u32 = 56;
    const FLAGS: u32 = 4;
    const EXCEPTION_UNWIND: u32 = 0x66;
    const CONTINUE_SEARCH: u32 = 1;
    format!(
        "declare void @__GSHandlerCheckCommon(ptr, ptr, ptr)
         declare i32 @{handler}(ptr, ptr, ptr, ptr)
         define weak hidden i32 @{name}(ptr %record, ptr %frame, ptr %context, ptr %dispatcher) {{
           %data_field = getelementptr i8, ptr %dispatcher, i64 {HANDLER_DATA}
           %data = load ptr, ptr %data_field
           {find_cookie_data}
           call void @__GSHandlerCheckCommon(ptr %frame, ptr %dispatcher, ptr %cookie_data)
           %flags_field = getelementptr i8, ptr %record, i64 {FLAGS}
           %flags = load i32, ptr %flags_field
           %unwind_flags = and i32 %flags, {EXCEPTION_UNWIND}
           %is_search = icmp eq i32 %unwind_flags, 0
           %phase = select i1 %is_search, i32 1, i32 2
           %phases = load i32, ptr %cookie_data
           %wanted = and i32 %phases, %phase
           %is_idle = icmp eq i32 %wanted, 0
           br i1 %is_idle, label %pass, label %handle
         handle:
           %disposition = musttail call i32 @{handler}(ptr %record, ptr %frame, ptr %context, ptr %dispatcher)
           ret i32 %disposition
         pass:
           ret i32 {CONTINUE_SEARCH}
         }}"
    )
}
