//! macOS 11 and later, on Apple silicon and Intel.

mod cpu;
mod libunwind;
mod memory;
mod process;
mod thread_local;
mod unwind;

pub(super) use libc::__error as errno_location;

pub(crate) use cpu::{aarch64_features, ifunc_arguments};
pub(crate) use memory::Reservation;
pub(crate) use process::{environment, keep_local_statics, on_quick_exit, on_thread_exit};
pub(crate) use thread_local::ThreadLocalSymbol;
pub(crate) use unwind::{Registration, UnwindTables, code_span, prepare_unwinders};

pub(crate) use super::plain_stack::StackMemory;
pub(crate) use super::unix::child::{ChildChannel, HostWatch, connect_to_host, exit_at_once, start_child};
pub(super) use super::unix::file_access;
pub(crate) use super::unix::keys;
pub(crate) use super::unix::library::{Library, find_in_process};
pub(crate) use super::unix::mapping::page_size;
pub(crate) use super::unix::process::{
    SavedErrno, StallWatch, address_space_is_limited, after_thread_destructors, flush_standard_streams,
    on_exit, on_fork, other_threads_are_dead,
};
pub(crate) use super::unix::signals::{may_be_in_signal_handler, spawn_without_signals};

/// Apple's vector maths is in libSystem, so there is no other library to search.
pub(crate) fn find_vector_routine(_: &std::ffi::CStr) -> Option<usize> {
    None
}

/// # Safety
/// No other thread reads the program's name.
pub(crate) unsafe fn set_program_name(name: &std::ffi::OsStr) {
    if let Ok(name) = std::ffi::CString::new(name.as_encoded_bytes()) {
        // SAFETY: the caller's promise, and the text is never freed.
        unsafe { libc::setprogname(name.into_raw()) }
    }
}
