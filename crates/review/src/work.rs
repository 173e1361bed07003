//! Sharing work among threads, and the budget that keeps any one file from taking for ever.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Room for the deepest tree that lowering accepts, in a debug build too.
const STACK_BYTES: usize = 128 << 20;
/// Each worker holds one file's syntax tree, so this bounds memory.
const MAX_WORKERS: usize = 4;
const BUDGET: u64 = 60_000_000;

thread_local! {
    static LEFT: Cell<u64> = const { Cell::new(BUDGET) };
}

/// Draws on the budget of the item in hand, and says whether any is left. Every walk does so.
pub(crate) fn spend(work: usize) -> bool {
    let left = LEFT.get().saturating_sub(work as u64);
    LEFT.set(left);
    left > 0
}

/// Does `work` on a thread with a deep stack. `None` if that thread fails.
pub(crate) fn deeply<R: Send>(work: impl FnOnce() -> R + Send) -> Option<R> {
    thread::scope(|scope| deep_thread().spawn_scoped(scope, work).ok()?.join().ok())
}

fn deep_thread() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Does `work` for each item, with a budget of its own. The results keep the items' order.
pub(crate) fn each<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let share = || {
        let mine = std::iter::from_fn(|| {
            let index = next.fetch_add(1, Ordering::Relaxed);
            LEFT.set(BUDGET);
            Some((index, work(items.get(index)?)))
        });
        mine.collect::<Vec<_>>()
    };
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    let count = if items.len() > 1 { cores().min(MAX_WORKERS) } else { 1 };
    let mut done = thread::scope(|scope| {
        let others: Vec<_> =
            (1..count).filter_map(|_| deep_thread().spawn_scoped(scope, share).ok()).collect();
        let mut done = share();
        for other in others {
            done.extend(other.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
