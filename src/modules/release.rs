//! Drops what an unloading module held, in a loop and not by recursion.
//!
//! Each module that goes may hold the last reference to another, and such a chain can be longer than
//! the stack is deep. So the outermost unload keeps a queue, and those inside it only add to that.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// Another module, or anything that may hold one.
pub(crate) type Held = Arc<dyn Any + Send + Sync>;

thread_local! {
    /// `None` unless this thread is in [`release`], so it needs no destructor. Having none, it can be
    /// used while the thread ends.
    static QUEUE: Cell<ManuallyDrop<Option<Vec<Held>>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

fn replace_queue(queue: Option<Vec<Held>>) -> Option<Vec<Held>> {
    ManuallyDrop::into_inner(QUEUE.replace(ManuallyDrop::new(queue)))
}

/// Puts the queue back as it was when this was made, also if a closure's destructor panics.
struct Restore(Option<Vec<Held>>);

impl Drop for Restore {
    fn drop(&mut self) {
        replace_queue(self.0.take());
    }
}

/// Drops the values, last first, either now or before the outermost unload returns.
pub(super) fn release(values: impl Iterator<Item = Held>) {
    let outer = replace_queue(None);
    let is_outermost = outer.is_none();
    let mut queue = outer.unwrap_or_default();
    queue.extend(values);
    if !is_outermost {
        replace_queue(Some(queue));
        return;
    }
    let _restore = Restore(None);
    while let Some(value) = queue.pop() {
        replace_queue(Some(queue));
        drop(value);
        queue = replace_queue(None).unwrap_or_default();
    }
}

/// Runs the user's code, which expects a module that it drops to be gone when that returns.
pub(super) fn suspended(code: impl FnOnce()) {
    let _restore = Restore(replace_queue(None));
    code();
}
