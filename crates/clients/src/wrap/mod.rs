//! Running a client in a cell of its own, on the job's view.

mod folder;
mod hook_server;
mod inside;
mod login;
mod paste;
mod places;
mod program;
mod repository;
mod repository_request;
mod skills;
mod staged;
mod store;
mod streams;
mod task;
mod trust;

pub use hook_server::Ticket;
pub use inside::{ask, redeem};
use pinion_gate::Verdict;
use pinion_job::Pipeline;
use pinion_local::{LocalBackend, log_connections};
use pinion_store::log::{By, Event, Matching};
pub use repository_request::ask_for_repository;
pub use trust::untrusted_set_up;

use crate::Client;
use crate::profile::{OWN_TMP, PINION, Profile, RELAY_PORT, Setting, variable};
use crate::repository::{Programs, Repository};
use hook_server::HookServer;
use paste::{PASTED, Pastes};
use pinion_error::{Context, Error};
use pinion_gate::{Gate, Host};
use pinion_job::{Attachment, Caller};
use pinion_local::cells::{self, Parts, Scratch};
use pinion_local::{Finished, Input, capture_with};
use pinion_net::{Proxy, ProxySetup, Relay, Route};
use pinion_sandbox::{Mount, Program};
use pinion_store::Site;
use places::Places;
use program::Installed;
use repository::SetUp;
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
    programs: Programs,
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

/// Fails as [`Launch::prepare`] would for a missing program, but needs no plan.
pub fn require_installed(client: Client, site: &Site) -> Result<(), Error> {
    Installed::find(client, site).map(drop)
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
        let repository = Repository::empty(&site.root, &cwd, &gate.plan().files);
        let profile =
            profile(client, site, gate, (&cwd, &args), (&repository, &Programs::default()))?;
        Ok(Self { client, installed, profile, programs: Programs::default(), cwd, args })
    }

    /// What the job's cells need for this client.
    pub fn caller(&self, site: &Site, gate: &Gate) -> Caller {
        let outside = skills::shown(&self.profile.skills, site);
        Caller { outside, ..Caller::of_this_process(gate.plan()) }
    }

    /// Takes in the repository's set-up from the job's base. Returns what the person should know.
    pub fn load_repository(
        &mut self,
        pipeline: &Pipeline<LocalBackend>,
    ) -> Result<Vec<Error>, Error> {
        let (site, gate) = (pipeline.state().record().site(), pipeline.state().gate());
        let work = pipeline.backend().work()?;
        work.catch_up()?;
        let repository =
            Repository::empty(&site.root, &self.cwd, &gate.plan().files).in_base(&work.workspace);
        self.programs = trust::trusted(self.client, &repository, gate.plan());
        self.profile = profile(
            self.client,
            site,
            &gate,
            (&self.cwd, &self.args),
            (&repository, &self.programs),
        )?;
        Ok(repository.take_warnings())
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
        let mut servers = std::mem::take(&mut self.profile.providers);
        servers.extend(self.profile.server.take());
        secrets.extend(servers.iter().filter_map(|to| Some(to.key.as_ref()?.value.clone())));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        state.learn_secrets(secrets.into_iter().map(String::into_bytes).collect())?;

        let shown = state.gate_for_cells();
        let (parts, mut scratch) = (Parts::new(record, shown.plan()), Scratch::new(record)?);
        let route = Route::new(&gate.plan().network, &record.site().home)?;
        let proxy_setup = ProxySetup::new(&route, PROXY_PORT, Path::new(FOLDER))?;
        let (socket_folder, pasted) = (scratch.folder()?, scratch.folder()?);
        let mut caller = Caller::of_this_process(gate.plan());
        caller
            .ungranted_env
            .extend(self.programs.env.drain(..).map(|(name, value)| (name.into(), value.into())));
        let set_up = self.set_up(record.site());

        let mut own = parts.fresh_home(&mut scratch)?;
        own.extend(backend.work()?.lend_view()?);
        own.extend(store.mounts(&self.profile));
        own.extend(self.installed.mounts());
        own.extend(self.profile.covered.iter().map(Mount::blank));
        let root = &record.site().root;
        let (view, own_folder) =
            (repository::view(&backend.work()?.cell, root)?, |name: &Path| store.own_folder(name));
        own.extend(staged::mounts(&self.profile, own_folder, (&view, root), &mut scratch)?);
        drop(view);
        own.extend(proxy_setup.files.iter().map(|(at, content)| Mount::file(content.clone(), at)));
        own.push(Mount::read_only(
            std::env::current_exe().context("find Pinion's own program")?,
            PINION,
        ));
        own.push(Mount::read_only(&socket_folder, SOCKET_FOLDER));
        own.push(Mount::read_only(&pasted, PASTED));
        let (mut spec, places) =
            Places::arrange(&parts, &*backend.work()?, own, &self.profile.covered, &mut scratch)?;
        let hooks = HookServer::open(
            &socket_folder,
            self.client,
            pipeline,
            caller.clone(),
            set_up,
            places,
        )?;
        let prompt = Arc::new(task::FirstPrompt::new(state, &self.profile.folder, store.dir()));
        hooks.report_to(&prompt);
        spec.listen = vec![RELAY_PORT, PROXY_PORT];
        spec.lock = Some(backend.share_lock()?);
        let mut cell = cells::finish(starting, spec)?;
        let [relay, proxy] = <[_; 2]>::try_from(cell.take_listeners())
            .map_err(|_| Error::new("the client's cell has no ports"))?;
        let cell = backend.adopt_client(cell);

        hosts.extend(self.profile.hosts.iter().filter_map(|host| host.parse().ok()));
        hosts.extend(gate.plan().fetch.hosts.iter().cloned());
        let origins = servers.iter().map(|to| to.base.origin().ascii_serialization());
        let upstream = origins.reduce(|all, origin| format!("{all} {origin}"));
        let (client, matching) = (self.client.name(), Matching::ByHook);
        state.log().append(&Event::Client { client, matching, relay: upstream, hosts: &hosts })?;
        let log = Arc::clone(state.log());
        // The request is refused whether or not that can be logged.
        let refused =
            move |rule: &str| drop(log.append(&Event::Relay { verdict: Verdict::Block, rule }));
        let read_prompt = move |body: &[u8]| prompt.look_in_request(body);
        let relay = (!servers.is_empty())
            .then(|| Relay::start(relay, servers, &route, refused, read_prompt))
            .transpose()?;
        let proxy =
            Proxy::start(proxy, hosts, route, log_connections(state.log(), None, Some(By::Client)));

        let mut env = self.environment(caller, record.site(), record.name());
        proxy_setup.add_to(&mut env);
        let mut args = self.installed.words();
        let mut pastes = Pastes::new(pasted, record.site(), state.log());
        args.extend(self.profile.args.iter().map(Into::into));
        args.extend(self.args.into_iter().map(|word| pastes.argument(word)));
        let keys = Input::Filtered(Box::new(move |keys, out| pastes.filter(keys, out)));
        let program = Program { args, env, cwd: self.cwd.into() };
        let patience = Duration::from_secs(gate.plan().limits.job_seconds.get());
        let ran = store.keeping_login(|| {
            let ran = capture_with(&cell, &program, patience, 0, attachment, keys);
            cell.kill();
            cell.wait_until_gone();
            ran
        });
        drop((relay, cell));
        let session = hooks.session();
        Ok(Ended { finished: ran?.0, session, heard: hooks.close(), denied_hosts: proxy.finish() })
    }

    fn set_up(&mut self, site: &Site) -> SetUp {
        SetUp {
            rules: std::mem::take(&mut self.profile.rules),
            programs: std::mem::take(&mut self.programs.list),
            skill_commands: std::mem::take(&mut self.profile.skill_commands),
            cwd: self.cwd.clone(),
            project_variable: self.client.project_variable(),
            home: site.home.clone(),
        }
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
            ("TMPDIR", OWN_TMP),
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

fn profile<'a>(
    client: Client,
    site: &'a Site,
    gate: &'a Gate,
    start: (&'a Path, &'a [OsString]),
    repository: (&'a Repository<'a>, &'a Programs),
) -> Result<Profile, Error> {
    let (hook, own) = (client.hook_format(), client.folder(&site.home));
    let setting = Setting::new(client.name(), hook, own, site, gate, start, repository)?;
    let mut profile = Profile { folder: setting.folder.clone(), ..client.profile(&setting)? };
    withhold_credentials(&setting, &mut profile);
    Ok(profile)
}

/// A client's login or settings may name a variable whose value only the proxy is to have.
fn withhold_credentials(setting: &Setting<'_>, profile: &mut Profile) {
    for (key, name) in setting.plan.network.proxy_variables() {
        let Some(secret) = variable(name) else { continue };
        let before = profile.env.len();
        profile.env.retain(|(_, value)| value.to_string_lossy().trim() != secret);
        if profile.env.len() < before {
            setting.repository.warn(
                Error::new(format!("the client does not get {}, as it is {key}", &**name))
                    .with_help("give the client another token, in a variable of its own"),
            );
        }
    }
}
