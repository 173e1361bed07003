//! Which hosts a proxy opens.

use super::intercept::Intercept;
use pinion_gate::Host;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Open,
    /// The connection waits this long for the host to be opened.
    Ask(Duration),
    Refused,
}

/// It is asked afresh for each connection, and again while one waits.
pub trait Policy: Send + Sync + 'static {
    fn access(&self, host: &Host) -> Access;

    fn intercept(&self) -> Option<Arc<dyn Intercept>> {
        None
    }
}

impl Policy for Vec<Host> {
    fn access(&self, host: &Host) -> Access {
        if self.contains(host) { Access::Open } else { Access::Refused }
    }
}
