//! Hooks into the life of the process and its threads.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{ManuallyDrop, transmute};
use std::ptr;

use windows_sys::Win32::Foundation::{GetLastError, SetLastError};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};

use super::library::find_in_c_runtime;
use crate::sys::AtLeastOnce;

type Register = extern "C" fn(extern "C" fn()) -> c_int;

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    safe fn at_quick_exit(handler: extern "C" fn()) -> c_int;
    safe fn _errno() -> *mut c_int;
    safe fn __p__environ() -> *const *const *const c_char;
}

/// Whether the host has a C runtime of its own, apart from the DLL that modules call.
const TWO_RUNTIMES: bool = cfg!(target_feature = "crt-static");

/// Registers `handler` with the host's runtime, and with the modules' if that is another.
fn register(ours: Register, theirs: &CStr, handler: extern "C" fn()) {
    ours(handler);
    if TWO_RUNTIMES && let Some(theirs) = find_in_c_runtime(theirs) {
        let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        // SAFETY: the callers name functions of this type. That runtime would not forget the handler
        // if this image unloaded, so it is pinned.
        unsafe {
            GetModuleHandleExW(flags, handler as *const u16, &mut ptr::null_mut());
            transmute::<usize, Register>(theirs)(handler);
        }
    }
}

pub(crate) fn on_exit(handler: extern "C" fn()) {
    register(atexit, c"_crt_atexit", handler);
    // C++ destroys the exiting thread's thread-locals first.
    register(atexit, c"_crt_atexit", run_thread_handlers);
}

/// `ExitProcess` kills all other threads, wherever they are, before it runs a DLL's exit handlers.
pub(crate) fn other_threads_are_dead() -> bool {
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}

/// Windows interrupts no thread to run a handler.
pub(crate) fn may_be_in_signal_handler() -> bool {
    false
}

pub(crate) fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name(name.into()).spawn(work).map(drop)
}

pub(crate) fn on_quick_exit(handler: extern "C" fn()) {
    register(at_quick_exit, c"_crt_at_quick_exit", handler);
}

/// Flushes `stdout` and `stderr` in the C runtime that modules call.
pub(crate) fn flush_standard_streams() {
    let (Some(stream), Some(flush)) = (find_in_c_runtime(c"__acrt_iob_func"), find_in_c_runtime(c"fflush"))
    else {
        return;
    };
    // SAFETY: these are the functions' types in the UCRT, whose streams 1 and 2 always exist.
    unsafe {
        let stream = transmute::<usize, unsafe extern "C" fn(u32) -> *mut c_void>(stream);
        let flush = transmute::<usize, unsafe extern "C" fn(*mut c_void) -> c_int>(flush);
        flush(stream(1));
        flush(stream(2));
    }
}

type Handlers = RefCell<Vec<Box<dyn FnOnce()>>>;

thread_local! {
    // Neither has a destructor, so both can be used after Rust's have run.
    static HANDLERS: ManuallyDrop<Handlers> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static LAST: Cell<Option<fn()>> = const { Cell::new(None) };
}

extern "C" fn run_thread_handlers() {
    while let Some(handler) = HANDLERS.with(|handlers| handlers.borrow_mut().pop()) {
        handler();
    }
    HANDLERS.with(|handlers| handlers.take());
}

/// A TLS callback. The loader calls those of the `.CRT$XL*` sections in the order of the sections' names,
/// so Rust's and C++'s destructors of thread-locals come before this one.
#[used]
#[unsafe(link_section = ".CRT$XLY")]
static THREAD_CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn callback(_: *mut c_void, reason: u32, _: *mut c_void) {
        const DLL_THREAD_DETACH: u32 = 3;
        if reason == DLL_THREAD_DETACH {
            run_thread_handlers();
            LAST.take().inspect(|handler| handler());
        }
    }
    callback
};

/// Refers to [`THREAD_CALLBACK`], since the linker takes nothing from a library that no code refers to.
fn keep_thread_callback() {
    // SAFETY: the pointer is to an immutable static.
    unsafe { (&raw const THREAD_CALLBACK).read_volatile() };
}

/// Runs `handler` when this thread ends, or calls `exit`.
pub(crate) fn on_thread_exit(handler: Box<dyn FnOnce()>) {
    static HOOK: AtLeastOnce = AtLeastOnce::new();
    HOOK.call(|| register(atexit, c"_crt_atexit", run_thread_handlers));
    keep_thread_callback();
    HANDLERS.with(|handlers| handlers.borrow_mut().push(handler));
}

/// Calls `handler` when this thread ends, as late as possible: other destructors may still use
/// thread-locals. Every call must pass the same handler.
pub(crate) fn after_thread_destructors(handler: fn()) {
    keep_thread_callback();
    LAST.set(Some(handler));
}

/// The `envp` that `main` and constructors take.
pub(crate) fn environment() -> *const *const c_char {
    static EMPTY: [usize; 1] = [0];
    // SAFETY: whoever changes the environment must ensure that no other thread reads it.
    let variables = unsafe { *__p__environ() };
    // A host that starts in `wmain` has only the wide one.
    if variables.is_null() { EMPTY.as_ptr().cast() } else { variables }
}

/// Puts `errno` and the thread's last error back when it is dropped.
pub(crate) struct SavedErrno(u32, c_int);

impl SavedErrno {
    pub fn new() -> Self {
        // SAFETY: both are this thread's.
        unsafe { Self(GetLastError(), *_errno()) }
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: both are this thread's.
        unsafe {
            *_errno() = self.1;
            SetLastError(self.0);
        }
    }
}

/// Returns false: on this OS, LLVM's function-local statics register their destructors as usual.
pub(crate) fn keep_local_statics(_in_llvm: usize) -> bool {
    false
}
