//! Why something could not be done, and what a person can do about it. Internal to Pinion.

use serde::{Deserialize, Serialize};
use std::{fmt, io};

/// It crosses between processes, so it holds no `io::Error`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    cause: String,
    help: Option<String>,
    refusal: bool,
    step: Option<String>,
    os_code: Option<i32>,
}

impl Error {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: None, refusal: false, step: None, os_code: None }
    }

    /// A check was made, and the answer is no. Any other error means that nobody could tell.
    pub fn refusal(cause: impl Into<String>) -> Self {
        Self { refusal: true, ..Self::new(cause) }
    }

    /// For a failure that is no I/O error. `step` ends the sentence "could not ...".
    pub fn failed(step: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(cause.to_string()).during(step)
    }

    fn during(self, step: impl fmt::Display) -> Self {
        Self { step: Some(step.to_string()), ..self.within(format_args!("could not {step}")) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Sets the help, unless there is one that is closer to the cause.
    pub fn or_help(self, help: impl Into<String>) -> Self {
        Self { help: self.help.or_else(|| Some(help.into())), ..self }
    }

    /// Puts `prefix` and a colon before the cause.
    pub fn within(self, prefix: impl fmt::Display) -> Self {
        Self { cause: format!("{prefix}: {}", self.cause), ..self }
    }

    pub fn cause(&self) -> &str {
        &self.cause
    }

    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    pub fn is_refusal(&self) -> bool {
        self.refusal
    }

    /// What could not be done, if the error names it.
    pub fn step(&self) -> Option<&str> {
        self.step.as_deref()
    }

    /// The `errno` of the system call that failed, if one did.
    pub fn os_code(&self) -> Option<i32> {
        self.os_code
    }

    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.os_code.map(|code| io::Error::from_raw_os_error(code).kind())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let is_full =
            matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let help = "free some space, for example with `pinion discard --older-than 7d`";
        Self {
            help: is_full.then(|| help.into()),
            os_code: error.raw_os_error(),
            ..Self::new(error.to_string())
        }
    }
}

/// Makes an error of an enum that callers match on. It needs `fn explain(&self) -> Error`.
#[macro_export]
macro_rules! explained {
    ($kind:ty) => {
        impl From<$kind> for $crate::Error {
            fn from(error: $kind) -> Self {
                error.explain()
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.explain(), f)
            }
        }

        impl std::error::Error for $kind {}
    };
}

/// Names the step that an I/O error belongs to.
pub trait Context<T> {
    /// `step` ends the sentence "could not ...".
    fn context(self, step: impl fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, step: impl fmt::Display) -> Result<T, Error> {
        self.map_err(|error| Error::from(error.into()).during(step))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_follows_the_cause_on_a_line_of_its_own() {
        let error = Error::new("no plan").with_help("write one").or_help("ask").within("job a");
        assert_eq!(error.to_string(), "job a: no plan\nhelp: write one");
        assert_eq!(error.cause(), "job a: no plan");
    }

    #[test]
    fn a_full_disk_names_the_step_and_the_cure() {
        let error = Err::<(), _>(io::Error::from_raw_os_error(28)).context("save").unwrap_err();
        assert!(error.cause().starts_with("could not save: No space"));
        assert!(error.help().unwrap().contains("pinion discard"));
        assert_eq!(error.io_kind(), Some(io::ErrorKind::StorageFull));
    }
}
