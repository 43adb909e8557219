//! The parts of Microsoft's C and C++ runtimes that are linked into each program, so that no DLL
//! exports them.

mod isa;
pub(crate) mod quad;
mod security;
mod statics;
mod stdio;

use crate::runtime::operators::Form;
use crate::runtime::os::soft_float;

/// Looks a name up among symbols of the host's own C runtime.
macro_rules! from_host {
    ($wanted:expr; $($name:literal)*) => {
        match $wanted {
            $($name => {
                unsafe extern "C" {
                    #[link_name = concat!("\x01", $name)]
                    static SYMBOL: u8;
                }
                Some((&raw const SYMBOL).addr())
            })*
            _ => None,
        }
    };
}

/// The helpers that keep no state, for which the host's copies serve whichever C runtime it has.
fn shared_with_host(name: &str) -> Option<usize> {
    from_host!(name;
        "__chkstk" "_alloca_probe" "??_7type_info@@6B@"
        // cl.exe calls these to construct, copy and destroy the elements of an array.
        "??_L@YAXPEAX_K1P6AX0@Z2@Z" "??_M@YAXPEAX_K1P6AX0@Z@Z" "??_N@YAXPEAX_K1P6AX0@Z2@Z"
        "??__C@YAXPEAX0_K1P6AX00@ZP6AX0@Z@Z" "??__D@YAXPEAX0_K1P6AX00@ZP6AX0@Z@Z"
        "?__ArrayUnwind@@YAXPEAX_K1P6AX0@Z@Z"
    )
}

/// Our own functions, and those for which the host's copy serves.
pub(crate) fn function(name: &str) -> Option<usize> {
    static UNUSED: u32 = 0;
    if let Some(helper) = name.strip_prefix(quad::RUST_PREFIX) {
        return soft_float::find(helper.as_bytes());
    }
    let address = match name {
        "__truncsfbf2" | "__truncdfbf2" => return soft_float::find(name.as_bytes()),
        "_Init_thread_epoch" => return Some(statics::native_epoch_offset()),
        "_CxxThrowException" => crate::sys::throw_cpp_exception as *const (),
        "_fltused" => (&raw const UNUSED).cast(),
        "__orcjit_static_begin" => statics::begin as _,
        "__orcjit_static_end" => statics::end as _,
        "_Init_thread_abort" => statics::abort as _,
        _ => return shared_with_host(name).or_else(|| security::function(name)),
    };
    Some(address as usize)
}

/// The IR that defines `name`.
pub(crate) fn companion(name: &str) -> Option<String> {
    let ir = match name {
        "_tls_index" => format!("@{name} = weak hidden constant i32 {}", statics::_tls_index),
        "__emutls_v._Init_thread_epoch" | "_Init_thread_header" | "_Init_thread_footer" => statics::IR.into(),
        "__emutls_v.__tls_guard" | "__dyn_tls_on_demand_init" => THREAD_LOCAL_INITIALIZERS.into(),
        "?nothrow@std@@3Unothrow_t@1@B" => format!("@\"{name}\" = weak hidden constant i8 0"),
        // The head of the list of names that `type_info::name` has made.
        "?__type_info_root_node@@3U__type_info_node@@A" => {
            format!("@\"{name}\" = weak hidden global [2 x i64] zeroinitializer, align 16")
        }
        // This function lists a locale's facet to be freed at exit. Ours does nothing, so the facet is
        // leaked.
        "?_Facet_Register@std@@YAXPEAV_Facet_base@1@@Z" => {
            format!("define weak hidden void @\"{name}\"(ptr) {{ ret void }}")
        }
        _ => {
            return stdio::companion(name)
                .or_else(|| allocation(name))
                .or_else(|| float_math(name))
                .or_else(|| quad::companion(name))
                .or_else(|| security::companion(name))
                .or_else(|| isa::companion(name));
        }
    };
    Some(ir)
}

/// Clang's code tests the guard before it uses a thread-local that has an initialiser. The
/// initialisers lie between the two markers.
const THREAD_LOCAL_INITIALIZERS: &str = r#"
    @__tls_guard = weak hidden thread_local global i8 0
    @first = private constant ptr null, section ".CRT$XDA"
    @last = private constant ptr null, section ".CRT$XDZ"
    define weak hidden void @__dyn_tls_on_demand_init() {
      store i8 1, ptr @__tls_guard
      br label %read
    read:
      %slot = phi ptr [ @first, %0 ], [ %next, %step ]
      %initializer = load volatile ptr, ptr %slot
      %is_padding = icmp eq ptr %initializer, null
      br i1 %is_padding, label %step, label %run
    run:
      call void %initializer()
      br label %step
    step:
      %next = getelementptr ptr, ptr %slot, i64 1
      %more = icmp ult ptr %next, @last
      br i1 %more, label %read, label %done
    done:
      ret void
    }"#;

/// `operator new` and `delete`. The plainest forms call the C runtime's allocator, and the others call those.
fn allocation(name: &str) -> Option<String> {
    let form = Form::of(name.as_bytes()).filter(|form| form.is_msvc)?;
    if let Some(forwarder) = form.forwarder() {
        return Some(forwarder);
    }
    let (prefix, alignment) = if form.is_aligned { ("_aligned_", ", i64 %alignment") } else { ("", "") };
    let head = format!("define weak hidden {}", form.prototype());
    if !form.is_new {
        let call = format!("void @{prefix}free(ptr %x)");
        return Some(format!("declare {call}\n{head} {{ call {call}  ret void }}"));
    }
    let call = format!("ptr @{prefix}malloc(i64 %x{alignment})");
    Some(format!(
        "declare {call}
         {head} {{
           br label %try
         try: %block = call {call}
           %failed = icmp eq ptr %block, null
           br i1 %failed, label %handler, label %done
         handler: %freed = call i32 @_callnewh(i64 %x)
           %again = icmp ne i32 %freed, 0
           br i1 %again, label %try, label %throw
         throw: call void @\"?_Xbad_alloc@std@@YAXXZ\"()  unreachable
         done: ret ptr %block
         }}
         declare i32 @_callnewh(i64)
         declare void @\"?_Xbad_alloc@std@@YAXXZ\"()"
    ))
}

/// The `float` functions that Microsoft's headers define inline, by calling the versions for `double`.
fn float_math(name: &str) -> Option<String> {
    let more = match name {
        "fabsf" => "",
        "ldexpf" => ", i32 %y",
        "frexpf" => ", ptr %y",
        _ => return None,
    };
    let wide = format!("double @{}(double %wide{more})", &name[..name.len() - 1]);
    Some(format!(
        "declare {wide}
         define weak hidden float @{name}(float %x{more}) {{
           %wide = fpext float %x to double
           %result = call {wide}
           %narrow = fptrunc double %result to float
           ret float %narrow
         }}"
    ))
}
