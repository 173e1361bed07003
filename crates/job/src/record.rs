//! A job on disk.

use crate::error::{Context, Error};
use crate::log::{self, Log};
use crate::{Level, control, random_hex, sha256};
use pinion_gate::plan::ShellCommand;
use pinion_gate::secrets::{Detector, Fingerprints};
use pinion_gate::{Gate, Plan, ProjectPath};
use pinion_view::{Workspace, remove_tree};
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const VERSION: u32 = 1;
const FACTS: &str = "job.json";
const FINGERPRINTS: &str = "secrets.json";

/// Where a project and its jobs are.
#[derive(Clone, Debug)]
pub struct Site {
    /// Free of links.
    pub root: PathBuf,
    /// As `$HOME` spells it.
    pub home: PathBuf,
    /// Free of links.
    pub state: PathBuf,
}

impl Site {
    pub fn has_jobs(&self) -> bool {
        fs::read_dir(self.jobs()).is_ok_and(|mut jobs| jobs.next().is_some())
    }

    fn jobs(&self) -> PathBuf {
        self.state.join("jobs").join(&sha256(self.root.as_os_str().as_bytes())[..16])
    }
}

/// What a job is made from.
pub struct NewJob {
    pub plan_text: String,
    pub gate: Gate,
    pub level: Level,
    /// The command that starts it, such as `run`.
    pub entrance: &'static str,
}

/// `job.json`
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Facts {
    version: u32,
    /// For people; the folder's name is what ties a job to its project.
    project: String,
    /// Microseconds since 1970.
    created: u64,
    entrance: String,
    level: Level,
    plan: String,
    plan_file: Option<Vec<u8>>,
    approved: Vec<ShellCommand>,
}

/// A job's folder and the facts frozen in it.
#[derive(Clone, Debug)]
pub struct Record {
    site: Site,
    name: String,
    dir: PathBuf,
    facts: Facts,
}

/// The sole right to run a job or to change its files.
#[derive(Debug)]
pub struct JobLock(pub(crate) OwnedFd);

impl JobLock {
    /// `None` while someone else holds it.
    pub(crate) fn try_take(dir: &Path) -> Result<Option<Self>, Error> {
        let folder = File::open(dir).context(format_args!("open {}", dir.display()))?;
        match flock(&folder, FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::WOULDBLOCK) => Ok(None),
            taken => taken.context("lock the job").map(|()| Some(Self(folder.into()))),
        }
    }
}

impl Record {
    /// Makes a job with a name of Pinion's choosing.
    pub fn create(site: &Site, new: &NewJob) -> Result<(Self, JobLock), Error> {
        loop {
            let name = format!("{}-{}", new.entrance, random_hex(4)?);
            let dir = Self::make_folder(site, &name)?;
            if let Some(lock) = JobLock::try_take(&dir)?.filter(|_| !dir.join(FACTS).exists()) {
                return Ok((Self::fill(site, &name, new, &lock)?, lock));
            }
        }
    }

    /// Opens the job `name`, which is made from `new()` if there is none, or if its start
    /// verifiers did not pass.
    pub fn open_or_create<E: From<Error>>(
        site: &Site,
        name: &str,
        new: impl FnOnce() -> Result<NewJob, E>,
    ) -> Result<Self, E> {
        let usable = || Ok::<_, Error>(Self::open(site, name)?.filter(|job| !job.is_unverified()));
        if let Some(record) = usable()? {
            return Ok(record);
        }
        let new = new()?;
        let started = Instant::now();
        loop {
            let lock = JobLock::try_take(&Self::make_folder(site, name)?)?;
            match (usable()?, lock) {
                (Some(record), _) => return Ok(record),
                (None, Some(lock)) => {
                    let record = Self::fill(site, name, &new, &lock)?;
                    record.verify_start(&new.gate, &lock)?;
                    return Ok(record);
                }
                (None, None) => wait_a_moment(name, started)?,
            }
        }
    }

    fn make_folder(site: &Site, name: &str) -> Result<PathBuf, Error> {
        let dir = site.jobs().join(name);
        fs::create_dir_all(&dir).context(format_args!("create {}", dir.display()))?;
        Ok(dir)
    }

    fn fill(site: &Site, name: &str, new: &NewJob, _: &JobLock) -> Result<Self, Error> {
        let facts = Facts {
            version: VERSION,
            project: site.root.to_string_lossy().into(),
            created: log::now().as_micros() as u64,
            entrance: new.entrance.into(),
            level: new.level,
            plan: new.plan_text.clone(),
            plan_file: new.gate.plan_file().map(|path| path.as_bytes().into()),
            approved: Vec::new(),
        };
        let record =
            Self { site: site.clone(), name: name.into(), dir: site.jobs().join(name), facts };
        let plan = sha256(new.plan_text.as_bytes());
        let start = json!({ "job": name, "project": record.facts.project, "entrance": new.entrance, "plan": plan });
        record.log()?.append("start", start)?;
        record.mark_unverified(&new.gate)?;
        record.store(FACTS, &record.facts)?;
        Ok(record)
    }

    pub fn open(site: &Site, name: &str) -> Result<Option<Self>, Error> {
        let plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        if name.is_empty()
            || name.len() > 100
            || name.starts_with(['.', '-'])
            || !name.chars().all(plain)
        {
            return Err(Error::new(format!(
                "{name:?} cannot name a job\nhelp: use up to 100 letters, digits, `-`, `_` and `.`, and start with a letter or digit"
            )));
        }
        let dir = site.jobs().join(name);
        let facts: Option<Facts> = load(&dir.join(FACTS))?;
        match facts {
            Some(facts) if facts.version != VERSION => Err(Error::new(format!(
                "job {name} has format version {}\nhelp: open it with the Pinion that made it, or a newer one",
                facts.version
            ))),
            facts => {
                Ok(facts.map(|facts| Self { site: site.clone(), name: name.into(), dir, facts }))
            }
        }
    }

    /// The project's jobs, oldest first, and the errors of those that cannot be opened.
    pub fn all(site: &Site) -> Result<(Vec<Self>, Vec<Error>), Error> {
        let entries = match fs::read_dir(site.jobs()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Default::default()),
            entries => entries.context("list the jobs")?,
        };
        let (mut records, mut errors) = (Vec::new(), Vec::new());
        for name in entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()) {
            match Self::open(site, &name) {
                Ok(record) => records.extend(record),
                Err(error) => errors.push(error),
            }
        }
        records.sort_by_key(Self::created);
        Ok((records, errors))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    /// Since 1970.
    pub fn created(&self) -> Duration {
        Duration::from_micros(self.facts.created)
    }

    pub fn entrance(&self) -> &str {
        &self.facts.entrance
    }

    pub fn level(&self) -> Level {
        self.facts.level
    }

    pub fn plan_text(&self) -> &str {
        &self.facts.plan
    }

    /// The frozen plan, with what a person has approved since.
    pub fn gate(&self) -> Result<Gate, Error> {
        let text = &self.facts.plan;
        let mut plan =
            Plan::parse(text).map_err(|error| Error::new(error.render("the job's plan", text)))?;
        for command in &self.facts.approved {
            plan.shell.add(command.clone());
        }
        let plan_file = self.facts.plan_file.clone().and_then(ProjectPath::new);
        Ok(Gate::new(plan, &self.site.root).with_plan_file(plan_file))
    }

    /// Adds a command to the frozen plan, on a person's word. The caller logs it first.
    pub fn approve(&mut self, command: ShellCommand) -> Result<(), Error> {
        self.log()?.exclusively(|| {
            self.facts = self.reopen()?.facts;
            self.facts.approved.push(command);
            self.store(FACTS, &self.facts)
        })?;
        control::tell(&self.dir, &control::Request::Reload);
        Ok(())
    }

    pub(crate) fn reopen(&self) -> Result<Self, Error> {
        let gone = || Error::new(format!("job {} was discarded", self.name));
        Self::open(&self.site, &self.name)?.ok_or_else(gone)
    }

    pub fn log(&self) -> Result<Log, Error> {
        Log::open(&self.dir)
    }

    /// The job's view on disk. A job that has changed nothing keeps none.
    pub fn workspace(&self, gate: &Gate) -> Result<Option<Workspace>, Error> {
        Ok(self.has_view().then(|| Workspace::open(gate, &self.dir)).transpose()?)
    }

    pub fn has_view(&self) -> bool {
        Workspace::exists(&self.dir)
    }

    /// Recognises the secrets that the job was given, whose values are not stored.
    pub fn detector(&self) -> Result<Detector, Error> {
        Ok(Detector::new(load(&self.dir.join(FINGERPRINTS))?.unwrap_or_default()))
    }

    pub(crate) fn remember_secrets(&self, values: &[Vec<u8>]) -> Result<(), Error> {
        let mut known: Fingerprints = load(&self.dir.join(FINGERPRINTS))?.unwrap_or_default();
        for value in values {
            known.add(value, format!("{}{}", self.name, self.facts.created));
        }
        self.store(FINGERPRINTS, &known)
    }

    pub fn is_applied(&self) -> bool {
        pinion_changes::is_applied(&self.dir)
    }

    pub fn is_running(&self) -> bool {
        control::connect(&self.dir).is_ok()
    }

    /// Ends the job's processes, waits until they are gone, and keeps others from starting.
    /// `why` goes to the log and to the clients.
    pub fn stop(&self, why: &str) -> Result<JobLock, Error> {
        let started = Instant::now();
        loop {
            if let Some(lock) = JobLock::try_take(&self.dir)? {
                return Ok(lock);
            }
            control::tell(&self.dir, &control::Request::Stop(why.into()));
            wait_a_moment(&self.name, started)?;
        }
    }

    /// Removes all of the job, its log too.
    pub fn discard(self) -> Result<(), Error> {
        let _lock = self.stop("the job was discarded")?;
        // The facts go first, so that half a job is no job.
        fs::remove_file(self.dir.join(FACTS)).context("discard the job")?;
        remove_tree(&self.dir).context(format_args!("remove {}", self.dir.display()))
    }

    pub fn disk_bytes(&self) -> u64 {
        pinion_view::disk_use(&self.dir)
    }

    fn store(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let (path, draft) = (self.dir.join(name), self.dir.join(format!("{name}.new")));
        let write = || {
            fs::write(&draft, serde_json::to_vec(value)?)?;
            fs::rename(&draft, &path)
        };
        write().context(format_args!("write {}", path.display()))
    }
}

fn load<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        bytes => serde_json::from_slice(&bytes.context(format_args!("read {}", path.display()))?)
            .map_err(|error| {
                Error::new(format!(
                    "{} is damaged: {error}\nhelp: remove that job's folder",
                    path.display()
                ))
            }),
    }
}

/// One step of waiting for another process that holds the job.
pub(crate) fn wait_a_moment(name: &str, started: Instant) -> Result<(), Error> {
    let waited = started.elapsed();
    if waited > Duration::from_secs(120) {
        return Err(Error::new(format!(
            "job {name} is held by another Pinion process that does not answer\nhelp: wait for it, or end it"
        )));
    }
    std::thread::sleep((waited / 8).clamp(Duration::from_micros(500), Duration::from_millis(50)));
    Ok(())
}
