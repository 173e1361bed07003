//! Writing in the person's git folder, so that a later process can finish or withdraw the write.

use pinion_error::{Context, Error};
use pinion_fs::{is_gone, sync_folder};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// An editor's `git status` holds the index for a moment.
const TRIES: u32 = 40;
const PAUSE: Duration = Duration::from_millis(25);

/// Git's lock on one file. The lock is a second name of a file that is named for the landing,
/// which tells it from a lock of git's own after a kill.
pub struct Claim {
    pub target: PathBuf,
    lock: PathBuf,
    draft: PathBuf,
    /// What the draft is called once it is whole.
    ready: PathBuf,
}

impl Claim {
    pub fn new(git_folder: &Path, file: &Path, landing: &str) -> Self {
        let target = git_folder.join(file);
        let name = pinion_fs::sha256(file.as_os_str().as_encoded_bytes());
        let own = |state| git_folder.join(format!("{landing}-{}.{state}", &name[..8]));
        let lock = target.with_added_extension("lock");
        Self { target, lock, draft: own("draft"), ready: own("ready") }
    }

    pub fn take(&self) -> Result<(), Error> {
        let step = || format!("lock {}", self.target.display());
        make_parents(&self.target).and_then(|()| create(&self.draft)).context(step())?;
        for _ in 0..TRIES {
            match fs::hard_link(&self.draft, &self.lock) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => std::thread::sleep(PAUSE),
                linked => return linked.context(step()),
            }
        }
        Err(Error::refusal(format!("git is at work: {} exists", self.lock.display()))
            .with_help("let it finish, or remove that file if no git is running"))
    }

    /// Empty content stands for removing the target.
    pub fn fill(
        &self,
        content: &[u8],
        modified: Option<std::time::SystemTime>,
    ) -> Result<(), Error> {
        let fill = || {
            let mut file = File::options().write(true).open(&self.draft)?;
            file.write_all(content)?;
            if let Ok(old) = self.target.metadata() {
                file.set_permissions(old.permissions())?;
            }
            modified.map(|time| file.set_modified(time)).transpose()?;
            file.sync_all()?;
            fs::rename(&self.draft, &self.ready)?;
            sync_parent(&self.ready).and_then(|()| sync_parent(&self.lock))
        };
        fill().context(format_args!("write {}", self.lock.display()))
    }

    /// False if the lock is not held, or was not filled.
    pub fn commit(&self) -> Result<bool, Error> {
        let Some(file) = self.held_as(&self.ready) else { return Ok(false) };
        let done = match file.len() {
            0 => remove(&self.target).and_then(|()| remove(&self.lock)),
            _ => fs::rename(&self.lock, &self.target),
        };
        let done = done.and_then(|()| sync_parent(&self.target));
        done.context(format_args!("write {}", self.target.display())).map(|()| true)
    }

    pub fn release(&self) -> Result<(), Error> {
        let held = self.held_as(&self.draft).or(self.held_as(&self.ready)).map(|_| &self.lock);
        let removed =
            held.into_iter().chain([&self.draft, &self.ready]).try_for_each(|it| remove(it));
        removed.context(format_args!("unlock {}", self.target.display()))
    }

    fn held_as(&self, own: &Path) -> Option<fs::Metadata> {
        let own = own.symlink_metadata().ok()?;
        let lock = self.lock.symlink_metadata().ok();
        lock.filter(|lock| (lock.dev(), lock.ino()) == (own.dev(), own.ino()))
    }
}

/// Copies a file that is named for its content, unless it is there already.
pub fn install(from: &Path, to: &Path) -> Result<(), Error> {
    if to.exists() {
        return Ok(());
    }
    // `git gc` removes what a kill leaves under such a name.
    let draft = to.with_file_name("tmp_pinion");
    let copy = || {
        make_parents(to).and_then(|()| remove(&draft))?;
        let mut file = create(&draft)?;
        io::copy(&mut File::open(from)?, &mut file)?;
        file.sync_all()?;
        fs::rename(&draft, to).and_then(|()| sync_parent(to))
    };
    copy().inspect_err(|_| drop(remove(&draft))).context(format_args!("write {}", to.display()))
}

pub fn create(path: &Path) -> io::Result<File> {
    let file = File::create_new(path)?;
    adopt(path).map(|()| file)
}

pub fn make_parents(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
    missing.into_iter().rev().try_for_each(|folder| {
        fs::create_dir(folder).and_then(|()| adopt(folder)).and_then(|()| sync_parent(folder))
    })
}

pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if is_gone(&error) { Ok(()) } else { Err(error) })
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync_folder)
}

/// Under root, what is new takes its folder's owner.
fn adopt(path: &Path) -> io::Result<()> {
    let Some(folder) = path.parent().filter(|_| rustix::process::geteuid().is_root()) else {
        return Ok(());
    };
    let folder = folder.metadata()?;
    std::os::unix::fs::lchown(path, Some(folder.uid()), Some(folder.gid()))
}
