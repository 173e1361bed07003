//! A git repository for a job on a runner: one commit of the files that came, and no history.

use pinion_error::Error;
use pinion_store::Record;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

const IDENTITY: &str = "[user]\nname = Pinion job\nemail = job@pinion.invalid\n";
const STEPS: [&str; 2] = [
    // One pack is much quicker to write than a file for each object.
    "-c core.bigFileThreshold=1 -c core.compression=1 -c core.safecrlf=false add --all --force",
    "-c maintenance.auto=false -c gc.auto=0 commit --quiet --allow-empty --message=Base",
];

/// Leaves no repository if it fails. The files are a client's, so git runs in a cell.
pub fn create(job: &Record, root: &Path) -> Result<(), Error> {
    let folder = root.join(".git");
    fs::create_dir(&folder)?;
    fill(job, root, &folder).inspect_err(|_| drop(pinion_view::remove_tree(&folder)))
}

fn fill(job: &Record, root: &Path, folder: &Path) -> Result<(), Error> {
    let git = pinion_local::start_git(job, root, &[])?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let run = |line: &str| {
        let args: Vec<_> = ["-C", ".."].into_iter().chain(line.split(' ')).collect();
        match git.run(folder, &args, &null, &null)? {
            (0, _) => Ok(()),
            (code, errors) => Err(Error::new(format!("git exited {code}: {errors}"))),
        }
    };
    run("init --quiet --template= --initial-branch=main")?;
    File::options().append(true).open(folder.join("config"))?.write_all(IDENTITY.as_bytes())?;
    STEPS.into_iter().try_for_each(run)
}
