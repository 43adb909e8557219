//! Destructors, and handlers for `exit`, `fork` and the end of a thread. Each belongs to a module.
//!
//! The C library's own lists cannot forget a module's entries in less than linear time, and not
//! at all on some platforms. So it gets one hook of each kind, and the lists are here.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::transmute;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, OnceLock, Weak};

use crate::sys;
use crate::sys::sync::Lock;

pub(super) type Module = dyn Any + Send + Sync;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    BeforeFork,
    InParent,
    InChild,
    QuickExit,
    /// These run after all of `Exit`, as they do in a program.
    Destructor,
    Exit,
}

/// Sorts so that the last key of `Destructor..=Exit` is the next to run.
type Key = (Kind, u64);

#[derive(Clone)]
struct Handler {
    function: usize,
    argument: usize,
    /// Whether the exit status comes before the argument.
    takes_status: bool,
    module: Weak<Module>,
}

/// What `exit` was called with, once it has been.
static STATUS: AtomicI32 = AtomicI32::new(0);

impl Handler {
    /// An exception that leaves the handler ends the process, as it does under the C library.
    ///
    /// # Safety
    /// Its module is loaded, and this is the event that it was registered for.
    unsafe extern "C" fn run(&self) {
        sys::sync::assert_nothing_held();
        let Self { function, argument, .. } = *self;
        // SAFETY: the caller's promise. A handler that takes no argument ignores this one.
        unsafe {
            if self.takes_status {
                transmute::<usize, unsafe extern "C-unwind" fn(i32, usize)>(function)(
                    STATUS.load(Relaxed),
                    argument,
                )
            } else {
                transmute::<usize, unsafe extern "C-unwind" fn(usize)>(function)(argument)
            }
        }
    }
}

struct Table {
    handlers: BTreeMap<Key, Handler>,
    count: u64,
    exit_hooked: bool,
}

static TABLE: Lock<Table> = Lock::new(Table { handlers: BTreeMap::new(), count: 0, exit_hooked: false });

/// A module, as its handlers know it.
#[derive(Default)]
pub(crate) struct Owner {
    module: OnceLock<Weak<Module>>,
    keys: Lock<std::collections::BinaryHeap<Key>>,
}

impl Owner {
    /// Called before any of the module's code can run.
    pub fn attach(&self, module: Weak<Module>) {
        self.module.get_or_init(|| module);
    }

    pub(super) fn module(&self) -> Option<Weak<Module>> {
        self.module.get().cloned()
    }

    fn handler(&self, function: usize, argument: usize) -> Option<Handler> {
        Some(Handler { function, argument, takes_status: false, module: self.module()? })
            .filter(|_| function != 0)
    }

    fn add(&self, kind: Kind, function: usize, argument: usize) {
        self.insert(kind, self.handler(function, argument));
    }

    fn insert(&self, kind: Kind, handler: Option<Handler>) {
        let Some(handler) = handler else { return };
        let mut table = TABLE.lock();
        table.count += 1;
        let key = (kind, table.count);
        table.handlers.insert(key, handler);
        let needs_hook = kind >= Kind::Destructor && !std::mem::replace(&mut table.exit_hooked, true);
        drop(table);
        self.keys.lock().push(key);
        if needs_hook {
            sys::on_exit(exit_hook);
        }
    }

    /// # Safety
    /// The destructors are the module's, and safe to run, last first, at its unload or at exit.
    pub unsafe fn add_destructors(&self, destructors: &[usize]) {
        destructors.iter().for_each(|&destructor| self.add(Kind::Destructor, destructor, 0));
    }

    /// Runs the module's exit handlers and destructors, and forgets its other handlers and its keys.
    ///
    /// # Safety
    /// The module is about to unload, and is still mapped.
    pub unsafe fn finish(&self) {
        // No lock is held while a handler runs: it may add more.
        while let Some(key) = { self.keys.lock().pop() } {
            let handler = TABLE.lock().handlers.remove(&key);
            if let Some(handler) = handler.filter(|_| key.0 >= Kind::Destructor) {
                // SAFETY: the caller's promise.
                unsafe { handler.run() };
            }
        }
        #[cfg(unix)]
        // SAFETY: its last handler has run.
        unsafe {
            super::keys::release(self)
        };
    }
}

/// Runs and removes the handlers of some kinds, last first, those that they add too.
fn drain(first: Kind, last: Kind) {
    loop {
        let mut table = TABLE.lock();
        // A module that is unloading on another thread runs its own.
        let next = table
            .handlers
            .range((first, 0)..=(last, u64::MAX))
            .rev()
            .find_map(|(key, handler)| Some((*key, handler.module.upgrade()?)));
        let Some((key, module)) = next else {
            table.exit_hooked &= last != Kind::Exit;
            return;
        };
        let handler = table.handlers.remove(&key);
        drop(table);
        // SAFETY: `module` keeps it loaded, and the process is ending.
        handler.inspect(|handler| unsafe { handler.run() });
        drop(module);
    }
}

extern "C" fn exit_hook() {
    drain(Kind::Destructor, Kind::Exit);
}

extern "C" fn quick_exit_hook() {
    drain(Kind::QuickExit, Kind::QuickExit);
}

fn run_fork_handlers(kind: Kind) {
    let mut handlers: Vec<Handler> = TABLE
        .lock()
        .handlers
        .range((kind, 0)..=(kind, u64::MAX))
        .map(|(_, handler)| handler.clone())
        .collect();
    if kind == Kind::BeforeFork {
        handlers.reverse();
    }
    for handler in handlers {
        if let Some(_loaded) = handler.module.upgrade() {
            // SAFETY: its module is held, and the hooks below pass the event's kind.
            unsafe { handler.run() };
        }
    }
}

pub(super) extern "C" fn at_exit(owner: &Owner, function: usize, argument: usize) {
    owner.add(Kind::Exit, function, argument);
}

#[cfg(target_os = "linux")]
pub(super) extern "C" fn at_exit_with_status(owner: &Owner, function: usize, argument: usize) {
    extern "C" fn note_status(status: i32, _: *mut c_void) {
        STATUS.store(status, Relaxed);
    }
    static HOOK: Once = Once::new();
    owner.insert(
        Kind::Exit,
        owner.handler(function, argument).map(|handler| Handler { takes_status: true, ..handler }),
    );
    // After the exit hook, so that it runs before that.
    HOOK.call_once(|| sys::on_exit_status(note_status));
}

pub(super) extern "C" fn at_quick_exit(owner: &Owner, function: usize, argument: usize) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| sys::on_quick_exit(quick_exit_hook));
    owner.add(Kind::QuickExit, function, argument);
}

pub(super) extern "C" fn at_fork(owner: &Owner, before: usize, in_parent: usize, in_child: usize) {
    extern "C" fn before_hook() {
        run_fork_handlers(Kind::BeforeFork);
    }
    extern "C" fn parent_hook() {
        run_fork_handlers(Kind::InParent);
    }
    extern "C" fn child_hook() {
        run_fork_handlers(Kind::InChild);
    }
    static HOOK: Once = Once::new();
    // These come after the hooks of `sync`, so they run while our locks can be taken.
    HOOK.call_once(|| sys::on_fork(before_hook, parent_hook, child_hook));
    for (kind, function) in
        [(Kind::BeforeFork, before), (Kind::InParent, in_parent), (Kind::InChild, in_child)]
    {
        owner.add(kind, function, 0);
    }
}

/// The pending destructor keeps its module loaded.
pub(super) extern "C" fn at_thread_exit(owner: &Owner, function: usize, object: *mut c_void) {
    let Some(handler) = owner.handler(function, object as usize) else { return };
    let module: Option<Arc<Module>> = handler.module.upgrade();
    match module {
        Some(module) => sys::on_thread_exit(Box::new(move || {
            // SAFETY: `module` keeps it loaded, and this is the end of its thread.
            unsafe { handler.run() };
            drop(module);
        })),
        // One of the module's own destructors made the thread-local, which cannot outlive it.
        None => owner.add(Kind::Exit, function, object as usize),
    }
}
