//! Where a verifier finds the tree, and how its program can end.

/// Not the project's own path, to which links and editable installs in `outside` may lead.
pub const TREE: &str = "/run/pinion/tree";

pub enum Ending {
    Passed,
    Refused(i32),
    /// `cause` ends a sentence that starts with "it".
    Unable {
        cause: String,
        help: String,
    },
}

impl Ending {
    pub fn unable(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Unable { cause: cause.into(), help: help.into() }
    }
}
