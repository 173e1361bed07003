//! The egress proxy: a cell's only way to other machines.

mod admission;
mod client;
mod env;
mod intercept;
mod policy;
mod report;
mod request;
mod runtimes;
mod tunnel;

pub use env::proxy_env;
pub use intercept::{Intercept, Intercepted};
pub use policy::{Access, Policy};
pub use report::{Connection, Reporter};
pub use request::{Hello, Target, read_hello, read_target};
pub use runtimes::ProxySetup;

use crate::Route;
use crate::server::Server;
use admission::Rules;
use pinion_error::Error;
use pinion_gate::Host;
use std::net::TcpListener;
use std::sync::Arc;

/// Serves TLS tunnels until it is finished or dropped.
#[must_use = "the proxy stops when this is dropped"]
pub struct Proxy {
    server: Server,
    reporter: Reporter,
}

impl Proxy {
    /// A proxy for a fixed list of hosts, which serves at once.
    pub fn start(
        listener: TcpListener,
        hosts: Vec<Host>,
        route: Route,
        on_connection: impl Fn(&Connection) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        let proxy = Self::new(listener, hosts, route, on_connection);
        proxy.serve();
        proxy
    }

    /// A proxy that has no thread yet: its clients wait until it is told to serve.
    /// A connection for which `on_connection` fails is closed before the server gets a byte.
    pub fn new(
        listener: TcpListener,
        policy: impl Policy,
        route: Route,
        on_connection: impl Fn(&Connection) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        let reporter = Reporter::new(on_connection);
        let rules = Arc::new(Rules::new(Box::new(policy), route, reporter.clone()));
        let server = Server::new(listener, move |stream| {
            Box::pin(client::serve(Arc::clone(&rules), stream))
        });
        Self { server, reporter }
    }

    pub fn serve(&self) {
        self.server.start();
    }

    pub fn serve_if_a_client_waits(&self) {
        self.server.start_if_a_client_waits();
    }

    /// Ends every tunnel, and returns the refused hosts in the order first seen.
    pub fn finish(self) -> Vec<String> {
        self.reporter.close()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.reporter.close();
    }
}
