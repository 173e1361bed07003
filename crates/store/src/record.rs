//! A job on disk.

mod everywhere;
mod fork;

use crate::lock::{JobLock, wait_a_moment};
use crate::log::{self, Event, Log};
use crate::site::Site;
use crate::version::other_version;
use pinion_error::{Context, Error};
use pinion_fs::{Durability, random_hex, remove_tree, sha256};
use pinion_gate::plan::{ShellCommand, When};
use pinion_gate::secrets::{Detector, Fingerprints};
use pinion_gate::{Gate, Host, Plan, ProjectPath};
use pinion_sandbox::Level;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Of the facts, and of the fingerprints.
const VERSION: u32 = 1;
const FACTS: &str = "job.json";
const FINGERPRINTS: &str = "secrets.json";
/// An empty file beside the fingerprints, so that their loss is noticed.
const HAS_SECRETS: &str = "has-secrets";
/// An empty file, there from before the job exists until its `start` verifiers have passed.
const UNVERIFIED: &str = "unverified";
/// An empty file in the folder of a job that runs on a runner.
const REMOTE: &str = "remote";
/// A prompt can be a whole document, and its start is enough to tell jobs apart.
const PROMPT_CHARS: usize = 300;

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
    /// The root's exact bytes, if they are not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    root: Option<Vec<u8>>,
    /// To recognise the project after it was renamed. The first release did not store it.
    root_inode: Option<u64>,
    /// Microseconds since 1970.
    created: u64,
    entrance: String,
    level: Level,
    plan: String,
    plan_file: Option<Vec<u8>>,
    approved: Vec<ShellCommand>,
    /// Opened by a person to every command. The first release did not store them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<Host>,
    /// The start of what the agent was first asked, masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
}

/// What a person has added to a job's plan.
#[derive(Clone, Debug, Default)]
pub struct Approved {
    pub commands: Vec<ShellCommand>,
    pub hosts: Vec<Host>,
}

/// A job's folder and the facts frozen in it.
#[derive(Clone, Debug)]
pub struct Record {
    site: Site,
    name: String,
    dir: PathBuf,
    facts: Facts,
}

impl Record {
    /// Makes a job with a name of Pinion's choosing.
    pub fn create(site: &Site, new: &NewJob) -> Result<(Self, JobLock), Error> {
        loop {
            let name = format!("{}-{}", new.entrance, random_hex(4).context("name the job")?);
            let dir = Self::make_folder(site, &name)?;
            if let Some(lock) = JobLock::try_take(&dir)?.filter(|_| !dir.join(FACTS).exists()) {
                return Ok((Self::fill(site, &name, new, &lock)?, lock));
            }
        }
    }

    /// Opens the job `name`, which is made from `new()` if there is none, or if its start
    /// verifiers did not pass. A job that is new comes with its lock.
    pub fn open_or_create<E: From<Error>>(
        site: &Site,
        name: &str,
        new: impl FnOnce() -> Result<NewJob, E>,
    ) -> Result<(Self, Option<JobLock>), E> {
        let usable = || Ok::<_, Error>(Self::open(site, name)?.filter(|job| !job.is_unverified()));
        if let Some(record) = usable()? {
            return Ok((record, None));
        }
        let new = new()?;
        let started = Instant::now();
        loop {
            let lock = JobLock::try_take(&Self::make_folder(site, name)?)?;
            match (usable()?, lock) {
                (Some(record), _) => return Ok((record, None)),
                (None, Some(lock)) => {
                    return Ok((Self::fill(site, name, &new, &lock)?, Some(lock)));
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
            root: site.root.to_str().is_none().then(|| site.root.as_os_str().as_bytes().into()),
            root_inode: site.root.metadata().ok().map(|root| root.ino()),
            created: log::now().as_micros() as u64,
            entrance: new.entrance.into(),
            level: new.level,
            plan: new.plan_text.clone(),
            plan_file: new.gate.plan_file().map(|path| path.as_bytes().into()),
            approved: Vec::new(),
            hosts: Vec::new(),
            prompt: None,
        };
        let record =
            Self { site: site.clone(), name: name.into(), dir: site.jobs().join(name), facts };
        let plan = sha256(new.plan_text.as_bytes());
        let (project, entrance) = (&record.facts.project, new.entrance);
        record.log()?.append(&Event::Start { job: name, project, entrance, plan })?;
        if new.gate.plan().verify.iter().any(|verifier| verifier.when == When::Start) {
            fs::write(record.dir.join(UNVERIFIED), "").context("create the job")?;
        }
        record.store(FACTS, &record.facts)?;
        Ok(record)
    }

    pub fn open(site: &Site, name: &str) -> Result<Option<Self>, Error> {
        let facts = read_facts(&Self::folder(site, name)?)?;
        Ok(facts.map(|facts| Self::of(site.clone(), name, facts)))
    }

    fn of(site: Site, name: &str, facts: Facts) -> Self {
        Self { dir: site.jobs().join(name), site, name: name.into(), facts }
    }

    /// Removes the job `name` if its facts are damaged, and gives the bytes that this frees.
    pub fn remove_if_damaged(site: &Site, name: &str) -> Result<Option<u64>, Error> {
        let dir = Self::folder(site, name)?;
        let is_other_version =
            fs::read(dir.join(FACTS)).is_ok_and(|bytes| other_version(&bytes, VERSION).is_some());
        if is_other_version || !read_facts(&dir).is_err_and(|error| error.os_code().is_none()) {
            return Ok(None);
        }
        let running = || {
            Error::new(format!("job {name} is damaged, and still running"))
                .with_help("end its clients first")
        };
        let _lock = JobLock::try_take(&dir)?.ok_or_else(running)?;
        let bytes = pinion_fs::disk_use(&dir);
        remove_tree(&dir).context(format_args!("remove {}", dir.display()))?;
        Ok(Some(bytes))
    }

    fn folder(site: &Site, name: &str) -> Result<PathBuf, Error> {
        Self::check_name(name).map(|()| site.jobs().join(name))
    }

    pub fn check_name(name: &str) -> Result<(), Error> {
        let plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        if name.is_empty()
            || name.len() > 100
            || name.starts_with(['.', '-'])
            || !name.chars().all(plain)
        {
            return Err(Error::new(format!("{name:?} cannot name a job")).with_help(
                "use up to 100 letters, digits, `-`, `_` and `.`, and start with a letter or digit",
            ));
        }
        Ok(())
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

    /// The project of the job in `dir`, as it was when the job began.
    pub(crate) fn project_of(dir: &Path) -> Option<PathBuf> {
        Some(load::<Facts>(&dir.join(FACTS)).ok()??.project.into())
    }

    pub(crate) fn root_inode(&self) -> Option<u64> {
        self.facts.root_inode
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
        let mut plan = Plan::parse(text).map_err(|error| error.locate("the job's plan", text))?;
        for command in &self.facts.approved {
            plan.shell.add(command.clone());
        }
        plan.network.hosts.extend(self.facts.hosts.iter().cloned());
        let plan_file = self.facts.plan_file.clone().and_then(ProjectPath::new);
        Ok(Gate::new(plan, &self.site.root).with_plan_file(plan_file))
    }

    /// Changes the plan's text, or what was approved besides, on a person's word.
    pub fn amend(&mut self, change: impl FnOnce(&mut String, &mut Approved)) -> Result<(), Error> {
        self.log()?.exclusively(|| {
            let mut facts = self.reopen()?.facts;
            let mut approved = Approved { commands: facts.approved, hosts: facts.hosts };
            change(&mut facts.plan, &mut approved);
            self.facts = Facts { approved: approved.commands, hosts: approved.hosts, ..facts };
            self.store(FACTS, &self.facts)
        })
    }

    pub fn prompt(&self) -> Option<&str> {
        self.facts.prompt.as_deref()
    }

    /// Keeps the start of `masked`, unless the job has had a prompt before.
    pub fn note_prompt(&self, masked: &str) -> Result<(), Error> {
        let prompt: String = masked.trim().chars().take(PROMPT_CHARS).collect();
        self.log()?.exclusively(|| match self.reopen()?.facts {
            facts if facts.prompt.is_some() || prompt.is_empty() => Ok(()),
            facts => self.store(FACTS, &Facts { prompt: Some(prompt), ..facts }),
        })
    }

    pub fn reopen(&self) -> Result<Self, Error> {
        let gone = || Error::new(format!("job {} was discarded", self.name));
        Self::open(&self.site, &self.name)?.ok_or_else(gone)
    }

    pub fn log(&self) -> Result<Log, Error> {
        Log::open(&self.dir)
    }

    /// Recognises the secrets that the job was given, whose values are not stored.
    pub fn detector(&self) -> Result<Detector, Error> {
        Ok(Detector::new(self.fingerprints()?.unwrap_or_default()))
    }

    fn fingerprints(&self) -> Result<Option<Fingerprints>, Error> {
        let (is_expected, file) =
            (self.dir.join(HAS_SECRETS).exists(), self.dir.join(FINGERPRINTS));
        match load(&file)? {
            None if is_expected => Err(damaged(&file, "it is missing")),
            fingerprints => Ok(fingerprints),
        }
    }

    /// Hooks of one job run at once, so this takes turns by its `log`.
    pub fn remember_secrets(&self, values: &[Vec<u8>], log: &Log) -> Result<(), Error> {
        log.exclusively(|| {
            let before = self.fingerprints()?;
            let mut known = before.clone().unwrap_or_default();
            for value in values {
                known.add(value, format!("{}{}", self.name, self.facts.created));
            }
            if before.as_ref() == Some(&known) {
                return Ok(());
            }
            self.store(FINGERPRINTS, &known)?;
            fs::write(self.dir.join(HAS_SECRETS), "").context("record the job's secrets")
        })
    }

    /// Such a job serves no call. It is kept for its log, and its name may be used again.
    pub fn is_unverified(&self) -> bool {
        self.dir.join(UNVERIFIED).exists()
    }

    pub fn mark_verified(&self) -> Result<(), Error> {
        fs::remove_file(self.dir.join(UNVERIFIED)).context("record the verifiers' answer")
    }

    pub fn is_remote(&self) -> bool {
        self.dir.join(REMOTE).exists()
    }

    pub fn mark_remote(&self) -> Result<(), Error> {
        fs::write(self.dir.join(REMOTE), "").context("mark the job as remote")
    }

    /// Removes all of the job, its log too.
    pub fn remove(self, _: &JobLock) -> Result<(), Error> {
        // The facts go first, so that half a job is no job.
        fs::remove_file(self.dir.join(FACTS)).context("discard the job")?;
        remove_tree(&self.dir).context(format_args!("remove {}", self.dir.display()))
    }

    pub fn disk_bytes(&self) -> u64 {
        pinion_fs::disk_use(&self.dir)
    }

    fn store(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let path = self.dir.join(name);
        // Before its first call a job has nothing to lose, and most are too short to pay for a sync.
        let is_new = log::Head::of(&self.dir).is_ok_and(|head| head.calls == 0);
        let durability = if is_new { Durability::Kill } else { Durability::PowerCut };
        let write = || pinion_fs::replace(&path, &serde_json::to_vec(value)?, durability);
        write().context(format_args!("write {}", path.display()))
    }
}

/// `None` if there is no job in `dir`, or one is being made or removed there.
fn read_facts(dir: &Path) -> Result<Option<Facts>, Error> {
    let file = dir.join(FACTS);
    if let Some(facts) = load(&file)? {
        return Ok(Some(facts));
    }
    // A job has folders only once it has facts. A new job must not be made on top of them.
    let has_folders =
        || fs::read_dir(dir).into_iter().flatten().flatten().any(|it| it.path().is_dir());
    match has_folders().then(|| JobLock::try_take(dir).ok().flatten()).flatten() {
        Some(_lock) if has_folders() => {
            load(&file)?.ok_or_else(|| damaged(&file, "it is missing")).map(Some)
        }
        _ => Ok(None),
    }
}

fn load<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let bytes = match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        bytes => bytes.context(format_args!("read {}", path.display()))?,
    };
    if let Some(version) = other_version(&bytes, VERSION) {
        return Err(Error::new(format!("{} has format version {version}", path.display()))
            .with_help("open the job with the Pinion that made it, or a newer one"));
    }
    serde_json::from_slice(&bytes).map(Some).map_err(|error| damaged(path, error))
}

fn damaged(file: &Path, why: impl std::fmt::Display) -> Error {
    let name = file.parent().and_then(Path::file_name).unwrap_or_default().display();
    Error::new(format!("{} is damaged: {why}", file.display())).with_help(format!(
        "copy what you need from that folder, then `pinion discard --job {name}`"
    ))
}
