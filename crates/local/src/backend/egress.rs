//! The proxy on a cell's loopback: the work cell's, and that of a grant.

use super::intercept;
use super::refusals::Refusals;
use pinion_error::Error;
use pinion_gate::plan::{Stage, UnlistedHost};
use pinion_gate::{Command, Host, Keep, Plan};
use pinion_job::{Asked, JobState};
use pinion_net::{Access, Connection, Intercept, Interceptor, Policy, Proxy, ProxySetup, Route};
use pinion_sandbox::{Mount, Program, Spec};
use pinion_store::Level;
use pinion_store::log::{self, By, CellKind, Event, Log};
use std::ffi::OsString;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

const FOLDER: &str = "/run/pinion/net";
/// Above the ports that the kernel hands out, and none that a tool would pick. It is the same each
/// time, because some tools save the proxy's address.
const FIRST_PORT: u16 = 61080;
/// Not set while the job has no host to connect to. Java announces its variable at every start,
/// Node's replaces the agent that tests mock, and scripts take the last as the sign of a network.
const ONLY_WHEN_OPEN: [&str; 3] = ["JAVA_TOOL_OPTIONS", "NODE_USE_ENV_PROXY", "https_proxy"];
/// Without these, tools try a refused connection again for many seconds, and alert the person by
/// looking for their own updates.
const TOOL_DEFAULTS: [(&str, &str); 5] = [
    ("PIP_RETRIES", "2"),
    ("CARGO_NET_RETRY", "1"),
    ("UV_HTTP_RETRIES", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
];
/// Other names that lead to the job's own servers.
const OWN_NAMES: &str = "0.0.0.0,127.0.0.0/8,.localhost";

/// Whether the plan has a host for every command, or may get one while a command waits.
fn is_open(plan: &Plan) -> bool {
    let network = &plan.network;
    plan.stage == Stage::Execute
        && (!network.hosts.is_empty()
            || network.intercepted_hosts().next().is_some()
            || network.unlisted == UnlistedHost::Ask)
}

/// The job's hosts as they are at each moment, and those of a command's grant.
struct JobHosts {
    state: Arc<JobState>,
    granted: Vec<Host>,
    interceptor: Option<Arc<Interceptor>>,
}

impl Policy for JobHosts {
    fn access(&self, host: &Host) -> Access {
        let gate = self.state.gate();
        let plan = gate.plan();
        match plan.network.unlisted {
            _ if self.granted.contains(host) => Access::Open,
            _ if plan.stage != Stage::Execute => Access::Refused,
            // A tunnel would get round such a host's rules.
            _ if plan.network.intercepted_hosts().any(|own| own == host) => Access::Refused,
            _ if plan.network.hosts.contains(host) => Access::Open,
            _ if self.state.declined().has(&Asked::Host(host.clone())) => Access::Refused,
            UnlistedHost::Ask => Access::Ask(Duration::from_secs(plan.limits.ask_seconds.get())),
            UnlistedHost::Block => Access::Refused,
        }
    }

    fn intercept(&self) -> Option<Arc<dyn Intercept>> {
        Some(self.interceptor.clone()?)
    }
}

/// The work cell's proxy. A job that has no hosts has one too, to refuse at once and name the host.
pub(super) struct JobEgress {
    setup: ProxySetup,
    proxy: Proxy,
    pub refusals: Arc<Refusals>,
    pub interceptor: Option<Arc<Interceptor>>,
}

/// What the work cell was readied with.
pub(super) struct Prepared {
    setup: ProxySetup,
    interceptor: Option<Arc<Interceptor>>,
}

impl JobEgress {
    /// Readies the work cell. There is no proxy below the stage `execute`, or without namespaces.
    pub fn prepare(
        state: &Arc<JobState>,
        route: &Route,
        spec: &mut Spec,
    ) -> Result<Option<Prepared>, Error> {
        let gate = state.gate();
        if gate.plan().stage != Stage::Execute || state.record().level() != Level::Namespaces {
            return Ok(None);
        }
        let interceptor = intercept::start(state, route)?;
        let setup = match add_proxy_to_spec(route, interceptor.as_deref(), spec) {
            // A `ca_file` that cannot be read must not stop a job that has no use for it.
            Err(_) if !is_open(gate.plan()) => add_proxy_to_spec(&Route::default(), None, spec)?,
            setup => setup?,
        };
        Ok(Some(Prepared { setup, interceptor }))
    }

    /// Takes the proxy's socket from the cell's `listeners`.
    pub fn open(
        Prepared { setup, interceptor }: Prepared,
        listeners: &mut Vec<TcpListener>,
        state: &Arc<JobState>,
        route: &Route,
    ) -> Result<Self, Error> {
        let refusals = Arc::new(Refusals::default());
        let (noted, log) = (Arc::clone(&refusals), Arc::clone(state.log()));
        let record = move |connection: &Connection| {
            noted.note(connection);
            log.append(&event(connection, Some(CellKind::Work), noted.only_call(), None))
        };
        let hosts = JobHosts {
            state: Arc::clone(state),
            granted: Vec::new(),
            interceptor: interceptor.clone(),
        };
        let proxy = Proxy::new(proxy_port(listeners)?, hosts, route.clone(), record);
        if is_open(state.gate().plan()) {
            proxy.serve();
        }
        Ok(Self { setup, proxy, refusals, interceptor })
    }

    /// In a job without hosts, the first connection is what starts the proxy's threads.
    pub fn tick(&self) {
        self.proxy.serve_if_a_client_waits();
    }

    /// Points a command of the work cell at the proxy.
    pub fn add_to(&self, plan: &Plan, env: &mut Vec<(OsString, OsString)>) {
        let left_alone =
            |name: &OsString| !is_open(plan) && ONLY_WHEN_OPEN.iter().any(|it| name == it);
        let own: Vec<_> = env.iter().filter(|(name, _)| left_alone(name)).cloned().collect();
        self.setup.add_to(env);
        env.retain(|(name, _)| !left_alone(name));
        env.extend(own);
        for (_, names) in env.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("no_proxy")) {
            names.push(format!(",{OWN_NAMES},{}", log::host_name()));
        }
        for (name, value) in TOOL_DEFAULTS {
            if env.iter().all(|(set, _)| set != name) {
                env.push((name.into(), value.into()));
            }
        }
    }
}

/// The proxy of a command that has a cell of its own.
pub(super) struct Egress {
    route: Route,
    granted: Vec<Host>,
    /// Not for a dry run, nor for a command with secrets, which it could send there.
    has_job_hosts: bool,
}

impl Egress {
    /// Readies a cell and its program, if `command` has any host.
    pub fn prepare(
        route: &Route,
        plan: &Plan,
        command: &Command,
        spec: &mut Spec,
        program: &mut Program,
    ) -> Result<Option<Self>, Error> {
        let grant = command.grant.clone().unwrap_or_default();
        let has_job_hosts = command.keep == Keep::InJob && grant.secrets.is_empty();
        if grant.hosts.is_empty() && !(has_job_hosts && is_open(plan)) {
            return Ok(None);
        }
        add_proxy_to_spec(route, None, spec)?.add_to(&mut program.env);
        Ok(Some(Self { route: route.clone(), granted: grant.hosts, has_job_hosts }))
    }

    /// Takes the proxy's socket from the cell's `listeners`, and serves it.
    pub fn open(
        self,
        listeners: &mut Vec<TcpListener>,
        state: &Arc<JobState>,
        call: u64,
    ) -> Result<Proxy, Error> {
        let Self { route, granted, has_job_hosts } = self;
        let (listener, log) =
            (proxy_port(listeners)?, log_connections(state.log(), Some(call), None));
        let proxy = match has_job_hosts {
            true => Proxy::new(
                listener,
                JobHosts { state: Arc::clone(state), granted, interceptor: None },
                route,
                log,
            ),
            false => Proxy::new(listener, granted, route, log),
        };
        proxy.serve();
        Ok(proxy)
    }
}

/// Adds the proxy's files to `spec`, and its port as the last of `spec.listen`.
fn add_proxy_to_spec(
    route: &Route,
    interceptor: Option<&Interceptor>,
    spec: &mut Spec,
) -> Result<ProxySetup, Error> {
    let port = (FIRST_PORT..=u16::MAX).find(|port| !spec.listen.contains(port));
    let port = port.ok_or_else(|| {
        Error::new("network.reach leaves no port for the proxy").with_help("list fewer ports")
    })?;
    let mut setup = match interceptor {
        Some(interceptor) => interceptor.setup(route, port, Path::new(FOLDER))?,
        None => ProxySetup::new(route, port, Path::new(FOLDER))?,
    };
    spec.mounts.extend(setup.files.drain(..).map(|(at, content)| Mount::file(content, at)));
    spec.listen.push(port);
    Ok(setup)
}

fn proxy_port(listeners: &mut Vec<TcpListener>) -> Result<TcpListener, Error> {
    listeners.pop().ok_or_else(|| Error::new("the cell has no proxy port"))
}

/// For a [`Proxy`], which refuses a connection that cannot be logged.
pub fn log_connections(
    log: &Arc<Log>,
    call: Option<u64>,
    by: Option<By>,
) -> impl Fn(&Connection) -> Result<(), Error> + use<> {
    let log = Arc::clone(log);
    move |connection| log.append(&event(connection, None, call, by))
}

fn event(
    connection: &Connection,
    cell: Option<CellKind>,
    call: Option<u64>,
    by: Option<By>,
) -> Event<'_> {
    let &Connection { ref host, port, verdict, reason, ref detail } = connection;
    Event::Connection { host, cell, port, verdict, reason, detail: detail.as_deref(), call, by }
}
