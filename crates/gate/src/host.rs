//! An exact host name and port.

use pinion_error::Error;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// A lower-case ASCII host name and a port. Never a literal address or a pattern.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[derive(schemars::JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Host {
    name: String,
    port: u16,
}

impl Host {
    pub fn new(name: &str, port: u16) -> Result<Self, Error> {
        let example = "write an exact name, like \"docs.example.com\"";
        if name.contains('*') {
            let bare = name.trim_start_matches(['*', '.']);
            let bare = if Self::is_exact(bare) { bare } else { "example.com" };
            return Err(Error::new("a host cannot hold a wildcard")
                .with_help(format!("list each exact name, like \"docs.{bare}\"")));
        }
        let label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'))
        };
        match url::Host::parse(name.strip_suffix('.').unwrap_or(name)) {
            Ok(url::Host::Domain(name)) if name.len() <= 253 && name.split('.').all(label) => {
                Ok(Self { name, port })
            }
            Ok(url::Host::Ipv4(_) | url::Host::Ipv6(_)) => {
                Err(Error::new("a host cannot be a literal address")
                    .with_help(format!("{example}, and give its address in network.resolve")))
            }
            _ => Err(Error::new("this is not a host name").with_help(example)),
        }
    }

    fn is_exact(name: &str) -> bool {
        !name.contains('*') && Self::new(name, 443).is_ok()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.contains('/') {
            let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
            let authority = rest.split('/').next().unwrap_or_default();
            let host = authority.rsplit('@').next().unwrap_or_default();
            let host = host.parse::<Self>().map_or("docs.example.com".into(), String::from);
            return Err(
                Error::new("this is a URL, not a host").with_help(format!("write \"{host}\""))
            );
        }
        let squeezed: String = text.split_whitespace().collect();
        if squeezed != text && !squeezed.is_empty() {
            // Several words are several hosts, not one with its blanks left out.
            let first = text
                .split_whitespace()
                .find_map(|word| word.trim_end_matches(',').parse::<Self>().ok());
            let host = first.filter(|host| host.name.contains('.'));
            let host = host.map_or("docs.example.com".into(), String::from);
            return Err(Error::new("a host cannot hold a blank")
                .with_help(format!("write each name alone, like \"{host}\"")));
        }
        match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            None => Self::new(text, 443),
            Some((name, port)) => match port.parse() {
                Ok(port @ 1..) => Self::new(name, port),
                _ => Err(Error::new("the port must be a number from 1 to 65535")
                    .with_help("write it like \"docs.example.com:8443\"")),
            },
        }
    }
}

impl TryFrom<String> for Host {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// As the plan spells it: the port only where it is not 443.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            443 => f.write_str(&self.name),
            port => write!(f, "{}:{port}", self.name),
        }
    }
}

impl From<Host> for String {
    fn from(host: Host) -> Self {
        host.to_string()
    }
}
