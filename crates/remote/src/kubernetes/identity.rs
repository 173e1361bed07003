//! The key, certificate and token of one Pod. Only the public key is stored on this machine.

use crate::{PublicKey, SigningKey};
use pinion_error::{Context, Error};
use pinion_fs::Durability;
use pinion_store::Record;
use rcgen::{CertifiedKey, KeyPair};
use std::io::ErrorKind;

/// Beside the job's frozen plan: a line for each Pod that the job has had, as a plan spells a key.
const KEYS: &str = "runner-keys-v1";

pub(super) struct Identity {
    /// The name in its certificate, which no name service knows.
    pub host: String,
    /// As PEM.
    pub signing_key: String,
    pub key: PublicKey,
    pub tls: CertifiedKey<KeyPair>,
    pub token: String,
}

impl Identity {
    pub fn generate(name: &str) -> Result<Self, Error> {
        let (host, signing_key) = (format!("{name}.invalid"), SigningKey::generate()?);
        let key = SigningKey::from_pem(signing_key.as_bytes())
            .ok_or_else(|| Error::new("could not make a key for the runner"))?;
        let tls = rcgen::generate_simple_self_signed([host.clone()])
            .map_err(|cause| Error::failed("make a certificate for the runner", cause))?;
        Ok(Self { host, signing_key, key: key.public(), tls, token: pinion_fs::random_hex(32)? })
    }

    /// It needs the job's lock.
    pub fn remember(&self, record: &Record) -> Result<(), Error> {
        let keys = remembered_keys(record)?.into_iter().chain([self.key.clone()]);
        let text: String = keys.map(|key| format!("{key}\n")).collect();
        pinion_fs::replace(&record.dir().join(KEYS), text.as_bytes(), Durability::PowerCut)
            .context("store the runner's public key")
    }
}

pub(crate) fn remembered_keys(record: &Record) -> Result<Vec<PublicKey>, Error> {
    let text = match std::fs::read_to_string(record.dir().join(KEYS)) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.context("read the public keys of the job's runners")?,
    };
    Ok(text.lines().filter_map(PublicKey::parse).collect())
}
