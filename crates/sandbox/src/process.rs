//! The host's handle on one command.

use crate::Channel;
use crate::protocol::{Ended, Exit, Order, Program};
use pinion_error::{Context, Error};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, PoisonError};

/// A command's standard streams. The first that is a terminal becomes its controlling one.
#[derive(Clone, Copy)]
pub struct Streams<'a> {
    /// `None` is the cell's own `/dev/null`.
    pub input: Option<BorrowedFd<'a>>,
    pub output: BorrowedFd<'a>,
    pub errors: BorrowedFd<'a>,
}

/// Reapers with nothing to keep. Reusing one saves a fork on each call.
pub(crate) type IdleReapers = Arc<Mutex<Vec<Channel>>>;

/// A started command. Its descriptor becomes readable when it has ended.
pub struct Process {
    reaper: Option<Channel>,
    idle: IdleReapers,
}

impl Process {
    pub(crate) fn start(
        reaper: Channel,
        idle: &IdleReapers,
        programs: Vec<Program>,
        streams: Streams<'_>,
    ) -> Result<Self, Error> {
        let fds: Vec<_> =
            [streams.output, streams.errors].into_iter().chain(streams.input).collect();
        reaper.send(&Order::Run(programs), &fds).context("start the command")?;
        Ok(Self { reaper: Some(reaper), idle: Arc::clone(idle) })
    }

    /// `None` once nothing of the command is left.
    pub fn ending(&self) -> Option<BorrowedFd<'_>> {
        self.reaper.as_ref().map(AsFd::as_fd)
    }

    pub fn signal(&self, signal: i32) {
        self.order(&Order::Signal(signal));
    }

    /// Ends the command and everything that it started, also after the command itself has ended.
    pub fn kill(&self) {
        self.order(&Order::Kill);
    }

    /// Waits for the command itself. Call it once.
    pub fn wait(&mut self) -> Result<Exit, Error> {
        match self.reaper.as_ref().map(Channel::receive::<Ended>) {
            Some(Ok((ended, _))) => {
                if ended.idle {
                    self.idle
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .extend(self.reaper.take());
                }
                ended.exit
            }
            // The reaper was killed, and init kills whatever a reaper leaves.
            _ => {
                self.reaper = None;
                Ok(Exit::Signal(libc::SIGKILL))
            }
        }
    }

    fn order(&self, order: &Order) {
        if let Some(reaper) = &self.reaper {
            // A reaper that is gone has nothing left to signal.
            let _ = reaper.send(order, &[]);
        }
    }
}
