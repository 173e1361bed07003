//! HTTPS to the runner. A request is sent once, and each has a deadline and a size cap.

use crate::envelope::Asked;
use crate::fault::quote;
use crate::peer::Peer;
use crate::reply::{self, Verified};
use crate::wire::{MAX_BODY_BYTES, version_of};
use crate::{Fault, PublicKey};
use pinion_error::Error;
use pinion_fs::sha256;
use pinion_gate::Plan;
use pinion_net::{Addresses, ureq};
use std::io::Read;
use std::time::Duration;

/// The slowest line that large bodies are given time for.
const BYTES_PER_SECOND: u64 = 128 << 10;
/// One TLS record. Each connection has four such buffers, and a fleet hundreds of connections.
const BUFFER_BYTES: usize = 16 << 10;
/// Shorter than the runner keeps a quiet connection, so that no call is sent into a closing one.
const IDLE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct Link {
    agent: ureq::Agent,
    pub url: String,
    authorization: String,
    pub key: PublicKey,
    /// What any exchange may take, beyond the work that it asks for.
    pub patience: Duration,
    /// The runner's name for the job, and the digest of the plan, once they are known.
    pub job: String,
    pub plan: String,
}

impl Link {
    pub fn new(Peer { route, url, token, key }: Peer, plan: &Plan) -> Result<Self, Error> {
        Ok(Self {
            agent: route.agent(Addresses::Any, |config| {
                config
                    .max_idle_age(IDLE)
                    .input_buffer_size(BUFFER_BYTES)
                    .output_buffer_size(BUFFER_BYTES)
                    .max_response_header_size(BUFFER_BYTES - 1)
            })?,
            url,
            authorization: format!("Bearer {token}"),
            key,
            patience: Duration::from_secs(plan.limits.fetch_seconds.get()),
            job: String::new(),
            plan: String::new(),
        })
    }

    /// The time for an exchange that moves this many bytes.
    pub fn time_for(&self, bytes: u64) -> Duration {
        self.patience + Duration::from_secs(bytes / BYTES_PER_SECOND)
    }

    /// A step whose result is signed. `nonce` is the one in `body`.
    pub fn signed(
        &self,
        step: &str,
        nonce: &str,
        body: &str,
        time: Duration,
    ) -> Result<(Asked, Verified), Fault> {
        let asked = Asked {
            step: step.into(),
            nonce: nonce.into(),
            job: self.job.clone(),
            plan: self.plan.clone(),
            request: sha256(body.as_bytes()),
        };
        let reply = self.post(step, body.as_bytes(), time, MAX_BODY_BYTES)?;
        reply::parse(&reply, &self.key, &asked).map(|verified| (asked, verified))
    }

    pub fn post(
        &self,
        step: &str,
        body: &[u8],
        time: Duration,
        cap: u64,
    ) -> Result<Vec<u8>, Fault> {
        let version = version_of(step);
        let url = match &*self.job {
            "" => format!("{}/v1/{step}", self.url),
            job => format!("{}/{version}/jobs/{job}/{step}", self.url),
        };
        let request = self.agent.post(url).header("authorization", &self.authorization);
        let request = request.config().timeout_global(Some(time)).build();
        let response = request.send(body).map_err(|error| match error {
            ureq::Error::Timeout(_) => Fault::Silent(time.as_secs()),
            error => lost(&error),
        })?;
        let cap = match response.status().as_u16() {
            200 => cap,
            300..=399 => return Err(Fault::Redirect),
            401 => return Err(Fault::Token),
            status => {
                let mut text = Vec::new();
                let _ = response.into_body().into_reader().take(400).read_to_end(&mut text);
                let text = String::from_utf8_lossy(&text).replace('\n', "; ");
                return Err(Fault::Refused(status, quote(&text)));
            }
        };
        if response.body().content_length().is_some_and(|length| length > cap) {
            return Err(Fault::TooLarge(cap));
        }
        let mut bytes = Vec::new();
        let read = response.into_body().into_reader().take(cap + 1).read_to_end(&mut bytes);
        match read.map_err(ureq::Error::from) {
            Ok(length) if length as u64 > cap => Err(Fault::TooLarge(cap)),
            Ok(_) => Ok(bytes),
            Err(ureq::Error::Timeout(_)) => Err(Fault::Slow(time.as_secs())),
            Err(error) => Err(lost(&error)),
        }
    }
}

fn lost(error: &ureq::Error) -> Fault {
    let text = quote(&error.to_string());
    match pinion_net::RouteError::inside(error) {
        Some(error) => Fault::Unreachable(error.explain()),
        None if text.contains("certificate") => Fault::Unreachable(
            Error::new(format!("the runner's certificate is not accepted: {text}"))
                .with_help("name its authority in network.ca_file"),
        ),
        None => Fault::Gone(text),
    }
}
