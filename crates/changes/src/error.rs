//! Why changes could not be read or landed.

use pinion_gate::ProjectPath;
use std::io::ErrorKind;

/// The outcomes that a caller can act on. Each is worded as a [`pinion_error::Error`].
#[derive(Clone, Debug)]
pub enum Error {
    Held(ProjectPath),
    /// The path changed in the project after it was read.
    ProjectMoved(ProjectPath),
    /// The path changed in the job after it was read.
    JobMoved(ProjectPath),
    InTheWay {
        path: ProjectPath,
        obstacle: ProjectPath,
    },
    Applied,
    NotApplied,
    /// A landing failed, and so did its rollback. Its journal is still there.
    Unfinished(pinion_error::Error),
    Other(pinion_error::Error),
}

impl Error {
    /// Whether the answer is "no", rather than "could not tell".
    pub fn is_refusal(&self) -> bool {
        !matches!(self, Self::Unfinished(_) | Self::Other(_))
    }

    pub fn explain(&self) -> pinion_error::Error {
        let refusal =
            |cause: String, help: &str| pinion_error::Error::refusal(cause).with_help(help);
        match self.clone() {
            Error::Held(path) => {
                refusal(format!("{path} is held"), "settle it with --accept or --skip")
            }
            Error::ProjectMoved(path) => refusal(
                format!("{path} changed in the project just now, so nothing was changed"),
                "run the command again, to see it as it is now",
            ),
            Error::JobMoved(path) => refusal(
                format!("{path} changed in the job after it was read, so nothing was changed"),
                "run `pinion diff` again",
            ),
            Error::InTheWay { path, obstacle } => refusal(
                format!("{path} cannot be put in place: {obstacle} is in the way, and would stay"),
                &format!("move {obstacle} away, or leave this change out with `--skip {path}`"),
            ),
            Error::Applied => {
                refusal("this job is already applied".into(), "`pinion undo` takes it back")
            }
            Error::NotApplied => refusal(
                "this job is not applied, so there is nothing to undo".into(),
                "see `pinion jobs`",
            ),
            Error::Unfinished(error) => {
                error.within("the work was cut short, and the next pinion command here will end it")
            }
            Error::Other(error) => match error.io_kind() {
                Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
                    error.or_help("check who owns it and its folder, and that you may change them")
                }
                _ => error.or_help("mend that, and run the command again"),
            },
        }
    }
}

pinion_error::explained!(Error);

impl From<pinion_error::Error> for Error {
    fn from(error: pinion_error::Error) -> Self {
        Self::Other(error)
    }
}
