//! Limits that the kernel enforces, with cgroup v2.
//!
//! A job has one cgroup with its limits, and each of its cells one below that. Reapers and commands
//! are in it. Init is not, so that a cell outlives its commands running out of memory.

mod place;
mod systemd;

use pinion_error::{Context, Error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const PREFIX: &str = "pinion-job-";
const CPU_PERIOD_MICROS: u64 = 100_000;
const FREEZE_TIME: Duration = Duration::from_secs(10);

/// Limits on all of a job's commands together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub memory_bytes: Option<u64>,
    /// Processes and threads.
    pub tasks: Option<u64>,
    /// Thousandths of a core.
    pub millicores: Option<u64>,
}

/// A job's cgroup.
pub struct Cgroup {
    folder: Folder,
    enforced: Resources,
    /// How often it had run out of memory when that was last dealt with.
    known_ooms: AtomicU64,
}

/// A cell's cgroup.
pub(crate) struct CellGroup {
    procs: File,
    folder: Folder,
    _job: Arc<Cgroup>,
}

/// Dropping it lets the processes go on.
pub(crate) struct Frozen(PathBuf);

/// One that is still in use stays, for a later job to remove.
struct Folder(PathBuf);

impl Cgroup {
    /// Finds a cgroup that Pinion may make others in, which can move this process. Call it before
    /// the job's first cell starts: a process cannot always be moved in from outside.
    pub fn find_a_place() {
        place::find();
    }

    /// `None` where no cgroup can enforce any of what is `wanted`.
    pub fn create(wanted: Resources) -> Result<Option<Arc<Self>>, Error> {
        let Some(place) = place::find() else { return Ok(None) };
        let enforced = Resources {
            memory_bytes: wanted.memory_bytes.filter(|_| place.has("memory")),
            tasks: wanted.tasks.filter(|_| place.has("pids")),
            millicores: wanted.millicores.filter(|_| place.has("cpu")),
        };
        if enforced == Resources::default() {
            return Ok(None);
        }
        remove_abandoned(&place.dir);
        let create = || {
            let folder = Folder::new(&place.dir, &format!("{PREFIX}{}-", std::process::id()))?;
            folder.limit(enforced).map(|()| folder)
        };
        let folder = create().context(format_args!("make a cgroup in {}", place.dir.display()))?;
        Ok(Some(Arc::new(Self { folder, enforced, known_ooms: AtomicU64::new(0) })))
    }

    pub fn enforced(&self) -> Resources {
        self.enforced
    }

    /// Whether it has run out of memory since [`forget_oom`](Self::forget_oom).
    pub fn ran_out_of_memory(&self) -> bool {
        self.ooms() > self.known_ooms.load(Relaxed)
    }

    pub fn forget_oom(&self) {
        self.known_ooms.store(self.ooms(), Relaxed);
    }

    /// Once its cells are gone. A supervisor exits without dropping this.
    pub fn remove(&self) {
        let _ = fs::remove_dir(&self.folder.0);
    }

    fn ooms(&self) -> u64 {
        let events = fs::read_to_string(self.folder.0.join("memory.events")).unwrap_or_default();
        events.lines().find_map(|line| line.strip_prefix("oom ")?.parse().ok()).unwrap_or(0)
    }
}

impl CellGroup {
    pub fn new(job: &Arc<Cgroup>) -> io::Result<Self> {
        let folder = Folder::new(&job.folder.0, "cell-")?;
        let procs = File::options().write(true).open(folder.0.join("cgroup.procs"))?;
        Ok(Self { procs, folder, _job: Arc::clone(job) })
    }

    /// A process that writes `0` to this joins the cgroup.
    pub fn procs(&self) -> BorrowedFd<'_> {
        self.procs.as_fd()
    }

    /// No process escapes this by forking. It does not wait, and does nothing before Linux 5.14.
    pub fn kill(&self) {
        let _ = self.folder.write("cgroup.kill", 1);
    }

    pub fn freeze(&self) -> io::Result<Frozen> {
        let events = File::open(self.folder.0.join("cgroup.events"))?;
        let (frozen, started) = (Frozen(self.folder.0.join("cgroup.freeze")), Instant::now());
        fs::write(&frozen.0, "1")?;
        while started.elapsed() < FREEZE_TIME {
            let mut text = [0; 256];
            let length = events.read_at(&mut text, 0)?;
            if String::from_utf8_lossy(&text[..length]).contains("frozen 1") {
                return Ok(frozen);
            }
            let second = Timespec { tv_sec: 1, tv_nsec: 0 };
            let _ = poll(&mut [PollFd::new(&events, PollFlags::PRI)], Some(&second));
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = fs::write(&self.0, "0");
    }
}

impl Folder {
    fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        loop {
            let dir = parent.join(format!("{prefix}{}", NEXT.fetch_add(1, Relaxed)));
            match fs::create_dir(&dir) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => return made.map(|()| Self(dir)),
            }
        }
    }

    fn limit(&self, limits: Resources) -> io::Result<()> {
        if let Some(bytes) = limits.memory_bytes {
            self.write("memory.max", bytes)?;
            // The kernel's own choice of a victim need not be the command that took the memory.
            self.write("memory.oom.group", 1)?;
            if self.0.join("memory.swap.max").exists() {
                self.write("memory.swap.max", 0)?;
            }
        }
        if let Some(tasks) = limits.tasks {
            const MOST: u64 = 4 << 20;
            self.write("pids.max", tasks.saturating_add(crate::spec::PROCESS_SLACK).min(MOST))?;
        }
        if let Some(millicores) = limits.millicores {
            let micros = millicores * CPU_PERIOD_MICROS / 1000;
            self.write("cpu.max", format!("{micros} {CPU_PERIOD_MICROS}"))?;
        }
        Ok(())
    }

    fn write(&self, file: &str, value: impl ToString) -> io::Result<()> {
        fs::write(self.0.join(file), value.to_string())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// Removes the cgroups of supervisors that are gone.
fn remove_abandoned(parent: &Path) {
    let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
    for job in entries(parent) {
        let name = job.file_name().to_string_lossy().into_owned();
        let owner = name.strip_prefix(PREFIX).and_then(|rest| rest.split('-').next());
        if owner.is_some_and(|pid| !Path::new("/proc").join(pid).exists()) {
            let cells = entries(&job.path()).map(|cell| cell.path());
            cells.chain([job.path()]).for_each(|dir| drop(fs::remove_dir(dir)));
        }
    }
}
