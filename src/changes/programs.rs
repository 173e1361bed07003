//! The person's own programs for reading a diff: a pager, and the command of `diff --tool`.
//!
//! They run outside any cell, so neither is looked for in the project, nor started in it.

use crate::print;
use pinion_changes::Changes;
use pinion_error::{Context, Error};
use pinion_fs::SearchPath;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

/// Prints lines, through a pager once they would not fit on the terminal.
pub struct Pager<'a> {
    root: &'a Path,
    /// The lines so far, and how many more rows fit. `None` once it is settled where lines go.
    waiting: Option<(Vec<String>, usize)>,
    child: Option<Child>,
}

impl<'a> Pager<'a> {
    pub fn new(root: &'a Path) -> Self {
        let size = rustix::termios::tcgetwinsize(io::stdout()).ok();
        let is_interactive =
            io::stdin().is_terminal() && env::var_os("TERM").is_some_and(|term| term != "dumb");
        let rows = size.map(|size| usize::from(size.ws_row)).filter(|_| is_interactive);
        let waiting = rows.and_then(|rows| rows.checked_sub(1)).map(|room| (Vec::new(), room));
        Self { root, waiting, child: None }
    }

    pub fn line(&mut self, line: String) {
        let Some((mut lines, room)) = self.waiting.take() else { return self.write(&line) };
        let room = room.checked_sub(line.split('\n').count());
        lines.push(line);
        if let Some(room) = room {
            self.waiting = Some((lines, room));
            return;
        }
        self.child = pager(self.root).and_then(|mut it| it.stdin(Stdio::piped()).spawn().ok());
        lines.iter().for_each(|line| self.write(line));
    }

    fn write(&mut self, line: &str) {
        let Some(pipe) = self.child.as_mut().and_then(|child| child.stdin.as_mut()) else {
            return print::out(line);
        };
        // The person may leave the pager early.
        let _ = match anstream::AutoStream::choice(&io::stdout()) {
            anstream::ColorChoice::Never => {
                writeln!(pipe, "{}", anstream::adapter::strip_str(line))
            }
            _ => writeln!(pipe, "{line}"),
        };
    }
}

impl Drop for Pager<'_> {
    fn drop(&mut self) {
        self.waiting.take().into_iter().flat_map(|(lines, _)| lines).for_each(print::out);
        let _ = self.child.as_mut().map(Child::wait);
    }
}

/// `PAGER` is split into words and given to no shell. `None` if it is empty or cannot be found.
fn pager(root: &Path) -> Option<Command> {
    let line = env::var("PAGER").unwrap_or_else(|_| "less".into());
    let mut words = line.split_whitespace();
    let search = SearchPath::outside(root);
    let mut command = outside(&search, &search.find(words.next()?)?, Path::new("/"));
    // These would have `less` run other programs on what it shows.
    command.args(words).env_remove("LESSOPEN").env_remove("LESSCLOSE").env("LESSSECURE", "1");
    // Colours pass, the text stays on the screen, and Ctrl-C ends it together with Pinion.
    command.env("LESS", format!("-RXK {}", env::var("LESS").unwrap_or_default()));
    Some(command)
}

/// Runs `line BEFORE AFTER` on copies of the changed files, which are removed when it ends.
pub fn compare_with(line: &str, changes: &Changes, root: &Path, state: &Path) -> Result<(), Error> {
    let mut builder = tempfile::Builder::new();
    let copies = builder.prefix("diff-").tempdir_in(state).context("make a folder for copies")?;
    let [before, after] = ["before", "after"].map(|name| copies.path().join(name));
    [&before, &after]
        .into_iter()
        .try_for_each(fs::create_dir)
        .context("make a folder for copies")?;
    for path in changes.write_sides(&before, &after)? {
        print::warning(format!("{path} is left out, as it is too large or holds a secret"));
    }
    let mut command = outside(&SearchPath::outside(root), Path::new("/bin/sh"), copies.path());
    command.arg("-c").arg(format!("{} \"$@\"", line.trim_end())).arg("sh").args([&before, &after]);
    match command.status().context("start the shell")?.code() {
        // `diff` and its like exit 1 when the sides differ.
        Some(0 | 1) => Ok(()),
        Some(126 | 127) => Err(Error::new(format!("{line:?} could not be run")).with_help(
            "name a program that is on PATH outside the project, or give its full path",
        )),
        _ => Err(Error::new(format!("{line:?} failed"))
            .with_help("it gets two folders as its last arguments: try `--tool 'diff -ru'`")),
    }
}

fn outside(search: &SearchPath, program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("PATH", search.joined());
    command
}
