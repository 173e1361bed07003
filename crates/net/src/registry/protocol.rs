//! What is particular to one kind of registry. None of it does I/O.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use pinion_error::Error;
use url::Url;

/// A request in the shape of a protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read {
    /// A package's list of releases.
    Index(String),
    /// A file of one release.
    Release { package: String, version: String },
    /// A file that may be read if this package's index lists it.
    IfListed(String),
    /// Which release a name such as `latest` stands for.
    Query(String),
    /// The registry's own settings.
    Config,
    /// Something that holds no release, such as a checksum.
    Other,
}

/// Metadata as a registry sent it.
#[derive(Clone, Debug)]
pub struct Page {
    /// Where it came from, after redirects.
    pub url: Url,
    pub content_type: String,
    pub body: Vec<u8>,
}

/// Metadata as a client gets it.
#[derive(Debug)]
pub struct Offer {
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub version: String,
    pub published: Option<Timestamp>,
    /// Where the index says that it lies.
    pub file: Option<Url>,
}

/// Variables and files for a cell.
#[derive(Debug, Default)]
pub struct Settings {
    pub env: Vec<(&'static str, String)>,
    pub files: Vec<(&'static str, String)>,
}

pub trait Protocol: Send + Sync {
    /// What points this kind's tools at the `first` registry, and at `more` where they can be.
    fn settings(&self, first: &str, more: &[&str]) -> Settings;

    /// `path` is decoded, and relative to the registry's address.
    fn read(&self, path: &str) -> Option<Read>;

    /// For an address of another shape. `template` is from [`Self::config`].
    fn download(&self, _url: &Url, _template: &str) -> Option<Read> {
        None
    }

    /// The listed file that the one at `url` belongs to.
    fn listed_file<'a>(&self, url: &'a str) -> &'a str {
        url
    }

    fn index_path(&self, package: &str) -> String;

    /// The `Accept` header for an index, given the client's.
    fn accept(&self, _asked: &str, _needs_dates: bool) -> &'static str {
        "*/*"
    }

    fn releases(&self, index: &Page) -> Result<Vec<Release>, Error>;

    /// The index without the `withheld` releases, in a form that the client `asked` for.
    fn offer(&self, index: Page, withheld: &[Release], asked: &str) -> Result<Offer, Error>;

    /// Where the registry's settings lie, if it has any.
    fn config_path(&self) -> Option<&'static str> {
        None
    }

    /// The template of download addresses in those settings, and what a client gets of them.
    fn config(&self, _page: &Page) -> Result<(String, Offer), Error> {
        Err(damaged("this kind has no settings"))
    }

    /// Where a release is described, if the index has no dates.
    fn description_path(&self, _package: &str, _version: &str) -> Option<String> {
        None
    }

    /// The release in such a description, or in the answer to a [`Read::Query`].
    fn described(&self, _page: &Page) -> Option<Release> {
        None
    }

    /// A small package that nearly every registry of this kind has, to learn its download hosts from.
    fn common_package(&self) -> Option<&'static str> {
        None
    }

    fn is_lockfile(&self, name: &str) -> bool;

    /// The packages and versions that a lockfile names, spelled as in [`Read`] and [`Release`].
    fn locked(&self, name: &str, text: &str) -> Vec<(String, String)>;

    /// A write that tools try in passing, and whose refusal they ignore.
    fn is_routine(&self, _path: &str) -> bool {
        false
    }

    /// The `Authorization` header for a token, or for `USER:PASSWORD`.
    fn authorization(&self, token: &str) -> String {
        if token.contains(':') { basic(token) } else { format!("Bearer {token}") }
    }
}

pub(super) fn basic(login: &str) -> String {
    format!("Basic {}", STANDARD.encode(login))
}

/// Whether `text` is up to `longest` letters, digits and `marks`.
pub(super) fn is_word(text: &str, marks: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

pub(super) fn date(text: Option<&str>) -> Option<Timestamp> {
    text?.parse().ok()
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the registry's metadata cannot be read: {cause}"))
}

/// The names and versions in a TOML lockfile's tables.
pub(super) fn locked_in_toml(text: &str) -> Vec<(String, String)> {
    let document: toml::Table = text.parse().unwrap_or_default();
    let lists = ["package", "packages"].map(|key| document.get(key).and_then(|it| it.as_array()));
    let pair = |entry: &toml::Value| {
        Some((entry.get("name")?.as_str()?.to_owned(), entry.get("version")?.as_str()?.to_owned()))
    };
    lists.into_iter().flatten().flatten().filter_map(pair).collect()
}
