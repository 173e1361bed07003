//! Why a host could not be reached.

use pinion_error::Error;
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;

#[derive(Debug)]
pub enum RouteError {
    ProxyUrl,
    CaFile { path: PathBuf, cause: String },
    NoRoots,
    NotPublic { host: String, address: IpAddr },
    Lookup { host: String, cause: io::Error },
    Connect { host: String, cause: io::Error },
    Upstream { host: String, cause: io::Error },
}

impl RouteError {
    /// The cause and the fix.
    pub fn explain(&self) -> Error {
        match self {
            Self::ProxyUrl => Error::new("network.proxy is not an HTTP proxy's address")
                .with_help("write it like \"http://proxy.example.com:3128\""),
            Self::CaFile { path, cause } => {
                Error::new(format!("cannot use {path:?} as network.ca_file: {cause}"))
                    .with_help("name a readable file of PEM certificates")
            }
            Self::NoRoots => Error::new("this machine has no certificate authorities")
                .with_help("install the ca-certificates package, or set network.ca_file"),
            Self::NotPublic { host, address } => {
                Error::new(format!("{host} has the address {address}, which is not public"))
                    .with_help("if that is meant, give the address in network.resolve")
            }
            Self::Lookup { host, cause, .. } => {
                Error::new(format!("cannot find the address of {host}: {cause}"))
                    .with_help("check the name; behind a proxy, set network.proxy")
            }
            Self::Connect { host, cause, .. } => {
                Error::new(format!("cannot connect to {host}: {cause}"))
                    .with_help("check that the server is up; behind a proxy, set network.proxy")
            }
            Self::Upstream { host, cause, .. } => {
                Error::new(format!("the upstream proxy did not reach {host}: {cause}"))
                    .with_help("check network.proxy")
            }
        }
    }

    /// The error of a [`Route`](crate::Route) that a failed request carries, if it does.
    pub fn inside(error: &ureq::Error) -> Option<&Self> {
        match error {
            ureq::Error::Other(inner) => inner.downcast_ref(),
            _ => None,
        }
    }
}

pinion_error::explained!(RouteError);
