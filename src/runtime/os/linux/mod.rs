//! What modules need beyond POSIX on Linux: glibc's `on_exit`, C11's keys, libatomic, and objects' native
//! thread-locals.

mod descriptors;

use std::ffi::{CString, c_void};
use std::path::Path;

use once_cell::race::OnceBox;

use super::unix;
pub(crate) use super::unix::{KeyHolds, delete_keys, lasting_pointer, set_lasting_pointer};
use crate::runtime::companions::registrar;
use crate::runtime::handlers::{self, Owner};
use crate::runtime::tls::Native;
use crate::sys::{self, AtLeastOnce, Library};

pub(crate) fn function(name: &str) -> Option<usize> {
    match name {
        "__orcjit_at_exit_with_status" => Some(at_exit_with_status as *const () as usize),
        _ if name.starts_with("__atomic_") => from_libatomic(name),
        _ => descriptors::function(name).or_else(|| unix::function(name)),
    }
}

pub(crate) fn companion(name: &str) -> Option<String> {
    match name {
        "on_exit" => Some(registrar(name, "ptr %f, ptr %x", "exit_with_status", "ptr %f, ptr %x")),
        "tss_create" => Some(unix::key_function(name, unix::CREATE_KEY, "%c11")),
        "tss_set" => Some(unix::key_function(name, SET_KEY, "%c11")),
        _ => unix::companion(name),
    }
}

const SET_KEY: &str = "(i32 %key, ptr %x) {
    %error = call i32 @__orcjit_key_set(i32 %key, ptr %x)";

/// The system's libatomic is preferred to our own helpers, because the host's code takes libatomic's
/// locks for the same objects.
fn from_libatomic(name: &str) -> Option<usize> {
    static LIBATOMIC: OnceBox<Option<Library>> = OnceBox::new();
    // SAFETY: libatomic's constructors only probe the CPU.
    let open = || Box::new(unsafe { Library::open(Path::new("libatomic.so.1")) }.ok());
    LIBATOMIC.get_or_init(open).as_ref()?.find(&CString::new(name).ok()?)
}

extern "C" fn at_exit_with_status(owner: &Owner, function: usize, argument: usize) {
    extern "C" fn note_status(status: i32, _: *mut c_void) {
        handlers::set_exit_status(status);
    }
    static HOOK: AtLeastOnce = AtLeastOnce::new();
    owner.add_with_status(function, argument);
    // This hook is registered after the one that runs the handlers, so `exit` calls it first.
    HOOK.call(|| sys::on_exit_status(note_status));
}

/// Under glibc, the address of a library's thread-local stays valid until its thread ends, so nothing is kept here.
#[derive(Default)]
pub(crate) struct NativeLookup {}

impl NativeLookup {
    /// Returns `None`, which lets the caller look the address up once for each thread.
    pub fn uncacheable_address(&self, _: &Native) -> Option<*mut u8> {
        None
    }
}
