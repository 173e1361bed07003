//! Answering a client's read from a registry.

use super::fetch::{Found, aside};
use super::protocol::{Offer, Read, Release};
use super::source::Visit;
use crate::exchange::{Body, Logged, Refused, text, whole};
use hyper::body::Bytes;
use hyper::http::request::Parts;
use hyper::{Response, StatusCode, header};
use pinion_gate::plan::RequestPath;
use pinion_gate::{Host, Reason, Verdict};
use url::Url;

/// How many locked packages are asked for, to learn the download hosts.
const SAMPLES: usize = 3;

impl Visit {
    /// `None` if the GET or HEAD is no read of this registry.
    pub(crate) async fn answer(
        &self,
        host: &Host,
        head: &Parts,
        path: &RequestPath,
    ) -> Result<Option<Response<Body>>, Refused> {
        let source = &self.source;
        if host != source.host() && !source.downloads_from(host) {
            return Ok(None);
        }
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let url = Url::parse(&format!("https://{host}{target}")).map_err(Refused::failed)?;
        let read = match (source.listed(&url), source.read(&url, path)) {
            (Some((package, _)), _) => Some(Read::IfListed(package)),
            (None, Some(read)) => Some(read),
            (None, None) => source.protocol.download(&url, self.template().await?),
        };
        let (package, release) = match read {
            None => return Ok(None),
            Some(Read::Other) => return self.stream(&head.method, url).await.map(Some),
            Some(Read::Config) => return Ok(Some(self.reply(self.config().await?.map(|it| it.1)))),
            Some(Read::Index(package)) => {
                return Ok(Some(self.reply(self.offer(&package, head).await?)));
            }
            Some(Read::Query(package)) => {
                return Ok(Some(self.reply(self.query(&package, url).await?)));
            }
            Some(Read::Release { package, version }) => {
                (package, Release { version, published: None, file: None })
            }
            Some(Read::IfListed(package)) => {
                if source.listed(&url).is_none() {
                    let _ = self.index(&package, "").await?;
                }
                let Some(listed) = source.listed(&url) else { return Ok(None) };
                listed
            }
        };
        self.check_age(&package, release).await?;
        self.stream(&head.method, url).await.map(Some)
    }

    /// Learns the download hosts, for a tool that goes straight to one from its lockfile or cache.
    pub(crate) async fn discover(self) {
        let search = async {
            self.template().await?;
            let Some(common) = self.source.protocol.common_package() else { return Ok(()) };
            let locked = self.locked().await?;
            let samples: Vec<_> = locked.iter().take(SAMPLES).map(|it| it.0.as_str()).collect();
            for package in [&[common], &samples[..]].concat() {
                if self.index(package, "").await?.is_ok() {
                    break;
                }
            }
            Ok::<_, Refused>(())
        };
        // After a failure, the next unknown host tries again.
        let _ = self.source.discovery.get_or_try_init(|| search).await;
    }

    async fn offer(&self, package: &str, head: &Parts) -> Result<Found<Offer>, Refused> {
        let asked = text(&head.headers, header::ACCEPT).to_owned();
        let (page, releases) = match self.index(package, &asked).await? {
            Ok(index) => index,
            Err(status) => return Ok(Err(status)),
        };
        let (withheld, protocol) = (self.withheld(package, releases).await?, self.source.protocol);
        if !withheld.is_empty() {
            let verb = if withheld.len() == 1 { "is" } else { "are" };
            let detail = format!("{} of its releases {verb} not offered", withheld.len());
            let logged = Logged {
                host: self.source.host(),
                method: head.method.as_str(),
                path: head.uri.path(),
                verdict: Verdict::Allow,
                reason: Reason::TooYoung,
                detail: Some(&detail),
            };
            self.job.log(&logged).map_err(Refused::failed)?;
        }
        aside(move || protocol.offer(page, &withheld, &asked).map(Ok).map_err(Refused::failed))
            .await
    }

    async fn query(&self, package: &str, url: Url) -> Result<Found<Offer>, Refused> {
        let found = self.page(url, "*/*").await?;
        if let Ok(page) = &found {
            let release = self.source.protocol.described(page);
            let release =
                release.ok_or_else(|| Refused::failed("the registry names no release"))?;
            self.check_age(package, release).await?;
        }
        Ok(found.map(|page| Offer { content_type: "application/json", body: page.body }))
    }

    /// The template of download addresses, and the settings that a client gets.
    async fn config(&self) -> Result<Found<(String, Offer)>, Refused> {
        let (source, protocol) = (&self.source, self.source.protocol);
        let Some(path) = protocol.config_path() else { return Ok(Err(StatusCode::NOT_FOUND)) };
        let (template, offer) = match self.page(self.url(path)?, "*/*").await? {
            Ok(page) => protocol.config(&page).map_err(Refused::failed)?,
            Err(status) => return Ok(Err(status)),
        };
        Url::parse(&template).iter().for_each(|url| source.learn_host(url));
        let _ = source.template.set(template.clone());
        Ok(Ok((template, offer)))
    }

    /// Empty where there is none.
    async fn template(&self) -> Result<&str, Refused> {
        if !self.source.template.initialized() {
            let _ = self.config().await?;
        }
        Ok(self.source.template.get().map_or("", String::as_str))
    }

    fn reply(&self, found: Found<Offer>) -> Response<Body> {
        match found {
            Ok(Offer { content_type, body }) => match &self.token {
                Some((_, mask)) => whole(content_type, mask.cover(body.into())),
                None => whole(content_type, Bytes::from(body)),
            },
            Err(status) => {
                let mut reply = whole("text/plain", format!("the registry answered {status}\n"));
                *reply.status_mut() = status;
                reply
            }
        }
    }
}
