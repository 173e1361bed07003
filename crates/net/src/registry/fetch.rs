//! The proxy's own requests to a registry. No header and no body of the client's goes along.

use super::protocol::{Page, Release};
use super::source::{Visit, host_of};
use crate::exchange::{Body, Logged, Refused, full, remove_hop_headers, text};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode, header};
use pinion_gate::{Reason, Verdict};
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use url::{Position, Url};

/// Of one piece of metadata, decompressed.
const MAX_METADATA_BYTES: usize = 128 << 20;
const METADATA_TIME: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 5;
/// Parsed metadata takes several times its size.
static PARSERS: Semaphore = Semaphore::const_new(4);

/// Metadata, or the status that the registry answered in its place.
pub(super) type Found<T> = Result<T, StatusCode>;

impl Visit {
    pub(super) fn url(&self, path: &str) -> Result<Url, Refused> {
        Url::parse(&format!("{}{path}", self.source.address.url())).map_err(Refused::failed)
    }

    /// Follows redirects itself, as the job may not reach their hosts.
    async fn get(
        &self,
        method: &Method,
        mut url: Url,
        accept: &str,
        encoding: &str,
    ) -> Result<(Url, Response<Incoming>), Refused> {
        for _ in 0..=MAX_REDIRECTS {
            let host = host_of(&url).ok_or_else(|| {
                Refused::new(Reason::Redirect, "the registry redirects to what is no https host")
            })?;
            let mut request = Request::builder()
                .method(method)
                .uri(&url[Position::BeforePath..Position::AfterQuery])
                .header(header::USER_AGENT, concat!("pinion/", env!("CARGO_PKG_VERSION")))
                .header(header::ACCEPT, accept)
                .header(header::ACCEPT_ENCODING, encoding);
            if let Some((token, _)) = self.token.as_ref().filter(|_| host == *self.source.host()) {
                request = request
                    .header(header::AUTHORIZATION, self.source.protocol.authorization(token));
            }
            let request = request.body(full("")).map_err(Refused::failed)?;
            let (method, path) = (method.as_str(), url.path());
            let (verdict, reason) = (Verdict::Allow, Reason::InPlan);
            let logged = Logged { host: &host, method, path, verdict, reason, detail: None };
            self.job.log(&logged).map_err(Refused::failed)?;
            let reply = self.servers.send(&host, request).await?;
            if reply.status() == StatusCode::UNAUTHORIZED && host == *self.source.host() {
                self.notes.add(None, &self.why_unauthorized());
            }
            if !reply.status().is_redirection() {
                return Ok((url, reply));
            }
            url = url.join(text(reply.headers(), header::LOCATION)).map_err(Refused::failed)?;
        }
        Err(Refused::new(Reason::Redirect, "the registry redirects more than five times"))
    }

    /// Tools advise a login, which cannot help in a job.
    fn why_unauthorized(&self) -> String {
        let address = self.source.address.url();
        let place = |key: &str| self.job.place(&format!("network.registry[{}].{key}", self.index));
        match self.token {
            Some(_) => format!(
                "{address} refused the token of {}; a person can set that variable to a valid \
                 one where `pinion` runs",
                place("token_env")
            ),
            None => format!(
                "{address} wants a login, and a command's own is not passed on; a person can \
                 add `token_env` beside {}",
                place("url")
            ),
        }
    }

    /// The file at `url`, passed on as it comes.
    pub(super) async fn stream(
        &self,
        method: &Method,
        url: Url,
    ) -> Result<Response<Body>, Refused> {
        let (_, reply) = self.get(method, url, "*/*", "identity").await?;
        let mut reply = match &self.token {
            Some((_, mask)) => mask.reply(reply)?,
            None => reply.map(BodyExt::boxed),
        };
        remove_hop_headers(reply.headers_mut());
        for name in [header::ACCEPT_RANGES, header::SET_COOKIE, header::WWW_AUTHENTICATE] {
            reply.headers_mut().remove(name);
        }
        Ok(reply)
    }

    pub(super) async fn page(&self, url: Url, accept: &str) -> Result<Found<Page>, Refused> {
        let (url, reply) = self.get(&Method::GET, url, accept, "gzip").await?;
        let (head, body) = reply.into_parts();
        let body = Limited::new(body, MAX_METADATA_BYTES).collect();
        let body = tokio::time::timeout(METADATA_TIME, body).await.map_err(incomplete)?;
        let mut body = body.map_err(incomplete)?.to_bytes();
        if head.status != StatusCode::OK {
            return Ok(Err(head.status));
        }
        if text(&head.headers, header::CONTENT_ENCODING).contains("gzip") {
            body = aside(move || {
                let (mut plain, decoder) =
                    (Vec::new(), flate2::read::MultiGzDecoder::new(&body[..]));
                let most = MAX_METADATA_BYTES as u64 + 1;
                match decoder.take(most).read_to_end(&mut plain).map_err(incomplete)? {
                    ..=MAX_METADATA_BYTES => Ok(plain.into()),
                    _ => Err(incomplete("it is too long")),
                }
            })
            .await?;
        }
        let content_type = text(&head.headers, header::CONTENT_TYPE).to_owned();
        Ok(Ok(Page { url, content_type, body: body.into() }))
    }

    /// A package's index, from which the source learns its files and dates.
    pub(super) async fn index(
        &self,
        package: &str,
        asked: &str,
    ) -> Result<Found<(Page, Vec<Release>)>, Refused> {
        let (protocol, needs_dates) = (self.source.protocol, self.min_age_days.is_some());
        let url = self.url(&protocol.index_path(package))?;
        let page = match self.page(url, protocol.accept(asked, needs_dates)).await? {
            Ok(page) => page,
            Err(status) => return Ok(Err(status)),
        };
        let (source, package) = (Arc::clone(&self.source), package.to_owned());
        aside(move || {
            let releases = protocol.releases(&page).map_err(Refused::failed)?;
            source.learn_files(&package, &releases);
            if needs_dates {
                source.learn_dates(&package, &releases);
            }
            Ok(Ok((page, releases)))
        })
        .await
    }
}

/// Does slow work on another thread than those that serve connections.
pub(super) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refused> + Send + 'static,
) -> Result<T, Refused> {
    let _turn = PARSERS.acquire().await.map_err(Refused::failed)?;
    tokio::task::spawn_blocking(work).await.map_err(Refused::failed)?
}

fn incomplete(cause: impl std::fmt::Display) -> Refused {
    Refused::failed(format!(
        "the registry's metadata did not come whole within 128 MiB and 2 minutes: {cause}"
    ))
}
