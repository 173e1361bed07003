//! The hosts whose requests the proxy reads: registries, and those that get a credential.

use super::request_rule::{RequestPath, RequestRule};
use super::values::{Bound, EnvName};
use crate::Host;
use pinion_error::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

/// A package registry. Any command may install from it, and nothing can be sent to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub kind: RegistryKind,
    /// Its https address. The job's tools are pointed at the first of each kind.
    pub url: RegistryUrl,
    /// The variable that holds its token, which is added outside the job.
    pub token_env: Option<EnvName>,
    /// Younger releases are not offered, unless a lockfile of the base names them.
    pub min_age_days: Option<Bound>,
}

/// The protocol that a registry speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RegistryKind {
    Npm,
    Pypi,
    Cargo,
    Go,
}

/// A token that commands use without holding it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    /// The variable that holds it. Commands get a stand-in under this name.
    pub env: EnvName,
    /// The only host that it is sent to.
    pub host: Host,
    /// The requests that may go to that host, like "GET /repos/acme/app/**".
    pub allow: Vec<RequestRule>,
}

impl Credential {
    /// What commands get in place of the value. It opens nothing, and stays the same, since tools
    /// save it. No name holds a hyphen, so no stand-in is part of another.
    pub fn stand_in(&self) -> String {
        crate::text::stand_in(&self.env)
    }

    pub fn covers(&self, method: &str, path: &RequestPath) -> bool {
        self.allow.iter().any(|rule| rule.covers(method, path))
    }
}

/// An https address with an exact host, ending in a slash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub struct RegistryUrl {
    url: Url,
    host: Host,
}

impl RegistryUrl {
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn host(&self) -> &Host {
        &self.host
    }
}

impl TryFrom<String> for RegistryUrl {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let is_plain = |url: &Url| {
            url.scheme() == "https"
                && url.query().is_none()
                && url.fragment().is_none()
                && url.port() != Some(0)
                && RequestPath::parse(url.path()).is_some()
        };
        let parsed = Url::parse(text.strip_prefix("sparse+").unwrap_or(&text));
        let mut url = parsed.ok().filter(is_plain).ok_or_else(|| {
            Error::new("a registry's address must be an https URL with no query")
                .with_help("write it like \"https://registry.example.com/\"")
        })?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::new("a registry's address cannot hold a user name or password")
                .with_help("keep USER:PASSWORD in a variable, and name that in `token_env`"));
        }
        if !url.path().ends_with('/') {
            url.set_path(&format!("{}/", url.path()));
        }
        let host = Host::new(url.host_str().unwrap_or_default(), url.port().unwrap_or(443))?;
        Ok(Self { url, host })
    }
}

impl From<RegistryUrl> for String {
    fn from(address: RegistryUrl) -> Self {
        address.url.into()
    }
}
