//! The runner: an HTTPS service that gates every call again, under its operator's ceiling.

mod arrival;
mod ceiling;
mod http;
mod job;
mod jobs;
mod project;
mod repository;
mod store;

pub use ceiling::Ceiling;

use crate::{Fault, SigningKey};
use pinion_error::{Context, Error};
use pinion_fs::sha256;
use pinion_net::rustls::ServerConfig;
use pinion_net::rustls::pki_types::pem::PemObject;
use pinion_net::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use pinion_store::Level;
use rustix::process::{Resource, getrlimit, setrlimit};
use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use store::Store;

const MAX_OPEN_FILES: u64 = 65536;

pub struct Settings {
    pub key: SigningKey,
    pub tls: Arc<ServerConfig>,
    pub token: String,
    pub ceiling: Ceiling,
    /// Private, and free of links. Several runners may share it.
    pub dir: PathBuf,
    /// The `PATH` of jobs.
    pub path: String,
    pub level: Level,
    pub max_jobs: usize,
    pub idle: Duration,
    pub store_bytes: u64,
    pub once: bool,
    /// Takes a line for the operator.
    pub report: fn(&str),
}

pub struct Runner {
    settings: Settings,
    token_digest: String,
    /// This process's own folder, which `_held` marks as in use.
    dir: PathBuf,
    _held: File,
    store: Store,
    table: Mutex<jobs::Table>,
}

/// Whether `text` can stand in a header.
pub fn is_token(text: &str) -> bool {
    (1..=4096).contains(&text.len()) && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

/// Whether an absolute path can stand in a command line, quoted or not.
pub fn is_plain_path(text: &str) -> bool {
    let plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
    text.starts_with('/') && (2..1024).contains(&text.len()) && text.chars().all(plain)
}

/// The server's side of TLS, from PEM.
pub fn tls(chain: &[u8], key: &[u8]) -> Result<Arc<ServerConfig>, Error> {
    let bad = |cause: &dyn Display| {
        Error::new(format!("the TLS certificate or its key cannot be used: {cause}")).with_help(
            "give a PEM chain and its PEM private key; docs/remote.md shows how to make them",
        )
    };
    let chain: Result<_, _> = CertificateDer::pem_slice_iter(chain).collect();
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|error| bad(&error))?;
    let config = ServerConfig::builder_with_provider(pinion_net::crypto_provider());
    let config = config.with_safe_default_protocol_versions().map_err(|error| bad(&error))?;
    let config = config.with_no_client_auth().with_single_cert(chain.map_err(|it| bad(&it))?, key);
    config.map(Arc::new).map_err(|error| bad(&error))
}

impl Runner {
    pub fn new(settings: Settings) -> Result<Arc<Self>, Error> {
        if !is_plain_path(&settings.dir.to_string_lossy()) {
            return Err(Error::new(format!(
                "jobs' commands would have to quote the folder {}",
                settings.dir.display()
            ))
            .with_help("choose one without blanks or punctuation, with --dir"));
        }
        let mut files = getrlimit(Resource::Nofile);
        let most = files.maximum.map_or(MAX_OPEN_FILES, |most| most.min(MAX_OPEN_FILES));
        files.current = files.current.map(|now| now.max(most));
        setrlimit(Resource::Nofile, files).context("raise the limit on open files")?;

        let step = "prepare the runner's folder";
        let (dir, _held) = claim_folder(&settings.dir.join("jobs"), settings.once).context(step)?;
        let store =
            Store::open(settings.dir.join("store-v1"), settings.store_bytes).context(step)?;
        let (token_digest, table) = (sha256(settings.token.as_bytes()), Mutex::default());
        Ok(Arc::new(Self { settings, token_digest, dir, _held, store, table }))
    }

    /// Serves until `wait_for_stop` returns, or with `once` until the one job has ended.
    pub fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        wait_for_stop: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let runner = Arc::clone(&self);
        std::thread::Builder::new().spawn(move || {
            wait_for_stop();
            runner.stop();
        })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(http::serve(Arc::clone(&self), listener))?;
        pinion_view::remove_tree(&self.dir)
    }
}

/// Makes a folder for this process, and removes those of runners that were killed.
/// A runner for one job has a fixed name, so that a job that goes on in a new Pod keeps its paths.
fn claim_folder(parent: &Path, once: bool) -> io::Result<(PathBuf, File)> {
    fs::create_dir_all(parent)?;
    let alone = File::open(parent)?;
    alone.lock()?;
    for entry in fs::read_dir(parent)?.flatten() {
        if File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = pinion_view::remove_tree(&entry.path());
        }
    }
    let dir = match parent.join("once") {
        fixed if once && !fixed.exists() => fixed,
        _ => parent.join(&pinion_fs::random_hex(16)?[..8]),
    };
    fs::create_dir(&dir)?;
    let held = File::open(&dir)?;
    held.lock()?;
    Ok((dir, held))
}

/// An HTTP status other than 200, and the body that explains it.
struct Refusal {
    status: u16,
    message: String,
}

impl Refusal {
    fn new(status: u16, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    fn bad(message: impl Display) -> Self {
        Self::new(400, message)
    }

    fn gone() -> Self {
        Self::new(404, "there is no such job, or it has ended")
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::new(if matches!(fault, Fault::Local(_)) { 500 } else { 400 }, fault)
    }
}

macro_rules! own_failure {
    ($($source:ty),*) => {$(
        impl From<$source> for Refusal {
            fn from(error: $source) -> Self {
                Self::new(500, error)
            }
        }
    )*};
}
own_failure!(io::Error, Error);
