//! Linux with glibc.

mod cpu;
mod eh_frame_hdr;
mod global_scope;
mod icache;
mod libmvec;
mod libunwind;
mod loader;
mod local_statics;
mod memory;
mod placeholder;
mod process;
mod register_frame;
mod shared_object;
mod slab_library;
mod stack;
mod symbol_library;
mod unwind;

pub(super) use libc::__errno_location as errno_location;

pub(crate) use cpu::{aarch64_features, ifunc_arguments};
pub(crate) use eh_frame_hdr::code_span;
pub(crate) use global_scope::{GlobalScope, set_program_name};
pub(crate) use libmvec::find_vector_routine;
pub(crate) use loader::watch_loader_across_forks;
pub(crate) use local_statics::keep_local_statics;
pub(crate) use memory::Reservation;
pub(crate) use process::{environment, on_exit_status, on_quick_exit, on_thread_exit};
pub(crate) use stack::StackMemory;
pub(crate) use unwind::{Registration, UnwindTables, prepare_unwinders};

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
