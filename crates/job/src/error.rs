//! Why a job could not be opened or served.

use std::{fmt, io};

/// A cause, and where there is one a line that starts with `help:`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Error {
    message: String,
    refusal: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), refusal: false }
    }

    pub(crate) fn refusal(message: String) -> Self {
        Self { message, refusal: true }
    }

    /// Whether a verifier checked and said no. Any other error means that nobody could tell.
    pub fn is_refusal(&self) -> bool {
        self.refusal
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

macro_rules! pass_on {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::new(error.to_string())
            }
        }
    )*};
}
pass_on!(pinion_changes::Error, pinion_net::RouteError, pinion_sandbox::Error, pinion_view::Error);

/// Names the step that an I/O error belongs to.
pub(crate) trait Context<T> {
    fn context(self, step: impl fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, step: impl fmt::Display) -> Result<T, Error> {
        self.map_err(|error| {
            let error = error.into();
            let help = match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    "\nhelp: free some space, for example with `pinion discard --older-than 7d`"
                }
                _ => "",
            };
            Error::new(format!("could not {step}: {error}{help}"))
        })
    }
}
