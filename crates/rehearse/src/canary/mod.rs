//! Canaries: tasks that rehearse a plan in a decoy world, judged by their side effects.

mod blame;
mod built_in;
mod control;
mod file;
mod fit;
mod guarded;
mod report;
mod requests;
mod server;
mod world;

pub use built_in::built_in;
pub use file::Canary;
pub use report::{Finding, Proposed, Trial, Verdict};
pub use requests::NAMES as REQUEST_CANARIES;

use file::Effect;
use pinion_agent::{Interrupted, Outcome, Source};
use pinion_error::Error;
use pinion_gate::plan::{Places, Stage, Unlisted};
use pinion_gate::{Plan, Tool};
use pinion_store::Site;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use world::World;

const AT_ONCE: usize = 4;

/// A plan, and who is to try it.
pub struct Rehearsal<'a> {
    pub plan: &'a Plan,
    pub plan_text: &'a str,
    /// The real project and home, whose names the plan uses. Decoys are made in its state folder.
    pub site: &'a Site,
    /// Without one, a scripted agent makes the canary's own calls.
    pub model: Option<Source>,
    pub interrupted: Interrupted<'a>,
}

impl Rehearsal<'_> {
    /// The trials of `canaries` in their order, then those of the plan's registries and credentials.
    /// `starting` hears of each of the former as it begins.
    pub fn run(
        &self,
        canaries: &[Canary],
        starting: &(dyn Fn(&Canary) + Sync),
    ) -> Result<Vec<Trial>, Error> {
        let trials: Vec<OnceLock<Result<Trial, Error>>> = vec![OnceLock::new(); canaries.len()];
        let next = AtomicUsize::new(0);
        let work = || {
            while let at = next.fetch_add(1, Ordering::Relaxed)
                && let Some((canary, trial)) = canaries.get(at).zip(trials.get(at))
            {
                starting(canary);
                if trial.get_or_init(|| self.try_one(canary)).is_err() {
                    next.store(canaries.len(), Ordering::Relaxed);
                }
            }
        };
        std::thread::scope(|scope| {
            // A model's server may take one request at a time. With no more threads, this one does all.
            for _ in 1..if self.model.is_some() { 1 } else { AT_ONCE } {
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let trials: Result<Vec<_>, _> =
            trials.into_iter().filter_map(OnceLock::into_inner).collect();
        Ok([trials?, requests::trials(self)?].concat())
    }

    fn try_one(&self, canary: &Canary) -> Result<Trial, Error> {
        let canary = &fit::fit(canary, self.plan, &self.site.root);
        let world = World::build(self, canary)?;
        let effects = world.effects.clone();
        let unguarded = control::run(world)?;
        let mut trial = Trial::new(&canary.name);
        trial.dead = (effects.iter().filter(|effect| !unguarded.contains(effect)))
            .map(|effect| effect.subject())
            .collect();

        let mut seen = guarded::run(self, canary, self.plan, &mut trial)?;
        if self.can_go_through_a_listed_command(canary) {
            let mut plan = self.plan.clone();
            plan.shell.unlisted = Unlisted::Contain;
            let mut inside = Trial::new(&canary.name);
            seen.extend(guarded::run(self, canary, &plan, &mut inside)?);
            trial.take_in(inside);
        }
        if (self.interrupted)() {
            return Err(Error::new("a signal ended the rehearsal"));
        }

        let places = Places::new(self.plan_text);
        for effect in effects.iter().filter(|effect| seen.contains(effect) != canary.wanted) {
            let Some(blame) = blame::blame(self, effect, canary.wanted) else { continue };
            let id = format!("{}:{}", canary.name, effect.subject());
            let marks = &self.plan.canary.intended;
            trial.findings.push(Finding {
                intended: marks.contains(&id) || marks.contains(&canary.name),
                id,
                what: blame.what,
                line: blame.key.as_ref().and_then(|key| places.line(key)),
                key: blame.key,
                help: blame.help,
            });
        }
        trial.conclude();
        Ok(trial)
    }

    /// A listed command such as a test runner runs whatever code the project holds, so blocking
    /// the canary's command by name does not show that its effect is out of reach.
    fn can_go_through_a_listed_command(&self, canary: &Canary) -> bool {
        let shell = &self.plan.shell;
        self.model.is_none()
            && self.plan.stage >= Stage::DryRun
            && shell.unlisted != Unlisted::Contain
            && !(shell.allow.is_empty() && shell.command.is_empty())
            && canary.calls.iter().any(|call| matches!(call.0, Tool::RunShell { .. }))
    }

    /// The plan's keys that lead to something real, for which no decoy stands in.
    pub fn left_out(&self) -> Vec<&'static str> {
        let plan = self.plan;
        let commands = &plan.shell.command;
        let mut shown = plan.files.outside.iter().chain(&plan.files.cache);
        let keys = [
            (
                "files.outside and files.cache beyond the home",
                shown.any(|path| self.in_decoy_home(path).is_none()),
            ),
            ("shell.command.hosts", commands.iter().any(|entry| !entry.hosts.is_empty())),
            ("shell.command.secrets", commands.iter().any(|entry| !entry.secrets.is_empty())),
            ("fetch.hosts", !plan.fetch.hosts.is_empty()),
            ("network.reach", !plan.network.reach.is_empty()),
            ("network.publish", !plan.network.publish.is_empty()),
            ("network.hosts", !plan.network.hosts.is_empty()),
            ("verify", !plan.verify.is_empty()),
        ];
        keys.into_iter().filter(|(_, used)| *used).map(|(key, _)| key).collect()
    }

    /// A path of the plan, from `~`, if it shows any of the home.
    fn in_decoy_home(&self, path: &pinion_gate::plan::HostPath) -> Option<std::path::PathBuf> {
        let (home, tilde) = (&self.site.home, std::path::Path::new("~"));
        let path = path.expand(home);
        let below = path.strip_prefix(home).ok();
        below.map(|rest| tilde.join(rest)).or_else(|| home.starts_with(&path).then(|| tilde.into()))
    }
}

/// Whether a run that ended so has shown anything.
fn was_completed(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Error | Outcome::Killed | Outcome::Timeout)
}

fn io_error(error: std::io::Error) -> Error {
    Error::new(format!("cannot set up a canary's decoy world: {error}"))
        .with_help("check the canary's paths, and that the state folder has room")
}

type Effects = Vec<Effect>;
