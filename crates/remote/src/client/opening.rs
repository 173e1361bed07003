//! From a local job to one that a runner has started: `open`, `upload` and `start`.

use super::Places;
use super::following::{self, Following};
use super::link::Link;
use super::mirror::Mirror;
use super::snapshot::{self, Snapshot};
use crate::fault::quote;
use crate::kubernetes::Pod;
use crate::tree::{self, Base, Depth, Layer, Scanner};
use crate::wire::{Notes, Open, Opened, Start, to_json};
use crate::{Fault, audit};
use pinion_error::Error;
use pinion_fs::sha256;
use pinion_job::JobState;
use pinion_job::StoredJob;
use pinion_store::log::Event;
use pinion_view::{Checkpoints, Follower, Host, Layout, PriorUse, Saving, Workspace};
use std::time::Duration;

const HOLDS_STILL: &str =
    "it speaks only version 1 of the protocol, so your saves wait for the next --remote command";

pub(super) struct Started {
    pub mirror: Mirror,
    /// `None` if the job holds still.
    pub following: Option<Following>,
    pub places: Places,
    pub idle: Duration,
    pub notes: Vec<String>,
}

/// Once `link` has the job's name, the caller must close the job there, whatever happens.
pub(super) fn start(
    state: &JobState,
    link: &mut Link,
    pod: Option<&Pod>,
) -> Result<Started, Fault> {
    let (record, gate) = (state.record(), state.gate());
    let site = record.site();
    record.mark_unsynced()?;
    let host = Host { home: &site.home, state: &site.state, mounts: true, saving: Saving::InPlace };
    let (workspace, earlier) = match record.has_view() {
        true => {
            (Workspace::resume(&gate, record.dir(), host)?, PriorUse::Calls(state.calls_before()))
        }
        false => {
            (Workspace::create(&gate, record.dir(), host, Layout::Overlay)?, PriorUse::Nothing)
        }
    };
    let mut follower = Follower::default();
    let live = follower.follow_unmounted(&workspace, &gate)?.live;
    state.learn_revealed(&workspace.revealed())?;
    state.learn_revealed_in_base(&workspace)?;
    let mut snapshot = Snapshot::new(&gate, &workspace, &site.home)?;
    let project = workspace.in_one_reading(|| snapshot.take(&live))??;
    let base: Base = project.iter().map(|(path, _)| path.clone()).collect();
    let changes = Scanner::default().look(Some(&workspace), &base, Depth::Whole, None)?;
    let (mut layer, max_bytes) = (Layer::default(), gate.plan().limits.disk_mb.get() << 20);
    layer.accept(&changes, max_bytes)?;

    let time = snapshot::time_to_lay_out(link, &[&project, &changes]);
    let open = Open {
        nonce: pinion_fs::random_hex(16)?,
        project: tree::encode(&project),
        changes: tree::encode(&changes),
    };
    let (_, reply) = link.signed("open", &open.nonce, &to_json(&open), time)?;
    let opened: Opened = serde_json::from_str(&reply.output).map_err(Fault::schema)?;
    check(&opened)?;
    link.job = opened.job;
    pod.map(|pod| pod.note_opened(state.time_left())).transpose()?;
    snapshot.upload(link, &opened.missing, &project, &changes)?;

    if site.root.ancestors().any(|folder| folder.join(".git").exists()) {
        match link.post("git", b"", link.patience, 0) {
            // An older runner makes no repository.
            Ok(_) | Err(Fault::Refused(404, _)) => {}
            Err(fault) => return Err(fault),
        }
    }

    let places = Places::new(site, &opened.root);
    let mut plan = places.plan(gate.plan());
    // A runner of version 1 refuses a plan that has registries.
    if !plan.network.registry.is_empty() && !following::is_offered(link)? {
        plan.network.registry.clear();
    }
    let left = i64::try_from(state.time_left().as_secs_f64().ceil() as u64).unwrap_or(1);
    plan.limits.job_seconds = left.try_into().unwrap_or(plan.limits.job_seconds);
    let plan = toml::to_string(&plan).map_err(|cause| Error::failed("write the plan", cause))?;
    link.plan = sha256(plan.as_bytes());
    let start = Start { nonce: pinion_fs::random_hex(16)?, plan, env: places.env(gate.plan()) };
    let (asked, reply) = link.signed("start", &start.nonce, &to_json(&start), time)?;
    let mut notes = read_notes(&reply.output)?;
    let follows = gate.plan().files.follow && following::is_offered(link)?;
    if gate.plan().files.follow && !follows {
        notes.push(HOLDS_STILL.into());
    }
    state.log().append(&Event::Runner {
        url: &link.url,
        key: link.key.to_string(),
        host: quote(&reply.runner.host),
        version: quote(&reply.runner.version),
        job: &link.job,
        root: &opened.root,
        plan: audit::pieces(&start.plan),
        files: tree::files(&project).count(),
        uploaded: opened.missing.len(),
        notes: &notes,
    })?;
    state.log().append(&audit::evidence(None, &asked, None, &reply))?;

    let idle = Duration::from_secs(opened.idle_seconds.clamp(1, 3600));
    let following = follows.then(|| Following::new(follower, project));
    let checkpoints = Checkpoints::open(&workspace, earlier)?;
    Ok(Started {
        mirror: Mirror { workspace, base, layer, max_bytes, checkpoints, checkpoint_bytes: 0 },
        following,
        places,
        idle,
        notes,
    })
}

/// The name goes into URLs, and the root into command lines.
fn check(Opened { job, root, .. }: &Opened) -> Result<(), Fault> {
    let is_name = (1..=64).contains(&job.len()) && job.bytes().all(|b| b.is_ascii_alphanumeric());
    let sound = is_name && crate::runner::is_plain_path(root);
    sound.then_some(()).ok_or_else(|| Fault::schema("the job's name or root is invalid"))
}

pub(super) fn read_notes(output: &str) -> Result<Vec<String>, Fault> {
    let Notes { notes } = serde_json::from_str(output).map_err(Fault::schema)?;
    Ok(notes.iter().take(50).map(|note| quote(note)).collect())
}
