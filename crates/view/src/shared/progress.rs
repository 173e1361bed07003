//! Tells a person at a terminal how far a large copy has come.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

const FIRST: Duration = Duration::from_millis(500);
const NEXT: Duration = Duration::from_millis(100);

pub struct Progress {
    total: usize,
    due: Instant,
    shown: bool,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self { total, due: Instant::now() + FIRST, shown: false }
    }

    pub fn show(&mut self, done: usize) {
        if Instant::now() < self.due {
            return;
        }
        self.due = Instant::now() + NEXT;
        if stderr().is_terminal() {
            self.shown = true;
            let _ =
                write!(stderr(), "\rpinion: copying the project: {done} of {} files", self.total);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            let _ = write!(stderr(), "\r\x1b[K");
        }
    }
}
