//! The `printf` and `scanf` families. The C runtime exports only a few `__stdio_common_*` functions, and
//! its headers define the standard ones inline by calling those.

/// Bits of the options that the `__stdio_common_*` functions take.
const TERMINATE_LIKE_SPRINTF: u64 = 1;
const TRUNCATE_LIKE_SNPRINTF: u64 = 2;
const WIDE_STRINGS_AS_IN_MSVC: u64 = 4;
const ROUND_CORRECTLY: u64 = 32;

enum Stream {
    /// Standard input or output, by its number.
    Standard(u32),
    File,
    Buffer,
    SizedBuffer,
}

pub(super) fn companion(name: &str) -> Option<String> {
    use Stream::*;
    let (takes_list, base) = match name {
        "_vsnprintf" => (true, "_snprintf"),
        _ => name.strip_prefix('v').map_or((false, name), |base| (true, base)),
    };
    let (general, subject, options) = match base {
        "printf" => ("vfprintf", Standard(1), 0),
        "fprintf" => ("vfprintf", File, 0),
        "sprintf" => ("vsprintf", Buffer, TERMINATE_LIKE_SPRINTF),
        "snprintf" => ("vsprintf", SizedBuffer, TRUNCATE_LIKE_SNPRINTF),
        "_snprintf" if name != "v_snprintf" => ("vsprintf", SizedBuffer, TERMINATE_LIKE_SPRINTF),
        "wprintf" => ("vfwprintf", Standard(1), WIDE_STRINGS_AS_IN_MSVC),
        "fwprintf" => ("vfwprintf", File, WIDE_STRINGS_AS_IN_MSVC),
        "swprintf" => ("vswprintf", SizedBuffer, WIDE_STRINGS_AS_IN_MSVC),
        "scanf" => ("vfscanf", Standard(0), 0),
        "fscanf" => ("vfscanf", File, 0),
        "sscanf" => ("vsscanf", Buffer, 0),
        // For the `scanf` family, the option for MSVC's wide strings has the value 2.
        "wscanf" => ("vfwscanf", Standard(0), 2),
        "fwscanf" => ("vfwscanf", File, 2),
        "swscanf" => ("vswscanf", Buffer, 2),
        _ => return None,
    };
    let options = if general.ends_with("printf") { options | ROUND_CORRECTLY } else { options };
    let (parameters, find, arguments) = match subject {
        Standard(number) => ("", format!("%to = call ptr @__acrt_iob_func(i32 {number})"), "ptr %to"),
        File => ("ptr %to, ", String::new(), "ptr %to"),
        Buffer => ("ptr %to, ", String::new(), "ptr %to, i64 -1"),
        SizedBuffer => ("ptr %to, i64 %size, ", String::new(), "ptr %to, i64 %size"),
    };
    let types = if arguments.contains(',') { "ptr, i64" } else { "ptr" };
    let (rest, start) = match takes_list {
        true => ("ptr %list", ""),
        false => {
            ("...", "%slot = alloca ptr  call void @llvm.va_start.p0(ptr %slot)  %list = load ptr, ptr %slot")
        }
    };
    Some(format!(
        "declare ptr @__acrt_iob_func(i32)
         declare void @llvm.va_start.p0(ptr)
         declare i32 @__stdio_common_{general}(i64, {types}, ptr, ptr, ptr)
         define weak hidden i32 @{name}({parameters}ptr %format, {rest}) {{
           {start}
           {find}
           %count = call i32 @__stdio_common_{general}(i64 {options}, {arguments}, ptr %format, ptr null, ptr %list)
           %failed = icmp slt i32 %count, 0
           %result = select i1 %failed, i32 -1, i32 %count
           ret i32 %result
         }}"
    ))
}
