//! The servers of `network.reach` that took no connection. In the job, that looks like a server
//! that hangs up.

use pinion_fs::locked;
use pinion_gate::text::escape_line;
use pinion_store::Answer;
use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub(super) struct Unanswered(Arc<Mutex<BTreeSet<String>>>);

impl Unanswered {
    /// Only a server's last connection counts, as a command may wait for it to start.
    pub(super) fn note<T>(&self, server: &str, connected: io::Result<T>) -> io::Result<T> {
        if connected.is_ok() {
            locked(&self.0).remove(server);
        } else {
            locked(&self.0).insert(server.into());
        }
        connected
    }

    /// Names them if the command did not succeed, and forgets them.
    pub(super) fn explain(&self, mut answer: Answer) -> Answer {
        let servers = std::mem::take(&mut *locked(&self.0));
        for server in servers.iter().filter(|_| answer.exit_code != Some(0)) {
            answer.notes.get_or_insert_default().push(escape_line(&format!(
                "nothing outside the job answers at {server}, which network.reach lists; start \
                 that server there"
            )));
        }
        answer
    }
}
