//! One line on a terminal that follows long work, and is gone afterwards.

use pinion_changes::{Progress, Stage};
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const FIRST_AFTER: Duration = Duration::from_millis(400);
const EVERY: Duration = Duration::from_millis(100);

pub struct Meter {
    /// `None` without a terminal.
    due: Option<Instant>,
    width: usize,
}

impl Meter {
    pub fn start() -> Self {
        Self {
            due: std::io::stderr().is_terminal().then(|| Instant::now() + FIRST_AFTER),
            width: 0,
        }
    }

    /// Never fails: a terminal that has gone must not stop an apply.
    pub fn show(&mut self, Progress { stage, done, total }: Progress) {
        if self.due.is_some_and(|due| Instant::now() >= due) {
            let doing = match stage {
                Stage::Saving => "saving old files",
                Stage::Journalling | Stage::Committing => "writing the journal",
                Stage::Copying => "copying",
                Stage::Moving => "moving into place",
                Stage::Checking => "checking",
                Stage::RollingBack => "rolling back",
                Stage::Tidying => "tidying up",
            };
            self.draw(&format!("{doing} {done}/{total}"));
            self.due = Some(Instant::now() + EVERY);
        }
    }

    fn draw(&mut self, text: &str) {
        let width = std::mem::replace(&mut self.width, text.len());
        let _ = std::io::stderr().write_all(format!("{text:width$}\r").as_bytes());
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.width > 0 {
            self.draw("");
        }
    }
}
