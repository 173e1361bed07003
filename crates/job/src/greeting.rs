//! What a client says when it joins a job. Either side may be of an earlier release.

use crate::caller::Caller;
use pinion_gate::plan::HostPath;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ffi::OsString;

/// Of the messages on the control socket. It rises only when a client can no longer work with the
/// supervisors before it, which then refuse it.
const VERSION: u32 = 1;

type Variables = Vec<(OsString, OsString)>;

/// Its order is the protocol. A supervisor passes over the fields that it does not know, so only
/// add at the end, and as [`Added`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting {
    env: Variables,
    secrets: Variables,
    ungranted_env: Added<Variables>,
    outside: Added<Vec<HostPath>>,
    unlisted: Added<Variables>,
    version: Added<u32>,
}

impl Greeting {
    pub fn is_of_a_later_version(&self) -> bool {
        self.version.0.is_some_and(|version| version > VERSION)
    }

    /// A client of the first release takes the first reply to a call for its answer.
    pub fn hears_of_waiting(&self) -> bool {
        self.ungranted_env.0.is_some()
    }
}

impl From<Caller> for Greeting {
    fn from(Caller { env, secrets, ungranted_env, outside, unlisted }: Caller) -> Self {
        Self {
            env,
            secrets,
            ungranted_env: Added(Some(ungranted_env)),
            outside: Added(Some(outside)),
            unlisted: Added(Some(unlisted)),
            version: Added(Some(VERSION)),
        }
    }
}

impl From<Greeting> for Caller {
    fn from(greeting: Greeting) -> Self {
        Self {
            env: greeting.env,
            secrets: greeting.secrets,
            ungranted_env: greeting.ungranted_env.0.unwrap_or_default(),
            outside: greeting.outside.0.unwrap_or_default(),
            unlisted: greeting.unlisted.0.unwrap_or_default(),
        }
    }
}

/// A field before which the message of an earlier release ends. It has no tag on the wire.
struct Added<T>(Option<T>);

impl<T: Serialize> Serialize for Added<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(value) => value.serialize(serializer),
            None => serializer.serialize_unit(),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Added<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(deserializer).ok()))
    }
}
