//! The file tools. They work below the open top of the job's view, and the kernel follows no link
//! for them: each link is read here, and the place it leads to goes before the gate again.

mod conditions;
mod edit;
mod search;
mod utf8;

use crate::command::Capture;
use pinion_fs::Resolved;
use pinion_gate::secrets::Masker;
use pinion_gate::text::escape_bytes;
use pinion_gate::{Access, Gate, ProjectPath, Reason, Refusal};
use pinion_job::Problem;
use pinion_store::Answer;
use pinion_store::ReasonCode;
use pinion_view::Workspace;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use utf8::Utf8Check;

const MAX_READ_BYTES: u64 = 1 << 30;

fn failed(path: &ProjectPath) -> impl Fn(io::Error) -> Problem {
    move |error| {
        let reason = if error.kind() == io::ErrorKind::NotFound {
            ReasonCode::NotFound
        } else {
            ReasonCode::Io
        };
        Problem::Failed(reason, format!("{path}: {error}"))
    }
}

pub(crate) struct Files<'a> {
    pub top: BorrowedFd<'a>,
    pub gate: &'a Gate,
    pub workspace: &'a Workspace,
    pub masker: &'a Masker,
}

impl Files<'_> {
    pub fn read(
        &self,
        path: &ProjectPath,
        offset: Option<u64>,
        limit: Option<u64>,
    ) -> Result<Answer, Problem> {
        let path = self.follow(path, Access::Read)?;
        self.workspace.note_read(&path);
        let file = self.open_file(&path, OFlags::RDONLY).map_err(failed(&path))?;
        if file.metadata().map_err(failed(&path))?.len() > MAX_READ_BYTES {
            return Err(Problem::Failed(
                ReasonCode::TooLarge,
                format!("{path} is over 1 GiB; read a part of it with a command"),
            ));
        }
        let mut reader = BufReader::with_capacity(65536, file.take(MAX_READ_BYTES));
        if reader.fill_buf().map_err(failed(&path))?.contains(&0) {
            return Err(Problem::Failed(ReasonCode::Binary, format!("{path} is not a text file")));
        }
        // Masking comes first, so that no choice of lines can start inside a secret.
        let (mut mask, mut masked, mut capture) =
            (self.masker.stream(), Vec::new(), self.capture());
        let wanted = offset.unwrap_or(0)
            ..limit.map_or(u64::MAX, |limit| limit.saturating_add(offset.unwrap_or(0)));
        let (mut line, mut length, mut encoding) = (0, 1, Utf8Check::default());
        while length > 0 && line < wanted.end {
            let bytes = reader.fill_buf().map_err(failed(&path))?;
            length = bytes.len();
            masked.clear();
            if length == 0 {
                mask.finish(&mut masked)
            } else {
                mask.push(bytes, &mut masked)
            }
            for piece in masked.split_inclusive(|&byte| byte == b'\n') {
                if wanted.contains(&line) {
                    capture.push(piece);
                    encoding.push(piece);
                }
                line += u64::from(piece.ends_with(b"\n"));
            }
            reader.consume(length);
        }
        Ok(Answer { not_utf8: (!encoding.is_utf8()).then_some(true), ..answer(capture) })
    }

    pub fn list(&self, path: &ProjectPath) -> Result<Answer, Problem> {
        let path = self.follow(path, Access::List)?;
        let mut capture = self.capture();
        for (name, kind) in self.entries(&path).map_err(failed(&path))? {
            let mark = if kind.is_dir() { "/" } else { "" };
            capture
                .push(self.masker.mask_str(&format!("{}{mark}\n", escape_bytes(&name))).as_bytes());
        }
        Ok(answer(capture))
    }

    /// A link is deleted itself, not what it leads to.
    pub fn delete(&self, path: &ProjectPath, only_if_new: bool) -> Result<Answer, Problem> {
        let (folder, path) = self.deletable(path, only_if_new)?;
        let delete = || {
            Ok(rustix::fs::unlinkat(
                self.open(&folder, OFlags::PATH)?,
                path.name(),
                AtFlags::empty(),
            )?)
        };
        delete().map_err(failed(&path))?;
        Ok(Answer::text(format!("deleted {path}")))
    }

    /// The folder that really holds `path`, and its path there, if the gate allows deleting that.
    fn deletable(
        &self,
        path: &ProjectPath,
        only_if_new: bool,
    ) -> Result<(ProjectPath, ProjectPath), Problem> {
        let folder = self.resolve(&path.parent().unwrap_or_default())?;
        let path = self.allowed(folder.join(path.name()).unwrap_or_default(), Access::Write)?;
        if only_if_new && self.workspace.base(&path)?.existed {
            return Err(Refusal::new(Reason::Delete, "files.delete").into());
        }
        Ok((folder, path))
    }

    /// Where `path` leads, if the gate allows that place too.
    pub fn follow(&self, path: &ProjectPath, access: Access) -> Result<ProjectPath, Problem> {
        self.allowed(self.resolve(path)?, access)
    }

    fn allowed(&self, path: ProjectPath, access: Access) -> Result<ProjectPath, Problem> {
        self.gate.check_path(&path, access)?;
        if access != Access::List && self.is_hidden(&path) {
            return Err(Refusal::new(Reason::Hidden, "the built-in list").into());
        }
        Ok(path)
    }

    fn is_hidden(&self, path: &ProjectPath) -> bool {
        self.workspace.is_hidden(path) && !self.workspace.is_redacted(path)
    }

    /// Follows every link. Parts that do not exist stay as they are spelled.
    pub fn resolve(&self, path: &ProjectPath) -> Result<ProjectPath, Problem> {
        let link_at = |place: &Path| {
            let link = ProjectPath::new(place.as_os_str().as_bytes())
                .and_then(|place| self.open(&place, OFlags::PATH | OFlags::NOFOLLOW).ok());
            let target = link.and_then(|link| rustix::fs::readlinkat(link, "", Vec::new()).ok());
            Ok::<_, Problem>(
                target.map(|it| PathBuf::from(std::ffi::OsStr::from_bytes(it.as_bytes()))),
            )
        };
        let inside = match pinion_fs::resolve(self.gate.root(), path.as_path(), link_at)? {
            Resolved::Inside(real) => ProjectPath::new(real.as_os_str().as_bytes()),
            Resolved::Outside => None,
            Resolved::Loop => return Err(failed(path)(Errno::LOOP.into())),
        };
        let outside = || Refusal::new(Reason::OutsideProject, "a link leads out of the project");
        Ok(inside.ok_or_else(outside)?)
    }

    pub fn open(&self, path: &ProjectPath, flags: OFlags) -> io::Result<OwnedFd> {
        let mode = if flags.contains(OFlags::CREATE) { Mode::from(0o666) } else { Mode::empty() };
        let rules = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        Ok(openat2(self.top, path.as_path(), flags | OFlags::CLOEXEC, mode, rules)?)
    }

    /// Never waits on a pipe that a command left in a file's place.
    fn open_file(&self, path: &ProjectPath, flags: OFlags) -> io::Result<File> {
        let file = File::from(self.open(path, flags | OFlags::NONBLOCK | OFlags::NOCTTY)?);
        match file.metadata()?.file_type() {
            kind if kind.is_file() => Ok(file),
            kind if kind.is_dir() => Err(io::Error::other("it is a folder; use list_dir")),
            _ => Err(io::Error::other("it is not an ordinary file")),
        }
    }

    fn make_folder(&self, path: &ProjectPath) -> io::Result<()> {
        let mut at = ProjectPath::root();
        for name in path.parts() {
            match rustix::fs::mkdirat(self.open(&at, OFlags::PATH)?, name, Mode::from(0o777)) {
                Ok(()) | Err(Errno::EXIST) => at = at.join(name).ok_or(Errno::INVAL)?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Sorted by name.
    fn entries(&self, folder: &ProjectPath) -> io::Result<Vec<(Vec<u8>, FileType)>> {
        let names = pinion_fs::names(self.open(folder, OFlags::DIRECTORY)?)?;
        let mut entries: Vec<_> = names.into_iter().map(|name| (name.bytes, name.kind)).collect();
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(entries)
    }

    fn capture(&self) -> Capture {
        Capture::new(self.gate.plan().limits.output_bytes.get())
    }
}

fn answer(mut capture: Capture) -> Answer {
    let (text, cut) = capture.take();
    Answer { truncated: Some(cut), ..Answer::text(text) }
}
