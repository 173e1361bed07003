//! One registry of the plan, and what its metadata has said so far.

use super::kinds::protocol_of;
use super::notes::Notes;
use super::protocol::{Protocol, Read, Release};
use crate::exchange::{Job, Mask, Servers};
use jiff::Timestamp;
use pinion_fs::locked;
use pinion_gate::Host;
use pinion_gate::plan::{Network, Registry, RegistryKind, RegistryUrl, RequestPath};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tokio::sync::OnceCell;
use url::Url;

/// Past this many files or dates they are forgotten, and read again when needed.
const MAX_REMEMBERED: usize = 100_000;
const MAX_DOWNLOAD_HOSTS: usize = 16;

/// Packages and versions.
pub(super) type Locked = Arc<HashSet<(String, String)>>;

pub(crate) struct Source {
    kind: RegistryKind,
    pub(super) address: RegistryUrl,
    pub(super) protocol: &'static dyn Protocol,
    catalog: Mutex<Catalog>,
    /// Of download addresses, where the kind has one.
    pub(super) template: OnceCell<String>,
    pub(super) discovery: OnceCell<()>,
    /// What the base's lockfiles name, and when they were read.
    pub(super) locked: tokio::sync::Mutex<Option<(Instant, Locked)>>,
}

#[derive(Default)]
struct Catalog {
    hosts: BTreeSet<Host>,
    /// The listed files whose addresses are not in the protocol's shape, each with its package.
    files: HashMap<String, (String, Release)>,
    dates: HashMap<(String, String), Timestamp>,
}

/// A registry on the plan's present terms, for one request.
#[derive(Clone)]
pub(crate) struct Visit {
    pub source: Arc<Source>,
    /// Its place in `network.registry`.
    pub index: usize,
    pub min_age_days: Option<u64>,
    pub token: Option<(String, Arc<Mask>)>,
    pub job: Arc<dyn Job>,
    pub servers: Arc<Servers>,
    pub notes: Notes,
}

impl Source {
    pub fn new(entry: &Registry) -> Arc<Self> {
        Arc::new(Self {
            kind: entry.kind,
            address: entry.url.clone(),
            protocol: protocol_of(entry.kind),
            catalog: Mutex::default(),
            template: OnceCell::new(),
            discovery: OnceCell::new(),
            locked: tokio::sync::Mutex::default(),
        })
    }

    /// Its table and that table's place, unless a person has taken it out.
    pub fn entry<'a>(&self, network: &'a Network) -> Option<(usize, &'a Registry)> {
        let mut entries = network.registry.iter().enumerate();
        entries.find(|(_, entry)| entry.kind == self.kind && entry.url == self.address)
    }

    pub fn host(&self) -> &Host {
        self.address.host()
    }

    /// The length of its address's path, if `path` lies below that.
    pub fn depth_above(&self, path: &str) -> Option<usize> {
        let own = self.address.url().path();
        path.starts_with(own).then_some(own.len())
    }

    pub fn downloads_from(&self, host: &Host) -> bool {
        locked(&self.catalog).hosts.contains(host)
    }

    pub fn is_routine(&self, path: &str) -> bool {
        self.protocol.is_routine(path)
    }

    /// What a request asks for, if it is to the registry's own address and in its protocol's shape.
    pub(super) fn read(&self, url: &Url, path: &RequestPath) -> Option<Read> {
        let is_own = host_of(url).as_ref() == Some(self.host()) && url.query().is_none();
        let base = RequestPath::parse(self.address.url().path()).filter(|_| is_own)?;
        let below = path.segments().strip_prefix(base.segments().split_last()?.1)?;
        self.protocol.read(&below.join("/"))
    }

    pub(super) fn learn_host(&self, url: &Url) {
        let hosts = &mut locked(&self.catalog).hosts;
        hosts.extend(host_of(url).filter(|_| hosts.len() < MAX_DOWNLOAD_HOSTS));
    }

    pub(super) fn learn_files(&self, package: &str, releases: &[Release]) {
        let is_shaped = |url: &Url| {
            let read = RequestPath::parse(url.path()).and_then(|path| self.read(url, &path));
            matches!(read, Some(Read::Release { .. }))
        };
        let listed = releases.iter().filter_map(|it| Some((it.file.as_ref()?, it)));
        let listed: Vec<_> = listed.filter(|(url, _)| !is_shaped(url)).collect();
        listed.iter().for_each(|(url, _)| self.learn_host(url));
        let files = &mut locked(&self.catalog).files;
        if files.len() > MAX_REMEMBERED {
            files.clear();
        }
        let entry = |(url, release): (&Url, &Release)| {
            (file_key(url), (package.to_owned(), release.clone()))
        };
        files.extend(listed.into_iter().map(entry));
    }

    pub(super) fn listed(&self, url: &Url) -> Option<(String, Release)> {
        locked(&self.catalog).files.get(self.protocol.listed_file(&file_key(url))).cloned()
    }

    pub(super) fn learn_dates(&self, package: &str, releases: &[Release]) {
        let dates = &mut locked(&self.catalog).dates;
        if dates.len() > MAX_REMEMBERED {
            dates.clear();
        }
        let entry = |it: &Release| Some(((package.to_owned(), it.version.clone()), it.published?));
        dates.extend(releases.iter().filter_map(entry));
    }

    pub(super) fn date(&self, package: &str, version: &str) -> Option<Timestamp> {
        locked(&self.catalog).dates.get(&(package.to_owned(), version.to_owned())).copied()
    }
}

/// `None` unless the address is https, and has a name.
pub(super) fn host_of(url: &Url) -> Option<Host> {
    let name = url.domain().filter(|_| url.scheme() == "https")?;
    Host::new(name, url.port().unwrap_or(443)).ok()
}

/// Clients differ in which characters they escape.
fn file_key(url: &Url) -> String {
    let whole = &url[url::Position::BeforeHost..url::Position::AfterQuery];
    percent_encoding::percent_decode_str(whole).decode_utf8_lossy().into()
}
