//! What a person has refused. It holds until the job stops, or they approve it after all.

use pinion_fs::locked;
use pinion_gate::Host;
use serde::{Deserialize, Serialize};
use std::sync::Mutex;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Asked {
    Call(u64),
    Host(Host),
}

#[derive(Default)]
pub struct Declined(Mutex<Vec<Asked>>);

impl Declined {
    pub(crate) fn add(&self, asked: Asked) {
        locked(&self.0).push(asked);
    }

    pub fn has(&self, asked: &Asked) -> bool {
        locked(&self.0).contains(asked)
    }
}
