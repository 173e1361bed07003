//! Reads a plan's file, whether or not it counts yet.

use super::{PlanArgs, Project, below, pins};
use crate::failure::Failure;
use pinion_gate::plan::MAX_PLAN_BYTES;
use pinion_gate::{PLAN_FILE, Plan, ProjectPath};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A plan's text, neither parsed nor checked against the pin.
pub struct Source {
    /// The file's name in messages.
    pub name: String,
    pub text: String,
    /// Where in the project the text really lies, if it came by `--plan` or through a link.
    pub inside: Option<ProjectPath>,
}

/// Parses a plan, with an error as a person reads it.
pub fn parse(name: &str, text: &str) -> Result<Plan, Failure> {
    Plan::parse(text).map_err(|error| Failure::new(error.render(name, text)))
}

impl Project {
    pub fn source(&self, args: &PlanArgs) -> Result<Source, Failure> {
        let Some(path) = &args.plan else { return self.own_source() };
        let name = path.display().to_string();
        let (bytes, inside) = match name.as_str() {
            "-" => (read(io::stdin()), None),
            _ => (File::open(path).and_then(read), self.locate(path)),
        };
        let bytes = bytes.map_err(|error| {
            Failure::new(format!("cannot read {name}: {error}\nhelp: give --plan a plan's file"))
        })?;
        Ok(Source { text: decode(&name, bytes)?, name, inside })
    }

    fn own_source(&self) -> Result<Source, Failure> {
        let path = self.root.join(PLAN_FILE);
        // The project may hold a named pipe by this name, which must not make us wait.
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let open = |more| rustix::fs::open(&path, flags | more, Mode::empty());
        let (file, inside) = match open(OFlags::NOFOLLOW) {
            Err(Errno::LOOP) => (open(OFlags::empty()), self.locate(&path)),
            Err(Errno::NOENT) => return Err(self.no_plan()),
            file => (file, None),
        };
        let bytes = file.map_err(io::Error::from).and_then(|file| read(File::from(file)));
        let bytes = bytes.map_err(|error| {
            let path = path.display();
            Failure::new(format!("cannot read {path}: {error}\nhelp: make it a readable file"))
        })?;
        let name = "../".repeat(self.cwd.parts().count()) + PLAN_FILE;
        Ok(Source { text: decode(&name, bytes)?, name, inside })
    }

    fn locate(&self, path: &Path) -> Option<ProjectPath> {
        below(&self.root, &path.canonicalize().ok()?)
    }

    fn no_plan(&self) -> Failure {
        let (root, pin) = (self.root.display(), pins::path(&self.state, &self.root));
        Failure::new(if pin.exists() {
            format!(
                "the pinned {PLAN_FILE} is gone from {root}\nhelp: put it back, or write a new \
                 one with `pinion init`; to forget the project, remove {}",
                pin.display()
            )
        } else {
            format!(
                "there is no {PLAN_FILE} in {root} or above it\n\
                 help: write one with `pinion init`, or name one with --plan FILE"
            )
        })
    }
}

/// Reads one byte past the limit at most.
fn read(from: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    from.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn decode(name: &str, bytes: Vec<u8>) -> Result<String, Failure> {
    if bytes.len() > MAX_PLAN_BYTES {
        return Err(Failure::new(format!(
            "{name} is over {MAX_PLAN_BYTES} bytes\nhelp: shorten the plan"
        )));
    }
    if crate::lines::is_utf16(&bytes) {
        return Err(Failure::new(format!("{name} is saved as UTF-16\nhelp: save it as UTF-8")));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        let line = valid.filter(|&&byte| byte == b'\n').count() + 1;
        Failure::new(format!("{name}:{line}: this line is not UTF-8\nhelp: save the file as UTF-8"))
    })
}
