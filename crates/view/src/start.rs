//! What is fixed when a job starts, besides the project's entries.

use crate::codec::{Reader, Writer};
use crate::shared::Layer;
use crate::shared::git::{self, GitState};
use crate::tree::{Layout, Source, Tree};
use pinion_gate::ProjectPath;
use pinion_git::Repo;
use pinion_git::ignore::{Chain, RuleFile, Scope};
use std::path::{Component, Path, PathBuf};

pub const MASK: &str = "mask";

pub struct Start {
    pub layout: Layout,
    pub time: i64,
    pub home: PathBuf,
    /// Git folders outside the root.
    pub outer: Vec<PathBuf>,
    pub repos: Vec<Repo>,
    pub rules: Chain,
    pub hidden: Vec<ProjectPath>,
    pub revealed: Vec<ProjectPath>,
    /// A job of the first release has none.
    pub base: Option<SharedBase>,
}

/// The shared layers that a job stands on, by name.
#[derive(Clone)]
pub struct SharedBase {
    /// Their folder, relative to the job's, so that the state folder can move.
    pub family: PathBuf,
    /// The topmost first.
    pub files: Vec<String>,
    pub git: Option<String>,
    pub git_state: GitState,
}

impl SharedBase {
    fn layer(&self, job_dir: &Path, name: &str) -> Layer {
        let mut dir = job_dir.to_owned();
        for part in self.family.components() {
            if part == Component::ParentDir {
                dir.pop();
            } else {
                dir.push(part);
            }
        }
        Layer(dir.join(name))
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let name = |from: &mut Reader| String::from_utf8(from.bytes()?.into()).ok();
        Some(Self {
            family: from.host_path()?,
            files: from.list(name)?,
            git: from.list(name)?.pop(),
            git_state: GitState::read(from)?,
        })
    }
}

/// The name in the job's folder of something that each tree has.
pub fn stored_name(tree: usize, name: &str) -> String {
    if tree == 0 { name.into() } else { format!("git{tree}-{name}") }
}

impl Start {
    /// The topmost first.
    pub fn file_layers(&self, job_dir: &Path) -> Vec<Layer> {
        let of = |base: &SharedBase| base.files.iter().map(|it| base.layer(job_dir, it)).collect();
        self.base.as_ref().map(of).unwrap_or_default()
    }

    pub fn git_layer(&self, job_dir: &Path) -> Option<Layer> {
        let base = self.base.as_ref()?;
        Some(base.layer(job_dir, base.git.as_ref()?))
    }

    pub fn layers(&self, job_dir: &Path) -> impl Iterator<Item = Layer> + use<> {
        self.file_layers(job_dir).into_iter().chain(self.git_layer(job_dir))
    }

    /// Where the trees are: the project, and then the git folders outside its root.
    pub fn places<'a>(&'a self, root: &'a Path) -> Vec<&'a Path> {
        [root].into_iter().chain(self.outer.iter().map(PathBuf::as_path)).collect()
    }

    pub fn trees(&self, root: &Path, job_dir: &Path) -> Vec<Tree> {
        let git_layer = self.git_layer(job_dir);
        let tree = |(number, at): (usize, &Path)| {
            let stored = |name| job_dir.join(stored_name(number, name));
            let git = git_layer.as_ref().map(|layer| git::tree(layer, number));
            let lower = match git.clone() {
                Some(git) if number > 0 => vec![git],
                git => {
                    let files = self.file_layers(job_dir).into_iter().filter(|_| number == 0);
                    let base = git.into_iter().chain(files.map(|layer| layer.tree()));
                    [stored(MASK)].into_iter().chain(base).chain([at.into()]).collect()
                }
            };
            let source = match self.layout {
                Layout::Copy => Source::Copy { tree: stored("tree") },
                Layout::Overlay => Source::Overlay { lower, upper: stored("upper") },
            };
            let base = self.base.iter().filter(|_| number == 0);
            let objects = base.flat_map(|base| &base.git_state.objects).cloned().collect();
            Tree { at: at.into(), source, git_base: git.unwrap_or_else(|| at.into()), objects }
        };
        self.places(root).into_iter().enumerate().map(tree).collect()
    }

    pub fn write(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.byte((self.layout == Layout::Copy).into());
        out.time(self.time);
        out.host_path(&self.home);
        out.list(&self.outer, |out, path| out.host_path(path));
        out.list(&self.repos, |out, repo| {
            out.bytes(repo.folder.as_bytes());
            out.bytes(repo.lead.as_bytes());
            out.host_path(&repo.git_dir);
            out.host_path(&repo.common_dir);
        });
        out.list(&self.rules, |out, file| {
            out.bytes(file.folder.as_bytes());
            out.bytes(file.lead.as_bytes());
            out.byte(file.scope as u8);
            out.bytes(&file.text);
        });
        out.list(&self.hidden, |out, path| out.bytes(path.as_bytes()));
        out.list(&self.revealed, |out, path| out.bytes(path.as_bytes()));
        if let Some(base) = &self.base {
            out.host_path(&base.family);
            out.list(&base.files, |out, name| out.bytes(name.as_bytes()));
            out.list(base.git.as_slice(), |out, name| out.bytes(name.as_bytes()));
            base.git_state.write(&mut out);
        }
        out.0
    }

    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut from = Reader(bytes);
        Some(Self {
            layout: if from.byte()? == 0 { Layout::Overlay } else { Layout::Copy },
            time: from.time()?,
            home: from.host_path()?,
            outer: from.list(Reader::host_path)?,
            repos: from.list(|from| {
                let (folder, lead) = (from.path()?, from.path()?);
                Some(Repo {
                    folder,
                    lead,
                    git_dir: from.host_path()?,
                    common_dir: from.host_path()?,
                })
            })?,
            rules: from.list(|from| {
                Some(RuleFile::new(
                    from.path()?,
                    from.path()?,
                    Scope::from_byte(from.byte()?)?,
                    from.bytes()?.into(),
                ))
            })?,
            hidden: from.list(Reader::path)?,
            revealed: from.list(Reader::path)?,
            base: if from.0.is_empty() { None } else { Some(SharedBase::read(&mut from)?) },
        })
    }
}
