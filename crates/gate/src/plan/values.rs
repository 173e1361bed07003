//! The plan's values, each validated once as it is read.

use crate::ProjectPath;
use pinion_error::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;
use std::ops::Deref;
use std::path::{Path, PathBuf};

/// Declares a string that `$check` has accepted.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String", into = "String")]
        #[schemars(inline)]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                let check: fn(&str) -> Result<(), Error> = $check;
                check(&text).map(|()| Self(text))
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }
    };
}

checked_string!(
    /// An exact command line.
    CommandLine,
    |text| match text.trim().is_empty() || text.contains('\0') {
        true => Err(Error::new("this is not a command").with_help("write the exact line, like \"pytest -q\"")),
        false => Ok(()),
    }
);

checked_string!(
    /// A tool's name, as its client spells it.
    ToolName,
    |text| {
        let plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ':' | '/');
        (!text.is_empty() && text.chars().all(plain)).then_some(()).ok_or_else(||
            Error::new("this is not a tool's name").with_help("write the exact name, like \"WebSearch\"; there are no patterns"),
        )
    }
);

checked_string!(
    /// The name of an environment variable.
    EnvName,
    |text| {
        let name = text.starts_with(|c: char| !c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        name.then_some(()).ok_or_else(||
            Error::new("this is not a variable's name").with_help("write the exact name alone, like \"CI\"; the value comes from your environment"),
        )
    }
);

checked_string!(
    /// A folder of the project.
    Folder,
    |text| match text.contains('*') {
        true => Err(Error::new("a folder cannot hold a wildcard").with_help("write one folder, like \"web\"")),
        false => crate::PathPattern::try_from(text.to_owned()).map(drop),
    }
);

checked_string!(
    /// A path on this machine: absolute, or below `~`.
    HostPath,
    |text| {
        if !(text.starts_with('/') || text == "~" || text.starts_with("~/")) || text.contains('\0') {
            Err(Error::new("this path must be absolute or start with `~/`").with_help("write it like \"~/.cargo\""))
        } else if text.contains('*') || text.split('/').any(|part| part == "..") {
            Err(Error::new("this path cannot hold `*` or `..`").with_help("list each folder by its full path"))
        } else {
            Ok(())
        }
    }
);

impl Folder {
    pub fn path(&self) -> ProjectPath {
        ProjectPath::root().resolve(Path::new("/"), self.as_bytes()).unwrap_or_default()
    }
}

impl HostPath {
    pub fn expand(&self, home: &Path) -> PathBuf {
        let path = match self.strip_prefix('~') {
            Some(rest) => home.join(rest.trim_start_matches('/')),
            None => PathBuf::from(&self.0),
        };
        path.components().collect()
    }
}

/// A server on this machine: a loopback port, or the path of a Unix socket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Reach {
    Port(NonZeroU16),
    Socket(HostPath),
}

impl std::fmt::Display for Reach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Port(port) => write!(f, "{port}"),
            Self::Socket(path) => f.write_str(path),
        }
    }
}

/// The plan format's version. There is one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "i64", into = "i64")]
#[schemars(inline, extend("const" = 1))]
pub struct Version;

impl TryFrom<i64> for Version {
    type Error = Error;

    fn try_from(number: i64) -> Result<Self, Self::Error> {
        (number == 1).then_some(Self).ok_or_else(|| {
            Error::new("this Pinion reads plans of version 1 only")
                .with_help("write `version = 1`, or install a newer Pinion")
        })
    }
}

impl From<Version> for i64 {
    fn from(_: Version) -> Self {
        1
    }
}

/// A limit: at least 1, and small enough that no sum or unit change overflows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "i64", into = "i64")]
#[schemars(inline, extend("minimum" = 1, "maximum" = u32::MAX))]
pub struct Bound(pub(crate) u32);

impl Bound {
    pub fn get(self) -> u64 {
        self.0.into()
    }
}

impl TryFrom<i64> for Bound {
    type Error = Error;

    fn try_from(number: i64) -> Result<Self, Self::Error> {
        u32::try_from(number).ok().filter(|&number| number > 0).map(Self).ok_or_else(|| {
            Error::new("a limit is a whole number from 1 to 4294967295")
                .with_help("leave the key out to get the default")
        })
    }
}

/// A number of processor cores, kept in thousandths.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(inline, extend("minimum" = 0.01, "maximum" = 4096))]
pub struct Cores(u32);

impl Cores {
    pub fn thousandths(self) -> u64 {
        self.0.into()
    }
}

impl TryFrom<f64> for Cores {
    type Error = Error;

    fn try_from(cores: f64) -> Result<Self, Self::Error> {
        (0.01..=4096.0).contains(&cores).then(|| Self((cores * 1000.0).round() as u32)).ok_or_else(
            || {
                Error::new("a number of cores is from 0.01 to 4096")
                    .with_help("write it like `cpus = 1.5`")
            },
        )
    }
}

impl From<Cores> for f64 {
    fn from(cores: Cores) -> Self {
        f64::from(cores.0) / 1000.0
    }
}

impl From<Bound> for i64 {
    fn from(bound: Bound) -> Self {
        bound.0.into()
    }
}
