//! The calls that are under way, for the watcher of the limits, which rests while a job is idle.

use crate::backend::Calls;
use pinion_fs::locked;
use std::sync::Mutex;
use std::thread::{self, Thread};

#[derive(Default)]
pub(super) struct Activity(Mutex<State>);

#[derive(Default)]
struct State {
    calls: usize,
    watcher: Option<Thread>,
}

/// A call is under way until this is dropped.
pub(super) struct UnderWay<'a>(&'a Activity);

impl Activity {
    pub fn begin(&self) -> UnderWay<'_> {
        let mut state = locked(&self.0);
        state.calls += 1;
        if let Some(watcher) = state.watcher.take() {
            watcher.unpark();
        }
        UnderWay(self)
    }

    /// The next call to begin unparks this thread.
    pub fn watch(&self) -> Calls {
        let mut state = locked(&self.0);
        state.watcher = Some(thread::current());
        if state.calls > 0 { Calls::UnderWay } else { Calls::AllAnswered }
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        locked(&self.0.0).calls -= 1;
    }
}
