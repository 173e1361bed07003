//! The files that some runtimes need besides variables.

use super::proxy_env;
use crate::{Route, RouteError, pem};
use rustls::pki_types::CertificateDer;
use std::path::{Path, PathBuf};

/// What a cell needs for its programs to use the proxy.
#[derive(Debug)]
pub struct ProxySetup {
    /// Paths inside the cell, with their content.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    env: Vec<(String, String)>,
}

/// These hold lists of options, so ours join those that the plan passes on.
const OPTION_LISTS: [&str; 2] = ["NODE_OPTIONS", "JAVA_TOOL_OPTIONS"];

impl ProxySetup {
    /// For a proxy on `port` of the cell's loopback. `folder` must have no blank in its path.
    pub fn new(route: &Route, port: u16, folder: &Path) -> Result<Self, RouteError> {
        let roots = route.ca_bundle()?.map(|_| route.trust().roots()).transpose()?;
        Ok(Self::with_roots(roots, port, folder))
    }

    /// Like [`new`](Self::new), for programs that are to trust `authority` too.
    pub(crate) fn trusting(
        route: &Route,
        authority: &CertificateDer<'static>,
        port: u16,
        folder: &Path,
    ) -> Result<Self, RouteError> {
        let roots = [route.trust().roots()?, std::slice::from_ref(authority)].concat();
        Ok(Self::with_roots(Some(&roots), port, folder))
    }

    /// Without `roots`, programs keep their own.
    fn with_roots(roots: Option<&[CertificateDer<'_>]>, port: u16, folder: &Path) -> Self {
        let preload = folder.join("node-fetch.cjs");
        let mut more = vec![("NODE_OPTIONS".into(), format!("--require {}", preload.display()))];
        let mut files = vec![(preload, include_bytes!("node-fetch.cjs").to_vec())];
        let mut bundle = None;
        if let Some(roots) = roots {
            let store = folder.join("ca.jks");
            let option = format!("-Djavax.net.ssl.trustStore={}", store.display());
            more.push(("JAVA_TOOL_OPTIONS".into(), option));
            files.push((store, java_store(roots)));
            files.push((bundle.insert(folder.join("ca.pem")).clone(), pem(roots)));
        }
        Self { files, env: [proxy_env(port, bundle.as_deref()), more].concat() }
    }

    pub(crate) fn set(&mut self, name: &str, value: String) {
        self.env.push((name.into(), value));
    }

    /// Sets the variables in a command's environment.
    pub fn add_to(&self, env: &mut Vec<(std::ffi::OsString, std::ffi::OsString)>) {
        for (name, value) in &self.env {
            match env.iter_mut().find(|(own, _)| own == name.as_str()) {
                Some((_, own)) if OPTION_LISTS.contains(&name.as_str()) => {
                    own.push(format!(" {value}"));
                }
                Some((_, own)) => *own = value.into(),
                None => env.push((name.into(), value.into())),
            }
        }
    }
}

/// Java reads no PEM. This is its JKS format, less the checksum that only a password calls for.
fn java_store(roots: &[CertificateDer<'_>]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, roots.len() as u32].map(u32::to_be_bytes).concat();
    for (alias, root) in roots.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias.to_string()));
        store.extend(0_u64.to_be_bytes()); // The date of the entry.
        store.extend(text("X.509"));
        store.extend((root.len() as u32).to_be_bytes());
        store.extend_from_slice(root);
    }
    store
}
