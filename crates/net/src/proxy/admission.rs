//! Deciding what becomes of a request to the proxy.

use super::intercept::Intercept;
use super::policy::{Access, Policy};
use super::report::{Connection, Reporter};
use super::request::Target;
use crate::route::Destination;
use crate::server::MAX_CONNECTIONS;
use crate::{Addresses, Route, RouteError};
use pinion_gate::{Host, Reason, Verdict};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// Connections that wait for a person must leave room for those to open hosts.
const MAX_WAITING: usize = MAX_CONNECTIONS / 2;
/// How often a waiting connection looks for an approval.
const APPROVAL_POLL: Duration = Duration::from_millis(25);

pub(super) struct Rules {
    policy: Box<dyn Policy>,
    route: Route,
    pub reporter: Reporter,
    waiting: Semaphore,
}

pub(super) enum Admitted {
    Tunnel(Host, Destination),
    Intercepted(Host, Arc<dyn Intercept>),
}

pub(super) enum Declined {
    Refused(Reason),
    NoAddress,
    NotLogged,
}

impl From<io::Error> for Declined {
    fn from(_: io::Error) -> Self {
        Self::NotLogged
    }
}

impl Rules {
    pub fn new(policy: Box<dyn Policy>, route: Route, reporter: Reporter) -> Self {
        Self { policy, route, reporter, waiting: Semaphore::new(MAX_WAITING) }
    }

    /// `client` is watched while the request waits for a person.
    pub async fn admit(&self, target: &Target, client: &OwnedFd) -> Result<Admitted, Declined> {
        let (name, port) = (target.name.as_str(), target.port);
        let refuse = |reason, detail| {
            self.report(name, port, reason, detail)?;
            Err(Declined::Refused(reason))
        };
        if !target.is_tunnel {
            return refuse(Reason::Scheme, Some("plain HTTP is not passed on".into()));
        }
        let Ok(host) = Host::new(name, port) else { return refuse(Reason::Host, None) };
        let access = self.policy.access(&host);
        if let Some(intercept) = self.policy.intercept()
            && (intercept.takes(&host)
                || access != Access::Open && Arc::clone(&intercept).discovers(host.clone()).await)
        {
            return Ok(Admitted::Intercepted(host, intercept));
        }
        let is_open = match access {
            Access::Open => true,
            Access::Ask(patience) => self.wait_for_a_person(&host, patience, client).await?,
            Access::Refused => false,
        };
        if !is_open {
            return refuse(Reason::Host, None);
        }
        match self.route.locate(host.name(), port, Addresses::Public).await {
            Ok(destination) => Ok(Admitted::Tunnel(host, destination)),
            Err(error @ RouteError::NotPublic { .. }) => refuse(Reason::Address, cause(&error)),
            Err(error) => {
                self.report(name, port, Reason::InPlan, cause(&error))?;
                Err(Declined::NoAddress)
            }
        }
    }

    /// Whether the host was opened before the time ran out or the client left.
    async fn wait_for_a_person(
        &self,
        host: &Host,
        patience: Duration,
        client: &OwnedFd,
    ) -> io::Result<bool> {
        let Ok(_place) = self.waiting.try_acquire() else { return Ok(false) };
        self.reporter.report(&Connection {
            host: host.name().into(),
            port: host.port(),
            verdict: Verdict::Ask,
            reason: Reason::Host,
            detail: None,
        })?;
        let started = Instant::now();
        while started.elapsed() < patience && !has_left(client) {
            match self.policy.access(host) {
                Access::Ask(_) => tokio::time::sleep(APPROVAL_POLL).await,
                access => return Ok(access == Access::Open),
            }
        }
        Ok(false)
    }

    /// Any reason but `InPlan` is a refusal.
    pub fn report(
        &self,
        name: &str,
        port: u16,
        reason: Reason,
        detail: Option<String>,
    ) -> io::Result<()> {
        let verdict = if reason == Reason::InPlan { Verdict::Allow } else { Verdict::Block };
        self.reporter.report(&Connection { host: name.into(), port, verdict, reason, detail })
    }
}

pub(super) fn cause(error: &RouteError) -> Option<String> {
    Some(error.explain().cause().into())
}

fn has_left(client: &OwnedFd) -> bool {
    poll(&mut [PollFd::new(client, PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1)
}
