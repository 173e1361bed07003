//! Learning which folder a command ended in, for a client whose shell keeps it from call to call.

use pinion_gate::shell;
use pinion_sandbox::{Cell, Program};
use rustix::fs::{AtFlags, OFlags};
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;
const MAX_PATH_BYTES: u64 = 4096;

/// The name of a file in the job's `/tmp`, which the shell writes if its script succeeds.
pub struct FolderNote(String);

impl FolderNote {
    /// `program` is a shell, whose last argument is `script`.
    pub fn ask_of(program: &mut Program, script: &str) -> Option<Self> {
        let name = format!(".pinion-{}", pinion_fs::random_hex(8).ok()?);
        // The blank keeps `eval` from reading an option.
        let script = shell::quote(&format!(" {script}"));
        let noting = format!("eval {script} && {{ pwd -P >|/tmp/{name} || :; }} 2>/dev/null");
        *program.args.last_mut().filter(|_| noting.len() <= MAX_SCRIPT_BYTES)? =
            noting.as_str().into();
        Some(Self(name))
    }

    /// The job wrote it, so it may name any path.
    pub fn take(self, cell: &Cell) -> Option<PathBuf> {
        let tmp = cell.tree(Path::new("/tmp")).ok()?;
        let opened = pinion_fs::open_file(tmp, &self.0, OFlags::NOFOLLOW);
        let _ = rustix::fs::unlinkat(tmp, &self.0, AtFlags::empty());
        let mut line = Vec::new();
        opened.ok()?.0.take(MAX_PATH_BYTES).read_to_end(&mut line).ok()?;
        Some(OsStr::from_bytes(line.strip_suffix(b"\n")?).into())
    }
}
