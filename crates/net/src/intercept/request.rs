//! The way of one request: check, judge, log, send, mask.

use super::Interceptor;
use crate::credential::{self, Swap};
use crate::exchange::{Body, Logged, Refused, text};
use crate::registry::Visit;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Request, Response, header};
use pinion_gate::plan::{RequestPath, Stage};
use pinion_gate::{Host, Plan, Reason, Verdict};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// A client that is still sending when its connection closes would miss the answer, and try again.
const MAX_DRAINED_BYTES: usize = 64 << 20;
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// Past this many refusals each one waits, so that a command cannot fill the disk with the log.
const PROMPT_REFUSALS: usize = 500;
const REFUSAL_DELAY: Duration = Duration::from_millis(200);
const MAX_TARGET_BYTES: usize = 8192;

impl Interceptor {
    pub(super) async fn answer(&self, host: &Host, request: Request<Incoming>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let mut body = Some(body);
        let mut refused = match self.pass_on(host, &head, &mut body).await {
            Ok(reply) => return reply,
            Err(refused) => refused,
        };
        // The message can hold a server's words.
        if let Ok(mask) = self.mask() {
            refused.message = String::from_utf8_lossy(&mask.cover(refused.message.into())).into();
        }
        self.report(host, head.method.as_str(), head.uri.path(), &refused).await;
        if let Some(body) = body {
            let mut body = Limited::new(body, MAX_DRAINED_BYTES);
            let drain = async { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
            let _ = tokio::time::timeout(DRAIN_TIME, drain).await;
        }
        let from_npm = text(&head.headers, header::USER_AGENT).contains("npm/");
        refused.reply(from_npm || text(&head.headers, header::ACCEPT).contains("json"))
    }

    /// Takes `body` only to send it.
    async fn pass_on(
        &self,
        host: &Host,
        head: &Parts,
        body: &mut Option<Incoming>,
    ) -> Result<Response<Body>, Refused> {
        let (path, gate) = (checked_path(host, head)?, self.job.gate());
        let (plan, method) = (gate.plan(), head.method.as_str());
        if plan.stage != Stage::Execute {
            return Err(Refused::new(Reason::Stage, "the plan's stage allows no network"));
        }
        let all = plan.network.credential.iter().enumerate();
        let own: Vec<_> = all.filter(|(_, entry)| entry.host == *host).collect();
        let covering = own.iter().filter(|(_, entry)| entry.covers(method, &path));
        let swaps = covering
            .map(|(_, entry)| {
                Ok(Swap { stand_in: entry.stand_in(), value: self.value(&entry.env)? })
            })
            .collect::<Result<Vec<_>, Refused>>()?;
        if let Some(body) = body.take_if(|_| !swaps.is_empty()) {
            let (request, mask) = (credential::outgoing(head, body, &swaps)?, self.mask()?);
            let (verdict, reason, path) = (Verdict::Allow, Reason::InPlan, head.uri.path());
            let logged = Logged { host, method, path, verdict, reason, detail: None };
            self.job.log(&logged).map_err(Refused::failed)?;
            return mask.reply(self.servers.send(host, request).await?);
        }

        // Of several registries on one host, the one nearest to the path is asked first.
        let mut visits = self.visits(plan).collect::<Result<Vec<_>, _>>()?;
        visits.sort_by_key(|visit| std::cmp::Reverse(visit.source.depth_above(head.uri.path())));
        for visit in visits.iter().filter(|_| method == "GET" || method == "HEAD") {
            if let Some(reply) = visit.answer(host, head, &path).await? {
                return Ok(reply);
            }
        }
        let message = match own.first() {
            Some((at, _)) => format!(
                "no rule covers this request to {host}; a person can add one to {}",
                self.job.place(&format!("network.credential[{at}].allow"))
            ),
            None => format!("{host} serves a registry, which takes only reads of its packages"),
        };
        Err(Refused::new(Reason::Request, message))
    }

    /// The registries that the plan still lists, on its present terms.
    pub(super) fn visits<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> impl Iterator<Item = Result<Visit, Refused>> + 'a {
        let listed = self.sources.iter().filter_map(|it| Some((it, it.entry(&plan.network)?)));
        listed.map(|(source, (index, entry))| {
            let token = entry.token_env.as_ref().map(|name| self.value(name)).transpose()?;
            Ok(Visit {
                source: Arc::clone(source),
                index,
                min_age_days: entry.min_age_days.map(|days| days.get()),
                token: token.map(|token| self.mask().map(|mask| (token, mask))).transpose()?,
                job: Arc::clone(&self.job),
                servers: Arc::clone(&self.servers),
                notes: self.notes.clone(),
            })
        })
    }

    pub(super) async fn report(&self, host: &Host, method: &str, path: &str, refused: &Refused) {
        let Refused { reason, ref message } = *refused;
        let verdict = if reason == Reason::InPlan { Verdict::Allow } else { Verdict::Block };
        let (method, path) = (shortened(method), shortened(path));
        // The request is refused either way.
        let _ =
            self.job.log(&Logged { host, method, path, verdict, reason, detail: Some(message) });
        if !self.sources.iter().any(|source| source.is_routine(path)) {
            self.notes.add(None, message);
        }
        if self.refusals.fetch_add(1, Ordering::Relaxed) >= PROMPT_REFUSALS {
            tokio::time::sleep(REFUSAL_DELAY).await;
        }
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(512)]
}

/// The path, of a request that means the same to every server.
fn checked_path(host: &Host, head: &Parts) -> Result<RequestPath, Refused> {
    let refuse = |message: &str| Refused::new(Reason::Request, message);
    let is_own = |name: &str| name.parse::<Host>().is_ok_and(|named| named == *host);
    if head.headers.get_all(header::HOST).iter().count() != 1
        || !is_own(text(&head.headers, header::HOST))
        || head.uri.authority().is_some_and(|authority| !is_own(authority.as_str()))
    {
        return Err(refuse("the request names another host than its connection"));
    }
    if head.headers.contains_key(header::UPGRADE) {
        return Err(refuse("a connection cannot be upgraded, as its requests could not be judged"));
    }
    if head.uri.path_and_query().is_some_and(|target| target.as_str().len() > MAX_TARGET_BYTES) {
        return Err(refuse("the path and query are over 8 KiB"));
    }
    RequestPath::parse(head.uri.path())
        .ok_or_else(|| refuse("a path cannot hold `..`, `//` or a backslash, in any encoding"))
}
