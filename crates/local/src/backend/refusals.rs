//! Which hosts the work cell was refused while each command ran. Its commands share one proxy,
//! which cannot tell them apart.

use pinion_fs::locked;
use pinion_gate::Verdict;
use pinion_net::Connection;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

const MAX_HOSTS: usize = 32;

/// By the number of each call that runs.
#[derive(Default)]
pub(super) struct Refusals(Mutex<BTreeMap<u64, Hosts>>);

type Hosts = Arc<Mutex<Vec<String>>>;

/// Gathers refusals for one call until it is stopped or dropped.
pub(super) struct CallRefusals {
    all: Arc<Refusals>,
    call: u64,
    hosts: Hosts,
}

impl Refusals {
    pub fn gather_for(self: &Arc<Self>, call: u64) -> CallRefusals {
        let hosts = Hosts::default();
        locked(&self.0).insert(call, Arc::clone(&hosts));
        CallRefusals { all: Arc::clone(self), call, hosts }
    }

    /// A host that waits counts as refused until it is allowed, as the command may give up first.
    pub fn note(&self, connection: &Connection) {
        let host = connection.spelled();
        for hosts in locked(&self.0).values().filter(|_| !connection.host.is_empty()) {
            let mut hosts = locked(hosts);
            if connection.verdict == Verdict::Allow {
                hosts.retain(|refused| *refused != host);
            } else if hosts.len() < MAX_HOSTS && !hosts.contains(&host) {
                hosts.push(host.clone());
            }
        }
    }

    /// The call that runs, if there is just one.
    pub fn only_call(&self) -> Option<u64> {
        let calls = locked(&self.0);
        calls.keys().next().copied().filter(|_| calls.len() == 1)
    }
}

impl CallRefusals {
    /// For an answer's `denied_hosts`.
    pub fn hosts(&self) -> Option<Vec<String>> {
        Some(locked(&self.hosts).clone()).filter(|hosts| !hosts.is_empty())
    }

    pub fn stop(&self) {
        locked(&self.all.0).remove(&self.call);
    }
}

impl Drop for CallRefusals {
    fn drop(&mut self) {
        self.stop();
    }
}
