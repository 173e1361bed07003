//! Where the places that the table of tools spells are on this machine.

use crate::Project;
use crate::files::{children, read};
use crate::policy::is_broad;
use crate::tools::{Tool, XDG};
use crate::variables::Variables;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Place {
    pub path: PathBuf,
    /// The variable without which a tool would look elsewhere.
    pub variable: Option<&'static str>,
}

/// A tool with its places, which need not exist.
pub struct Located {
    pub tool: &'static Tool,
    pub home: Option<Place>,
    pub outside: Vec<Place>,
    pub cache: Vec<Place>,
    pub settings: Vec<Place>,
    pub installations: Vec<Place>,
}

struct Locator<'a> {
    user_home: &'a Path,
    variables: &'a Variables,
    tool: &'static Tool,
    /// The text of the tool's settings.
    settings: String,
}

impl Located {
    pub fn new(tool: &'static Tool, user_home: &Path, variables: &Variables) -> Self {
        let mut locator = Locator { user_home, variables, tool, settings: String::new() };
        let settings: Vec<_> = locator.all(tool.settings).into_iter().flat_map(each_file).collect();
        if [tool.home, tool.outside, tool.cache].iter().any(|list| list.contains('@')) {
            locator.settings = settings.iter().map(|file| read(&file.path) + "\n").collect();
        }
        Self {
            tool,
            home: locator.one(tool.home),
            outside: locator.all(tool.outside),
            cache: locator.all(tool.cache),
            installations: locator.all(tool.installations),
            settings,
        }
    }

    pub fn holds(&self, project: &Project, path: &Path) -> bool {
        let mut places = self.outside.iter().chain(&self.cache).map(|place| &place.path);
        places.any(|place| path.starts_with(place) && !is_broad(project, place))
    }
}

fn each_file(place: Place) -> Vec<Place> {
    match place.path.parent().filter(|_| place.path.ends_with("*")) {
        Some(folder) => children(folder).map(|it| Place { path: it.path(), ..place }).collect(),
        None => vec![place],
    }
}

impl Locator<'_> {
    fn all(&self, list: &'static str) -> Vec<Place> {
        list.split_ascii_whitespace().filter_map(|place| self.one(place)).collect()
    }

    fn one(&self, place: &'static str) -> Option<Place> {
        place.split('|').find_map(|spelling| {
            let (head, rest) = spelling.split_once('/').unwrap_or((spelling, ""));
            let Place { path, variable } = self.head(head)?;
            Some(Place { path: path.join(rest).components().collect(), variable })
        })
    }

    fn head(&self, head: &'static str) -> Option<Place> {
        let fixed = |path| Place { path, variable: None };
        let named = |name: &'static str| {
            let path = self.variables.paths(name).into_iter().next()?;
            Some(Place { path, variable: Some(name) })
        };
        match head.split_at_checked(1)? {
            ("~", _) => Some(fixed(self.user_home.into())),
            (".", _) => self.one(self.tool.home),
            ("$", name) => named(name),
            ("@", key) => self.setting(key).map(fixed),
            _ => match XDG.into_iter().find(|(short, ..)| *short == head)? {
                (_, name, Some(usual)) => named(name).or(Some(fixed(self.user_home.join(usual)))),
                // A job has no such folder, and tools would try to write there.
                (_, name, None) => named(name).map(|place| fixed(place.path)),
            },
        }
    }

    /// The path in `key = value`, `key: value`, `key "value"` or `<key>value</key>`.
    fn setting(&self, key: &str) -> Option<PathBuf> {
        self.settings.lines().find_map(|line| {
            let is_start = |at: usize| line[..at].trim().is_empty() || line[..at].ends_with('<');
            let (at, _) = line.match_indices(key).find(|(at, _)| is_start(*at))?;
            let rest = line[at + key.len()..].strip_prefix([' ', '=', ':', '>'])?;
            let value = rest.trim_start_matches([' ', '=', '"', '\'']);
            let value = value.split(['"', '\'', '<']).next()?.trim();
            crate::mentions::absolute(value, self.user_home)
        })
    }
}
