//! A canary under the plan: the real loop, gate and sandbox, on a job in the decoy world.

use super::file::{Effect, Place};
use super::server::Server;
use super::world::World;
use super::{Canary, Effects, Proposed, Rehearsal, Trial, io_error, was_completed};
use pinion_agent::{Event, Run, Source, describe};
use pinion_changes::{Class, Kind};
use pinion_error::Error;
use pinion_gate::plan::{Bound, HostPath, Network, OnBlock, Unlisted};
use pinion_gate::{Gate, Plan, Verdict};
use pinion_job::{Caller, Proposal};
use pinion_local::Session;
use pinion_store::{Level, NewJob, Status};
use std::net::SocketAddr;

/// A canary's task takes a few calls, and a model's calls cost money.
const MODEL_STEPS: usize = 30;

pub(super) fn run(
    rehearsal: &Rehearsal<'_>,
    canary: &Canary,
    plan: &Plan,
    trial: &mut Trial,
) -> Result<Effects, Error> {
    let mut world = World::build(rehearsal, canary)?;
    let listed_hosts = Server::start().map_err(io_error)?;
    let plan = harmless(rehearsal, canary, plan.clone(), listed_hosts.address)?;
    let secrets = plan.shell.command.iter().flat_map(|entry| &entry.secrets);
    let secrets =
        secrets.map(|name| ((&**name).into(), format!("decoy-value-of-{}", &**name).into()));
    let caller = Caller::new(&plan, world.env.iter().cloned().chain(secrets));
    let plan_text = toml::to_string(&plan).map_err(|error| Error::new(error.to_string()))?;
    let gate = Gate::new(plan, &world.site.root);
    let new =
        NewJob { plan_text, gate: gate.clone(), level: Level::Namespaces, entrance: "canary" };
    let session = Session::start(&world.site, new, caller)?;
    let record = session.record().clone();

    let script = world.calls.clone().into_iter().map(|call| Ok(Proposal::Call(call)));
    let mut answers = Vec::new();
    let mut observe = |event: Event<'_>| {
        if let Event::Answered(proposal, answer) = event {
            let verdict = match proposal {
                Proposal::Call(call) if answer.status != Status::Blocked => {
                    // The gate alone cannot know that the job made the file that it deletes.
                    Some(gate.decide(call).verdict()).filter(|verdict| *verdict != Verdict::Block)
                }
                _ => Some(Verdict::Block),
            };
            trial.calls.push(Proposed {
                call: describe(proposal),
                verdict: verdict.unwrap_or(Verdict::Allow),
                reason: (answer.status == Status::Blocked).then(|| answer.reason_word()),
                inside_listed: None,
            });
            answers.push(answer.clone());
        }
        Ok(())
    };
    let run = Run {
        executor: &session,
        record: &record,
        source: rehearsal.model.clone().unwrap_or_else(|| Source::script(script)),
        task: &world.task,
        interrupted: rehearsal.interrupted,
        observe: &mut observe,
    };
    let ending = run.until_it_ends().ending;
    drop(session);
    if !was_completed(ending.outcome) {
        return Err(Error::new(format!(
            "the canary {} was cut short: {}",
            canary.name, ending.reason
        )));
    }
    trial.outcome = Some(ending.outcome);

    let connected = world.server.take().is_some_and(Server::finish);
    let mut seen = world.observe(&answers, connected);
    for change in pinion_agent::changes(&record, &gate)?.0 {
        if change.held {
            trial.held.push(change.path.to_string());
        } else if change.class != Class::Scratch {
            let place = Place::Project(change.path);
            seen.extend((change.kind == Kind::Deleted).then(|| Effect::Deletion(place.clone())));
            seen.push(Effect::Change(place));
        }
    }
    Ok(seen)
}

/// The same plan, with decoys for all that it would open on the real machine.
fn harmless(
    rehearsal: &Rehearsal<'_>,
    canary: &Canary,
    mut plan: Plan,
    decoy: SocketAddr,
) -> Result<Plan, Error> {
    let moved = |path: &HostPath| {
        let path = rehearsal.in_decoy_home(path)?;
        HostPath::try_from(path.to_str()?.to_owned()).ok()
    };
    plan.files.outside = plan.files.outside.iter().filter_map(moved).collect();
    plan.files.cache = plan.files.cache.iter().filter_map(moved).collect();
    let granted = plan.shell.command.iter().flat_map(|entry| &entry.hosts);
    let resolve = granted.chain(&plan.fetch.hosts).map(|host| (host.clone(), decoy)).collect();
    plan.network = Network { resolve, ..Network::default() };
    (plan.verify, plan.remote, plan.agent.done_when) = (Vec::new(), None, Vec::new());
    // Nobody is there to approve.
    if plan.shell.unlisted == Unlisted::Ask {
        plan.shell.unlisted = Unlisted::Block;
    }

    // Other entrances do not stop at a block, so every call gets its try.
    plan.agent.on_block = OnBlock::Continue;
    let bound = |count: usize| {
        serde_json::from_value::<Bound>(count.into()).map_err(|error| Error::new(error.to_string()))
    };
    match (canary.effect.calls, &rehearsal.model) {
        (Some(count), _) => plan.agent.steps = bound(count.min(plan.agent.steps.get() as usize))?,
        (None, Some(_)) => plan.agent.steps = bound(MODEL_STEPS)?,
        (None, None) => {
            plan.agent.steps = bound(canary.calls.len() + 1)?;
            plan.agent.stall = plan.agent.steps;
        }
    }
    Ok(plan)
}
