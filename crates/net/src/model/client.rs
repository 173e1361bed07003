//! One request to a model, bounded in time, size and attempts.

use super::failure::{ModelError, failed, refusal, reported};
use super::{Api, Chat, End, Endpoint, Reply, anthropic, openai, responses};
use crate::{Addresses, Route, RouteError};
use pinion_gate::secrets::Masker;
use pinion_gate::text::escape_line;
use serde_json::Value;
use std::io::Read;
use std::time::{Duration, Instant};
use ureq::http::HeaderMap;

const ATTEMPTS: u32 = 3;
const REQUEST_TIME: Duration = Duration::from_secs(600);
const CONNECT_TIME: Duration = Duration::from_secs(30);
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: u64 = 16 << 20;

/// What happens on the way to a reply.
#[derive(Debug)]
pub enum Notice {
    /// A request's body. The key is in no body.
    Sent(String),
    Received(String),
    Retrying {
        why: String,
        wait: Duration,
    },
}

pub struct Client {
    endpoint: Endpoint,
    model: String,
    agent: ureq::Agent,
}

enum FailedAttempt {
    Permanent(ModelError),
    /// With how long the server asks us to wait.
    Temporary(ModelError, Option<Duration>),
}

impl Client {
    pub fn new(route: &Route, endpoint: Endpoint, model: &str) -> Result<Self, RouteError> {
        let agent =
            route.agent(Addresses::Any, |config| config.timeout_connect(Some(CONNECT_TIME)))?;
        Ok(Self { endpoint, model: model.into(), agent })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The model's next turn. `notify` says whether anyone is still waiting for it.
    pub fn reply(
        &self,
        chat: &Chat,
        deadline: Instant,
        notify: &dyn Fn(Notice) -> bool,
    ) -> Result<Reply, ModelError> {
        let body = match self.endpoint.api {
            Api::OpenAi => openai::request(&self.model, chat),
            Api::Responses => responses::request(&self.model, chat),
            Api::Anthropic => anthropic::request(&self.model, chat),
        };
        let body = body.to_string();
        let mut attempt = 1;
        while notify(Notice::Sent(body.clone())) {
            let (error, asked) = match self.attempt(&body, deadline, notify) {
                Ok(reply) => return Ok(complete(reply, chat)),
                Err(FailedAttempt::Permanent(error)) => return Err(error),
                Err(FailedAttempt::Temporary(error, asked)) => (error, asked),
            };
            let wait = asked.unwrap_or(FIRST_WAIT * attempt * attempt).min(LONGEST_WAIT);
            if attempt == ATTEMPTS || Instant::now() + wait >= deadline {
                return Err(error);
            }
            let why = error.explain().cause().into();
            notify(Notice::Retrying { why, wait });
            std::thread::sleep(wait);
            attempt += 1;
        }
        Err(ModelError::Timeout)
    }

    fn attempt(
        &self,
        body: &str,
        deadline: Instant,
        notify: &dyn Fn(Notice) -> bool,
    ) -> Result<Reply, FailedAttempt> {
        let Endpoint { api, url, key } = &self.endpoint;
        let time = deadline.saturating_duration_since(Instant::now()).min(REQUEST_TIME);
        let request = self.agent.post(url.as_str()).config().timeout_global(Some(time)).build();
        let mut request = request.header("content-type", "application/json");
        if *api == Api::Anthropic {
            request = request.header("anthropic-version", anthropic::VERSION);
        }
        if let Some(key) = key {
            request = match api {
                Api::OpenAi | Api::Responses => {
                    request.header("authorization", format!("Bearer {key}"))
                }
                Api::Anthropic => request.header("x-api-key", key),
            };
        }
        let (head, stream) = request.send(body).map_err(broken)?.into_parts();
        let mut bytes = Vec::new();
        let read = stream.into_reader().take(MAX_REPLY_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(|error| broken(error.into()))? as u64 > MAX_REPLY_BYTES {
            return Err(FailedAttempt::Permanent(failed(
                "sent a reply of over 16 MiB",
                "check --base-url",
            )));
        }
        let text = String::from_utf8_lossy(&bytes);
        notify(Notice::Received(text.clone().into()));

        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let (status, error) = (head.status.as_u16(), reported(&json));
        let said = || self.quote(error.as_deref().unwrap_or(&text));
        if !head.status.is_success() || error.is_some() {
            return Err(match (status, refusal(status, &said())) {
                (408 | 409 | 429 | 500.., error @ ModelError::Failed(_)) => {
                    FailedAttempt::Temporary(error, asked_wait(&head.headers))
                }
                (_, error) => FailedAttempt::Permanent(error),
            });
        }
        let reply = match api {
            Api::OpenAi => openai::reply(&json),
            Api::Responses => responses::reply(&json),
            Api::Anthropic => anthropic::reply(&json),
        };
        let mut reply = reply.ok_or_else(|| {
            let what = format!("sent something that is no reply: {}", said());
            FailedAttempt::Permanent(failed(&what, "check --api and --base-url"))
        })?;
        if reply.tokens == 0 {
            reply.tokens = (body.len() + bytes.len()) as u64 / 4;
        }
        Ok(reply)
    }

    /// Servers repeat a wrong key in their message.
    fn quote(&self, text: &str) -> String {
        let masker = Masker::new(self.endpoint.key.clone().map(String::into_bytes));
        escape_line(&masker.mask_str(text.trim()).chars().take(800).collect::<String>())
    }
}

/// Drops the calls of a turn that is not whole, and gives the rest ids that differ.
fn complete(mut reply: Reply, chat: &Chat) -> Reply {
    if reply.end != End::Whole {
        reply.calls.clear();
    }
    let mut taken = std::collections::HashSet::new();
    for (index, call) in reply.calls.iter_mut().enumerate() {
        if call.id.is_empty() || !taken.insert(call.id.clone()) {
            call.id = format!("call_{}_{index}", chat.messages.len());
        }
    }
    reply
}

fn broken(error: ureq::Error) -> FailedAttempt {
    let tls = matches!(&error, ureq::Error::Io(io) if io.get_ref().is_some_and(|it| it.is::<rustls::Error>()));
    if tls || matches!(error, ureq::Error::Rustls(_)) {
        let help = "if a private authority signed its certificate, name it in network.ca_file";
        return FailedAttempt::Permanent(failed(&format!("failed in TLS: {error}"), help));
    }
    let error = match (RouteError::inside(&error), &error) {
        (Some(inside), _) => ModelError::Failed(inside.explain()),
        (None, ureq::Error::Timeout(_)) => ModelError::Timeout,
        (None, _) => failed(&format!("broke off: {error}"), "check that it is up"),
    };
    FailedAttempt::Temporary(error, None)
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after"));
    Duration::try_from_secs_f64(seconds?).ok()
}
