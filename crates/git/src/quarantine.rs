//! A repository of Pinion's own, in which a job's objects are checked and worked on.
//!
//! It borrows the person's objects. Git runs on it with no file of settings but the one written
//! here, so neither the job nor the project can make it start a program.

use crate::id::{Hash, ObjectId};
use crate::lfs::LfsPointer;
use crate::objects::{Commit, Objects, kept_folder, object_folders};
use crate::repo::Repo;
use crate::update::install;
use pinion_error::{Context, Error};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const MAX_COMMITS: usize = 10_000;
const SETTINGS: &str = "[core]\nbare = true\ncommitGraph = false\nmultiPackIndex = false\n\
    fsync = none\n[pack]\nuseBitmaps = false\n[merge]\ndirectoryRenames = false\n";
const NOBODY: &[u8] = b"Pinion <pinion@localhost> 1 +0000";

/// Runs the system's git, which this crate cannot confine.
pub trait Git {
    /// Its exit code, and what it said about errors.
    fn run(
        &self,
        git_dir: &Path,
        args: &[&str],
        input: &File,
        output: &File,
    ) -> Result<(i32, String), Error>;
}

pub struct Quarantine {
    git: Rc<dyn Git>,
    repo: Repo,
    folder: PathBuf,
    borrowed: Vec<PathBuf>,
    pub objects: Objects,
}

pub enum Merged {
    Tree(ObjectId),
    /// The first path that could not be merged.
    Conflict(Vec<u8>),
}

/// The folders of the person's objects. `kept` holds what their `git gc` may have removed.
pub fn borrowed_objects(repo: &Repo, kept: Option<&Path>) -> Vec<PathBuf> {
    let live = object_folders(&repo.common_dir);
    let kept = live.iter().filter_map(|it| Some(kept_folder(kept?, it))).filter(|it| it.is_dir());
    [live.clone(), kept.collect()].concat()
}

/// Git's input for all that `wanted` reach and `had` do not.
fn range(wanted: &[ObjectId], had: &[ObjectId]) -> Vec<u8> {
    let had = had.iter().map(|id| format!("^{id}\n"));
    wanted.iter().map(|id| format!("{id}\n")).chain(had).collect::<String>().into()
}

fn ids(lines: &[u8]) -> Vec<ObjectId> {
    lines.split(|&byte| byte == b'\n').filter_map(ObjectId::from_hex).collect()
}

impl Quarantine {
    /// `folder` is new, and the caller removes it.
    pub fn new(
        git: Rc<dyn Git>,
        folder: PathBuf,
        repo: &Repo,
        borrowed: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        make_repository(&folder, repo, &borrowed)?;
        let objects = Objects::open(folder.join("objects"), &borrowed, repo.hash());
        Ok(Self { git, repo: repo.clone(), folder, borrowed, objects })
    }

    /// For the caller's own files too.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Copies the objects of `head` that `had` lack out of the hostile folder `from`. Git computes
    /// each one's name afresh, and checks it as `git fsck --strict` does.
    pub fn import(
        &mut self,
        from: &Path,
        head: ObjectId,
        had: &[ObjectId],
        max_bytes: u64,
    ) -> Result<(), Error> {
        let source = self.source(from)?;
        let wanted = range(&[head], had);
        let pack = self.pack(&source, &wanted)?;
        self.check_pack(&pack, &[])?;
        self.objects = Objects::open(self.folder.join("objects"), &self.borrowed, self.repo.hash());

        if ids(&self.ask(&["rev-parse", "--verify", &format!("{head}^{{commit}}")], b"")?) != [head]
        {
            return Err(Error::refusal("the job's HEAD is not a commit"));
        }
        let all = self.ask(&["rev-list", "--objects", "--no-object-names", "--stdin"], &wanted)?;
        let sizes = self.ask(&["cat-file", "--batch-check=%(objectsize)"], &all)?;
        let sizes = String::from_utf8_lossy(&sizes);
        let sizes = sizes.lines().map(|size| size.parse().unwrap_or(u64::MAX));
        if sizes.fold(0, u64::saturating_add) > max_bytes {
            return Err(Error::refusal("the job's commits hold more than limits.disk_mb")
                .with_help("take the large files out of them in the job"));
        }
        Ok(())
    }

    /// The commits that `tips` have and `had` lack, with the objects of the hostile folder `from`.
    /// Nothing is copied or checked.
    pub fn commits_in(
        &self,
        from: &Path,
        tips: &[ObjectId],
        had: &[ObjectId],
    ) -> Result<BTreeSet<ObjectId>, Error> {
        let (source, input) = (self.source(from)?, self.input(&range(tips, had))?);
        let args = ["rev-list", "--ignore-missing", "--stdin"];
        succeeded(&args, self.run(&source, &args, &input, "output")?)?;
        Ok(ids(&self.output()?).into_iter().collect())
    }

    /// The commits that `head` has and `had` lack, each after its parents.
    pub fn commits(&self, head: ObjectId, had: &[ObjectId]) -> Result<Vec<ObjectId>, Error> {
        let most = format!("--max-count={}", MAX_COMMITS + 1);
        let args = ["rev-list", "--topo-order", "--reverse", &most, "--stdin"];
        let commits = ids(&self.ask(&args, &range(&[head], had))?);
        if commits.len() > MAX_COMMITS {
            return Err(Error::refusal(format!("the job has over {MAX_COMMITS} commits"))
                .with_help("take them with `pinion diff --bundle FILE`"));
        }
        Ok(commits)
    }

    pub fn is_ancestor(&self, earlier: ObjectId, later: ObjectId) -> Result<bool, Error> {
        let beyond = || self.ask(&["rev-list", "-1", "--stdin"], &range(&[earlier], &[later]));
        Ok(earlier == later || beyond()?.is_empty())
    }

    /// Merges three trees.
    pub fn merge(&self, base: ObjectId, ours: ObjectId, theirs: ObjectId) -> Result<Merged, Error> {
        if base == ours || base == theirs || ours == theirs {
            return Ok(Merged::Tree(if base == ours { theirs } else { ours }));
        }
        // Before version 2.40, git takes a base only from commits.
        let commit = |tree, parents| {
            self.objects.write("commit", &Commit::new(tree, parents, NOBODY, b"").to_bytes(None))
        };
        let base = commit(base, Vec::new())?;
        let (ours, theirs) = (commit(ours, vec![base])?, commit(theirs, vec![base])?);
        let (ours, theirs) = (ours.to_string(), theirs.to_string());
        let args = ["merge-tree", "--write-tree", "--name-only", "-z", &ours, &theirs];
        let (code, said) = self.run(&self.folder, &args, &self.input(b"")?, "output")?;
        let output = self.output()?;
        let mut fields = output.split(|&byte| byte == 0);
        match (code, fields.next().and_then(ObjectId::from_hex)) {
            (0, Some(tree)) => Ok(Merged::Tree(tree)),
            (1, Some(_)) => Ok(Merged::Conflict(fields.next().unwrap_or_default().into())),
            _ => Err(Error::failed("merge with git", said.lines().next().unwrap_or_default())
                .with_help("replaying commits needs git 2.38 or later")),
        }
    }

    /// Writes a blob of any size to a file.
    pub fn write_blob(&self, id: ObjectId, to: &File) -> Result<(), Error> {
        let args = ["cat-file", "blob", &id.to_string()];
        succeeded(&args, self.git.run(&self.folder, &args, &self.input(b"")?, to)?)
    }

    /// Packs and checks what `wanted` have and `had` lack. Gives the objects that are in the pack.
    pub fn seal(&self, wanted: &[ObjectId], had: &[ObjectId]) -> Result<BTreeSet<ObjectId>, Error> {
        let wanted = range(wanted, had);
        let all =
            ids(&self.ask(&["rev-list", "--objects", "--no-object-names", "--stdin"], &wanted)?);
        if !all.is_empty() {
            self.check_pack(&self.pack(&self.folder, &wanted)?, &["sealed.pack"])?;
        }
        Ok(all.into_iter().collect())
    }

    /// Copies the sealed pack, and the content of `pointers`, to the person's repository.
    pub fn release(&self, pointers: &[&LfsPointer]) -> Result<(), Error> {
        let common = &self.repo.common_dir;
        for path in pointers.iter().map(|it| it.path()) {
            install(&self.folder.join(&path), &common.join(&path))?;
        }
        let Ok(index) = fs::read(self.folder.join("sealed.idx")) else { return Ok(()) };
        // An index ends with the checksum of its pack, which names both, and then its own.
        let name = index.rchunks(self.repo.hash().length()).nth(1).unwrap_or_default();
        let name = common.join(format!("objects/pack/pack-{}", pinion_fs::hex(name)));
        ["pack", "idx"].into_iter().try_for_each(|kind| {
            install(&self.folder.join("sealed").with_extension(kind), &name.with_extension(kind))
        })
    }

    /// Makes a repository that borrows the objects of `from` too. Only git reads it.
    fn source(&self, from: &Path) -> Result<PathBuf, Error> {
        let source = self.folder.join("source");
        make_repository(&source, &self.repo, &[&self.borrowed[..], &[from.into()]].concat())?;
        Ok(source)
    }

    fn pack(&self, git_dir: &Path, wanted: &[u8]) -> Result<File, Error> {
        let args = ["pack-objects", "-q", "--revs", "--delta-base-offset", "--stdout"];
        succeeded(&args, self.run(git_dir, &args, &self.input(wanted)?, "pack")?)?;
        File::open(self.folder.join("pack")).context("read git's pack")
    }

    /// Stores the pack among the objects, or under `name`.
    fn check_pack(&self, pack: &File, name: &[&str]) -> Result<(), Error> {
        let args = [&["index-pack", "--strict", "--stdin"], name].concat();
        match self.run(&self.folder, &args, pack, "output")? {
            (0, _) => fs::remove_file(self.folder.join("pack")).context("remove git's pack"),
            (_, said) => Err(Error::refusal(format!("the commits fail git's checks: {said}"))
                .with_help("mend them in the job, or land only the files with `pinion apply`")),
        }
    }

    fn ask(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        succeeded(args, self.run(&self.folder, args, &self.input(input)?, "output")?)?;
        self.output()
    }

    fn run(
        &self,
        git_dir: &Path,
        args: &[&str],
        input: &File,
        output: &str,
    ) -> Result<(i32, String), Error> {
        let output = File::create(self.folder.join(output)).context("keep git's output")?;
        self.git.run(git_dir, args, input, &output)
    }

    fn input(&self, bytes: &[u8]) -> Result<File, Error> {
        let file = self.folder.join("input");
        fs::write(&file, bytes).and_then(|()| File::open(&file)).context("write git's input")
    }

    fn output(&self) -> Result<Vec<u8>, Error> {
        fs::read(self.folder.join("output")).context("read git's output")
    }
}

fn succeeded(args: &[&str], (code, said): (i32, String)) -> Result<(), Error> {
    if code == 0 {
        return Ok(());
    }
    let command = args.first().copied().unwrap_or_default();
    Err(Error::new(format!("git {command} could not read the job's commits: {said}")).with_help(
        "look with `pinion try -- git fsck`, or land only the files with `pinion apply`",
    ))
}

fn make_repository(folder: &Path, like: &Repo, borrowed: &[PathBuf]) -> Result<(), Error> {
    let format = match like.hash() {
        Hash::Sha1 => "",
        Hash::Sha256 => {
            "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
        }
    };
    let alternates = borrowed.iter().map(|it| [it.as_os_str().as_bytes(), b"\n"].concat());
    let make = || {
        for below in ["objects/info", "objects/pack", "refs"] {
            fs::create_dir_all(folder.join(below))?;
        }
        if let Some(shallow) = crate::text::read(&like.common_dir.join("shallow")) {
            fs::write(folder.join("shallow"), shallow)?;
        }
        fs::write(folder.join("objects/info/alternates"), alternates.collect::<Vec<_>>().concat())?;
        fs::write(folder.join("config"), [SETTINGS, format].concat())?;
        fs::write(folder.join("HEAD"), "ref: refs/heads/main\n")
    };
    make().context(format_args!("create {}", folder.display()))
}
