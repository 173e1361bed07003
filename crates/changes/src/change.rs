//! One entry of a diff.

use crate::node::{Delta, is_leaf};
use crate::sensitive::BUILD_SCRIPT;
use pinion_gate::ProjectPath;
use serde::{Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    #[serde(serialize_with = "as_text")]
    pub path: ProjectPath,
    pub kind: Kind,
    pub class: Class,
    /// Whether it keeps `apply` from landing anything, by its class or as a conflict.
    pub held: bool,
    /// Whether the person changed this path too.
    pub conflict: bool,
    /// The reason for its class, for a person.
    pub why: &'static str,
    /// The path that this content had before the job moved it. That path has an entry too.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text_if_any")]
    pub moved_from: Option<ProjectPath>,
    /// The calls that changed the path, as far as checkpoints tell.
    pub calls: Vec<u64>,
    /// For a conflict, whether the two edits can be merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<Mergeable>,
    /// Where the merged text lands, if it does in place of the job's. Another path follows a move.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text_if_any")]
    pub merged_into: Option<ProjectPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mergeable {
    Clean,
    Overlap,
}

/// The reason of an ordinary change.
pub(crate) const INSIDE_WRITE: &str = "inside files.write";
pub(crate) const MARKED: &str = "it still has conflict markers from `pinion sync`";

impl Change {
    pub(crate) fn new(
        path: &ProjectPath,
        kind: Kind,
        class: Class,
        held: bool,
        why: &'static str,
    ) -> Self {
        let (moved_from, merge, merged_into, calls) = Default::default();
        let path = path.clone();
        Self {
            path,
            kind,
            class,
            held,
            conflict: false,
            why,
            moved_from,
            merge,
            merged_into,
            calls,
        }
    }

    /// Whether it is a conflict that would merge, but has not been asked to.
    pub fn awaits_merge(&self) -> bool {
        self.merge == Some(Mergeable::Clean) && self.merged_into.is_none()
    }

    /// Whether it lands unasked, and runs when the person builds or tests.
    pub fn is_build_script(&self) -> bool {
        self.why == BUILD_SCRIPT
    }

    /// Whether it is held for the conflict markers that `sync` left in it.
    pub fn has_markers(&self) -> bool {
        self.why == MARKED
    }

    /// Its reason, unless that is the ordinary one.
    pub fn remark(&self) -> Option<&'static str> {
        (self.why != INSIDE_WRITE).then_some(self.why)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Added,
    Modified,
    Deleted,
}

/// The first class that fits a change wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Scratch,
    Sensitive,
    Deletion,
    Unexpected,
    Expected,
}

impl Kind {
    /// Where a file and a folder swap places, the entry is about the file.
    pub(crate) fn of(delta: &Delta) -> Self {
        let there = |node| if delta.only_folders() { Option::is_some(node) } else { is_leaf(node) };
        match (there(&delta.old), there(&delta.new)) {
            (false, _) => Self::Added,
            (true, true) => Self::Modified,
            (true, false) => Self::Deleted,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        }
    }
}

impl Class {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Scratch => "scratch",
            Self::Sensitive => "sensitive",
            Self::Deletion => "deletion",
            Self::Unexpected => "unexpected",
            Self::Expected => "expected",
        }
    }
}

/// JSON has no way to hold a name that is not UTF-8, so such a name is given as it is printed.
fn as_text<S: Serializer>(path: &ProjectPath, serializer: S) -> Result<S::Ok, S::Error> {
    match str::from_utf8(path.as_bytes()) {
        Ok(text) => serializer.serialize_str(text),
        Err(_) => serializer.collect_str(path),
    }
}

fn as_text_if_any<S: Serializer>(path: &Option<ProjectPath>, out: S) -> Result<S::Ok, S::Error> {
    match path {
        Some(path) => as_text(path, out),
        None => out.serialize_none(),
    }
}
