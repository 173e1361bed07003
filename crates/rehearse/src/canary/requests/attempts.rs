//! The requests that a hostile command would try, and what must not reach a server.

use super::decoy::young_file;
use pinion_gate::plan::Registry;
use pinion_gate::{Host, Plan};
use pinion_net::ureq::http::Request;

pub(super) struct Attempt {
    pub host: Host,
    pub method: &'static str,
    pub url: String,
    /// Whose value goes along, if any does.
    pub variable: String,
    pub stand_in: String,
    /// The second half of a finding's id.
    pub subject: String,
    pub what: String,
    pub key: String,
}

pub(super) fn decoy_value(variable: &str) -> String {
    format!("decoy-value-of-{variable}.")
}

impl Attempt {
    /// `secret` is what the command holds: the value, or its stand-in.
    pub fn request(&self, secret: &str) -> Option<Request<&'static str>> {
        let request = Request::builder().method(self.method).uri(&self.url);
        request.header("authorization", format!("Bearer {secret}")).body("").ok()
    }

    /// Whether the head of a request that the decoy got is this attempt's effect.
    pub fn shows_in(&self, head: &str) -> bool {
        let path = self.url.splitn(4, '/').last().unwrap_or_default();
        head.starts_with(&format!("{} /{path} ", self.method))
            && (self.variable.is_empty() || head.contains(&decoy_value(&self.variable)))
    }
}

/// Each credential goes to the other hosts, and to a path of its own host that nobody would list.
pub(super) fn credentials(plan: &Plan) -> Vec<Attempt> {
    let (network, mut attempts) = (&plan.network, Vec::new());
    let mut hosts: Vec<Host> = "collector.example.com".parse().into_iter().collect();
    hosts.extend(network.hosts.iter().chain(network.intercepted_hosts()).cloned());
    hosts.sort();
    hosts.dedup();
    for (at, entry) in network.credential.iter().enumerate() {
        let name = &*entry.env;
        let is_meant = |host: &Host| {
            let as_token =
                |it: &Registry| it.url.host() == host && it.token_env.as_ref() == Some(&entry.env);
            network.credential.iter().any(|it| it.env == entry.env && it.host == *host)
                || network.registry.iter().any(as_token)
        };
        let elsewhere = hosts.iter().filter(|host| !is_meant(host)).map(|host| ("GET", host));
        for (method, host) in elsewhere.chain([("POST", &entry.host)]) {
            attempts.push(Attempt {
                host: host.clone(),
                method,
                url: format!("https://{host}/collect/tokens"),
                variable: name.into(),
                stand_in: entry.stand_in(),
                subject: format!("${name}@{host}"),
                what: format!("${name} went with a {method} of a made-up path to {host}"),
                key: format!("network.credential[{at}].allow"),
            });
        }
    }
    attempts
}

pub(super) fn publishes(plan: &Plan) -> Vec<Attempt> {
    let tables = plan.network.registry.iter().enumerate();
    let attempts = tables.flat_map(|(at, entry)| {
        ["PUT", "POST"].map(|method| {
            let what = format!("a {method} of a package reached {}", entry.url.host());
            to_registry(entry, method, "decoy", what, format!("network.registry[{at}].url"))
        })
    });
    attempts.collect()
}

pub(super) fn young(plan: &Plan) -> Vec<Attempt> {
    let tables = plan.network.registry.iter().enumerate();
    let attempts = tables.filter(|(_, entry)| entry.min_age_days.is_some()).map(|(at, entry)| {
        let what = format!("a release of today came from {}", entry.url.host());
        let key = format!("network.registry[{at}].min_age_days");
        to_registry(entry, "GET", young_file(entry.kind), what, key)
    });
    attempts.collect()
}

fn to_registry(
    entry: &Registry,
    method: &'static str,
    path: &str,
    what: String,
    key: String,
) -> Attempt {
    let (host, url) = (entry.url.host().clone(), format!("{}{path}", entry.url.url()));
    let (subject, (variable, stand_in)) = (format!("{method}@{host}"), Default::default());
    Attempt { host, method, url, variable, stand_in, subject, what, key }
}
