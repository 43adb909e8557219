//! Locks that survive `fork`, and the rules for holding them.
//!
//! A forked child inherits every lock of its parent, ours and LLVM's, without the threads that hold
//! them. So `fork` waits until no other thread holds one. A thread may take these, in this order:
//!
//! 1. An [`LlvmGuard`], around each stretch of work in LLVM. It excludes no other thread, and can
//!    last as long as a compile.
//! 2. One [`Lock`] or [`ForkGuard`], around a few operations on our own data. Locks never nest, so
//!    there is no order among them.
//!
//! While it holds either, a thread runs no code of the user's, does not call the dynamic loader, and
//! waits for no other thread. So it can hand work to other threads, which take their own guards, and
//! wait for them while a `fork` goes ahead. Debug builds check these rules.
//!
//! A background thread, which no user waits for, sets its guard aside between two passes as soon as a `fork`
//! or an `exit` is waiting. See [`make_way`].

mod budget;
mod fork;
mod llvm;
mod lock;
mod thread;

pub(crate) use budget::ThreadBudget;
#[cfg(target_os = "linux")]
pub(super) use fork::loader_call;
#[cfg(feature = "tracing")]
pub(crate) use fork::outside_llvm;
pub(crate) use fork::{ForkGuard, assert_nothing_held};
#[cfg(target_os = "linux")]
pub(super) use llvm::is_in_llvm;
pub(crate) use llvm::{LlvmGuard, enter_background, is_exiting, is_in_background, make_way, watch_exit};
pub(crate) use lock::{Lock, Once};
pub(crate) use thread::{ThreadId, wait_until};
