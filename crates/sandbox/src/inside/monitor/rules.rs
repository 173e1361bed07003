//! A cell's mounts, said as Landlock rules on the host's own paths.

use crate::spec::Kind;
use crate::{Mount, Spec, sys};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use pinion_error::{Context, Error};
use rustix::fs::{FileType, Mode, OFlags};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

const STEP: &str = "apply Landlock";
/// Older kernels enforce the part of this that they know, and the filter covers the rest.
const NEWEST: ABI = ABI::V6;
/// Before this version any readable file could be truncated.
const OLDEST: u32 = 3;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub fn version() -> Result<u32, Error> {
    match sys::landlock_version() {
        Some(version @ OLDEST..) => Ok(version),
        Some(version) => Err(Error::failed(
            STEP,
            format!("the kernel has version {version}, and {OLDEST} (Linux 6.2) is needed"),
        )),
        None => Err(Error::failed(STEP, "the kernel lacks it, or it is switched off")),
    }
}

pub fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW, Mode::empty())?)
}

pub fn enforce(spec: &Spec) -> Result<(), Error> {
    let ruleset = || {
        let handled = Ruleset::default().handle_access(AccessFs::from_all(NEWEST))?;
        handled.handle_access(AccessNet::from_all(NEWEST))?.scope(Scope::from_all(NEWEST))?.create()
    };
    let mut rules = Rules(ruleset().map_err(|error| Error::failed(STEP, error))?);
    // Landlock itself keeps other processes' memory, environment and descriptors closed.
    rules.read(Path::new("/proc"), &[]).context(STEP)?;
    for device in DEVICES.map(Path::new).into_iter().chain(spec.terminals.iter().map(Path::new)) {
        rules.allow(device, AccessFs::from_file(NEWEST) & !AccessFs::Execute).context(STEP)?;
    }
    let mut mounts = spec.mounts.iter();
    while let Some(mount) = mounts.next() {
        let step = format!("give access to {} without namespaces", mount.at().display());
        rules.add(mount, mounts.as_slice()).context(step)?;
    }
    match rules.0.restrict_self().map_err(|error| Error::failed(STEP, error))?.ruleset {
        RulesetStatus::NotEnforced => Err(Error::failed(STEP, "the kernel did not enforce it")),
        _ => Ok(()),
    }
}

struct Rules(RulesetCreated);

impl Rules {
    /// `later` are the mounts that would lie on top of this one.
    fn add(&mut self, mount: &Mount, later: &[Mount]) -> io::Result<()> {
        let (source, hidden) = match &mount.kind {
            Kind::Writable(source) => {
                let devices = AccessFs::MakeChar | AccessFs::MakeBlock;
                let source = Path::new(source).canonicalize()?;
                return self.allow(&source, AccessFs::from_all(NEWEST) & !devices);
            }
            Kind::ReadOnly(source) => (source, &[][..]),
            Kind::Layers { lower } if lower.len() == 1 => (&lower[0], &[][..]),
            Kind::InMemory { lower, hidden, bytes: None } => (lower, &hidden[..]),
            Kind::Blank | Kind::Link(_) => return Ok(()),
            _ => return Err(io::Error::other("only a mount could show it")),
        };
        let source = Path::new(source).canonicalize()?;
        let covered = later.iter().filter(|other| !matches!(other.kind, Kind::Link(_)));
        let covered = covered.filter_map(|other| other.at().strip_prefix(mount.at()).ok());
        let hidden = hidden.iter().chain(&mount.absent);
        let holes = covered.chain(hidden.map(Path::new)).map(|hole| source.join(hole));
        self.read(&source, &holes.collect::<Vec<_>>())
    }

    /// Landlock can only allow, so a folder with a hole in it is allowed entry by entry.
    fn read(&mut self, path: &Path, holes: &[PathBuf]) -> io::Result<()> {
        let holes: Vec<_> = holes.iter().filter(|hole| hole.starts_with(path)).cloned().collect();
        if holes.is_empty() {
            return self.allow(path, AccessFs::from_read(NEWEST));
        }
        if holes.iter().any(|hole| hole == path) {
            return Ok(());
        }
        self.allow(path, AccessFs::ReadDir.into())?;
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()) {
                self.read(&entry.path(), &holes)?;
            }
        }
        Ok(())
    }

    /// What cannot be opened stays forbidden. A link needs no rule: its target is what is judged.
    fn allow(&mut self, path: &Path, mut access: BitFlags<AccessFs>) -> io::Result<()> {
        let Ok(fd) = open(path) else { return Ok(()) };
        match FileType::from_raw_mode(rustix::fs::fstat(&fd)?.st_mode) {
            FileType::Directory => {}
            FileType::Symlink => return Ok(()),
            _ => access &= AccessFs::from_file(NEWEST),
        }
        if !access.is_empty() {
            (&mut self.0).add_rule(PathBeneath::new(fd, access)).map_err(io::Error::other)?;
        }
        Ok(())
    }
}
