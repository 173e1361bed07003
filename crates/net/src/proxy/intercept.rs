//! Handing a connection to whoever ends its TLS.

use super::report::Reporter;
use crate::server::Task;
use pinion_gate::Host;
use std::sync::Arc;
use tokio::net::TcpStream;

pub trait Intercept: Send + Sync + 'static {
    /// Such a host never gets an undecrypted tunnel, whatever else lists it.
    fn takes(&self, host: &Host) -> bool;

    /// Whether to take a host after all, which would otherwise be refused or wait for a person.
    fn discovers(self: Arc<Self>, host: Host) -> Task<bool>;

    /// Nothing of the connection is logged yet, and its TLS server name is not checked.
    fn serve(self: Arc<Self>, client: Intercepted) -> Task;
}

/// A client whose `CONNECT` was answered with yes.
pub struct Intercepted {
    pub host: Host,
    pub stream: TcpStream,
    /// What was read from the stream already.
    pub early: Vec<u8>,
    pub reporter: Reporter,
}
