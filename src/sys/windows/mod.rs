//! Windows, with Microsoft's C runtime.

mod aliases;
mod child;
mod cpu;
pub(super) mod file_access;
mod library;
mod memory;
mod process;
mod stall;
#[cfg(target_arch = "x86_64")]
mod throw;
mod unwind;

pub(crate) use child::{ChildChannel, HostWatch, connect_to_host, exit_at_once, start_child};
// Rust links only the crates that are named, and it is LLVM that calls these.
#[cfg(feature = "llvm23-1")]
use {libz_sys as _, zstd_sys as _};

pub(crate) use cpu::{aarch64_features, ifunc_arguments};
pub(crate) use library::{Library, find_in_process};
pub(crate) use memory::{Reservation, address_space_is_limited, page_size};
pub(crate) use process::{
    SavedErrno, after_thread_destructors, environment, flush_standard_streams, keep_local_statics,
    may_be_in_signal_handler, on_exit, on_quick_exit, on_thread_exit, other_threads_are_dead,
    spawn_without_signals,
};
pub(crate) use stall::StallWatch;
#[cfg(target_arch = "x86_64")]
pub(crate) use throw::throw_cpp_exception;
pub(crate) use unwind::{Registration, UnwindTables, code_span, prepare_unwinders};

#[cfg(target_arch = "x86_64")]
pub(crate) use super::plain_stack::StackMemory;

/// Windows has no library of vector maths to search.
pub(crate) fn find_vector_routine(_: &std::ffi::CStr) -> Option<usize> {
    None
}

/// Microsoft's C runtime puts no name in its messages.
///
/// # Safety
/// None is needed here, unlike on Unix.
pub(crate) unsafe fn set_program_name(_: &std::ffi::OsStr) {}
