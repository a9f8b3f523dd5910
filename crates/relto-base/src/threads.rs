//! Short parallel steps.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use index_vec::{Idx, IndexSlice};

/// The cores this process may use, given its affinity and its cgroup's quota.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Every lock in relto guards data that is valid between any two statements.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `work` for each number below `count`, in order, on up to `threads` threads.
pub fn map<T: Send, All: FromIterator<T>>(
    threads: usize,
    count: usize,
    work: impl Fn(usize) -> T + Sync,
) -> All {
    let next = AtomicUsize::new(0);
    let share = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers
            .take_while(|&number| number < count)
            .map(|number| (number, work(number)))
            .collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let helpers = (1..threads.min(count))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, share).ok());
        let helpers: Vec<_> = helpers.collect();
        let mut results = share();
        helpers.into_iter().for_each(|helper| results.extend(join(helper)));
        results
    });
    results.sort_unstable_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}

/// As `map`, for each item of a list with its index.
pub fn map_each<I: Idx, Item: Sync, T: Send, All: FromIterator<T>>(
    threads: usize,
    items: &IndexSlice<I, [Item]>,
    work: impl Fn(I, &Item) -> T + Sync,
) -> All {
    let items = items.as_raw_slice();
    map(threads, items.len(), |at| work(I::from_usize(at), &items[at]))
}

pub fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A panic becomes an error, so that the link can still go to plain lld.
pub fn without_panic<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow::anyhow!("relto met a bug of its own")))
}

/// Side by side if `threads` allows. `here` runs on the calling thread, and last if not.
pub fn both<A: Send, B>(
    threads: usize,
    beside: impl FnOnce() -> A + Send,
    here: impl FnOnce() -> B,
) -> (A, B) {
    if threads < 2 {
        return (beside(), here());
    }
    thread::scope(|scope| {
        let helper = scope.spawn(beside);
        let own = here();
        (join(helper), own)
    })
}
