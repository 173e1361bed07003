//! Hears from inotify which paths below a folder may have changed.

use pinion_gate::ProjectPath;
use rustix::fd::OwnedFd;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};

/// The person's editor and the job's own watchers draw on the same allowance.
const SHARE_OF_WATCHES: usize = 8;

pub struct Events {
    root: PathBuf,
    queue: OwnedFd,
    folders: HashMap<i32, ProjectPath>,
    max_folders: usize,
    suspects: BTreeSet<ProjectPath>,
}

impl Events {
    pub fn new(root: &Path) -> Option<Self> {
        let allowed = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            root: root.into(),
            max_folders: allowed.trim().parse::<usize>().ok()? / SHARE_OF_WATCHES,
            queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            folders: HashMap::new(),
            suspects: BTreeSet::new(),
        })
    }

    /// False if the folder is there and cannot be watched.
    pub fn watch(&mut self, folder: &ProjectPath) -> bool {
        self.watch_again(folder).is_some()
    }

    /// The same with `None` for false. It says whether the folder was watched under this path.
    pub fn watch_again(&mut self, folder: &ProjectPath) -> Option<bool> {
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let edits = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        let flags = names | edits | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        match inotify::add_watch(&self.queue, self.root.join(folder.as_path()), flags) {
            Ok(number) => {
                let before = self.folders.insert(number, folder.clone());
                (self.folders.len() <= self.max_folders).then(|| before.as_ref() == Some(folder))
            }
            Err(error) => {
                matches!(error, Errno::NOENT | Errno::NOTDIR | Errno::ACCESS).then_some(false)
            }
        }
    }

    pub fn suspect(&mut self, paths: &BTreeSet<ProjectPath>) {
        self.suspects.extend(paths.iter().cloned());
    }

    /// The paths at or below which something has happened since the last time.
    pub fn take(&mut self) -> BTreeSet<ProjectPath> {
        let mut suspects = std::mem::take(&mut self.suspects);
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
        // The kernel's queue is no longer than this unless it is refilled meanwhile.
        for _ in 0..16384 {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return suspects,
                Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => event,
                _ => break,
            };
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            } else if let (Some(folder), Some(name)) =
                (self.folders.get(&event.wd()), event.file_name())
            {
                suspects.extend(folder.join(name.to_bytes()));
            }
        }
        BTreeSet::from([ProjectPath::root()])
    }
}
