//! The operator's ceiling: a plan of the runner's own, under which every client's plan falls.

use pinion_error::Error;
use pinion_gate::plan::{HostPath, Registry, ShellCommand, Unlisted, UnlistedHost};
use pinion_gate::{Host, Plan};
use std::path::{Path, PathBuf};

pub struct Ceiling(Plan);

impl Ceiling {
    /// Without a plan: any command, the default limits, no network and only the system's files.
    pub fn new(plan: Option<Plan>, home: &Path) -> Result<Self, Error> {
        let mut plan = plan.unwrap_or_else(|| {
            let mut plan = Plan::default();
            plan.shell.unlisted = Unlisted::Contain;
            plan
        });
        if !plan.verify.is_empty() || plan.shell.command.iter().any(|it| !it.secrets.is_empty()) {
            return Err(Error::new("a runner runs no verifiers and gives no secrets")
                .with_help("remove [[verify]] and `secrets` from the ceiling"));
        }
        // A job's home is not the operator's.
        let paths = plan.files.outside.iter_mut().chain(&mut plan.files.cache);
        for path in paths.chain(&mut plan.network.ca_file) {
            let whole = path.expand(home).to_string_lossy().into_owned();
            *path = HostPath::try_from(whole)
                .map_err(|cause| Error::failed("use a path of the ceiling", cause))?;
        }
        Ok(Self(plan))
    }

    pub fn plan(&self) -> &Plan {
        &self.0
    }

    /// The runner's folders that every job sees.
    pub fn shown(&self) -> Vec<PathBuf> {
        let system = pinion_local::cells::system_mounts();
        let listed = self.0.files.outside.iter().chain(&self.0.files.cache);
        let all =
            system.iter().map(|it| it.at().into()).chain(listed.map(|it| PathBuf::from(&**it)));
        all.filter_map(|path| path.canonicalize().ok()).collect()
    }

    /// The job's plan, and what the client asked for in vain. It starts from nothing, so a key that
    /// is not handled here is not allowed.
    pub fn narrow(&self, asked: Plan) -> (Plan, Vec<String>) {
        let (top, mut plan, mut notes) = (&self.0, Plan::default(), Vec::new());
        plan.stage = asked.stage.min(top.stage);
        if plan.stage < asked.stage {
            notes.push("its ceiling lowers the stage".into());
        }
        (plan.files.write, plan.files.hide) = (asked.files.write, asked.files.hide);
        plan.files.delete = asked.files.delete;
        plan.files.outside.clone_from(&top.files.outside);
        plan.files.cache.clone_from(&top.files.cache);

        (plan.shell.allow, plan.shell.env) = (asked.shell.allow, asked.shell.env);
        // Nobody is here to ask.
        let unlisted = Some(asked.shell.unlisted).filter(|it| *it != Unlisted::Ask);
        plan.shell.unlisted = unlisted.unwrap_or_default();
        let commands = asked.shell.command.into_iter();
        plan.shell.command = commands.filter_map(|it| self.command(it, &mut notes)).collect();
        plan.fetch.hosts = within(asked.fetch.hosts, &top.fetch.hosts, "fetch.hosts", &mut notes);

        plan.network = top.network.clone();
        plan.network.credential.clear();
        let registries = asked.network.registry.into_iter();
        plan.network.registry = registries.filter_map(|it| self.registry(it, &mut notes)).collect();
        plan.network.unlisted = UnlistedHost::Block;
        plan.network.hosts =
            within(asked.network.hosts, &top.network.hosts, "network.hosts", &mut notes);
        let (reach, publish) = (asked.network.reach, asked.network.publish);
        plan.network.reach = within(reach, &top.network.reach, "network.reach", &mut notes);
        plan.network.publish = within(publish, &top.network.publish, "network.publish", &mut notes);

        let (own, limits) = (asked.limits, &mut plan.limits);
        limits.command_seconds = own.command_seconds.min(top.limits.command_seconds);
        limits.job_seconds = own.job_seconds.min(top.limits.job_seconds);
        limits.output_bytes = own.output_bytes.min(top.limits.output_bytes);
        limits.fetch_seconds = own.fetch_seconds.min(top.limits.fetch_seconds);
        limits.fetch_bytes = own.fetch_bytes.min(top.limits.fetch_bytes);
        limits.processes = own.processes.min(top.limits.processes);
        limits.disk_mb = own.disk_mb.min(top.limits.disk_mb);
        limits.memory_mb = own.memory_mb.into_iter().chain(top.limits.memory_mb).min();
        limits.cpus = own.cpus.into_iter().chain(top.limits.cpus).min();
        (plan, notes)
    }

    /// It gets the greater minimum age, and no token.
    fn registry(&self, asked: Registry, notes: &mut Vec<String>) -> Option<Registry> {
        let mut listed = self.0.network.registry.iter();
        let Some(top) = listed.find(|it| it.kind == asked.kind && it.url == asked.url) else {
            notes.push(format!(
                "its ceiling does not allow {} in network.registry",
                asked.url.url()
            ));
            return None;
        };
        let min_age_days = asked.min_age_days.max(top.min_age_days);
        Some(Registry { token_env: None, min_age_days, ..asked })
    }

    /// A command keeps only the hosts that some command of the ceiling has.
    pub fn command(
        &self,
        mut asked: ShellCommand,
        notes: &mut Vec<String>,
    ) -> Option<ShellCommand> {
        let open: Vec<Host> = self.0.shell.command.iter().flat_map(|it| it.hosts.clone()).collect();
        asked.hosts = within(asked.hosts, &open, "a command's hosts", notes);
        asked.secrets.is_empty().then_some(asked)
    }
}

fn within<T: PartialEq + std::fmt::Display>(
    asked: Vec<T>,
    allowed: &[T],
    key: &str,
    notes: &mut Vec<String>,
) -> Vec<T> {
    let (kept, dropped): (Vec<_>, Vec<_>) = asked.into_iter().partition(|it| allowed.contains(it));
    notes.extend(dropped.iter().map(|it| format!("its ceiling does not allow {it} in {key}")));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_gets_only_the_hosts_that_both_plans_list_and_never_waits() {
        let plan = |hosts: &str| {
            Plan::parse(&format!("version = 1\nnetwork = {{ unlisted = 'ask', hosts = {hosts} }}"))
                .unwrap()
        };
        let ceiling =
            Ceiling::new(Some(plan("['a.example.com', 'b.example.com']")), Path::new("/"));
        let (narrowed, notes) = ceiling.unwrap().narrow(plan("['b.example.com', 'c.example.com']"));
        assert_eq!(narrowed.network.hosts, ["b.example.com".parse::<Host>().unwrap()]);
        assert_eq!((narrowed.network.unlisted, notes.len()), (UnlistedHost::Block, 1));
    }

    #[test]
    fn a_job_gets_the_registries_that_both_list_with_the_greater_age_and_no_token() {
        let plan = |tables: &[(&str, &str)]| {
            let table = |(name, more): &(&str, &str)| {
                format!(
                    "[[network.registry]]\nkind = 'npm'\nurl = 'https://{name}.example.com/'\n{more}\n"
                )
            };
            Plan::parse(&format!("version = 1\n{}", String::from_iter(tables.iter().map(table))))
                .unwrap()
        };
        let top = plan(&[("a", "min_age_days = 3\ntoken_env = 'T'"), ("b", ""), ("c", "")]);
        let asked = plan(&[("a", "token_env = 'U'"), ("b", "min_age_days = 1"), ("d", "")]);
        let (narrowed, notes) = Ceiling::new(Some(top), Path::new("/")).unwrap().narrow(asked);
        let expected = plan(&[("a", "min_age_days = 3"), ("b", "min_age_days = 1")]);
        assert_eq!((&narrowed, notes.len()), (&expected, 1));
        assert_eq!(Plan::parse(&toml::to_string(&narrowed).unwrap()).unwrap(), expected);
    }

    #[test]
    fn a_greedy_plan_gets_only_what_the_ceiling_has() {
        let plan = |body: &str| Plan::parse(&format!("version = 1\n{body}")).unwrap();
        let top = plan(
            r#"files.outside = ["~/tools"]
            fetch.hosts = ["a.example.com"]
            network.reach = [1]
            limits = { processes = 9, memory_mb = 5 }"#,
        );
        let greedy = plan(
            r#"files = { outside = ["/var"], cache = ["/srv"], reveal = [".env"] }
            fetch.hosts = ["a.example.com", "b.example.com"]
            shell.unlisted = "ask"
            shell.command = [{ run = "a", hosts = ["a.example.com"] }, { run = "b", secrets = ["B"] }]
            verify = [{ name = "v", when = "start", run = ["/bin/true"] }]
            limits = { processes = 99, disk_mb = 99999, command_seconds = 2 }
            [network]
            resolve = { "a.example.com" = "10.0.0.1:443" }
            ca_file = "/ca.pem"
            proxy = "http://proxy.example.com:3128"
            reach = [1, 2]
            publish = [3]"#,
        );
        let expected = plan(
            r#"files.outside = ["/operator/tools"]
            fetch.hosts = ["a.example.com"]
            shell.command = [{ run = "a" }]
            network.reach = [1]
            limits = { processes = 9, memory_mb = 5, command_seconds = 2 }"#,
        );
        let (narrowed, notes) =
            Ceiling::new(Some(top), Path::new("/operator")).unwrap().narrow(greedy);
        assert_eq!((&narrowed, notes.len()), (&expected, 4));
        assert_eq!(Plan::parse(&toml::to_string(&narrowed).unwrap()).unwrap(), expected);
    }
}
