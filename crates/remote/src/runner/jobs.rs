//! The runner's table of jobs, and their lifetimes.

use super::job::Job;
use super::{Refusal, Runner};
use hyper::body::Bytes;
use pinion_fs::locked;
use pinion_job::CallerEvent;
use pinion_sandbox::Channel;
use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

/// How often clients' silence is looked at.
pub const TICK: Duration = Duration::from_millis(100);
/// After `limits.job_seconds`, for taking the files in and handing the changes out.
const OVERTIME: Duration = Duration::from_secs(3600);

type Order = (String, Bytes, oneshot::Sender<Result<Vec<u8>, Refusal>>);

#[derive(Default)]
pub struct Table {
    jobs: HashMap<String, Arc<Handle>>,
    /// No more jobs are taken.
    closed: bool,
}

pub struct Handle {
    /// `None` only wakes the job's thread.
    orders: mpsc::SyncSender<Option<Order>>,
    caller_events: Mutex<Option<Channel>>,
    opened: Instant,
    heard: Mutex<Instant>,
    ending: OnceLock<&'static str>,
}

impl Handle {
    pub fn caller_event(&self, caller_event: CallerEvent) {
        // The command may have ended by itself.
        locked(&self.caller_events)
            .iter()
            .for_each(|channel| drop(channel.send(&caller_event, &[])));
    }

    /// Closing the caller's channel cancels a running command; the job's thread does the rest.
    pub fn end(&self, why: &'static str) {
        let _ = self.ending.set(why);
        *locked(&self.caller_events) = None;
        let _ = self.orders.try_send(None);
    }

    /// If the client hangs up meanwhile, this is dropped, and the job ends.
    pub async fn step(&self, step: &str, body: Bytes) -> Result<Vec<u8>, Refusal> {
        struct Hangup<'a>(Option<&'a Handle>);
        impl Drop for Hangup<'_> {
            fn drop(&mut self) {
                self.0.iter().for_each(|handle| handle.end("its client hung up"));
            }
        }
        let (sender, result) = oneshot::channel();
        self.orders.try_send(Some((step.into(), body, sender))).map_err(|error| match error {
            mpsc::TrySendError::Full(_) => Refusal::new(409, "a job takes one step at a time"),
            mpsc::TrySendError::Disconnected(_) => Refusal::gone(),
        })?;
        let mut hangup = Hangup(Some(self));
        let result = result.await.unwrap_or_else(|_| Err(Refusal::gone()));
        hangup.0 = None;
        *locked(&self.heard) = Instant::now();
        result
    }
}

impl Runner {
    pub(super) fn admit(self: &Arc<Self>) -> Result<Arc<Handle>, Refusal> {
        let mut table = locked(&self.table);
        if table.closed || table.jobs.len() >= self.settings.max_jobs {
            return Err(Refusal::new(503, "the runner takes no more jobs now"));
        }
        let (name, (orders, queue), now) =
            (pinion_fs::random_hex(16)?, mpsc::sync_channel(2), Instant::now());
        let (caller_events, ending) = Default::default();
        let handle =
            Arc::new(Handle { orders, caller_events, opened: now, heard: now.into(), ending });
        let (runner, own, key) = (Arc::clone(self), Arc::clone(&handle), name.clone());
        std::thread::Builder::new().spawn(move || runner.work(&name, &own, queue))?;
        table.jobs.insert(key, Arc::clone(&handle));
        table.closed = self.settings.once;
        Ok(handle)
    }

    /// The job's thread. A cell dies with the thread that made it, so this is no pool's.
    fn work(&self, name: &str, handle: &Handle, queue: mpsc::Receiver<Option<Order>>) {
        let mut job = Job::new(self, name, &handle.caller_events);
        let shown = job.dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        (self.settings.report)(&format!("job {shown} began"));
        while handle.ending.get().is_none() {
            match queue.recv_timeout(self.settings.idle) {
                Ok(Some((step, body, sender))) => {
                    let result = job.step(&step, &body);
                    if result.as_ref().is_err_and(|refusal| refusal.status != 409 || step == "open")
                    {
                        handle.end("a step failed");
                    }
                    let _ = sender.send(result);
                }
                Ok(None) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        drop((queue, job));
        self.store.trim();
        (self.settings.report)(&format!(
            "job {shown} ended: {}",
            handle.ending.get().unwrap_or(&"")
        ));
        locked(&self.table).jobs.remove(name);
    }

    pub(super) fn find(&self, name: &str) -> Result<Arc<Handle>, Refusal> {
        let handle = locked(&self.table).jobs.get(name).cloned().ok_or_else(Refusal::gone)?;
        *locked(&handle.heard) = Instant::now();
        Ok(handle)
    }

    pub(super) fn is_ending(&self, name: &str) -> bool {
        locked(&self.table).jobs.get(name).is_none_or(|handle| handle.ending.get().is_some())
    }

    pub(super) fn holds(&self, name: &str) -> bool {
        locked(&self.table).jobs.contains_key(name)
    }

    /// Ends every job, and takes no new one.
    pub(super) fn stop(&self) {
        let mut table = locked(&self.table);
        table.closed = true;
        table.jobs.values().for_each(|handle| handle.end("the runner is stopping"));
    }

    /// Ends the jobs whose client is gone, and says whether the runner has nothing left to do.
    pub(super) fn reap(&self) -> bool {
        let table = locked(&self.table);
        let longest = Duration::from_secs(self.settings.ceiling.plan().limits.job_seconds.get());
        for handle in table.jobs.values() {
            if locked(&handle.heard).elapsed() > self.settings.idle {
                handle.end("its client fell silent");
            } else if handle.opened.elapsed() > longest + OVERTIME {
                handle.end("it outlasted limits.job_seconds");
            }
        }
        table.closed && table.jobs.is_empty()
    }
}
