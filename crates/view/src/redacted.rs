//! The files of `files.redact`. The person's file is hidden like any secret, and the mask has a
//! redacted copy in place of its whiteout. In the copy layout the mask holds only those copies.

use crate::error::Step;
use crate::mirror::{Mirror, clear, copy_attributes, new_file};
use crate::own::Found;
use crate::start::MASK;
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_fs::{open_file, random_hex};
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::Files;
use pinion_gate::text::stand_ins;
use pinion_gate::{ProjectPath, secrets};
use rustix::fs::{CWD, OFlags, Stat};
use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;

pub struct Redactor<'a> {
    pub root: &'a Path,
    pub files: &'a Files,
    pub credentials: &'a [String],
}

pub struct Redacted {
    pub text: Vec<u8>,
    /// The original's.
    stat: Stat,
}

impl Redactor<'_> {
    /// `None` unless the plan redacts the file and its format is understood. It then stays hidden.
    pub fn read(&self, path: &ProjectPath) -> Option<Redacted> {
        let real = self.original(path)?;
        let (file, stat) = open_file(CWD, self.root.join(real.as_path()), OFlags::NOFOLLOW).ok()?;
        let mut content = Vec::new();
        let size = file.take(MAX_BYTES + 1).read_to_end(&mut content).ok()?;
        let text = (size as u64 <= MAX_BYTES).then_some(&content);
        Some(Redacted { text: secrets::redact(path.name(), text?, self.credentials)?, stat })
    }

    /// A repository's link must not bring in the plain parts of a file that the plan does not show.
    fn original(&self, path: &ProjectPath) -> Option<ProjectPath> {
        let is_redacted = |path| hidden::is_redacted(self.files, path);
        let real =
            is_redacted(path).then(|| self.root.join(path.as_path()).canonicalize())?.ok()?;
        let inside = real.strip_prefix(self.root.canonicalize().ok()?).ok()?;
        let real = ProjectPath::new(inside.as_os_str().as_bytes())?;
        let is_open = hidden::secrecy(self.files, &real, Entry::File) == Secrecy::Open;
        (is_redacted(&real) || is_open && !real.in_git()).then_some(real)
    }
}

impl Redacted {
    /// Replaces the entry at once. The folders above it must exist.
    pub fn write(&self, mirror: Mirror, path: &ProjectPath) -> io::Result<()> {
        mirror.in_parent(path, |folder, name| {
            let draft = format!(".pinion-{}.new", random_hex(4)?);
            let place = || {
                let mut file = new_file(folder, draft.as_bytes())?;
                file.write_all(&self.text)?;
                copy_attributes(&file, &self.stat)?;
                Ok(rustix::fs::renameat(folder, &draft, folder, name)?)
            };
            place().inspect_err(|_: &io::Error| drop(clear(folder, draft.as_bytes())))
        })
    }

    pub fn put_in_mask(
        &self,
        root: &Path,
        job_dir: &Path,
        path: &ProjectPath,
    ) -> Result<(), Error> {
        let mask = job_dir.join(MASK);
        let mirror = Mirror { from: root, to: &mask };
        let made = std::fs::create_dir_all(&mask).and_then(|()| mirror.make_parents(path));
        made.and_then(|()| self.write(mirror, path)).context(Step("redact", path.as_path()))
    }
}

impl Workspace {
    /// Whether the job was given a redacted copy of the file, which its tools may then use.
    pub fn is_redacted(&self, path: &ProjectPath) -> bool {
        self.redacted_copy(path).is_some()
    }

    /// The stand-ins in the redacted copies that the job was last given.
    pub fn stand_ins(&self) -> Result<BTreeSet<Vec<u8>>, Error> {
        let (notes, mut found) = (self.notes()?, BTreeSet::new());
        for path in self.start.hidden.iter().chain(&notes.hidden) {
            let Some((copy, _)) = self.redacted_copy(path) else { continue };
            // A follower may have taken it away just now.
            let text = std::fs::read(copy).unwrap_or_default();
            found.extend(stand_ins(&text).map(<[u8]>::to_vec));
        }
        Ok(found)
    }

    /// Whether the job's own layer has its redacted copy, unchanged.
    pub fn has_redacted_copy(&self, path: &ProjectPath) -> bool {
        matches!(self.found(path), Ok(Found::Entry(_)))
            && self.redacted_copy(path).is_some_and(|(copy, _)| self.written_equals(path, &copy))
    }
}
