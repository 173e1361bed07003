//! Counting a job's changes reads its files, so it is done on a thread, one job at a time.

use super::IDLE_SHARE;
use super::job::Job;
use pinion_error::Error;
use pinion_job::overview::{State, Work};
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A job that keeps changing is counted no more often than this, and for a tenth of the time at most.
const BUSY_PAUSE: Duration = Duration::from_millis(500);
const BUSY_SHARE: u32 = 10;
/// A quiet job is counted again too: the person may have edited or committed.
const IDLE_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Counter {
    counting: Option<(PathBuf, JoinHandle<Counted>)>,
    next_idle_count: Option<Instant>,
}

struct Counted {
    work: Result<Work, Error>,
    took: Duration,
}

impl Counter {
    pub fn is_busy(&self) -> bool {
        self.counting.is_some()
    }

    /// Takes in a count that is done, and starts the next that is due. Says whether a job changed.
    pub fn take_turn(&mut self, jobs: &mut [Job], shown: &[PathBuf]) -> bool {
        let (now, mut has_news) = (Instant::now(), false);
        if let Some((dir, thread)) = self.counting.take_if(|(_, thread)| thread.is_finished())
            && let Ok(Counted { work, took }) = thread.join()
            && let Some(job) = jobs.iter_mut().find(|job| job.dir == dir)
        {
            has_news = job.work.as_ref() != Some(&work);
            (job.work, job.next_count) = (Some(work), now + BUSY_PAUSE.max(took * BUSY_SHARE));
            job.next_idle_count = now + IDLE_PAUSE.max(took * IDLE_SHARE);
            self.next_idle_count = Some(job.next_idle_count);
        }
        if !self.is_busy() {
            self.start(jobs, shown, now);
        }
        has_news
    }

    fn start(&mut self, jobs: &mut [Job], shown: &[PathBuf], now: Instant) -> Option<()> {
        let may_idle = self.next_idle_count.is_none_or(|then| now >= then);
        let is_due = |job: &&mut Job| {
            let is_open =
                job.sound().is_some_and(|it| matches!(it.state, State::Running | State::Open));
            // A count that was made before an apply must not stay.
            let has_reason = if job.needs_count {
                is_open || job.work.is_some()
            } else {
                is_open && may_idle && now >= job.next_idle_count
            };
            has_reason
                && now >= job.next_count
                && shown.iter().any(|it| it.as_os_str() == job.dir.as_os_str())
        };
        let job =
            jobs.iter_mut().filter(is_due).min_by_key(|job| (!job.needs_count, job.next_count))?;
        job.needs_count = false;
        let record = job.sound()?.record.clone();
        let count = move || {
            let started = Instant::now();
            Counted { work: Work::of(&record), took: started.elapsed() }
        };
        self.counting = Some((job.dir.clone(), std::thread::Builder::new().spawn(count).ok()?));
        Some(())
    }
}
