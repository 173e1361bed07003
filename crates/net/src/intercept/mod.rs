//! The hosts whose TLS the proxy ends: the plan's registries, and those that get a credential.

mod authority;
mod connection;
mod request;

pub use authority::Authority;

use crate::Route;
use crate::exchange::{Job, Mask, Refused, Servers};
use crate::proxy::ProxySetup;
use crate::registry::{self, Notes, Source};
use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::Host;
use pinion_gate::plan::{RegistryKind, Stage};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

/// Its hosts are those of the plan at its start. Their rules are read from the plan as it is now.
pub struct Interceptor {
    job: Arc<dyn Job>,
    authority: Authority,
    credential_hosts: Vec<Host>,
    sources: Vec<Arc<Source>>,
    servers: Arc<Servers>,
    values: Mutex<Values>,
    notes: Notes,
    refusals: AtomicUsize,
}

#[derive(Default)]
struct Values {
    by_variable: BTreeMap<String, String>,
    /// Covers `earlier` too, which a server may still show.
    mask: Option<Arc<Mask>>,
    earlier: Vec<String>,
}

impl Interceptor {
    /// `None` if the plan has no such host. It opens no connection.
    pub fn new(job: Arc<dyn Job>, route: &Route) -> Result<Option<Arc<Self>>, Error> {
        let gate = job.gate();
        let (stage, network) = (gate.plan().stage, &gate.plan().network);
        if stage != Stage::Execute || network.registry.is_empty() && network.credential.is_empty() {
            return Ok(None);
        }
        let credential_hosts: Vec<_> =
            network.credential.iter().map(|it| it.host.clone()).collect();
        let hosts = network.intercepted_hosts();
        // The other kinds name their download hosts only later.
        let are_all_known = network.registry.iter().all(|it| it.kind == RegistryKind::Go);
        let names = are_all_known.then(|| hosts.map(|host| host.name().to_owned()).collect());
        Ok(Some(Arc::new(Self {
            authority: Authority::new(names)?,
            credential_hosts,
            sources: network.registry.iter().map(Source::new).collect(),
            servers: Servers::new(route.clone()),
            values: Mutex::default(),
            notes: Notes::default(),
            refusals: AtomicUsize::new(0),
            job,
        })))
    }

    pub fn authority(&self) -> &rustls::pki_types::CertificateDer<'static> {
        self.authority.certificate()
    }

    /// What a cell needs to use the proxy on its `port`, trust it, and find the registries.
    pub fn setup(&self, route: &Route, port: u16, folder: &Path) -> Result<ProxySetup, Error> {
        let mut setup = ProxySetup::trusting(route, self.authority(), port, folder)?;
        let gate = self.job.gate();
        let network = &gate.plan().network;
        for settings in registry::settings(&network.registry) {
            setup
                .files
                .extend(settings.files.into_iter().map(|(at, text)| (at.into(), text.into())));
            settings.env.into_iter().for_each(|(name, value)| setup.set(name, value));
        }
        network.credential.iter().for_each(|entry| setup.set(&entry.env, entry.stand_in()));
        Ok(setup)
    }

    /// Takes the plan's values from a caller's `secrets`. Each must have come from some caller.
    pub fn supply(&self, secrets: &[(OsString, OsString)]) -> Result<(), Error> {
        let gate = self.job.gate();
        let values = &mut *locked(&self.values);
        for (key, name) in gate.plan().network.proxy_variables() {
            let name: &str = name;
            let given = secrets.iter().find(|(set, _)| set == name);
            let given = given.map(|(_, value)| value.to_string_lossy().trim().to_owned());
            let refuse = |problem: &str| {
                Err(Error::new(format!("{} names {name}, which {problem}", self.job.place(&key)))
                    .with_help(format!(
                        "set {name} to the token where `pinion` runs, or take it out of the plan"
                    )))
            };
            match given.filter(|value| !value.is_empty()) {
                Some(value) if !value.bytes().all(|b| b == b' ' || b.is_ascii_graphic()) => {
                    return refuse("holds a line break or other character that no header can");
                }
                Some(value) if values.by_variable.get(name) != Some(&value) => {
                    values.earlier.extend(values.by_variable.insert(name.into(), value));
                    values.mask = None;
                }
                None if !values.by_variable.contains_key(name) => return refuse("is not set"),
                _ => {}
            }
        }
        Ok(())
    }

    /// What to add to the answer of a command that has just ended, since tools hide why a request
    /// failed. `output` is given if the command failed.
    pub fn take_notes(&self, command: &str, output: Option<&str>) -> Vec<String> {
        self.notes.take(command, output)
    }

    fn value(&self, variable: &str) -> Result<String, Refused> {
        let value = locked(&self.values).by_variable.get(variable).cloned();
        value.ok_or_else(|| Refused::failed(format!("{variable} is not set where Pinion runs")))
    }

    fn mask(&self) -> Result<Arc<Mask>, Refused> {
        let values = &mut *locked(&self.values);
        let mask = match values.mask.take() {
            Some(mask) => mask,
            None => Arc::new(Mask::new(values.by_variable.values().chain(&values.earlier))?),
        };
        Ok(Arc::clone(values.mask.insert(mask)))
    }
}
