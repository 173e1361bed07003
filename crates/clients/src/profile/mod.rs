//! How each client is started: the person's own settings, with what a wrapped run needs on top.

mod briefing;
mod set_up;

pub use crate::in_cell::PINION;

use crate::hook_entry::HookFormat;
use crate::repository::skill_commands::SkillCommands;
use crate::repository::{File, Programs, Repository};
use crate::rules::Rules;
use crate::settings::{Settings, read_text};
use briefing::briefing;
use pinion_error::Error;
use pinion_gate::plan::Unlisted;
use pinion_gate::{Gate, Plan};
use pinion_net::{ModelApi, ModelKey, ModelServer};
use pinion_store::Site;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The relay's port in the client's cell.
pub const RELAY_PORT: u16 = 47311;
/// The client's `TMPDIR`. No command sees it, as clients keep sockets and programs there.
pub const OWN_TMP: &str = "/run/pinion/tmp";
/// What the client has in place of the key.
pub const STAND_IN: &str = "pinion-relay-holds-the-key";

#[derive(Default)]
pub struct Profile {
    /// The client's folder, in its cell.
    pub folder: PathBuf,
    /// They come before the person's.
    pub args: Vec<String>,
    pub env: Vec<(String, OsString)>,
    /// Read-only in the folder.
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// Entries of the person's folder that show in it, read-only.
    pub shown: &'static [&'static str],
    /// A file in the folder that the client writes, and the fields to set in it first.
    /// A null takes its field out.
    pub state: Option<(&'static str, Settings)>,
    pub login_files: &'static [&'static str],
    /// The person's file with API keys and logins. The client gets the logins, under that name.
    pub mixed_login: Option<PathBuf>,
    /// Files and folders of the host, read-only at these paths in the cell if they exist.
    pub lent: Vec<(PathBuf, PathBuf)>,
    /// The maker's, for a subscription. With a key there are none.
    pub hosts: &'static [&'static str],
    pub server: Option<ModelServer>,
    /// In place of `server`, for a client that can use several.
    pub providers: Vec<ModelServer>,
    /// Besides the relay's key.
    pub secrets: Vec<String>,
    /// The repository's settings for this client, which its cell does not see.
    pub covered: Vec<PathBuf>,
    /// Files made from the repository's, by their paths in the cell.
    pub staged: BTreeMap<PathBuf, File>,
    pub skill_commands: SkillCommands,
    /// Where the person's own skills may be. Commands can read them too.
    pub skills: Vec<PathBuf>,
    /// The deny rules for commands, the person's and the repository's.
    pub rules: Rules,
}

/// What a profile is made from.
pub struct Setting<'a> {
    client: &'static str,
    hook: Option<HookFormat>,
    pub site: &'a Site,
    pub plan: &'a Plan,
    args: &'a [OsString],
    pub cwd: &'a Path,
    /// The person's folder for this client.
    pub own: PathBuf,
    /// The same, in the cell.
    pub folder: PathBuf,
    /// Empty until the job has a base. It also gathers the warnings for the person.
    pub repository: &'a Repository<'a>,
    /// Empty unless the plan trusts the repository.
    pub programs: &'a Programs,
}

/// How long a client must wait for a command, in seconds, so that the plan's limit comes first.
pub fn patience(plan: &Plan) -> u64 {
    let asking =
        if plan.shell.unlisted == Unlisted::Ask { plan.limits.ask_seconds.get() } else { 0 };
    // JavaScript's timers overflow after 24 days.
    plan.limits.command_seconds.get().saturating_add(asking).saturating_add(60).min(2_000_000)
}

impl Profile {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    /// Passes on these of the person's variables.
    pub fn pass(&mut self, names: &[&str]) {
        self.env
            .extend(names.iter().filter_map(|&name| Some((name.into(), std::env::var_os(name)?))));
    }
}

impl<'a> Setting<'a> {
    pub fn new(
        client: &'static str,
        hook: Option<HookFormat>,
        own: PathBuf,
        site: &'a Site,
        gate: &'a Gate,
        (cwd, args): (&'a Path, &'a [OsString]),
        (repository, programs): (&'a Repository<'a>, &'a Programs),
    ) -> Result<Self, Error> {
        if own.canonicalize().as_ref().unwrap_or(&own).starts_with(&site.root) {
            return Err(Error::new(format!(
                "{} is inside the project, where commands could read the client's login",
                own.display()
            ))
            .with_help(format!("keep it outside {}", site.root.display())));
        }
        let home = site.home.canonicalize().unwrap_or_else(|_| site.home.clone());
        let folder =
            own.strip_prefix(&site.home).map_or_else(|_| own.clone(), |below| home.join(below));
        Ok(Self {
            client,
            hook,
            site,
            plan: gate.plan(),
            args,
            cwd,
            own,
            folder,
            repository,
            programs,
        })
    }

    /// The person's file of hooks, with the hook of this run.
    pub fn with_hook(&self) -> Result<Settings, Error> {
        let hook = self.hook.ok_or_else(|| Error::new(format!("{} has no hooks", self.client)))?;
        let mut settings = Settings::read(&self.own.join(hook.file))?;
        // A granted command pauses the client, and its hook with it.
        hook.add(&mut settings, self.client, &[PINION, "hook", "--wrapped"], patience(self.plan))?;
        Ok(settings)
    }

    /// The person's file of instructions, and then what the plan allows.
    pub fn instructions(&self, name: &'static str) -> Result<(&'static str, Vec<u8>), Error> {
        let own = read_text(&self.own.join(name))?;
        Ok((name, format!("{own}\n\n{}", briefing(self.plan)).trim_start().into()))
    }

    pub fn has_flag(&self, flags: &[&str]) -> bool {
        let names = self.args.iter().filter_map(|arg| arg.to_str()?.split('=').next());
        names.take_while(|&name| name != "--").any(|name| flags.contains(&name))
    }

    pub fn server(
        &self,
        api: ModelApi,
        base: &str,
        key: Option<ModelKey>,
        search_tool: &str,
    ) -> Result<ModelServer, Error> {
        let base = url::Url::parse(base.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| {
            Error::new(format!("{}'s base URL is not an http or https address", self.client))
                .with_help("write it like https://gateway.example.com")
        })?;
        Ok(ModelServer { api, base, key, search: self.plan.client.names(search_tool) })
    }

    pub fn unsupported(&self, what: &str) -> Error {
        Error::new(format!("`wrap {0}` cannot relay {what}", self.client)).with_help(format!(
            "use an API key or a login, or contain it with `pinion wrap --host HOST -- {0}`",
            self.client
        ))
    }
}

pub fn relay_url() -> String {
    format!("http://127.0.0.1:{RELAY_PORT}")
}

pub fn variable(name: &str) -> Option<String> {
    filled(std::env::var(name).ok().as_deref())
}

pub fn filled(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}
