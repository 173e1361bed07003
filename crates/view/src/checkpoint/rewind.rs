//! Works out the checkpoint that takes a job back to before a call.

use super::bases::{Bases, Known, Resolved};
use super::content::Source;
use super::history::History;
use super::state::{Checkpoint, Node, State, Transition, same_base};
use crate::notes::Notes;
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use std::collections::BTreeMap;

/// `known` is up to date. The checkpoint has no call number yet.
pub fn plan(
    view: &Workspace,
    notes: &Notes,
    known: &[Known],
    call: u64,
) -> Result<Checkpoint, Error> {
    let (mut plan, mut floor, mut is_reached) = (Checkpoint::default(), 0, false);
    let mut targets = BTreeMap::new();
    History::read(&view.job_dir, |checkpoint| {
        floor = floor.max(checkpoint.floor);
        is_reached |= checkpoint.call >= call;
        if !is_reached {
            plan.heads = checkpoint.heads;
            return;
        }
        plan.moves_base |= checkpoint.moves_base;
        for transition in checkpoint.transitions {
            let moves_base = transition.moves_base();
            let Transition { tree, path, before, .. } = transition;
            targets.entry((tree, path)).or_insert((before, false)).1 |= moves_base;
        }
    })?;
    let missing = |why: &str| Error::new(format!("call {call} has no checkpoint: {why}"));
    if call < floor {
        return Err(missing("the job's changes were not recorded then")
            .with_help(format!("the earliest call that can be rewound is {floor}")));
    }
    for ((tree, path), (target, moves_base)) in targets {
        let (bases, Some(known)) = (Bases { view, notes, tree }, known.get(tree)) else { continue };
        let mut before = bases.state(known, &path);
        // A save that the job has followed since then stays.
        let keeps_base = target.node == Node::Base && !moves_base;
        let mut after = if keeps_base { State::on(before.base) } else { target };
        if before.node == after.node && same_base(&before.base, &after.base) {
            continue;
        }
        bases.keep(&path, &mut before).context("store a checkpoint")?;
        if keeps_base {
            after.base_digest.clone_from(&before.base_digest);
        }
        for state in [&after, &State { node: Node::Base, ..after.clone() }] {
            if let Resolved::Leaf(leaf) = bases.resolve(&path, state)
                && matches!(leaf.source, Source::Stored(_))
                && leaf.copy_to(&mut std::io::sink()).is_err()
            {
                let why = format!("{path} as it was then is lost, or gave way to limits.disk_mb");
                return Err(missing(&why).with_help("rewind a later call"));
            }
        }
        plan.transitions.push(Transition { tree, path, before, after, seen: None });
    }
    Ok(plan)
}
