//! Every way out of a job: fetch, the egress proxy and forwarded ports.
//!
//! This crate is internal to Pinion, and its interface may change in any release.

mod acceptor;
mod address;
mod client;
mod credential;
mod dial;
mod error;
mod exchange;
mod fetch;
mod forward;
mod intercept;
pub mod model;
mod proxy;
mod pump;
pub mod registry;
mod relay;
mod route;
mod server;
mod trust;
mod upstream;

pub use address::is_public;
pub use error::RouteError;
pub use exchange::{Job, Logged};
pub use fetch::{FetchError, Page, fetch};
pub use forward::Forward;
pub use intercept::{Authority, Interceptor};
pub use proxy::{Access, Connection, Intercept, Intercepted, Policy, Proxy, Reporter};
pub use proxy::{Hello, ProxySetup, Target, proxy_env, read_hello, read_target};
pub use relay::{ModelApi, ModelKey, ModelServer, Relay, screen};
pub use route::{Addresses, Route};
pub use server::Task;
pub use trust::{crypto_provider, pem};
pub use {rustls, ureq};
