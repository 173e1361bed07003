//! Git's ignore rules, kept as text and parsed on first use.

use crate::repo::{Repo, read, respell};
use crate::{config, wildmatch};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// One ignore file.
pub struct RuleFile {
    /// It applies below this folder of the project.
    pub folder: ProjectPath,
    /// The path from the file's own folder to `folder`, for a file above the root.
    pub lead: ProjectPath,
    /// A repository starts here, so earlier files stop applying.
    pub starts_repo: bool,
    pub text: Vec<u8>,
    rules: OnceLock<Vec<Rule>>,
}

/// Ignore files, the weakest first.
pub type Chain = Vec<Arc<RuleFile>>;

struct Rule {
    negated: bool,
    folders_only: bool,
    anchored: bool,
    parts: Vec<Vec<u8>>,
}

impl RuleFile {
    pub fn new(
        folder: ProjectPath,
        lead: ProjectPath,
        starts_repo: bool,
        text: Vec<u8>,
    ) -> Arc<Self> {
        Arc::new(Self { folder, lead, starts_repo, text, rules: OnceLock::new() })
    }

    /// The user's global file and the repository's `info/exclude`.
    pub fn of_repo(repo: &Repo, top: &Path, home: &Path) -> Arc<Self> {
        let xdg = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let xdg = xdg.filter(|path| path.is_absolute()).unwrap_or_else(|| home.join(".config"));
        let configs =
            [repo.common_dir.join("config"), home.join(".gitconfig"), xdg.join("git/config")];
        let named = configs.iter().find_map(|file| config::excludes_file(file, home, 0));
        let global = named.map_or_else(|| xdg.join("git/ignore"), |path| top.join(path));
        let texts = [global, repo.common_dir.join("info/exclude")]
            .map(|file| without_bom(&read(&file).unwrap_or_default()).to_vec());
        Self::new(repo.folder.clone(), repo.lead.clone(), true, texts.join(&b'\n'))
    }

    fn verdict(&self, path: &ProjectPath, entry: Entry) -> Option<bool> {
        let lines = || without_bom(&self.text).split(|&b| b == b'\n');
        let rules = self.rules.get_or_init(|| lines().filter_map(Rule::parse).collect());
        let (spelled, name) = (respell(&self.lead, &self.folder, path), path.name());
        let matches = |rule: &&Rule| match &rule.parts[..] {
            _ if rule.folders_only && entry == Entry::File => false,
            [only] if !rule.anchored => wildmatch::name(only, name),
            parts => wildmatch::path(parts, &spelled),
        };
        rules.iter().rfind(matches).map(|rule| !rule.negated)
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)
}

impl Rule {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut line = line.strip_suffix(b"\r").unwrap_or(line);
        while let Some(shorter) = line.strip_suffix(b" ").filter(|rest| !rest.ends_with(b"\\")) {
            line = shorter;
        }
        if line.is_empty() || line.starts_with(b"#") {
            return None;
        }
        let negated = line.starts_with(b"!");
        line = line.strip_prefix(b"!").unwrap_or(line);
        let folders_only = line.ends_with(b"/");
        line = line.strip_suffix(b"/").unwrap_or(line);
        let anchored = line.contains(&b'/');
        line = line.strip_prefix(b"/").unwrap_or(line);
        let parts = line.split(|&b| b == b'/').map(<[u8]>::to_vec).collect();
        Some(Self { negated, folders_only, anchored, parts })
    }
}

/// Few projects list all of these, as most ignore themselves with a file that the job would write.
pub fn in_cache(path: &ProjectPath, entry: Entry) -> bool {
    const CACHES: [&[u8]; 5] =
        [b"__pycache__", b".pytest_cache", b".mypy_cache", b".ruff_cache", b".hypothesis"];
    let folders = path.parts().count().saturating_sub(usize::from(entry == Entry::File));
    path.parts().take(folders).any(|name| CACHES.contains(&name))
}

/// Whether `chain`, all of which applies to `path`, excludes that very path.
pub fn matches(chain: &[Arc<RuleFile>], path: &ProjectPath, entry: Entry) -> bool {
    chain.iter().rev().find_map(|file| file.verdict(path, entry)).unwrap_or(false)
}

/// Whether `files`, sorted by folder, exclude `path` or a folder above it.
pub fn excludes(files: &[Arc<RuleFile>], path: &ProjectPath, entry: Entry) -> bool {
    let (mut chain, mut excluded, mut folder) = (Chain::new(), false, ProjectPath::root());
    let lineage = std::iter::successors(Some(path.clone()), ProjectPath::parent);
    for step in lineage.collect::<Vec<_>>().into_iter().rev().skip(1) {
        let first = files.partition_point(|file| file.folder < folder);
        for file in files.iter().skip(first).take_while(|file| file.folder == folder) {
            if file.starts_repo {
                (chain, excluded) = (Chain::new(), false);
            }
            chain.push(file.clone());
        }
        let entry = if step == *path { entry } else { Entry::Folder };
        excluded = excluded || matches(&chain, &step, entry);
        folder = step;
    }
    excluded
}
