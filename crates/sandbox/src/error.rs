//! A step of building or using a cell that failed.

use serde::{Deserialize, Serialize};
use std::{fmt, io};

/// The step and its cause. It crosses from a cell to the host, so it holds no `io::Error`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    step: String,
    cause: String,
    errno: Option<i32>,
}

impl Error {
    pub fn step(&self) -> &str {
        &self.step
    }

    pub fn errno(&self) -> Option<rustix::io::Errno> {
        self.errno.map(rustix::io::Errno::from_raw_os_error)
    }

    pub(crate) fn new(step: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { step: step.to_string(), cause: cause.to_string(), errno: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "could not {}: {}", self.step, self.cause)
    }
}

impl std::error::Error for Error {}

/// Names the step that a system call belongs to.
pub(crate) trait Step<T> {
    fn step(self, step: impl fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: impl fmt::Display) -> Result<T, Error> {
        self.map_err(|error| {
            let error = error.into();
            Error { errno: error.raw_os_error(), ..Error::new(step, &error) }
        })
    }
}
