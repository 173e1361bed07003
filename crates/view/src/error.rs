//! What can go wrong, with the cure.

use pinion_gate::text::escape_bytes;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}\nhelp: {}", shown(path), cure(cause))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "{} is damaged, or comes from a later release\nhelp: upgrade Pinion, or discard the job",
        shown(.0)
    )]
    Format(PathBuf),
    #[error(
        "the job made a path of more than 4095 bytes, starting {0}\n\
         help: remove it with `pinion try --job`, or discard the job"
    )]
    PathTooLong(String),
}

fn shown(path: &Path) -> String {
    escape_bytes(path.as_os_str().as_bytes())
}

fn cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some space, for example with `pinion discard`"
        }
        _ => "check that it exists and that you may read and write there",
    }
}

pub(crate) trait Context<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause: cause.into() })
    }
}

impl From<Error> for pinion_error::Error {
    fn from(error: Error) -> Self {
        Self::new(error.to_string())
    }
}
