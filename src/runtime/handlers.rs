//! Destructors, and handlers for `exit`, `fork` and the end of a thread. Each belongs to a module.
//!
//! The C library cannot remove a module's entries from its own lists in less than linear time, and on
//! some platforms not at all. So the C library gets one hook for each event, and the lists are here.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::transmute;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use once_cell::race::OnceBox;

use super::services::{Libraries, Module, Services};
use crate::sys::sync::Lock;
use crate::sys::{self, AtLeastOnce};

pub(super) type AnyModule = dyn Module;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(dead_code, reason = "Windows has no `fork`")]
pub(super) enum Event {
    BeforeFork,
    InParent,
    InChild,
    QuickExit,
    /// The entries of a module's `.fini_array`. They run after all `Exit` handlers, as in a program.
    Destructor,
    Exit,
}

/// A handler's event and its serial number. Of the IDs in `Destructor..=Exit`, the greatest runs next.
type HandlerId = (Event, u64);

#[derive(Clone)]
struct Handler {
    function: usize,
    argument: usize,
    /// Whether the exit status comes before the argument.
    takes_status: bool,
    module: Weak<AnyModule>,
}

/// The status that was passed to `exit`, or 0 before that.
static STATUS: AtomicI32 = AtomicI32::new(0);

#[allow(dead_code, reason = "only glibc has `on_exit`")]
pub(super) fn set_exit_status(status: i32) {
    STATUS.store(status, Relaxed);
}

impl Handler {
    /// Calls the handler. This function is `extern "C"` so that an exception that leaves the handler ends
    /// the process, as it does under the C library.
    ///
    /// # Safety
    /// The handler's module is loaded, and the event that it was registered for is happening.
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

struct HandlerList {
    handlers: BTreeMap<HandlerId, Handler>,
    count: u64,
    exit_hooked: bool,
}

static HANDLERS: Lock<HandlerList> =
    Lock::new(HandlerList { handlers: BTreeMap::new(), count: 0, exit_hooked: false });

/// Identifies the module that calls the runtime, to register a handler or look a name up for example, as
/// `__dso_handle` does a shared library.
#[derive(Default)]
pub(crate) struct Owner {
    module: OnceBox<Weak<AnyModule>>,
    services: OnceBox<Box<dyn Services>>,
    libraries: OnceBox<Box<Libraries>>,
    ids: Lock<std::collections::BinaryHeap<HandlerId>>,
}

// The trait objects are set once, and no panic can leave what is behind them half-changed.
impl std::panic::RefUnwindSafe for Owner {}
impl std::panic::UnwindSafe for Owner {}

impl Owner {
    /// Names the module. This must happen before any of its code can run.
    pub fn attach(&self, module: Weak<AnyModule>) {
        if let Some(module) = module.upgrade() {
            self.services.get_or_init(|| Box::new(module.services()));
        }
        self.module.get_or_init(|| Box::new(module));
    }

    pub(super) fn services(&self) -> &dyn Services {
        &**self.services.get().expect("the module is attached before its code runs")
    }

    /// Keeps the module's runtime libraries, in which its code may look names up.
    pub fn keep_libraries(&self, libraries: Box<Libraries>) {
        self.libraries.get_or_init(|| Box::new(libraries));
    }

    pub(super) fn libraries(&self) -> Option<&Libraries> {
        Some(&**self.libraries.get()?)
    }

    pub(super) fn module(&self) -> Option<Weak<AnyModule>> {
        self.module.get().cloned()
    }

    fn handler(&self, function: usize, argument: usize) -> Option<Handler> {
        Some(Handler { function, argument, takes_status: false, module: self.module()? })
            .filter(|_| function != 0)
    }

    pub(super) fn add(&self, event: Event, function: usize, argument: usize) {
        self.insert(event, self.handler(function, argument));
    }

    /// Adds an exit handler that takes the exit status before its argument.
    #[allow(dead_code, reason = "only glibc has `on_exit`")]
    pub(super) fn add_with_status(&self, function: usize, argument: usize) {
        let handler = self.handler(function, argument);
        self.insert(Event::Exit, handler.map(|handler| Handler { takes_status: true, ..handler }));
    }

    fn insert(&self, event: Event, handler: Option<Handler>) {
        let Some(handler) = handler else { return };
        let mut list = HANDLERS.lock();
        list.count += 1;
        let id = (event, list.count);
        list.handlers.insert(id, handler);
        let needs_hook = event >= Event::Destructor && !list.exit_hooked;
        drop(list);
        self.ids.lock().push(id);
        if needs_hook {
            // Threads that race here each register the hook, so none returns before there is one.
            sys::on_exit(exit_hook);
            HANDLERS.lock().exit_hooked = true;
        }
    }

    /// # Safety
    /// The destructors are the module's, and safe to run, last first, at its unload or at exit.
    pub unsafe fn add_destructors(&self, destructors: &[usize]) {
        destructors.iter().for_each(|&destructor| self.add(Event::Destructor, destructor, 0));
    }

    /// Runs the module's exit handlers and destructors, and forgets its other handlers and its keys.
    ///
    /// # Safety
    /// The module is about to unload, and is still mapped.
    pub unsafe fn finish(&self) {
        // No lock is held while a handler runs, since it is the user's code and may add more handlers.
        while let Some(id) = { self.ids.lock().pop() } {
            let handler = HANDLERS.lock().handlers.remove(&id);
            if let Some(handler) = handler.filter(|_| id.0 >= Event::Destructor) {
                // SAFETY: the caller's promise.
                unsafe { handler.run() };
            }
        }
        // SAFETY: the module's last handler has run.
        unsafe { super::os::delete_keys(self) };
    }
}

/// Runs and removes the handlers of a range of events, last first, including any that they add.
fn drain(first: Event, last: Event) {
    loop {
        let mut list = HANDLERS.lock();
        // A module that is unloading on another thread runs its own handlers, so those are skipped.
        let next = list
            .handlers
            .range((first, 0)..=(last, u64::MAX))
            .rev()
            .find_map(|(id, handler)| Some((*id, handler.module.upgrade()?)));
        let Some((id, module)) = next else {
            list.exit_hooked &= last != Event::Exit;
            return;
        };
        let handler = list.handlers.remove(&id);
        drop(list);
        // SAFETY: `module` keeps the handler's code loaded, and the process is ending.
        handler.inspect(|handler| unsafe { handler.run() });
        drop(module);
    }
}

extern "C" fn exit_hook() {
    drain(Event::Destructor, Event::Exit);
}

extern "C" fn quick_exit_hook() {
    drain(Event::QuickExit, Event::QuickExit);
}

/// Runs the handlers of one of the three events of a `fork`, in the order that POSIX gives.
#[allow(dead_code, reason = "Windows has no `fork`")]
pub(super) fn run_fork_handlers(event: Event) {
    let mut handlers: Vec<Handler> = HANDLERS
        .lock()
        .handlers
        .range((event, 0)..=(event, u64::MAX))
        .map(|(_, handler)| handler.clone())
        .collect();
    if event == Event::BeforeFork {
        handlers.reverse();
    }
    for handler in handlers {
        if let Some(_loaded) = handler.module.upgrade() {
            // SAFETY: its module is held, and the caller is the hook for this event.
            unsafe { handler.run() };
        }
    }
}

pub(super) extern "C" fn at_exit(owner: &Owner, function: usize, argument: usize) {
    owner.add(Event::Exit, function, argument);
}

pub(super) extern "C" fn at_quick_exit(owner: &Owner, function: usize, argument: usize) {
    static HOOK: AtLeastOnce = AtLeastOnce::new();
    HOOK.call(|| sys::on_quick_exit(quick_exit_hook));
    owner.add(Event::QuickExit, function, argument);
}

/// Registers the destructor of a thread-local. Until the thread ends, that keeps its module loaded.
pub(super) extern "C" fn at_thread_exit(owner: &Owner, function: usize, object: *mut c_void) {
    let Some(handler) = owner.handler(function, object as usize) else { return };
    let module: Option<Arc<AnyModule>> = handler.module.upgrade();
    match module {
        Some(module) => sys::on_thread_exit(Box::new(move || {
            // SAFETY: `module` keeps it loaded, and this is the end of its thread.
            unsafe { handler.run() };
            drop(module);
        })),
        // The module is unloading, so one of its own destructors made the thread-local, which must be
        // destroyed before the unload ends.
        None => owner.add(Event::Exit, function, object as usize),
    }
}
