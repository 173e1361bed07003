//! The certificate authorities: the system's, and the plan's.

use crate::RouteError;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Where Debian, Fedora, openSUSE and Alpine keep their bundle.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const MAX_BUNDLE_BYTES: u64 = 16 << 20;

#[derive(Debug, Default)]
pub(crate) struct Trust {
    ca_file: Option<PathBuf>,
    roots: OnceLock<Vec<CertificateDer<'static>>>,
}

impl Trust {
    pub(crate) fn new(ca_file: Option<PathBuf>) -> Self {
        Self { ca_file, roots: OnceLock::new() }
    }

    pub(crate) fn only(certificate: CertificateDer<'static>) -> Self {
        Self { ca_file: None, roots: vec![certificate].into() }
    }

    pub(crate) fn roots(&self) -> Result<&[CertificateDer<'static>], RouteError> {
        if let Some(roots) = self.roots.get() {
            return Ok(roots);
        }
        let mut roots: Vec<_> =
            system_roots().iter().map(|der| CertificateDer::from(&**der)).collect();
        if let Some(path) = &self.ca_file {
            let failed =
                |e: io::Error| RouteError::CaFile { path: path.clone(), cause: e.to_string() };
            roots.extend(read(path).map_err(failed)?);
        }
        if roots.is_empty() {
            Err(RouteError::NoRoots)
        } else {
            Ok(self.roots.get_or_init(|| roots))
        }
    }

    pub(crate) fn tls(&self) -> Result<TlsConfig, RouteError> {
        self.roots().map(tls_with)
    }

    /// `None` if the system's own authorities are all.
    pub(crate) fn bundle(&self) -> Result<Option<Vec<u8>>, RouteError> {
        self.ca_file.as_ref().map(|_| self.roots().map(pem)).transpose()
    }
}

/// Read once, and lent to each job: a fleet runs hundreds in one process.
fn system_roots() -> &'static [CertificateDer<'static>] {
    static ROOTS: OnceLock<Vec<CertificateDer<'static>>> = OnceLock::new();
    ROOTS.get_or_init(|| {
        let chosen = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from);
        let mut bundles = chosen.into_iter().chain(SYSTEM_BUNDLES.map(PathBuf::from));
        bundles.find_map(|path| read(&path).ok()).unwrap_or_default()
    })
}

/// Written afresh from the certificates, so that a private key in their file stays behind.
pub fn pem(roots: &[CertificateDer<'_>]) -> Vec<u8> {
    let mut pem = Vec::new();
    for root in roots {
        pem.extend(b"-----BEGIN CERTIFICATE-----\n");
        for line in STANDARD.encode(root).as_bytes().chunks(64) {
            pem.extend_from_slice(line);
            pem.push(b'\n');
        }
        pem.extend(b"-----END CERTIFICATE-----\n");
    }
    pem
}

/// The one provider of Pinion's TLS. It has no post-quantum key exchange.
#[allow(deprecated, reason = "ring is the project's provider; rustls only prefers another")]
pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn tls_with(roots: &[CertificateDer<'_>]) -> TlsConfig {
    let shared_or_copied =
        |der: &CertificateDer<'_>| match system_roots().iter().find(|it| **it == *der) {
            Some(shared) => Certificate::from_der(shared),
            None => Certificate::from_der(der).to_owned(),
        };
    let roots = roots.iter().map(shared_or_copied);
    let config = TlsConfig::builder().root_certs(RootCerts::from(roots));
    config.unversioned_rustls_crypto_provider(crypto_provider()).build()
}

fn read(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    // Opening a named pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut pem = Vec::new();
    std::fs::File::open(path)?.take(MAX_BUNDLE_BYTES).read_to_end(&mut pem)?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(roots) if roots.is_empty() => Err(io::Error::other("it holds no certificate")),
        Ok(roots) => Ok(roots),
        Err(_) => Err(io::Error::other("a certificate in it is damaged")),
    }
}
