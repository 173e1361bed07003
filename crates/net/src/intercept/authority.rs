//! The job's certificate authority. Its key is only ever in the supervisor's memory.

use crate::crypto_provider;
use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::Host;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

const DAY: Duration = Duration::from_secs(86_400);

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    /// With `names`, clients take its word for those only.
    pub fn new(names: Option<Vec<String>>) -> Result<Self, Error> {
        let mut params = valid_now(CertificateParams::default(), "Pinion job authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.name_constraints = names.map(|names| NameConstraints {
            permitted_subtrees: names.into_iter().map(GeneralSubtree::DnsName).collect(),
            excluded_subtrees: Vec::new(),
        });
        let key = KeyPair::generate().map_err(failed)?;
        let issuer = CertifiedIssuer::self_signed(params, key).map_err(failed)?;
        Ok(Self { issuer, servers: Mutex::default() })
    }

    pub fn certificate(&self) -> &CertificateDer<'static> {
        self.issuer.der()
    }

    /// The server's side of TLS for `host`.
    pub fn server(&self, host: &Host) -> Result<Arc<ServerConfig>, Error> {
        let mut servers = locked(&self.servers);
        if let Some(config) = servers.get(host.name()) {
            return Ok(Arc::clone(config));
        }
        let params = CertificateParams::new([host.name().to_owned()]).map_err(failed)?;
        let mut params = valid_now(params, "Pinion proxy");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(failed)?;
        let chain = vec![params.signed_by(&key, &self.issuer).map_err(failed)?.der().clone()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key.into()))
            .map_err(failed)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::clone(servers.entry(host.name().into()).or_insert(Arc::new(config))))
    }
}

/// Some clients refuse a certificate that lasts much over a year.
fn valid_now(mut params: CertificateParams, name: &str) -> CertificateParams {
    let now = rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap_or_default();
    (params.not_before, params.not_after) = (now - DAY, now + DAY * 365);
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::failed("make a certificate for the job", cause)
}
