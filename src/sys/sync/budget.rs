//! Spreads work over threads that last only as long as it does, so that a `fork` loses no pool.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Scope};

use crate::base::error::Result;

/// How many threads one operation may keep busy, its caller's included. Nested uses share them.
pub(crate) struct ThreadBudget {
    spare: AtomicIsize,
}

struct Batch<'a, T, R, F> {
    budget: &'a ThreadBudget,
    items: &'a [T],
    work: F,
    next: AtomicUsize,
    /// No thread outside the batch takes this, so a forked child never needs it.
    results: Mutex<Vec<(usize, Result<R>)>>,
}

impl<T: Sync, R: Send, F: Fn(&T) -> Result<R> + Sync> Batch<'_, T, R, F> {
    /// Takes items until there are none, and then gives up this thread's share of the budget.
    fn drain<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        let spare = &self.budget.spare;
        loop {
            let index = self.next.fetch_add(1, Relaxed);
            let Some(item) = self.items.get(index) else { break };
            if index + 1 < self.items.len()
                && spare.fetch_update(Relaxed, Relaxed, |left| (left > 0).then(|| left - 1)).is_ok()
            {
                // If the OS refuses a thread, those that there are do its work.
                let _ =
                    thread::Builder::new().name("orcjit".into()).spawn_scoped(scope, || self.drain(scope));
            }
            let result = (self.work)(item);
            if result.is_err() {
                self.next.fetch_max(self.items.len(), Relaxed);
            }
            self.results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
        }
        spare.fetch_add(1, Relaxed);
    }
}

impl ThreadBudget {
    pub fn new(threads: usize) -> Self {
        Self { spare: AtomicIsize::new(isize::try_from(threads).unwrap_or(isize::MAX) - 1) }
    }

    /// The results of `work` in the order of `items`, or the error of the first item that fails.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        super::assert_nothing_held();
        let batch = Batch { budget: self, items, work, next: 0.into(), results: Mutex::default() };
        thread::scope(|scope| batch.drain(scope));
        self.spare.fetch_sub(1, Relaxed);
        let mut results = batch.results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::base::error::Error;

    #[test]
    fn items_run_side_by_side_and_come_back_in_order() {
        let all_three = Barrier::new(3);
        let results = ThreadBudget::new(3).map(&[1, 2, 3], |item| Ok((all_three.wait(), item * 10).1));
        assert_eq!(results.unwrap(), [10, 20, 30]);
    }

    #[test]
    fn a_budget_of_one_starts_no_thread() {
        let threads = ThreadBudget::new(1).map(&[(); 8], |()| Ok(thread::current().id())).unwrap();
        assert_eq!(threads, [thread::current().id(); 8]);
    }

    #[test]
    fn the_error_is_that_of_the_first_item_that_fails() {
        let work =
            |&item: &u32| if item < 40 { Ok(()) } else { Err(Error::link("m", format!("item {item}"))) };
        let error = ThreadBudget::new(4).map(&Vec::from_iter(0..100), work).unwrap_err();
        assert!(error.to_string().contains("item 40"), "{error}");
    }
}
