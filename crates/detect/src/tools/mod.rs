//! What each tool keeps outside a project, one entry a tool. Lists are parted by white space.
//!
//! A place is one or more spellings parted by `|`, of which the first that is set counts:
//!
//! | Starts with | Is below |
//! |---|---|
//! | `~` | the home |
//! | `$NAME` | that variable's path; the variable is then passed on |
//! | `%cache`, `%config`, `%data`, `%state`, `%run` | that XDG base folder |
//! | `@key` | the path that one of the tool's `settings` gives that key |
//! | `.` | the tool's `home` |

mod browsers;
mod c;
mod general;
mod go;
mod jvm;
mod node;
mod python;
mod ruby;
mod rust;

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

pub struct Tool {
    pub name: &'static str,
    /// A project that has a file of one of these names uses the tool. One `*` may stand in a name.
    pub files: &'static str,
    /// So does one whose manifests or installed packages mention one of these.
    pub words: &'static str,
    /// With one of these on `PATH`, any project may.
    pub programs: &'static str,
    /// A project whose manifests mention this has chosen other places.
    pub unless: &'static str,
    /// The place that `.` stands for.
    pub home: &'static str,
    /// Places that it reads.
    pub outside: &'static str,
    /// Places that it writes too.
    pub cache: &'static str,
    /// Files, shown only while they hold no credential. A last part `*` is each file of a folder.
    pub settings: &'static str,
    /// Names that it looks for in the folders above a project.
    pub above: &'static str,
    /// Places that hold installations, which may be links or stand on a Python elsewhere.
    pub installations: &'static str,
    /// Passed on if set, and the paths in their values are shown. One `*` may stand in a name.
    pub variables: &'static str,
    /// `NAME=ending`: commands get that variable, set to the plan's cache that ends so. It is for a
    /// tool that would pass over a store on another mount.
    pub assigns: &'static str,
    /// Folders of packages alone, as `parent/name` with no leading dot. They hold no login, so a
    /// job's start need not search them.
    pub stores: &'static str,
}

impl Tool {
    /// The variables that can move its places.
    pub fn place_variables(&self) -> impl Iterator<Item = &'static str> {
        let places = [self.home, self.outside, self.cache, self.settings].into_iter();
        let rests = places.flat_map(|list| list.split('$').skip(1));
        rests.filter_map(|rest| rest.split([' ', '|', '/']).next())
    }
}

const NONE: Tool = Tool {
    name: "",
    files: "",
    words: "",
    programs: "",
    unless: "",
    home: "",
    outside: "",
    cache: "",
    settings: "",
    above: "",
    installations: "",
    variables: "",
    assigns: "",
    stores: "",
};

/// Each short name, its variable, and its default below the home.
pub const XDG: [(&str, &str, Option<&str>); 5] = [
    ("%cache", "XDG_CACHE_HOME", Some(".cache")),
    ("%config", "XDG_CONFIG_HOME", Some(".config")),
    ("%data", "XDG_DATA_HOME", Some(".local/share")),
    ("%state", "XDG_STATE_HOME", Some(".local/state")),
    ("%run", "XDG_RUNTIME_DIR", None),
];

pub fn all() -> impl Iterator<Item = &'static Tool> {
    let languages = [python::TOOLS, node::TOOLS, rust::TOOLS, go::TOOLS, jvm::TOOLS, ruby::TOOLS];
    languages.into_iter().chain([c::TOOLS, browsers::TOOLS, general::TOOLS]).flatten()
}

/// Whether `name` is in the list, where one `*` in an entry stands for anything.
pub fn among(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| match entry.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => entry == name,
    })
}

type Pairs = HashSet<(&'static [u8], &'static [u8])>;

/// Whether the folder `name`, in one called `parent`, holds only downloaded or built packages.
pub fn is_store(parent: &[u8], name: &[u8]) -> bool {
    static STORES: LazyLock<Pairs> = LazyLock::new(|| {
        let stores = all().flat_map(|tool| tool.stores.split_ascii_whitespace());
        let pairs = stores.filter_map(|store| store.split_once('/'));
        pairs.map(|(parent, name)| (parent.as_bytes(), name.as_bytes())).collect()
    });
    let stores: &HashSet<(&[u8], &[u8])> = &STORES;
    stores.contains(&(parent.strip_prefix(b".").unwrap_or(parent), name))
}

/// Whether a path ends as a tool's settings file does by default. Such a file may gain a credential
/// after a plan has listed it.
pub fn is_settings_file(path: &Path) -> bool {
    let is_it = |tool: &Tool, spelling: &str| {
        let fixed = spelling.split_once('/').filter(|(head, _)| !head.starts_with('$'));
        let Some((head, rest)) = fixed else { return false };
        let home = tool.home.rsplit_once('/').map_or("", |(_, name)| name);
        let ending = Path::new(if head == "." { home } else { "" }).join(rest);
        match ending.ends_with("*") {
            true => path.parent().zip(ending.parent()).is_some_and(|(it, end)| it.ends_with(end)),
            false => path.ends_with(ending),
        }
    };
    all().any(|tool| tool.settings.split([' ', '|']).any(|spelling| is_it(tool, spelling)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_well_formed() {
        let mut names = HashSet::new();
        for tool in all() {
            assert!(names.insert(tool.name), "{} has two entries", tool.name);
            let lists = [tool.home, tool.outside, tool.cache, tool.settings, tool.installations];
            for spelling in lists.join(" ").split([' ', '|']).filter(|it| !it.is_empty()) {
                let head = spelling.split('/').next().unwrap_or_default();
                let is_known = head.starts_with('$')
                    || head == "~"
                    || head == "." && !tool.home.is_empty() && !tool.home.contains("|.")
                    || head.starts_with('@') && !tool.settings.is_empty()
                    || XDG.iter().any(|(short, ..)| *short == head);
                assert!(is_known, "{}: {spelling}", tool.name);
            }
            assert!(tool.stores.split_whitespace().all(|it| it.matches('/').count() == 1));
        }
    }
}
