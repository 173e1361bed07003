//! The host's handle on one command.

use crate::Channel;
use crate::error::{Error, Step};
use crate::protocol::{Ended, Exit, Order, Program};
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

/// Keepers with nothing to keep. Reusing one saves a fork on each call.
pub(crate) type IdleKeepers = Arc<Mutex<Vec<Channel>>>;

/// A started command. Its descriptor becomes readable when it has ended.
pub struct Process {
    keeper: Option<Channel>,
    idle: IdleKeepers,
}

impl Process {
    pub(crate) fn start(
        keeper: Channel,
        idle: &IdleKeepers,
        programs: Vec<Program>,
        streams: Streams<'_>,
    ) -> Result<Self, Error> {
        let fds: Vec<_> =
            [streams.output, streams.errors].into_iter().chain(streams.input).collect();
        keeper.send(&Order::Run(programs), &fds).step("start the command")?;
        Ok(Self { keeper: Some(keeper), idle: Arc::clone(idle) })
    }

    /// `None` once nothing of the command is left.
    pub fn ending(&self) -> Option<BorrowedFd<'_>> {
        self.keeper.as_ref().map(AsFd::as_fd)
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
        match self.keeper.as_ref().map(Channel::receive::<Ended>) {
            Some(Ok((ended, _))) => {
                if ended.idle {
                    self.idle
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .extend(self.keeper.take());
                }
                ended.exit
            }
            // The keeper was killed, and init kills whatever a keeper leaves.
            _ => {
                self.keeper = None;
                Ok(Exit::Signal(libc::SIGKILL))
            }
        }
    }

    fn order(&self, order: &Order) {
        if let Some(keeper) = &self.keeper {
            // A keeper that is gone has nothing left to signal.
            let _ = keeper.send(order, &[]);
        }
    }
}
