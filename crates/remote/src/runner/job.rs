//! One job on the runner: its own folder, sandbox and thread. Its steps come one at a time.

use super::arrival::Arrival;
use super::project::Project;
use super::{Refusal, Runner};
use crate::envelope::Asked;
use crate::tree::{self, Depth, Scanner};
use crate::wire::{
    Download, Entry, Finish, Follow, Followed, HOME, INLINE_BYTES, Mode, Notes, Offer, Open,
    Opened, Outcome, PIECE_BYTES, Reply, Start, Submit, Wanted, to_json,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pinion_error::Error;
use pinion_fs::locked;
use pinion_fs::sha256;
use pinion_gate::{Call, Decision, Gate, Plan, Tool, Verdict};
use pinion_job::StoredJob;
use pinion_job::{Caller, Executor, Proposal};
use pinion_local::Session;
use pinion_sandbox::Channel;
use pinion_store::{NewJob, Record, Site};
use pinion_view::{Host, Layout, Saving, Workspace};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Seek;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

const MAX_NONCE_BYTES: usize = 64;

pub struct Job<'a> {
    runner: &'a Runner,
    name: &'a str,
    /// The way to the running command, if there is one.
    caller_events: &'a Mutex<Option<Channel>>,
    pub dir: PathBuf,
    plan_digest: String,
    nonces: HashSet<String>,
    arrival: Option<Arrival>,
    running: Option<Running>,
    /// The content of the last result's changes.
    pack: Option<File>,
    /// Whether the client has asked for a repository.
    wants_git: bool,
}

struct Running {
    /// `None` after `finish`.
    session: Option<Session>,
    record: Record,
    /// The operator's own word on commands.
    ceiling: Gate,
    gate: Arc<Gate>,
    workspace: Workspace,
    project: Project,
    scanner: Scanner,
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(Refusal::bad)
}

fn out_of_order() -> Refusal {
    Refusal::new(409, "the job is not ready for this step")
}

/// A command must pass the operator's gate before it comes to the job's own.
fn under_ceiling(ceiling: &Gate, call: Call, mut mode: Mode, left_out: &[String]) -> Proposal {
    if let Tool::RunShell { command, .. } = &call.0 {
        let decision = ceiling.decide(&call);
        if !matches!(decision, Decision::Permit(_)) {
            let (reason, rule) = (decision.reason(), "the runner's ceiling".into());
            return Proposal::Invalid { text: command.clone(), reason, rule };
        }
        if decision.verdict() == Verdict::DryRun {
            mode = Mode::DryRun;
        }
    }
    match mode {
        Mode::Plain => Proposal::Call(call),
        Mode::DryRun => Proposal::DryRun(call),
        Mode::AsLanded => {
            Proposal::AsLanded(call, left_out.iter().map(|it| tree::unescape(it)).collect())
        }
    }
}

impl<'a> Job<'a> {
    /// The folder's name shows inside the job, so it is not the name that requests use.
    pub fn new(
        runner: &'a Runner,
        name: &'a str,
        caller_events: &'a Mutex<Option<Channel>>,
    ) -> Self {
        let digest = sha256(name.as_bytes());
        let dir = runner.dir.join(if runner.settings.once { "job" } else { &digest[..16] });
        let (plan_digest, nonces, arrival, running, pack, wants_git) = Default::default();
        Self {
            runner,
            name,
            caller_events,
            dir,
            plan_digest,
            nonces,
            arrival,
            running,
            pack,
            wants_git,
        }
    }

    pub fn step(&mut self, step: &str, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        match step {
            "open" => self.open(body),
            "upload" => {
                let arrival = self.arrival.as_mut().ok_or_else(out_of_order)?;
                arrival.receive(body, &self.runner.store).map(|()| Vec::new())
            }
            "git" if self.running.is_some() => Err(out_of_order()),
            "git" => {
                self.wants_git = true;
                Ok(Vec::new())
            }
            "start" => self.start(body),
            "offer" => self.offer(body),
            "follow" => self.follow(body),
            "call" => self.call(body),
            "download" => self.download(read::<Download>(body)?.offset, PIECE_BYTES),
            "finish" => self.finish(body),
            _ => Err(Refusal::new(404, "there is no such step")),
        }
    }

    /// A nonce counts once, so a request that is delivered twice runs once.
    fn asked(&mut self, step: &str, nonce: String, body: &[u8]) -> Result<Asked, Refusal> {
        if nonce.is_empty() || nonce.len() > MAX_NONCE_BYTES || !self.nonces.insert(nonce.clone()) {
            return Err(Refusal::new(409, "the nonce is invalid, or was used before"));
        }
        let job = if step == "open" { "" } else { self.name }.into();
        Ok(Asked {
            step: step.into(),
            nonce,
            job,
            plan: self.plan_digest.clone(),
            request: sha256(body),
        })
    }

    fn open(&mut self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        if !self.nonces.is_empty() {
            return Err(out_of_order());
        }
        let Open { nonce, project, changes } = read(body)?;
        let asked = self.asked("open", nonce, body)?;
        // The empty `.git` keeps a repository that the runner's folder lies in out of the job.
        fs::create_dir_all(self.dir.join(".git"))?;
        let arrival = self.await_files([project, changes])?;
        let opened = Opened {
            job: self.name.into(),
            root: self.dir.join("project").to_string_lossy().into(),
            missing: arrival.missing(),
            idle_seconds: self.runner.settings.idle.as_secs(),
        };
        self.arrival = Some(arrival);
        self.reply(asked, &opened, &[])
    }

    fn max_bytes(&self) -> u64 {
        self.runner.settings.ceiling.plan().limits.disk_mb.get() << 20
    }

    fn await_files(&self, trees: [Vec<Entry>; 2]) -> Result<Arrival, Refusal> {
        Arrival::new(self.dir.join("in"), trees, &self.runner.store, self.max_bytes())
    }

    fn start(&mut self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let Start { nonce, plan, env } = read(body)?;
        let arrival = self.arrival.take_if(|_| self.running.is_none()).ok_or_else(out_of_order)?;
        self.plan_digest = sha256(plan.as_bytes());
        let asked = self.asked("start", nonce, body)?;
        let settings = &self.runner.settings;
        let (plan, mut notes) = settings.ceiling.narrow(Plan::parse(&plan).map_err(Refusal::bad)?);

        let root = self.dir.join("project");
        let project = Project::lay_out(root.clone(), &arrival, self.max_bytes())?;
        let site = Site { root: root.clone(), home: HOME.into(), state: self.dir.join("state") };
        let new = NewJob {
            plan_text: toml::to_string(&plan)
                .map_err(|cause| Error::failed("write the plan", cause))?,
            gate: Gate::new(plan, &root),
            level: settings.level,
            entrance: pinion_local::RUNNER_ENTRANCE,
        };
        let (record, lock) = Record::create(&site, &new)?;
        if self.wants_git
            && let Err(error) = super::repository::create(&record, &root)
        {
            notes.push(format!("the job has no git repository: {}", error.cause()));
        }
        let host = Host {
            home: &site.home,
            state: &site.state,
            mounts: true,
            saving: Saving::ByReplacing,
        };
        let workspace = Workspace::create(&new.gate, record.dir(), host, Layout::Overlay)?;
        arrival.lay_out_changes(&workspace, &project.base)?;
        let mut scanner = Scanner::default();
        scanner.look(Some(&workspace), &project.base, Depth::Whole, None)?;

        let own =
            [("PATH", &*settings.path), ("LANG", "C.UTF-8")].map(|(a, b)| (a.into(), b.into()));
        let mut env: std::collections::BTreeMap<String, String> =
            own.into_iter().chain(env).collect();
        env.retain(|_, value| !value.contains('\0'));
        let caller =
            Caller::new(new.gate.plan(), env.into_iter().map(|(a, b)| (a.into(), b.into())));
        let session = Some(Session::host_locked(record.clone(), lock, caller)?);
        let (gate, ceiling) =
            (Arc::new(new.gate), Gate::new(settings.ceiling.plan().clone(), root));
        self.running =
            Some(Running { session, record, ceiling, gate, workspace, project, scanner });
        let mut options = File::options();
        self.pack =
            Some(options.read(true).write(true).create_new(true).open(self.dir.join("out"))?);
        self.reply(asked, &Notes { notes }, &[])
    }

    fn offer(&mut self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let Offer { nonce, saves } = read(body)?;
        if self.running.is_none() || self.arrival.is_some() {
            return Err(out_of_order());
        }
        let asked = self.asked("offer", nonce, body)?;
        let arrival = self.await_files([saves, Vec::new()])?;
        let wanted = Wanted { missing: arrival.missing() };
        self.arrival = Some(arrival);
        self.reply(asked, &wanted, &[])
    }

    fn follow(&mut self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let asked = self.asked("follow", read::<Follow>(body)?.nonce, body)?;
        let running = self.running.as_mut().ok_or_else(out_of_order)?;
        let session = running.session.as_ref().ok_or_else(out_of_order)?;
        let saves = self.arrival.take().ok_or_else(out_of_order)?;
        let delivery =
            running.project.follow(&saves, session, &running.workspace, &running.scanner)?;
        saves.remove()?;
        running.scanner.look_at_all_next();
        delivery.taken.iter().for_each(|path| running.scanner.forget(path));
        let missed = delivery.missed.iter().map(|path| tree::escape(path.as_bytes())).collect();
        self.reply(asked, &Followed { missed }, &[])
    }

    fn call(&mut self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let Submit { nonce, call, mode, approved, left_out } = read(body)?;
        let asked = self.asked("call", nonce, body)?;
        let running = self.running.as_mut().ok_or_else(out_of_order)?;
        let session = running.session.as_ref().ok_or_else(out_of_order)?;
        for command in approved {
            if let Some(command) = self.runner.settings.ceiling.command(command, &mut Vec::new()) {
                running.record.approve(command)?;
            }
        }
        let proposal = under_ceiling(&running.ceiling, call, mode, &left_out);
        let (ours, theirs) = Channel::pair()?;
        ours.socket().set_nonblocking(true)?;
        *locked(self.caller_events) = Some(ours);
        if self.runner.is_ending(self.name) {
            return Err(Refusal::gone());
        }
        let answer = session.submit(proposal, pinion_job::descriptors::attach(Some(&theirs), None));
        *locked(self.caller_events) = None;
        if self.runner.is_ending(self.name) {
            return Err(Refusal::new(404, "the job was ended during this call"));
        }
        let changes = self.look(Depth::Shallow)?;
        self.reply(asked, &Outcome::from(answer), &changes)
    }

    fn finish(&mut self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let asked = self.asked("finish", read::<Finish>(body)?.nonce, body)?;
        self.running.as_mut().ok_or_else(out_of_order)?.session = None;
        let changes = self.look(Depth::Bounded)?;
        let left_out = self.running.iter().flat_map(|running| &running.scanner.left_out);
        let notes =
            left_out.map(|path| format!("{path} is ignored and too large, so it was not kept"));
        self.reply(asked, &Notes { notes: notes.collect() }, &changes)
    }

    fn look(&mut self, depth: Depth) -> Result<Vec<tree::Change>, Refusal> {
        let (Some(running), Some(pack)) = (&mut self.running, &mut self.pack) else {
            return Err(out_of_order());
        };
        pack.rewind()?;
        // A job that has ended without a change keeps no view.
        let workspace = Some(&running.workspace).filter(|_| running.record.has_view());
        let most = running.gate.plan().limits.disk_mb.get() << 20;
        Ok(running.scanner.look(workspace, &running.project.base, depth, Some((pack, most)))?)
    }

    fn download(&self, offset: u64, most: u64) -> Result<Vec<u8>, Refusal> {
        let mut pack = self.pack.as_ref().ok_or_else(out_of_order)?;
        let mut piece = vec![0; pack.stream_position()?.saturating_sub(offset).min(most) as usize];
        pack.read_exact_at(&mut piece, offset)?;
        Ok(piece)
    }

    fn reply(
        &self,
        asked: Asked,
        output: &impl Serialize,
        changes: &[tree::Change],
    ) -> Result<Vec<u8>, Refusal> {
        let content = match tree::files(changes).map(|(_, size, _)| size).sum() {
            0 => Some(String::new()),
            size @ ..=INLINE_BYTES => Some(STANDARD.encode(self.download(0, size)?)),
            _ => None,
        };
        let (key, changes) = (&self.runner.settings.key, to_json(&tree::encode(changes)));
        Ok(to_json(&Reply::sign(key, asked, to_json(output), changes, content)).into())
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.running = None;
        // What stays is swept when a runner next starts.
        let _ = pinion_view::remove_tree(&self.dir);
    }
}
