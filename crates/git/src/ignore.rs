//! Git's ignore rules, kept as text and parsed on first use.

use crate::repo::{Repo, respell};
use crate::text::read;
use crate::wildmatch::{self, Case};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// One ignore file.
pub struct RuleFile {
    /// It applies below this folder of the project.
    pub folder: ProjectPath,
    /// The path from the file's own folder to `folder`, for a file above the root.
    pub lead: ProjectPath,
    pub scope: Scope,
    pub text: Vec<u8>,
    /// A file lies in one repository, so it is only ever read with one [`Case`].
    rules: OnceLock<Vec<Rule>>,
}

/// The numbers are stored with a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Folder = 0,
    /// A repository starts here, so earlier files stop applying.
    Repo = 1,
    /// The same, with `core.ignoreCase`.
    RepoIgnoringCase = 2,
}

impl Scope {
    pub fn from_byte(byte: u8) -> Option<Self> {
        [Self::Folder, Self::Repo, Self::RepoIgnoringCase].into_iter().find(|&it| it as u8 == byte)
    }
}

/// Ignore files, the weakest first.
pub type Chain = Vec<Arc<RuleFile>>;

impl RuleFile {
    pub fn new(folder: ProjectPath, lead: ProjectPath, scope: Scope, text: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { folder, lead, scope, text, rules: OnceLock::new() })
    }

    /// The user's global file and the repository's `info/exclude`.
    pub fn of_repo(repo: &Repo, top: &Path, home: &Path) -> Arc<Self> {
        let settings = repo.settings(home);
        let global = top.join(settings.file("core.excludesfile", "ignore"));
        let texts = [global, repo.common_dir.join("info/exclude")]
            .map(|file| without_bom(&read(&file).unwrap_or_default()).to_vec());
        let folds = settings.is_on("core.ignorecase");
        let scope = if folds { Scope::RepoIgnoringCase } else { Scope::Repo };
        Self::new(repo.folder.clone(), repo.lead.clone(), scope, texts.join(&b'\n'))
    }

    fn verdict(&self, path: &ProjectPath, entry: Entry, case: Case) -> Option<bool> {
        let rules = self.rules.get_or_init(|| rules(&case.apply(&self.text)).collect());
        let spelled = respell(&self.lead, &self.folder, path);
        let (spelled, name) = (case.apply(&spelled), case.apply(path.name()));
        let matches = |rule: &&Rule| match &rule.parts[..] {
            _ if rule.folders_only && entry == Entry::File => false,
            [only] if !rule.anchored => wildmatch::name(only, &name),
            parts => wildmatch::path(parts, &spelled),
        };
        rules.iter().rfind(matches).map(|rule| !rule.negated)
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)
}

struct Rule {
    negated: bool,
    folders_only: bool,
    anchored: bool,
    parts: Vec<Vec<u8>>,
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
        Some(Self { negated, folders_only, anchored, parts: wildmatch::parts(line) })
    }
}

fn rules(text: &[u8]) -> impl DoubleEndedIterator<Item = Rule> {
    without_bom(text).split(|&byte| byte == b'\n').filter_map(Rule::parse)
}

/// Whether a `.gitignore` with this text excludes all of its folder, itself included, as that of a
/// virtual environment does.
pub fn excludes_own_folder(text: &[u8]) -> bool {
    let mut after_last_exception = rules(text).rev().take_while(|rule| !rule.negated);
    after_last_exception.any(|rule| {
        !rule.folders_only && matches!(&rule.parts.join(&b'/')[..], b"*" | b"**" | b"**/*")
    })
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
    let folds = chain.first().is_some_and(|file| file.scope == Scope::RepoIgnoringCase);
    let case = if folds { Case::Fold } else { Case::Sensitive };
    chain.iter().rev().find_map(|file| file.verdict(path, entry, case)).unwrap_or(false)
}

/// Whether `files`, sorted by folder, exclude `path` or a folder above it.
pub fn excludes(files: &[Arc<RuleFile>], path: &ProjectPath, entry: Entry) -> bool {
    let (mut chain, mut excluded, mut folder) = (Chain::new(), false, ProjectPath::root());
    let lineage = std::iter::successors(Some(path.clone()), ProjectPath::parent);
    for step in lineage.collect::<Vec<_>>().into_iter().rev().skip(1) {
        let first = files.partition_point(|file| file.folder < folder);
        for file in files.iter().skip(first).take_while(|file| file.folder == folder) {
            if file.scope != Scope::Folder {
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
