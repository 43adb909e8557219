//! The table in a module's data through which its quick code counts, asks to be optimised, and is left.
//! `shim/ir/tiers.cpp` writes it: a header, a record for each function, and an address for each global.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize};

use super::scheduler::Scheduler;
use crate::sys::SavedErrno;

/// How far a hot function counts before it asks again. It may have asked in the parent of a `fork`.
const REMINDER: i64 = 1 << 16;
/// A function's threshold grows by the JIT's for each so many instructions, as the cost of optimising it does.
const INSTRUCTIONS_FOR_A_THRESHOLD: u32 = 64;
/// What optimising any function costs, in instructions.
const FIXED_COST: f64 = 50.0;

#[repr(C)]
struct Header {
    notify: AtomicUsize,
    alarm: AtomicUsize,
    records: usize,
    globals: usize,
}

#[repr(C)]
pub(super) struct Record {
    /// The optimised code, or 0. The function's entry jumps there.
    slot: AtomicUsize,
    /// Calls and loop iterations until the function next calls [`notify`].
    countdown: AtomicI64,
    notifications: AtomicU32,
    /// Whether the function has been optimised, or cannot be.
    is_settled: AtomicBool,
    /// The function's index in the outline.
    pub node: u32,
    instructions: u32,
}

const _: () = assert!(size_of::<Header>() == 32 && size_of::<Record>() == 32);

impl Record {
    /// How much a hot function has run for what optimising it would cost. `None` if it is cold or settled.
    pub fn urgency(&self) -> Option<f64> {
        let rounds =
            Some(self.notifications.load(Acquire)).filter(|&count| count > 0 && !self.is_settled())?;
        let count = f64::from(rounds) * REMINDER as f64 - self.countdown.load(Relaxed) as f64;
        // A count stands for more time in a larger function, though not for all of its instructions.
        let instructions = f64::from(self.instructions);
        Some(count * instructions.sqrt() / (instructions + FIXED_COST))
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled.load(Relaxed)
    }

    pub fn settle(&self) {
        self.is_settled.store(true, Relaxed);
    }

    pub fn optimized(&self) -> Option<usize> {
        Some(self.slot.load(Acquire)).filter(|&address| address != 0)
    }

    /// # Safety
    /// `address` is that of code for this function, which stays mapped for as long as the table.
    pub unsafe fn swap_in(&self, address: usize) {
        self.slot.store(address, Release);
        self.settle();
    }
}

/// What an input's quick code raises when one of its functions is hot.
pub(super) struct Alarm {
    pub is_raised: AtomicBool,
    pub scheduler: Arc<Scheduler>,
}

/// Called by quick code on any thread, also within a signal handler.
extern "C" fn notify(header: &Header, record: &Record) {
    if record.is_settled() {
        // This is a loop that began before its function was swapped, or one that will never be.
        record.countdown.store(i64::MAX, Relaxed);
        return;
    }
    let _errno = SavedErrno::new();
    record.countdown.store(REMINDER, Relaxed);
    record.notifications.fetch_add(1, Release);
    // SAFETY: `Table::new` stored an alarm that lasts for as long as the code can run.
    let alarm = unsafe { &*(header.alarm.load(Acquire) as *const Alarm) };
    alarm.is_raised.store(true, Release);
    alarm.scheduler.wake_from_quick_code();
}

pub(super) struct Table(NonNull<Header>);

// SAFETY: all that changes in a table is atomic.
unsafe impl Send for Table {}

impl Table {
    /// Sets the counters going. None of the module's code may run before this.
    ///
    /// # Safety
    /// `address` is that of a linked table. It outlives the result, and `alarm` outlives all runs of its code.
    pub unsafe fn new(address: NonNull<()>, alarm: &Alarm, threshold: u32) -> Self {
        let table = Self(address.cast());
        for Record { countdown, instructions, .. } in table.records() {
            let factor = 1 + instructions / INSTRUCTIONS_FOR_A_THRESHOLD;
            countdown.store(i64::from(threshold) * i64::from(factor), Relaxed);
        }
        table.header().alarm.store(std::ptr::from_ref(alarm) as usize, Release);
        table.header().notify.store(notify as *const () as usize, Release);
        table
    }

    fn header(&self) -> &Header {
        // SAFETY: the promise of `new`.
        unsafe { self.0.as_ref() }
    }

    /// In the order of their nodes.
    pub fn records(&self) -> &[Record] {
        // SAFETY: the promise of `new`, and the header counts the records that follow it.
        unsafe { slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.header().records) }
    }

    pub fn record(&self, node: usize) -> Option<&Record> {
        let records = self.records();
        Some(&records[records.binary_search_by_key(&node, |record| record.node as usize).ok()?])
    }

    /// The address of each local global by its index in the outline, and 0 for any other.
    pub fn addresses(&self) -> &[usize] {
        // SAFETY: the promise of `new`, and the header counts the addresses that follow the records.
        unsafe { slice::from_raw_parts(self.records().as_ptr_range().end.cast(), self.header().globals) }
    }
}
