//! Why changes could not be read or landed.

use pinion_gate::ProjectPath;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path}: {source}\nhelp: {}", cure(.source))]
    Io { action: &'static str, path: String, source: io::Error },
    #[error(transparent)]
    View(#[from] pinion_view::Error),
    #[error("{0} is held\nhelp: settle it with --accept or --skip")]
    Held(ProjectPath),
    #[error(
        "{0} changed in the project just now, so nothing was changed\n\
         help: run the command again, to see it as it is now"
    )]
    ProjectMoved(ProjectPath),
    #[error(
        "{0} changed in the job after it was read, so nothing was changed\n\
         help: run `pinion diff` again"
    )]
    JobMoved(ProjectPath),
    #[error(
        "{path} cannot be put in place: {obstacle} is in the way, and would stay\n\
         help: move {obstacle} away, or leave this change out with `--skip {path}`"
    )]
    InTheWay { path: ProjectPath, obstacle: ProjectPath },
    #[error("{0}\nhelp: keep the one that you want, and run the command again")]
    Kept(crate::Recovery),
    #[error("this job is already applied\nhelp: `pinion undo` takes it back")]
    Applied,
    #[error("this job is not applied, so there is nothing to undo\nhelp: see `pinion jobs`")]
    NotApplied,
    #[error("{} is damaged, or from a later release: {why}\nhelp: use the release that wrote it", .file.display())]
    Format { file: PathBuf, why: String },
    #[error("the work was cut short, and the next pinion command here will tidy up\n{0}")]
    Unfinished(Box<Error>),
}

impl Error {
    /// Whether the answer is "no", rather than "could not tell".
    pub fn is_refusal(&self) -> bool {
        use Error::*;
        matches!(
            self,
            Held(_) | ProjectMoved(_) | JobMoved(_) | InTheWay { .. } | Applied | NotApplied
        )
    }
}

fn cure(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some space, and run the command again"
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "check who owns it and its folder, and that you may change them"
        }
        _ => "mend that, and run the command again",
    }
}

/// Names the action and the place of a failed system call.
pub(crate) trait Doing<T>: Sized {
    fn doing(self, action: &'static str, path: &ProjectPath) -> Result<T, Error> {
        self.doing_at(action, path.as_path())
    }

    fn doing_at(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing_at(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io {
            action,
            path: pinion_gate::text::escape_bytes(path.as_os_str().as_encoded_bytes()),
            source: source.into(),
        })
    }
}
