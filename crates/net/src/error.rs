//! Why a host could not be reached.

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "network.proxy is not an HTTP proxy's address\nhelp: write it like \"http://proxy.example.com:3128\""
    )]
    ProxyUrl,
    #[error(
        "cannot use {path:?} as network.ca_file: {cause}\nhelp: name a readable file of PEM certificates"
    )]
    CaFile { path: PathBuf, cause: String },
    #[error(
        "this machine has no certificate authorities\nhelp: install the ca-certificates package, or set network.ca_file"
    )]
    NoRoots,
    #[error(
        "{host} has the address {address}, which is not public\nhelp: if that is meant, give the address in network.resolve"
    )]
    NotPublic { host: String, address: IpAddr },
    #[error(
        "cannot find the address of {host}: {cause}\nhelp: check the name; behind a proxy, set network.proxy"
    )]
    Lookup { host: String, cause: io::Error },
    #[error(
        "cannot connect to {host}: {cause}\nhelp: check that the server is up; behind a proxy, set network.proxy"
    )]
    Connect { host: String, cause: io::Error },
    #[error("the upstream proxy did not reach {host}: {cause}\nhelp: check network.proxy")]
    Upstream { host: String, cause: io::Error },
}

impl Error {
    /// The error of a [`Route`](crate::Route) that a failed request carries, if it does.
    pub fn inside(error: &ureq::Error) -> Option<&Self> {
        match error {
            ureq::Error::Other(inner) => inner.downcast_ref(),
            _ => None,
        }
    }
}
