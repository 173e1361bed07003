//! What is remembered about one entry of a tree.

use crate::codec::{Reader, Writer};
use pinion_gate::ProjectPath;
use rustix::fs::{FileType, Stat};

/// Enough of an entry's status to tell that it changed. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub mode: u32,
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
    pub fn of(stat: &Stat) -> Self {
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            mode: stat.st_mode,
        }
    }

    fn read(from: &mut Reader) -> Option<Self> {
        Some(Self {
            inode: from.number()?,
            size: from.number()?,
            modified: from.time()?,
            changed: from.time()?,
            mode: u32::from_le_bytes(from.array()?),
        })
    }

    /// Whether the two could have the same content and permissions.
    pub fn looks_like(&self, other: &Self) -> bool {
        (self.kind(), self.permissions(), self.size)
            == (other.kind(), other.permissions(), other.size)
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o777
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn is_folder(&self) -> bool {
        self.kind().is_dir()
    }

    /// Whether the entry itself is as it was. A folder's times follow its contents, so they do
    /// not count.
    pub fn same_entry(&self, other: &Self) -> bool {
        if self.is_folder() { self.mode == other.mode } else { self == other }
    }
}

fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(rest)
}

/// The clock that stamps files: whatever changes after this call has a time no earlier than it.
pub fn file_clock() -> i64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    nanoseconds(now.tv_sec, now.tv_nsec)
}

/// File times advance in ticks, and a write in the tick of a copy would go unnoticed.
pub fn next_tick() {
    let tick = file_clock();
    while file_clock() == tick {
        std::thread::sleep(std::time::Duration::from_micros(500));
    }
}

pub mod flag {
    /// Absent from the view.
    pub const HIDDEN: u16 = 1;
    /// In git's index, or a folder that holds such a file.
    pub const TRACKED: u16 = 2;
    /// A folder whose contents were not surveyed.
    pub const CLOSED: u16 = 4;
    /// Only the stamp's inode and kind are known.
    pub const NAME_ONLY: u16 = 8;
    /// An edit could put a credential in it.
    pub const MAY_HOLD_SECRET: u16 = 16;
    /// It has another owner, so the view shows a copy.
    pub const STAND_IN: u16 = 32;
    /// On the built-in list, but let in by the plan.
    pub const REVEALED: u16 = 64;
    /// No base holds a copy: an overlay shows the project's own entry.
    pub const LIVE: u16 = 128;
    /// A folder of the base through which the project's shows, as it holds something live.
    pub const SEE_THROUGH: u16 = 256;
    /// It could have changed again and kept its stamp.
    pub const UNSURE: u16 = 512;
    /// A repository's own folder. The job has a private one.
    pub const GIT: u16 = 1024;
    /// Hidden, but the view may have a redacted copy.
    pub const REDACTED: u16 = 2048;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub stamp: Stamp,
    pub flags: u16,
}

pub type Entries = Vec<(ProjectPath, Record)>;

impl Record {
    pub const BYTES: usize = 38;

    pub fn plain(stamp: Stamp) -> Self {
        Self { stamp, flags: 0 }
    }

    /// Whether any of `flags` is set.
    pub fn has(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    /// Whether a base holds a copy of it.
    pub fn is_frozen(&self) -> bool {
        !self.has(flag::HIDDEN | flag::LIVE | flag::GIT)
    }

    /// Whether `now` proves the entry to be as it was.
    pub fn vouches_for(&self, now: &Stamp) -> bool {
        self.stamp.same_entry(now) && (now.is_folder() || !self.has(flag::UNSURE))
    }

    pub fn write(&self, out: &mut Writer) {
        out.number(self.stamp.inode);
        out.number(self.stamp.size);
        out.time(self.stamp.modified);
        out.time(self.stamp.changed);
        out.0.extend(self.stamp.mode.to_le_bytes());
        out.0.extend(self.flags.to_le_bytes());
    }

    pub fn read(from: &mut Reader) -> Option<Self> {
        Some(Self { stamp: Stamp::read(from)?, flags: u16::from_le_bytes(from.array()?) })
    }

    /// The first release copied nothing.
    pub fn read_first_version(from: &mut Reader) -> Option<Self> {
        Some(Self { stamp: Stamp::read(from)?, flags: u16::from(from.byte()?) | flag::LIVE })
    }
}

/// `path` and the folders above it, without the root.
pub fn lineage(path: &ProjectPath) -> impl Iterator<Item = ProjectPath> + use<> {
    std::iter::successors(Some(path.clone()), ProjectPath::parent).filter(|path| !path.is_root())
}
