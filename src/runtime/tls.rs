//! Emulated thread-locals.
//!
//! Code finds a thread-local by calling `__emutls_get_address` with its control variable. Unlike
//! compiler-rt's, this implementation frees every thread's copy when a module unloads, reuses the
//! variables' numbers, and can stand in for a native thread-local of a library. An object's native
//! thread-locals are members of one variable, a [`Block`].

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::ops::Range;
use std::ptr::{self, null_mut};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::os::NativeLookup;
use super::thread::{self, ThreadState};
use crate::sys::sync::Lock;
use crate::sys::{self, Library};

/// What the compiler puts before a thread-local's name to name its control variable.
pub(crate) const PREFIX: &[u8] = b"__emutls_v.";

#[repr(C)]
pub(super) struct ControlVariable {
    size: usize,
    /// Or one of [`NATIVE`], [`BLOCK`] and [`MEMBER`], which no alignment equals.
    alignment: usize,
    /// The variable's index in each thread's slots, plus 1. It is 0 until the first access.
    number: AtomicUsize,
    /// The address of the initial value; 0 for zeroes.
    template: usize,
}

/// The control variable starts a [`Native`].
const NATIVE: usize = 0;
/// The control variable starts a [`Block`].
const BLOCK: usize = 3;
/// The variable lies `size` bytes into the block whose control variable is at `template`.
const MEMBER: usize = 5;

/// The control variable of all native thread-locals of one link. Its pieces follow it.
#[repr(C)]
struct Block {
    control: ControlVariable,
    alignment: usize,
    pieces: usize,
}

/// A part of a block's initial value. The rest is zeroes.
#[repr(C)]
struct Piece {
    offset: usize,
    size: usize,
    template: *const u8,
}

/// The words of a [`Block`].
pub(crate) fn block_head(size: u64, alignment: u64, pieces: usize) -> [u64; 6] {
    [size, BLOCK as u64, 0, 0, alignment, pieces as u64]
}

/// The words of a member's control variable, but for the last, which is the address of its block's.
pub(crate) fn member_head(offset: u64) -> [u64; 3] {
    [offset, MEMBER as u64, 0]
}

/// A control variable for a library's own thread-local.
#[repr(C)]
pub(crate) struct Native {
    control: ControlVariable,
    name: CString,
    library: Option<Arc<Library>>,
    lookup: NativeLookup,
}

impl Native {
    pub fn new(name: CString, library: Option<Arc<Library>>) -> Box<Self> {
        Box::new(Self {
            control: ControlVariable { size: 0, alignment: NATIVE, number: AtomicUsize::new(0), template: 0 },
            name,
            library,
            lookup: NativeLookup::default(),
        })
    }

    pub fn address(&self) -> usize {
        ptr::from_ref(self) as usize
    }

    /// Asks the loader for the symbol, on behalf of the calling thread.
    pub(super) fn find(&self) -> *mut u8 {
        let found = self
            .library
            .as_ref()
            .map_or_else(|| sys::find_in_process(&self.name), |library| library.find(&self.name));
        found.expect("the symbol was there at the link, and its library is held") as *mut u8
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        release(self.address()..self.address() + 1);
    }
}

/// The addresses of one thread's copies of the variables, by index.
pub(super) type Slots = [AtomicPtr<u8>];

struct Registry {
    /// Each variable's index, by the address of its control variable.
    numbers: BTreeMap<usize, usize>,
    /// The layout of each variable's copies, by index. It is `None` for a library's and for a block's
    /// members, which are not freed by themselves.
    layouts: Vec<Option<Layout>>,
    unused: BTreeSet<usize>,
    /// Each thread's slots, by their address. Only the thread itself replaces or removes its slots.
    threads: BTreeMap<usize, Arc<Slots>>,
}

static REGISTRY: Lock<Registry> = Lock::new(Registry {
    numbers: BTreeMap::new(),
    layouts: Vec::new(),
    unused: BTreeSet::new(),
    threads: BTreeMap::new(),
});

pub(super) const NO_SLOTS: *const Slots = ptr::slice_from_raw_parts(ptr::dangling(), 0);

thread_local! {
    /// A copy of [`ThreadState::slots`] for the fast path. macOS resets it while the thread ends.
    static SLOTS: Cell<*const Slots> = const { Cell::new(NO_SLOTS) };
}

/// # Safety
/// `control` is a control variable of a loaded module, or a [`Native`].
pub(super) unsafe extern "C" fn get_address(control: *const ControlVariable) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe { existing_copy(&*control).unwrap_or_else(|| create(control)) }
}

#[inline]
fn existing_copy(control: &ControlVariable) -> Option<*mut u8> {
    let index = control.number.load(Acquire).wrapping_sub(1);
    // SAFETY: the registry keeps this thread's slots for as long as `SLOTS` points to them.
    let slots = unsafe { &*SLOTS.get() };
    slots.get(index).map(|slot| slot.load(Relaxed)).filter(|copy| !copy.is_null())
}

/// # Safety
/// As for `get_address`.
#[cold]
unsafe fn create(pointer: *const ControlVariable) -> *mut u8 {
    // Reading a variable must not change `errno`.
    let _errno = sys::SavedErrno::new();
    // SAFETY: the caller's promise.
    let control = unsafe { &*pointer };
    // SAFETY: only the control variable at the start of a `Native` has this mark.
    let native = (control.alignment == NATIVE).then(|| unsafe { &*pointer.cast::<Native>() });
    if let Some(copy) = native.and_then(|native| native.lookup.uncacheable_address(native)) {
        return copy;
    }
    SLOTS.set(thread::with(|thread| thread.slots.get()));
    if let Some(copy) = existing_copy(control) {
        return copy;
    }
    // SAFETY: the caller's promise.
    let (copy, layout) = native.map_or_else(|| unsafe { new_copy(pointer) }, |native| (native.find(), None));
    let mut registry = REGISTRY.lock();
    let index = registry.index_of(control, layout);
    registry.slots_with(index)[index].store(copy, Relaxed);
    copy
}

/// The calling thread's copy of a module's variable, and its layout if it is an allocation of its own.
///
/// # Safety
/// `pointer` is a control variable of a loaded module.
unsafe fn new_copy(pointer: *const ControlVariable) -> (*mut u8, Option<Layout>) {
    // SAFETY: the caller's promise.
    let ControlVariable { size, alignment, template, .. } = *unsafe { &*pointer };
    let whole = [Piece { offset: 0, size, template: template as *const u8 }];
    let (alignment, pieces) = match alignment {
        // SAFETY: the link put the block in the same module.
        MEMBER => return (unsafe { get_address(template as *const _) }.wrapping_add(size), None),
        // SAFETY: the mark says that this is a block, and the link wrote as many pieces as it counts.
        BLOCK => unsafe {
            let block = pointer.cast::<Block>();
            ((*block).alignment, slice::from_raw_parts(block.add(1).cast(), (*block).pieces))
        },
        _ => (alignment, &whole[..usize::from(template != 0)]),
    };
    let layout = Layout::from_size_align(size.max(1), alignment).expect("a compiler or the link wrote it");
    // SAFETY: the layout is not empty.
    let copy = unsafe { alloc::alloc_zeroed(layout) };
    if copy.is_null() {
        alloc::handle_alloc_error(layout);
    }
    for piece in pieces {
        // SAFETY: a piece lies within its variable, and its template has `size` bytes.
        unsafe { ptr::copy_nonoverlapping(piece.template, copy.add(piece.offset), piece.size) };
    }
    (copy, Some(layout))
}

impl Registry {
    fn index_of(&mut self, control: &ControlVariable, layout: Option<Layout>) -> usize {
        if let Some(index) = control.number.load(Relaxed).checked_sub(1) {
            return index;
        }
        let index = self.unused.pop_first().unwrap_or(self.layouts.len());
        self.layouts.resize(self.layouts.len().max(index + 1), None);
        self.layouts[index] = layout;
        self.numbers.insert(ptr::from_ref(control) as usize, index);
        control.number.store(index + 1, Release);
        index
    }

    /// This thread's slots, grown to hold `index`.
    fn slots_with(&mut self, index: usize) -> &Slots {
        if SLOTS.get().len() <= index {
            let old = self.threads.remove(&SLOTS.get().addr()).unwrap_or_default();
            let copies = (0..(index + 1).next_power_of_two())
                .map(|index| old.get(index).map_or(null_mut(), |slot| slot.load(Relaxed)));
            let new: Arc<Slots> = copies.map(AtomicPtr::new).collect();
            SLOTS.set(Arc::as_ptr(&new));
            thread::with(|thread| thread.slots.set(SLOTS.get()));
            self.threads.insert(SLOTS.get().addr(), new);
        }
        &self.threads[&SLOTS.get().addr()]
    }

    fn free(&self, slots: &Slots, index: usize) {
        let copy = slots.get(index).map_or(null_mut(), |slot| slot.swap(null_mut(), Relaxed));
        if let Some(layout) = self.layouts.get(index).copied().flatten().filter(|_| !copy.is_null()) {
            // SAFETY: `create` allocated the copy with this layout, and its thread has ended or its
            // module has unloaded.
            unsafe { alloc::dealloc(copy, layout) };
        }
    }
}

/// Lets a test see when this thread's slots are freed.
#[cfg(test)]
#[allow(dead_code, reason = "the test needs Linux")]
pub(crate) fn watch_slots() -> std::sync::Weak<Slots> {
    Arc::downgrade(&REGISTRY.lock().threads[&SLOTS.get().addr()])
}

/// Frees the calling thread's copies.
pub(super) fn end_thread(thread: &ThreadState) {
    SLOTS.set(NO_SLOTS);
    let mut registry = REGISTRY.lock();
    if let Some(slots) = registry.threads.remove(&thread.slots.replace(NO_SLOTS).addr()) {
        (0..slots.len()).for_each(|index| registry.free(&slots, index));
    }
}

/// Frees every thread's copy of the thread-locals whose control variables are in `data`.
pub(crate) fn release(data: Range<usize>) {
    if data.is_empty() {
        return;
    }
    let mut registry = REGISTRY.lock();
    while let Some((&control, &index)) = registry.numbers.range(data.clone()).next() {
        registry.threads.values().for_each(|slots| registry.free(slots, index));
        registry.numbers.remove(&control);
        registry.unused.insert(index);
    }
}
