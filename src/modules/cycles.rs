//! Unloads modules that only keep each other loaded.
//!
//! A module links only to older ones, but a replaceable function's slot holds its body, which may be
//! newer and may call the slot. Reference counts alone never free such a cycle. So when a body closes
//! one, its modules are marked, and whenever a reference to a marked module goes, trial deletion finds
//! the marked modules that are counted only by each other.

use std::collections::{HashMap, HashSet};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use super::LoadedModule;
use super::release::{self, Held};
use crate::sys::sync::{Lock, ThreadId, wait_until};

/// A module's part in cycles.
#[derive(Default)]
pub(super) struct CycleState {
    /// Whether it has a slot, or links to a module that does. No other module can be on a cycle.
    pub reaches_slot: bool,
    handles: AtomicUsize,
    may_be_on_cycle: AtomicBool,
    /// Whether the module has been found to be garbage. This is only set under the lock of `COLLECTOR`.
    is_condemned: AtomicBool,
}

impl CycleState {
    pub fn new(reaches_slot: bool) -> Self {
        Self { reaches_slot, ..Self::default() }
    }
}

struct Collector {
    /// What the searching thread has yet to look at. Its own search can add to them.
    suspects: Vec<Weak<LoadedModule>>,
    /// One thread searches at a time, since two would each take the other's references for the user's.
    thread: Option<ThreadId>,
    /// Changes when a slot lets go of a body, which makes a survey that counted that reference wrong.
    removals: u64,
}

/// There is one collector for the whole process, since a slot's body may belong to another JIT.
static COLLECTOR: Lock<Collector> = Lock::new(Collector { suspects: Vec::new(), thread: None, removals: 0 });

/// A reference to a module from outside the graph of modules. Dropping it may free a cycle.
pub(crate) struct Handle(ManuallyDrop<Arc<LoadedModule>>);

// No panic leaves a module half-changed, and `catch_unwind` around a call should need no assertion.
impl std::panic::RefUnwindSafe for Handle {}
impl std::panic::UnwindSafe for Handle {}

impl Handle {
    pub fn new(module: Arc<LoadedModule>) -> Self {
        module.cycles.handles.fetch_add(1, SeqCst);
        Self(ManuallyDrop::new(module))
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(self))
    }
}

impl Deref for Handle {
    type Target = Arc<LoadedModule>;
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let module = unsafe { ManuallyDrop::take(&mut self.0) };
        if module.cycles.handles.fetch_sub(1, SeqCst) == 1 && module.cycles.may_be_on_cycle.load(SeqCst) {
            let suspect = Arc::downgrade(&module);
            drop(module);
            collect(suspect);
        }
    }
}

/// A reference that an unloading module gives up, in a form that frees a cycle if it was the last.
pub(super) fn to_release(module: Arc<LoadedModule>) -> Held {
    if module.cycles.may_be_on_cycle.load(SeqCst) { Arc::new(Handle::new(module)) } else { module }
}

/// Whether a module that was just found through a `Weak` may be used. Either the collector has seen the
/// new reference, or it has condemned the module and this sees that.
pub(super) fn is_alive(module: &Arc<LoadedModule>) -> bool {
    !module.cycles.may_be_on_cycle.load(SeqCst) || {
        let _collector = COLLECTOR.lock();
        !module.cycles.is_condemned.load(SeqCst)
    }
}

pub(super) fn note_removed_reference() {
    COLLECTOR.lock().removals += 1;
}

/// Marks the modules of any cycle that a slot's new body has closed.
pub(super) fn note_body(slot: &Arc<LoadedModule>, body: &Arc<LoadedModule>) {
    if !body.cycles.reaches_slot || !slot.has_been_imported() && !Arc::ptr_eq(slot, body) {
        return;
    }
    let (mut reached, mut seen, mut next) = (Vec::new(), HashSet::new(), vec![Arc::clone(body)]);
    while let Some(module) = next.pop() {
        if module.cycles.reaches_slot && seen.insert(Arc::as_ptr(&module)) {
            // The slot's earlier bodies were looked at when they were set, and may be thousands.
            if !Arc::ptr_eq(&module, slot) {
                next.extend(module.references());
            }
            reached.push(module);
        }
    }
    if seen.contains(&Arc::as_ptr(slot)) {
        reached.iter().for_each(|module| module.cycles.may_be_on_cycle.store(true, SeqCst));
    }
}

/// The marked modules without a handle that can be reached from one, and the references among them.
#[derive(Default)]
struct Survey {
    modules: Vec<Arc<LoadedModule>>,
    /// For each module, the index of the target of each of its references.
    edges: Vec<Vec<usize>>,
}

impl Survey {
    fn from(start: Arc<LoadedModule>) -> Self {
        let (mut survey, mut indices) = (Self::default(), HashMap::new());
        let mut index_of = |survey: &mut Self, module: Arc<LoadedModule>| {
            let state = &module.cycles;
            // Another thread may be taking a condemned module's references away.
            let is_suspect = state.may_be_on_cycle.load(SeqCst)
                && state.handles.load(SeqCst) == 0
                && !state.is_condemned.load(SeqCst);
            is_suspect.then(|| {
                *indices.entry(Arc::as_ptr(&module)).or_insert_with(|| {
                    survey.modules.push(module);
                    survey.modules.len() - 1
                })
            })
        };
        index_of(&mut survey, start);
        while let Some(references) = survey.modules.get(survey.edges.len()).map(|module| module.references())
        {
            let edges = references.into_iter().filter_map(|target| index_of(&mut survey, target)).collect();
            survey.edges.push(edges);
        }
        survey
    }

    /// Which modules are referred to from outside the survey, directly or not.
    fn live(&self) -> Vec<bool> {
        // The survey holds one reference to each.
        let mut explained = vec![1; self.modules.len()];
        self.edges.iter().flatten().for_each(|&target| explained[target] += 1);
        let mut next: Vec<usize> = (0..self.modules.len())
            .filter(|&index| Arc::strong_count(&self.modules[index]) > explained[index])
            .collect();
        let mut live = vec![false; self.modules.len()];
        while let Some(index) = next.pop() {
            if !std::mem::replace(&mut live[index], true) {
                next.extend(&self.edges[index]);
            }
        }
        live
    }
}

/// Condemns the modules around `suspect` that are garbage, and gives them.
fn find_garbage(suspect: &Weak<LoadedModule>) -> Vec<Arc<LoadedModule>> {
    loop {
        let removals = COLLECTOR.lock().removals;
        let Some(survey) = suspect.upgrade().map(Survey::from) else { return Vec::new() };
        // The lock is released before the survey is dropped, which may unload modules.
        let collector = COLLECTOR.lock();
        if collector.removals == removals {
            let garbage = survey.modules.iter().zip(survey.live()).filter(|(_, is_live)| !is_live);
            let condemned = garbage.filter(|(module, _)| !module.cycles.is_condemned.swap(true, SeqCst));
            return condemned.map(|(module, _)| Arc::clone(module)).collect();
        }
    }
}

/// Waits for its turn, and then condemns and gives all the garbage around `suspect`.
fn search(suspect: Weak<LoadedModule>) -> Vec<Arc<LoadedModule>> {
    /// Ends this thread's turn, also if a closure's destructor panics in it.
    struct Turn;
    impl Drop for Turn {
        fn drop(&mut self) {
            COLLECTOR.lock().thread = None;
        }
    }

    {
        // A search can drop the last reference to a module, and so come here again.
        let mut collector = COLLECTOR.lock();
        if collector.thread == Some(ThreadId::current()) {
            collector.suspects.push(suspect);
            return Vec::new();
        }
    }
    wait_until(|| {
        let mut collector = COLLECTOR.lock();
        collector.thread.take_if(|thread| thread.is_lost());
        *collector.thread.get_or_insert(ThreadId::current()) == ThreadId::current()
    });
    let _turn = Turn;
    let mut garbage = find_garbage(&suspect);
    while let Some(suspect) = { COLLECTOR.lock().suspects.pop() } {
        garbage.extend(find_garbage(&suspect));
    }
    garbage
}

/// Unloads the garbage around `suspect` on this thread, so that it is gone when a handle's `drop` returns.
/// The destructors run after the turn to search has ended, since they may wait for other threads.
fn collect(suspect: Weak<LoadedModule>) {
    let mut garbage = search(suspect);
    // All destructors run before any code goes, since one may call around the cycle.
    garbage.sort_unstable_by_key(|module| std::cmp::Reverse(module.number));
    // SAFETY: nothing but other garbage refers to these modules, so they are about to unload.
    garbage.iter().for_each(|module| unsafe { module.run_destructors() });
    let bodies: Vec<_> =
        garbage.iter().filter_map(|module| module.slot()).flat_map(|slot| slot.take_bodies()).collect();
    release::release(
        bodies.into_iter().map(to_release).chain(garbage.into_iter().map(|module| module as Held)),
    );
}
