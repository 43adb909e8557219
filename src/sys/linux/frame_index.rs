//! One entry in libgcc's list of unwind tables for a whole slab.
//!
//! Symptom: with libgcc 12 or older, 20,000 registered tables make every throw in the process
//! take 20 ms. Cause: it walks a list of them for each frame.
//!
//! Registering groups of tables anew at each change is not sound: libgcc reads a group's `object`
//! after it has released its lock, so the old one could never be freed. We register one `object`
//! for the life of the slab, and swap the sorted vector of entries that it points to. That layout
//! is private to libgcc, so a probe checks it first. This can go with support for libgcc 12: later
//! ones keep a B-tree, fail the probe, and get one table a module.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::sys::unix::eh_frame::Entry;

unsafe extern "C" {
    fn __register_frame_info(table: *const c_void, object: *const Object);
    fn __deregister_frame_info(table: *const c_void) -> *mut c_void;
    safe fn _Unwind_Find_FDE(pc: usize, bases: &mut [usize; 3]) -> usize;
}

/// libgcc's `struct object`, which has six words, with room to spare.
#[repr(C)]
#[derive(Default)]
struct Object {
    bounds: [AtomicUsize; 3],
    /// Once sorted, points to the table's address, a count, and the entries' addresses.
    vector: AtomicUsize,
    flags: AtomicUsize,
    rest: [AtomicUsize; 11],
}

const SORTED: usize = 1;
const MIXED_ENCODINGS: usize = 4;
const VECTOR_HEADER: usize = 2;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Unwinder {
    LibgccList,
    LibgccOther,
    Libunwind,
}

impl Unwinder {
    pub fn of_process() -> Self {
        static KIND: OnceLock<Unwinder> = OnceLock::new();
        static NOT_CODE: [u8; 8] = [0; 8];
        *KIND.get_or_init(|| {
            let pc = NOT_CODE.as_ptr() as usize;
            let mut index = FrameIndex::register(pc, 1);
            if find(pc) == 0 {
                return Self::Libunwind;
            }
            if !index.take_over() {
                return Self::LibgccOther;
            }
            let other = Anchor::new(pc + 4, 1);
            let entry = Entry { code: pc + 4, address: &raw const other.0[0].length as usize };
            // SAFETY: `other` is a valid table, and its entry is removed before it is dropped.
            unsafe {
                index.replace(&(pc..pc + 8), &[entry]);
                let found = find(entry.code) == entry.address;
                index.replace(&(pc..pc + 8), &[]);
                if found { Self::LibgccList } else { Self::LibgccOther }
            }
        })
    }
}

/// Takes and releases libgcc's lock.
fn find(pc: usize) -> usize {
    _Unwind_Find_FDE(pc, &mut [0; 3])
}

/// A CIE, and an FDE with no instructions.
#[repr(C)]
struct Pair {
    common: [u8; 24],
    length: u32,
    back_to_common: u32,
    start: usize,
    size: usize,
    padding: u64,
}

/// The table that libgcc is given. It fixes the object's lowest address, and its two pointer
/// encodings make libgcc read each later entry's own.
#[repr(C)]
struct Anchor([Pair; 2], u64);

impl Anchor {
    fn new(start: usize, size: usize) -> Box<Self> {
        let pair = |encoding, start| {
            let common =
                [20, 0, 0, 0, 0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, 16, 1, encoding, 0, 0, 0, 0, 0, 0, 0];
            Pair { common, length: 28, back_to_common: 28, start, size, padding: 0 }
        };
        Box::new(Self(
            [pair(gimli::DW_EH_PE_absptr.0, start), pair(gimli::DW_EH_PE_udata8.0, start + size)],
            0,
        ))
    }

    fn address(&self) -> *const c_void {
        ptr::from_ref(self).cast()
    }
}

pub(super) struct FrameIndex {
    anchor: Box<Anchor>,
    object: Box<Object>,
    /// The vector that libgcc made, and will free.
    original: Option<usize>,
    /// The code that each entry of `shown` starts at.
    starts: Vec<usize>,
    shown: Vec<usize>,
    spare: Vec<usize>,
}

impl FrameIndex {
    /// `None` if the process's unwinder has no need of it.
    pub fn new(code_lane: usize) -> Option<Self> {
        if Unwinder::of_process() != Unwinder::LibgccList {
            return None;
        }
        let mut index = Self::register(code_lane, 0);
        // libgcc sorts an object when a search first reaches it.
        find(code_lane);
        index.take_over().then_some(index)
    }

    fn register(start: usize, size: usize) -> Self {
        let (anchor, object) = (Anchor::new(start, size), Box::<Object>::default());
        // SAFETY: the anchor is a terminated table, and `drop` deregisters it before both go.
        unsafe { __register_frame_info(anchor.address(), &raw const *object) };
        let shown = vec![anchor.address() as usize, 0];
        Self { anchor, object, original: None, starts: Vec::new(), shown, spare: Vec::new() }
    }

    fn take_over(&mut self) -> bool {
        if self.object.flags.load(Acquire) & (SORTED | MIXED_ENCODINGS) != SORTED | MIXED_ENCODINGS {
            return false;
        }
        let vector = self.object.vector.load(Acquire);
        // SAFETY: in every libgcc, this word points to the anchor or to a vector: two words or more.
        let header = unsafe { *(vector as *const [usize; VECTOR_HEADER]) };
        self.original = (header == [self.anchor.address() as usize, 2]).then_some(vector);
        self.original.is_some()
    }

    /// Replaces the entries for `code`. When this returns, no search can reach the old ones.
    ///
    /// # Safety
    /// `entries` are valid, sorted and within `code`, and stay mapped until they are replaced.
    pub unsafe fn replace(&mut self, code: &Range<usize>, entries: &[Entry]) {
        let old = self.starts.partition_point(|&start| start < code.start)
            ..self.starts.partition_point(|&start| start < code.end);
        self.starts.splice(old.clone(), entries.iter().map(|entry| entry.code));
        self.spare.clear();
        self.spare.extend_from_slice(&self.shown[..VECTOR_HEADER + old.start]);
        self.spare.extend(entries.iter().map(|entry| entry.address));
        self.spare.extend_from_slice(&self.shown[VECTOR_HEADER + old.end..]);
        self.spare[1] = self.starts.len();
        std::mem::swap(&mut self.shown, &mut self.spare);
        self.object.vector.store(self.shown.as_ptr() as usize, Release);
        // Searches hold libgcc's lock, so after ours, none is left in the old vector.
        find(code.start);
    }
}

impl Drop for FrameIndex {
    fn drop(&mut self) {
        if let Some(original) = self.original {
            self.object.vector.store(original, Release);
        }
        // SAFETY: `register` registered the anchor, and the object is as libgcc left it.
        unsafe { __deregister_frame_info(self.anchor.address()) };
    }
}

#[cfg(all(test, target_env = "gnu"))]
mod tests {
    use super::*;

    /// If the probe failed where it should not, nothing would be wrong but every throw's speed.
    #[test]
    fn the_probe_tells_a_list_from_a_tree() {
        // SAFETY: both are C strings.
        let since_13 =
            unsafe { libc::dlvsym(libc::RTLD_DEFAULT, c"__truncsfbf2".as_ptr(), c"GCC_13.0.0".as_ptr()) };
        assert_eq!(
            Unwinder::of_process(),
            if since_13.is_null() { Unwinder::LibgccList } else { Unwinder::LibgccOther }
        );
    }
}
