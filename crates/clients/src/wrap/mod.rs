//! Running a client in a cell of its own, on the job's view.

mod folder;
mod hook_server;
mod inside;
mod login;
mod program;
mod store;
mod streams;

pub use inside::{ask, redeem};
use pinion_gate::Verdict;
use pinion_job::Pipeline;
use pinion_local::{LocalBackend, log_connections};
use pinion_store::log::{By, Event, Matching};

use crate::Client;
use crate::profile::{PINION, Profile, RELAY_PORT, Setting};
use hook_server::HookServer;
use pinion_error::{Context, Error};
use pinion_gate::{Gate, Host};
use pinion_job::{Attachment, Caller};
use pinion_local::cells::{self, Parts, Scratch};
use pinion_local::{Finished, capture};
use pinion_net::{Proxy, ProxySetup, Relay, Route};
use pinion_sandbox::{Mount, Program};
use pinion_store::Site;
use program::Installed;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use store::Store;

/// Paths and ports of the client's cell.
const FOLDER: &str = "/run/pinion";
const SOCKET_FOLDER: &str = "/run/pinion/calls";
const PROXY_PORT: u16 = 47312;
/// Local servers take keys such as `none`, which are no secrets and occur in any text.
const SHORTEST_SECRET: usize = 12;

/// A client that was found, with its settings read. No job is needed for that.
pub struct Launch {
    client: Client,
    installed: Installed,
    profile: Profile,
    cwd: PathBuf,
    args: Vec<OsString>,
}

/// How a wrapped client's run went.
pub struct Ended {
    pub finished: Finished,
    /// How many tool uses its hook presented.
    pub heard: u64,
    pub session: Option<String>,
    pub denied_hosts: Vec<String>,
}

impl Launch {
    pub fn prepare(
        client: Client,
        site: &Site,
        gate: &Gate,
        cwd: PathBuf,
        args: Vec<OsString>,
    ) -> Result<Self, Error> {
        let installed = Installed::find(client, site)?;
        let (hook, own) = (client.hook_format(), client.folder(&site.home));
        let setting = Setting::new(client.name(), hook, own, site, gate, &cwd, &args)?;
        let profile = Profile { folder: setting.folder.clone(), ..client.profile(&setting)? };
        Ok(Self { client, installed, profile, cwd, args })
    }

    /// A file with rules for commands that do not hold under `wrap`.
    pub fn idle_rules(&self) -> Option<&Path> {
        self.profile.idle_rules.as_deref()
    }

    /// Runs the client until it exits. It may connect to `hosts` too.
    pub fn run(
        mut self,
        pipeline: &Arc<Pipeline<LocalBackend>>,
        mut hosts: Vec<Host>,
        attachment: Attachment<'_>,
    ) -> Result<Ended, Error> {
        let (state, backend) = (pipeline.state(), pipeline.backend());
        let (record, gate) = (state.record(), state.gate());
        let starting = cells::begin(record.level())?;
        let store = Store::open(self.client, record.site(), &self.profile)?;
        let mut secrets = std::mem::take(&mut self.profile.secrets);
        secrets.extend(store.tokens());
        secrets.extend(
            self.profile.server.iter().filter_map(|to| Some(to.key.as_ref()?.value.clone())),
        );
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        state.learn_secrets(secrets.into_iter().map(String::into_bytes).collect())?;

        let (parts, mut scratch) = (Parts::new(record, gate.plan()), Scratch::new(record)?);
        let route = Route::new(&gate.plan().network, &record.site().home)?;
        let proxy_setup = ProxySetup::new(&route, PROXY_PORT, Path::new(FOLDER))?;
        let socket_folder = scratch.folder()?;
        let caller = Caller::of_this_process(gate.plan());
        let hooks = HookServer::open(&socket_folder, self.client, pipeline, caller.clone())?;

        let mut own = parts.fresh_home(&mut scratch)?;
        own.extend(backend.work()?.lend_view()?);
        own.extend(store.mounts(&self.profile));
        own.extend(self.installed.mounts());
        own.extend(self.profile.covered.iter().map(Mount::blank));
        own.extend(proxy_setup.files.iter().map(|(at, content)| Mount::file(content.clone(), at)));
        own.push(Mount::read_only(
            std::env::current_exe().context("find Pinion's own program")?,
            PINION,
        ));
        own.push(Mount::read_only(socket_folder, SOCKET_FOLDER));
        let mut spec = parts.spec(own, &mut scratch)?;
        spec.listen = vec![RELAY_PORT, PROXY_PORT];
        spec.lock = Some(backend.share_lock()?);
        let mut cell = cells::finish(starting, spec)?;
        let [relay, proxy] = <[_; 2]>::try_from(cell.take_listeners())
            .map_err(|_| Error::new("the client's cell has no ports"))?;
        let cell = backend.adopt(cell);

        hosts.extend(self.profile.hosts.iter().filter_map(|host| host.parse().ok()));
        hosts.extend(gate.plan().fetch.hosts.iter().cloned());
        let upstream =
            self.profile.server.as_ref().map(|to| to.base.origin().ascii_serialization());
        let (client, matching) = (self.client.name(), Matching::ByHook);
        state.log().append(&Event::Client { client, matching, relay: upstream, hosts: &hosts })?;
        let log = Arc::clone(state.log());
        // The request is refused whether or not that can be logged.
        let refused =
            move |rule: &str| drop(log.append(&Event::Relay { verdict: Verdict::Block, rule }));
        let relay = self
            .profile
            .server
            .take()
            .map(|to| Relay::start(relay, to, &route, refused))
            .transpose()?;
        let proxy =
            Proxy::start(proxy, hosts, route, log_connections(state.log(), None, Some(By::Client)));

        let mut env = self.environment(caller, record.site(), record.name());
        proxy_setup.add_to(&mut env);
        let mut args = self.installed.words();
        args.extend(self.profile.args.iter().map(Into::into).chain(self.args));
        let program = Program { args, env, cwd: self.cwd.into() };
        let patience = Duration::from_secs(gate.plan().limits.job_seconds.get());
        let ran = store.keeping_login(|| {
            let ran = capture(&cell, &program, patience, 0, attachment);
            cell.kill();
            cell.wait_until_gone();
            ran
        });
        drop((relay, cell));
        let session = hooks.session();
        Ok(Ended { finished: ran?.0, session, heard: hooks.close(), denied_hosts: proxy.finish() })
    }

    fn environment(&self, caller: Caller, site: &Site, job: &str) -> Vec<(OsString, OsString)> {
        let passed = ["USER", "LOGNAME", "TERM_PROGRAM", "EDITOR", "VISUAL"];
        let passed = passed.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
        // The client runs git by itself, and a command can write git's settings.
        let fixed = [
            ("GIT_CONFIG_COUNT", "2"),
            ("GIT_CONFIG_KEY_0", "core.fsmonitor"),
            ("GIT_CONFIG_VALUE_0", "false"),
            ("GIT_CONFIG_KEY_1", "core.hooksPath"),
            ("GIT_CONFIG_VALUE_1", "/dev/null"),
            ("SHELL", cells::shell()),
            ("PINION_JOB", job),
        ];
        // What the plan passes to commands, such as NODE_OPTIONS, could name the project's code.
        let basic = Caller::new(&pinion_gate::Plan::default(), caller.env.into_iter()).env;
        let all = basic
            .into_iter()
            .chain(passed)
            .chain(self.profile.env.iter().map(|(name, value)| (name.into(), value.clone())))
            .chain(fixed.map(|(name, value)| (name.into(), value.into())))
            .chain([
                cells::git_looks_above(),
                ("HOME".into(), site.home.clone().into()),
                ("PATH".into(), self.installed.path()),
            ]);
        all.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect()
    }
}
