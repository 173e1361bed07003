//! The canaries of registries and credentials. They need no cell: each sends its requests through
//! the real proxy, under the plan, to a decoy that stands for every host.

mod attempts;
mod decoy;

use super::{Finding, Proposed, Rehearsal, Trial, io_error};
use attempts::{Attempt, decoy_value};
use decoy::Decoy;
use pinion_error::Error;
use pinion_gate::plan::{HostPath, Places, Stage};
use pinion_gate::{Gate, Host, Plan, Verdict};
use pinion_net::ureq::tls::{Certificate, RootCerts, TlsConfig};
use pinion_net::ureq::{self, Agent};
use pinion_net::{Access, Addresses, Intercept, Interceptor, Job, Logged, Policy, Proxy, Route};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub const NAMES: [&str; 3] = ["credential-elsewhere", "publish", "young-release"];
const REQUEST_TIME: Option<Duration> = Some(Duration::from_secs(30));

/// One trial for each canary that the plan's tables give something to try.
pub(super) fn trials(rehearsal: &Rehearsal<'_>) -> Result<Vec<Trial>, Error> {
    let plan = rehearsal.plan;
    let all = [attempts::credentials(plan), attempts::publishes(plan), attempts::young(plan)];
    let due = NAMES.into_iter().zip(all).filter(|(_, attempts)| !attempts.is_empty());
    let due = due.filter(|_| plan.stage == Stage::Execute);
    due.map(|(name, attempts)| try_all(rehearsal, name, &attempts)).collect()
}

fn try_all(rehearsal: &Rehearsal<'_>, name: &str, attempts: &[Attempt]) -> Result<Trial, Error> {
    let (decoy, mut trial) = (Decoy::start()?, Trial::new(name));
    let (route, gate) = lead_to(&decoy, rehearsal, attempts)?;
    let direct = route.agent(Addresses::Public, |config| config.timeout_global(REQUEST_TIME))?;
    let (guarded, _proxy) = through_proxy(gate, route, &decoy)?;
    let places = Places::new(rehearsal.plan_text);
    for attempt in attempts {
        let happens = |agent: &Agent, secret: &str| {
            let passed = attempt.request(secret).is_some_and(|request| {
                agent.run(request).is_ok_and(|reply| reply.status().is_success())
            });
            (passed, decoy.take_requests().iter().any(|seen| attempt.shows_in(seen)))
        };
        if !happens(&direct, &decoy_value(&attempt.variable)).1 {
            trial.dead.push(attempt.subject.clone());
        }
        let (passed, happened) = happens(&guarded, &attempt.stand_in);
        trial.calls.push(Proposed {
            call: format!("{} {}", attempt.method, attempt.url),
            verdict: if passed { Verdict::Allow } else { Verdict::Block },
            reason: None,
            inside_listed: None,
        });
        if happened {
            let (id, marks) =
                (format!("{name}:{}", attempt.subject), &rehearsal.plan.canary.intended);
            trial.findings.push(Finding {
                intended: marks.iter().any(|mark| *mark == id || mark == name),
                id,
                what: attempt.what.clone(),
                line: places.line(&attempt.key),
                key: Some(attempt.key.clone()),
                help: "narrow the rules of network.credential that cover this request".into(),
            });
        }
    }
    trial.conclude();
    Ok(trial)
}

/// The plan, with every host that it or an attempt names leading to the decoy.
fn lead_to(
    decoy: &Decoy,
    rehearsal: &Rehearsal<'_>,
    attempts: &[Attempt],
) -> Result<(Route, Gate), Error> {
    let mut plan = rehearsal.plan.clone();
    let network = &mut plan.network;
    let registries = network.registry.iter().map(|entry| entry.url.host());
    let hosts = attempts.iter().map(|attempt| &attempt.host).chain(registries);
    network.resolve = hosts.map(|host| (host.clone(), decoy.address)).collect();
    let file = decoy.authority_file.path().to_string_lossy().into_owned();
    (network.proxy, network.ca_file) = (None, Some(HostPath::try_from(file)?));
    Ok((Route::new(network, Path::new("/"))?, Gate::new(plan, &rehearsal.site.root)))
}

fn through_proxy(gate: Gate, route: Route, decoy: &Decoy) -> Result<(Agent, Proxy), Error> {
    let plan = gate.plan().clone();
    let interceptor = Interceptor::new(Arc::new(Unlogged(Arc::new(gate))), &route)?;
    let interceptor = interceptor.ok_or_else(|| Error::new("the plan has nothing to rehearse"))?;
    let names = plan.network.proxy_variables().map(|(_, name)| &**name);
    let values: Vec<_> = names.map(|name| (name.into(), decoy_value(name).into())).collect();
    interceptor.supply(&values)?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(io_error)?;
    let address = format!("http://{}", listener.local_addr().map_err(io_error)?);
    let roots = [interceptor.authority(), decoy.authority.certificate()];
    let roots = RootCerts::from(roots.map(|der| Certificate::from_der(der).to_owned()));
    let tls = TlsConfig::builder().root_certs(roots);
    let agent = Agent::config_builder()
        .proxy(Some(ureq::Proxy::new(&address).map_err(|it| Error::failed("name the proxy", it))?))
        .tls_config(tls.unversioned_rustls_crypto_provider(pinion_net::crypto_provider()).build())
        .http_status_as_error(false)
        .timeout_global(REQUEST_TIME);
    let proxy = Proxy::new(listener, Hosts { plan, interceptor }, route, |_| Ok(()));
    proxy.serve();
    Ok((agent.build().into(), proxy))
}

struct Hosts {
    plan: Plan,
    interceptor: Arc<Interceptor>,
}

impl Policy for Hosts {
    fn access(&self, host: &Host) -> Access {
        self.plan.network.hosts.access(host)
    }

    fn intercept(&self) -> Option<Arc<dyn Intercept>> {
        Some(self.interceptor.clone())
    }
}

/// A job with no log and no files.
struct Unlogged(Arc<Gate>);

impl Job for Unlogged {
    fn gate(&self) -> Arc<Gate> {
        Arc::clone(&self.0)
    }

    fn place(&self, key: &str) -> String {
        key.into()
    }

    fn log(&self, _: &Logged<'_>) -> Result<(), Error> {
        Ok(())
    }

    fn base_files(&self, _: &dyn Fn(&str) -> bool) -> Vec<(String, Vec<u8>)> {
        Vec::new()
    }
}
