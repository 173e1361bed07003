//! Reads the files of a git revision.
//!
//! The repository's configuration can make git start programs, so git runs in a cell that has the
//! system's programs and the repository's own folder, read-only, and no network.

use pinion_error::Error;
use pinion_local::cells;
use pinion_review::{MAX_FILE_BYTES, Tree, is_within};
use pinion_sandbox::{Cell, Level, Mount, Program, Spec, Streams};
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

const SYSTEM: [&str; 6] = ["/usr", "/bin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache"];
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
const PATIENCE: Duration = Duration::from_secs(120);

/// The source files of `revision` at or below `scope`. A submodule's files are in no revision of
/// this repository, so they are taken out of `head`.
pub fn read(
    top: &Path,
    revision: &str,
    scope: &str,
    head: &mut Tree,
    level: Level,
) -> Result<Tree, Error> {
    let git = Git::start(top, level)?;
    let listing = git.run(&["ls-tree", "-r", "-z", "-l", "--end-of-options", revision], b"");
    let listing = listing.map_err(|cause| {
        Error::new(format!("cannot read the revision {revision}: {cause}")).with_help("give a commit, branch or tag that this clone has; a shallow clone may need `git fetch`")
    })?;
    let damaged = |cause| {
        Error::new(format!("cannot read the files of {revision}: {cause}"))
            .with_help("fetch them, or run `git fsck`")
    };
    let (mut wanted, mut ids) = (Vec::new(), String::new());
    for row in listing.split(|byte| *byte == 0) {
        let Some(tab) = row.iter().position(|byte| *byte == b'\t') else { continue };
        let (facts, path) = (String::from_utf8_lossy(&row[..tab]), &Tree::spell(&row[tab + 1..]));
        if !is_within(path, scope) {
            continue;
        }
        match facts.split_whitespace().collect::<Vec<_>>().as_slice() {
            [_, "commit", ..] => head.exclude(path, "a submodule"),
            [_, "blob", _, "BAD"] if Tree::takes(path) => {
                return Err(damaged(format!("{path} is missing")));
            }
            [mode, "blob", id, size] if mode.starts_with("100") && Tree::takes(path) => {
                // What the base lacks counts as new, so leaving a file out hides nothing.
                if let Some(size) =
                    size.parse::<usize>().ok().filter(|size| *size as u64 <= MAX_FILE_BYTES)
                {
                    wanted.push((path.to_owned(), size));
                    ids.extend([id, "\n"]);
                }
            }
            _ => {}
        }
    }

    let contents = git.run(&["cat-file", "--batch=-"], ids.as_bytes()).map_err(damaged)?;
    let (mut tree, mut rest) = (Tree::default(), contents.as_slice());
    for (path, size) in wanted {
        let next = rest.strip_prefix(b"-\n").and_then(|rest| rest.split_at_checked(size));
        let (content, after) = next.ok_or_else(|| damaged(format!("{path} is missing")))?;
        tree.insert(&path, content.to_vec());
        rest = after.get(1..).unwrap_or_default();
    }
    Ok(tree)
}

struct Git {
    cell: Cell,
    folder: PathBuf,
}

/// The paths that a small file of git's names, each relative to `from`.
fn named_in(file: &Path, from: &Path) -> Vec<PathBuf> {
    let mut text = String::new();
    if file.is_file() {
        let _ = File::open(file).and_then(|file| file.take(1 << 16).read_to_string(&mut text));
    }
    let paths = text
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| line.trim_start_matches("gitdir: "));
    paths.filter_map(|path| from.join(path).canonicalize().ok()).collect()
}

impl Git {
    fn start(top: &Path, level: Level) -> Result<Self, Error> {
        let entry = top.join(".git");
        let folder = named_in(&entry, top).pop().map_or_else(|| entry.canonicalize(), Ok)?;
        // A linked worktree shares another folder, and a clone may borrow objects from more.
        let common = named_in(&folder.join("commondir"), &folder).pop().unwrap_or(folder.clone());
        let objects = common.join("objects");
        let mut lent = named_in(&objects.join("info/alternates"), &objects);
        lent.extend((!folder.starts_with(&common)).then(|| folder.clone()));
        lent.push(common);

        let system = SYSTEM.iter().map(Path::new).filter(|path| path.exists());
        let system = system.map(|path| match fs::read_link(path) {
            Ok(target) => Mount::link(target, path),
            Err(_) => Mount::read_only(path, path),
        });
        let mounts = system.chain(lent.iter().map(|path| Mount::read_only(path, path))).collect();
        let cell = cells::finish(cells::begin(level)?, Spec { mounts, ..Spec::default() })?;
        Ok(Self { cell, folder })
    }

    /// Git's output, or why there is none.
    fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        let mut words = vec![
            "git".into(),
            "--no-replace-objects".into(),
            "--git-dir".into(),
            self.folder.clone().into(),
        ];
        words.extend(args.iter().map(Into::into));
        let env = [
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_ALLOW_PROTOCOL", ""),
        ];
        let program = Program {
            args: words,
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            cwd: "/".into(),
        };
        self.collect(&program, input)
            .map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())
    }

    fn collect(&self, program: &Program, input: &[u8]) -> io::Result<Vec<u8>> {
        let memory = || memfd_create("git", MemfdFlags::CLOEXEC).map(File::from);
        let (mut fed, mut errors, (reader, writer)) = (memory()?, memory()?, io::pipe()?);
        fed.write_all(input)?;
        fed.rewind()?;
        let streams =
            Streams { input: Some(fed.as_fd()), output: writer.as_fd(), errors: errors.as_fd() };
        let mut process = self.cell.spawn(program, streams).map_err(io::Error::other)?;
        drop(writer);

        let mut output = Vec::new();
        let (finished, watched) = mpsc::channel::<()>();
        let exit = std::thread::scope(|scope| {
            scope.spawn(move || {
                if watched.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                    self.cell.kill();
                }
            });
            // Past the limit the pipe closes, which ends git with a signal.
            let read = reader.take(MAX_OUTPUT_BYTES).read_to_end(&mut output);
            let exit = process.wait().map_err(io::Error::other);
            drop(finished);
            read.and(exit)
        })?;
        if exit.code() == 0 {
            return Ok(output);
        }
        let mut said = Vec::new();
        errors.rewind()?;
        errors.take(400).read_to_end(&mut said)?;
        Err(io::Error::other(
            match String::from_utf8_lossy(&said).trim().trim_start_matches("fatal: ") {
                "" => "git was stopped: it took over two minutes, or printed over 1 GiB",
                said => said,
            },
        ))
    }
}
