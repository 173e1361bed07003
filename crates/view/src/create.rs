//! Builds a job's view: the survey, then the layers, then the baseline.

use crate::copy::copy_tree;
use crate::error::{Context, Error};
use crate::git::head::Head;
use crate::git::{Repo, disguise};
use crate::place::{Mirror, make_folder};
use crate::record::{Entries, Stamp, file_clock, flag, next_tick};
use crate::survey::{Survey, Surveyor};
use crate::table::Table;
use crate::workspace::{BASELINE, MANIFEST, Start, lock, remove_stored};
use crate::{Layout, Source, Tree, Workspace};
use pinion_gate::{Gate, ProjectPath};
use rustix::fd::AsFd;
use rustix::process::{getegid, geteuid};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// File systems that the kernel refuses as an upper layer, or that lack whiteouts or attributes.
const NO_UPPER_LAYER: [u32; 12] = [
    0x794c_7630, // overlayfs
    0x6969,      // NFS
    0x6573_5546, // FUSE and virtiofs
    0x0102_1997, // 9p
    0xff53_4d42, // CIFS
    0xfe53_4d42, // SMB2
    0xf15f,      // eCryptfs
    0x00c3_6400, // Ceph
    0x4d44,      // FAT
    0x2011_bab0, // exFAT
    0x8584_58f6, // ramfs
    0x6175_6673, // aufs
];

/// Whether an overlay's upper layer, and whiteouts, can be kept in this folder.
pub fn can_hold_layers(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|system| !NO_UPPER_LAYER.contains(&(system.f_type as u32)))
}

impl Workspace {
    /// Stores a new view in `job_dir`, which exists. Where an overlay cannot work, the layout
    /// becomes [`Layout::Copy`].
    pub fn create(gate: &Gate, job_dir: &Path, home: &Path, layout: Layout) -> Result<Self, Error> {
        let root = gate.root();
        let mounts = if layout == Layout::Overlay { mount_points() } else { Vec::new() };
        let holds_mount =
            |folder: &Path| mounts.iter().any(|m| m != folder && m.starts_with(folder));
        let mut copied = layout == Layout::Copy || !can_hold_layers(job_dir) || holds_mount(root);
        let time = file_clock();
        let handle = File::open(root).doing("open the project", root)?;
        let Survey { entries, rules, repos, .. } = Surveyor {
            files: &gate.plan().files,
            root,
            handle: handle.as_fd(),
            home,
            stamp_all: copied,
            owner: sole_owner(),
            wanted: &|_| true,
        }
        .run()?;
        let outer = outer_git_folders(root, &repos);
        copied |=
            outer.iter().any(|folder| holds_mount(folder)) || repos.first().is_some_and(is_foreign);
        let flagged = |flag| {
            let flagged = entries.iter().filter(|(_, record)| record.has(flag));
            flagged.map(|(path, _)| path.clone()).collect()
        };
        let start = Start {
            layout: if copied { Layout::Copy } else { Layout::Overlay },
            time,
            home: home.to_owned(),
            outer,
            repos,
            rules,
            hidden: flagged(flag::HIDDEN),
            revealed: flagged(flag::REVEALED),
        };
        let trees = start.trees(root, job_dir);
        // A process may have ended while it removed an earlier view, of which this goes last.
        if let Some(Source::Overlay { upper: last, .. } | Source::Copy { tree: last }) =
            trees.last().map(|tree| &tree.source)
            && last.exists()
            && !Self::exists(job_dir)
        {
            remove_stored(job_dir, &trees)?;
        }
        let baseline = Table::create(job_dir.join(BASELINE), &start.write(), &entries)?;
        match build(job_dir, &start, &trees, &entries) {
            Ok(manifest) => {
                let view = Self::assemble(gate, job_dir, start, baseline, manifest);
                *lock(&view.head) = view.repo().map(Head::of);
                Ok(view)
            }
            Err(error) => {
                // The first failure is the one worth telling.
                let _ = remove_stored(job_dir, &trees);
                Err(error)
            }
        }
    }
}

/// Makes the layers, and gives the manifest of a copy.
fn build(
    job_dir: &Path,
    start: &Start,
    trees: &[Tree],
    entries: &Entries,
) -> Result<Option<Table>, Error> {
    let hidden: Vec<&ProjectPath> = start.hidden.iter().collect();
    let mut manifest = None;
    for (number, tree) in trees.iter().enumerate() {
        let is_project = number == 0;
        let mirror = Mirror { from: &tree.at, to: tree.disguises() };
        let Source::Overlay { upper, .. } = &tree.source else {
            let copies = copy_tree(mirror, if is_project { &start.hidden } else { &[] })?;
            manifest.get_or_insert(copies);
            continue;
        };
        // The view's root takes its mode and times from the upper layer.
        let stat = rustix::fs::stat(&tree.at).doing("read", &tree.at)?;
        make_folder(upper, &stat).doing("create", upper)?;
        // Even an empty mask is mounted, since a layer cannot be added when a secret appears later.
        rustix::fs::mkdir(mirror.to, 0o755.into()).doing("create", mirror.to)?;
        for (path, record) in entries.iter().filter(|_| is_project) {
            if record.has(flag::HIDDEN) {
                mirror.whiteout(path).doing("hide", &tree.at.join(path.as_path()))?;
            } else if record.has(flag::STAND_IN) {
                mirror.copy(path).doing("copy", &tree.at.join(path.as_path()))?;
            }
        }
    }
    let tracked_hidden = entries.iter().any(|(_, r)| r.has(flag::HIDDEN) && r.has(flag::TRACKED));
    let configs = disguise::config_files(&start.repos).into_iter();
    let configs = configs.map(|file| (disguise::config_stand_in(&file), file));
    let indexes = start.repos.iter().filter(|repo| tracked_hidden || !repo.lead.is_root());
    let indexes =
        indexes.map(|repo| (disguise::index_stand_in(repo, &hidden), repo.git_dir.join("index")));
    for (content, file) in configs.chain(indexes) {
        let (Some(content), Some((number, mirror, path))) = (content, locate(trees, &file)) else {
            continue;
        };
        mirror.substitute(&path, &content).doing("make a stand-in for", &file)?;
        if let Some(copies) = manifest.as_mut().filter(|_| number == 0)
            && let Some((_, record)) = copies.iter_mut().find(|(copied, _)| *copied == path)
            && let Some(stat) = mirror.status(&path).doing("read", mirror.to)?
        {
            record.stamp = Stamp::of(&stat);
        }
    }
    let Some(copies) = manifest else { return Ok(None) };
    next_tick();
    Table::create(job_dir.join(MANIFEST), &[], &copies).map(Some)
}

/// The tree that shows a file of the host, with its number and the file's path in it.
pub(crate) fn locate<'a>(
    trees: &'a [Tree],
    file: &Path,
) -> Option<(usize, Mirror<'a>, ProjectPath)> {
    trees.iter().enumerate().find_map(|(number, tree)| {
        let rest = file.strip_prefix(&tree.at).ok().map(Path::to_owned);
        let rest =
            rest.or_else(|| Some(file.strip_prefix(tree.at.canonicalize().ok()?).ok()?.into()))?;
        let path = ProjectPath::new(rest.as_os_str().as_bytes())?;
        Some((number, Mirror { from: &tree.at, to: tree.disguises() }, path))
    })
}

/// An ordinary user's namespace maps one user and one group. Root's maps all.
pub(crate) fn sole_owner() -> Option<(u32, u32)> {
    let user = geteuid();
    (!user.is_root()).then(|| (user.as_raw(), getegid().as_raw()))
}

/// Git writes all over its folder, so stand-ins for one of another owner would amount to a copy.
fn is_foreign(repo: &Repo) -> bool {
    sole_owner().is_some_and(|owner| {
        rustix::fs::stat(&repo.common_dir).is_ok_and(|stat| (stat.st_uid, stat.st_gid) != owner)
    })
}

fn outer_git_folders(root: &Path, repos: &[Repo]) -> Vec<PathBuf> {
    let mut outer: Vec<PathBuf> = Vec::new();
    for repo in repos.iter().filter(|repo| repo.folder.is_root()) {
        for folder in [&repo.common_dir, &repo.git_dir] {
            // A git folder that holds the project would bring its unsearched neighbours along.
            let apart = |root: &Path| !folder.starts_with(root) && !root.starts_with(folder);
            if apart(root)
                && root.canonicalize().is_ok_and(|root| apart(&root))
                && !outer.iter().any(|known| folder.starts_with(known))
            {
                outer.push(folder.clone());
            }
        }
    }
    outer
}

/// Empty if the list cannot be read. Mounting then fails by itself if there is one in the way.
fn mount_points() -> Vec<PathBuf> {
    let mut table = Vec::with_capacity(16384);
    let _ = File::open("/proc/self/mounts").and_then(|mut file| file.read_to_end(&mut table));
    let points = table.split(|&b| b == b'\n').filter_map(|line| line.split(|&b| b == b' ').nth(1));
    points.map(unescape_octal).collect()
}

fn unescape_octal(mut text: &[u8]) -> PathBuf {
    let mut path = Vec::with_capacity(text.len());
    loop {
        let byte;
        (byte, text) = match text {
            [b'\\', a, b, c, rest @ ..] => ((a & 3) << 6 | (b & 7) << 3 | (c & 7), rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return std::ffi::OsStr::from_bytes(&path).into(),
        };
        path.push(byte);
    }
}
