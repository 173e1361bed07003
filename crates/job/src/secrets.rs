//! The values that a job masks: its callers' secrets, those in revealed files, and the proxy's password.

use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use pinion_gate::secrets::{Masker, env_values};
use pinion_gate::{Gate, ProjectPath};
use pinion_store::Record;
use pinion_store::log::Log;
use std::collections::{BTreeSet, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

const MAX_REVEALED_BYTES: u64 = 1 << 20;
/// A file that changed this lately can change again and keep its stamp.
const UNSURE_SECONDS: u64 = 1;

pub(crate) struct Secrets {
    record: Record,
    log: Arc<Log>,
    known: Mutex<(BTreeSet<Vec<u8>>, Masker)>,
    /// `None` if the plan reveals nothing.
    revealed: Option<Mutex<Revealed>>,
}

struct Revealed {
    /// What the plan spells out. The view's search for new files can lag.
    named: Vec<ProjectPath>,
    learned: HashMap<ProjectPath, Stamp>,
}

#[derive(PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), size: file.len(), changed: (file.ctime(), file.ctime_nsec()) }
    }

    fn is_sure(&self) -> bool {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        now.abs_diff(self.changed.0.unsigned_abs()) > UNSURE_SECONDS
    }
}

impl Secrets {
    pub fn new(record: &Record, gate: &Gate, log: &Arc<Log>) -> Result<Self, Error> {
        let files = &gate.plan().files;
        let named = (files.reveal.iter().map(|pattern| pattern.fixed_prefix()))
            .filter(|path| secrecy(files, path, Entry::File) == Secrecy::Revealed);
        let revealed = Revealed { named: named.collect(), learned: HashMap::new() };
        let secrets = Self {
            record: record.clone(),
            log: Arc::clone(log),
            known: Mutex::default(),
            revealed: (!files.reveal.is_empty()).then(|| Mutex::new(revealed)),
        };
        secrets.learn(Vec::from_iter(proxy_password(gate)))?;
        Ok(secrets)
    }

    pub fn masker(&self) -> Masker {
        locked(&self.known).1.clone()
    }

    pub fn learn(&self, mut values: Vec<Vec<u8>>) -> Result<(), Error> {
        let (known, masker) = &mut *locked(&self.known);
        values.retain(|value| !value.is_empty() && !known.contains(value));
        if !values.is_empty() {
            self.record.remember_secrets(&values, &self.log)?;
            known.extend(values);
            *masker = Masker::new(known.iter().cloned());
            self.log.mask_with(masker.clone());
        }
        Ok(())
    }

    /// Takes in the `copy` that a base has of a revealed file.
    pub fn learn_copy(&self, copy: &Path, path: &ProjectPath) -> Result<(), Error> {
        self.learn(revealed_values(copy, path)?)
    }

    /// Takes in the revealed files that are new or have changed. Old values stay masked.
    pub fn learn_revealed(&self, found: &[ProjectPath]) -> Result<(), Error> {
        let Some(revealed) = &self.revealed else { return Ok(()) };
        let Revealed { named, learned } = &mut *locked(revealed);
        let root = &self.record.site().root;

        for path in found.iter().chain(named.iter().filter(|path| !found.contains(path))) {
            let stamp = root.join(path.as_path()).metadata().ok().as_ref().map(Stamp::of);
            if stamp.is_some() && learned.get(path) == stamp.as_ref() {
                continue;
            }
            let stamp = stamp.filter(Stamp::is_sure);
            self.learn(revealed_values(&root.join(path.as_path()), path)?)?;
            learned.extend(stamp.map(|stamp| (path.clone(), stamp)));
        }
        Ok(())
    }
}

/// The secrets in a revealed file. One that cannot be read whole is an error, as it would show bare.
fn revealed_values(file: &Path, path: &ProjectPath) -> Result<Vec<Vec<u8>>, Error> {
    let read = |file: &Path| {
        let mut text = Vec::new();
        if file.metadata()?.is_file() {
            File::open(file)?.take(MAX_REVEALED_BYTES + 1).read_to_end(&mut text)?;
        }
        if text.len() as u64 > MAX_REVEALED_BYTES {
            return Err(io::Error::other("it is over 1 MiB"));
        }
        Ok(text)
    };
    match read(file) {
        Ok(text) => Ok(env_values(&text)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        Err(error) => Err(Error::new(format!("cannot mask the secrets in {path}: {error}")).with_help("make it a readable file of at most 1 MiB, or take it out of files.reveal and start a new job")),
    }
}

/// Commands can read the plan's file. A short password would mask ordinary words.
fn proxy_password(gate: &Gate) -> Option<Vec<u8>> {
    let (_, rest) = gate.plan().network.proxy.as_ref()?.split_once("://")?;
    let (_, password) = rest.rsplit_once('@')?.0.split_once(':')?;
    (password.len() >= 6).then(|| password.into())
}
