//! Paths within the project, and the plan's patterns for them.

use pinion_error::Error;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A path below the project's root, with no `.`, `..` or empty part. The root itself is empty.
/// It is bytes, as Linux names are.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProjectPath(Vec<u8>);

impl ProjectPath {
    pub fn root() -> Self {
        Self::default()
    }

    /// Accepts only a path that is already in normal form.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Option<Self> {
        let bytes = bytes.into();
        let normal = |part: &[u8]| !matches!(part, b"" | b"." | b"..") && !part.contains(&0);
        (bytes.is_empty() || bytes.split(|&b| b == b'/').all(normal)).then_some(Self(bytes))
    }

    /// Reads `path`, relative to this folder or absolute, by its text alone.
    /// `None` if it ends outside `root`.
    pub fn resolve(&self, root: &Path, path: &[u8]) -> Option<Self> {
        let root: Vec<&[u8]> = split(root.as_os_str().as_bytes()).collect();
        let mut parts = Vec::new();
        if !path.starts_with(b"/") {
            parts.extend(root.iter().copied().chain(self.parts()));
        }
        for part in split(path) {
            match part {
                b"." => {}
                b".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        Self::new(parts.strip_prefix(root.as_slice())?.join(&b'/'))
    }

    /// `None` unless `name` is a relative path in normal form.
    pub fn join(&self, name: &[u8]) -> Option<Self> {
        let name = Self::new(name)?;
        Some(match (self.is_root(), name.is_root()) {
            (true, _) => name,
            (_, true) => self.clone(),
            _ => Self([&self.0[..], b"/", &name.0].concat()),
        })
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parent(&self) -> Option<Self> {
        let end = self.0.iter().rposition(|&b| b == b'/').unwrap_or(0);
        (!self.is_root()).then(|| Self(self.0[..end].to_vec()))
    }

    /// The last part; empty for the root.
    pub fn name(&self) -> &[u8] {
        self.parts().next_back().unwrap_or_default()
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        split(&self.0)
    }

    /// Whether this is `folder` or lies below it.
    pub fn starts_with(&self, folder: &Self) -> bool {
        folder.is_root() || matches!(self.0.strip_prefix(&folder.0[..]), Some([] | [b'/', ..]))
    }

    /// Whether this is at or under a `.git`. Case is ignored, as some file systems ignore it.
    pub fn in_git(&self) -> bool {
        self.parts().any(|part| part.eq_ignore_ascii_case(b".git"))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// For system calls relative to the root, which is `.` here.
    pub fn as_path(&self) -> &Path {
        if self.is_root() { Path::new(".") } else { Path::new(OsStr::from_bytes(&self.0)) }
    }
}

/// Escaped, so that it is safe to print.
impl fmt::Display for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::text::escape_bytes(self.as_path().as_os_str().as_bytes()))
    }
}

fn split(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&b| b == b'/').filter(|part| !part.is_empty())
}

/// A folder, file or glob (`*`, `**`), anchored at the project's root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct PathPattern(String);

impl PathPattern {
    /// Whether the pattern matches `path` or a folder above it.
    pub fn covers(&self, path: &ProjectPath) -> bool {
        let parts: Vec<&[u8]> = path.parts().collect();
        let pattern: Vec<&[u8]> = self.parts().chain([&b"**"[..]]).collect();
        wildcard(&pattern, &parts, |p| *p == b"**", |p, name| glob(p, name))
    }

    /// Whether the pattern spells this very path, with no wildcard.
    pub fn names(&self, path: &ProjectPath) -> bool {
        !self.0.contains('*') && self.parts().eq(path.parts())
    }

    /// The folder or file before the first wildcard.
    pub fn fixed_prefix(&self) -> ProjectPath {
        let fixed: Vec<&[u8]> = self.parts().take_while(|part| !part.contains(&b'*')).collect();
        ProjectPath(fixed.join(&b'/'))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> impl Iterator<Item = &[u8]> {
        split(self.0.as_bytes()).filter(|part| *part != b".")
    }
}

impl TryFrom<String> for PathPattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() || text.contains('\0') {
            Err(Error::new("this is not a path").with_help("write \".\" for the whole project"))
        } else if text.starts_with('/') || text == "~" || text.starts_with("~/") {
            Err(Error::new("this path must be relative to the project's root")
                .with_help("write it like \"src\""))
        } else if text.split('/').any(|part| part == "..") {
            Err(Error::new("`..` cannot stand in this path")
                .with_help("write it from the project's root"))
        } else if text.contains('\\') {
            Err(Error::new("a backslash does not separate folders here")
                .with_help("write it with `/`"))
        } else {
            Ok(Self(text))
        }
    }
}

impl From<PathPattern> for String {
    fn from(pattern: PathPattern) -> Self {
        pattern.0
    }
}

/// Matches one name against a pattern with `*`.
pub fn glob(pattern: &[u8], name: &[u8]) -> bool {
    wildcard(pattern, name, |&p| p == b'*', |p, b| p == b)
}

/// Wildcard matching that backtracks only to the last star, so it never takes exponential time.
fn wildcard<T>(
    pattern: &[T],
    items: &[T],
    is_star: impl Fn(&T) -> bool,
    same: impl Fn(&T, &T) -> bool,
) -> bool {
    let (mut p, mut i, mut retry) = (0, 0, None);
    while let Some(item) = items.get(i) {
        match (pattern.get(p), retry) {
            (Some(star), _) if is_star(star) => {
                p += 1;
                retry = Some((p, i + 1));
            }
            (Some(one), _) if same(one, item) => (p, i) = (p + 1, i + 1),
            (_, Some((after_star, next))) => {
                (p, i) = (after_star, next);
                retry = Some((after_star, next + 1));
            }
            _ => return false,
        }
    }
    pattern.iter().skip(p).all(is_star)
}
