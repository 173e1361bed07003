//! Reads a plan's file, whether or not it counts yet.

use crate::pins;
use crate::site::Site;
use pinion_error::Error;
use pinion_gate::plan::MAX_PLAN_BYTES;
use pinion_gate::{PLAN_FILE, Plan, ProjectPath};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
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
pub fn parse(name: &str, text: &str) -> Result<Plan, Error> {
    Plan::parse(text).map_err(|error| error.locate(name, text))
}

impl Site {
    /// The plan that is `named`, or else the project's own. The person stands in `cwd`.
    pub fn plan_source(&self, named: Option<&Path>, cwd: &ProjectPath) -> Result<Source, Error> {
        let Some(path) = named else { return self.own_source(cwd) };
        let name = path.display().to_string();
        let (bytes, inside) = match name.as_str() {
            "-" => (read(io::stdin()), None),
            _ => (File::open(path).and_then(read), self.locate(path)),
        };
        let bytes = bytes.map_err(|error| {
            Error::new(format!("cannot read {name}: {error}")).with_help("name a plan's file")
        })?;
        Ok(Source { text: decode(&name, bytes)?, name, inside })
    }

    fn own_source(&self, cwd: &ProjectPath) -> Result<Source, Error> {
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
            Error::new(format!("cannot read {path}: {error}")).with_help("make it a readable file")
        })?;
        let name = "../".repeat(cwd.parts().count()) + PLAN_FILE;
        Ok(Source { text: decode(&name, bytes)?, name, inside })
    }

    fn locate(&self, path: &Path) -> Option<ProjectPath> {
        let real = path.canonicalize().ok()?;
        ProjectPath::new(real.strip_prefix(&self.root).ok()?.as_os_str().as_bytes())
    }

    fn no_plan(&self) -> Error {
        let (root, pin) = (self.root.display(), pins::path(&self.state, &self.root));
        if pin.exists() {
            Error::new(format!("the pinned {PLAN_FILE} is gone from {root}")).with_help(format!(
                "put it back, or write a new one with `pinion init`; to forget the project, remove {}",
                pin.display()
            ))
        } else {
            Error::new(format!("there is no {PLAN_FILE} in {root} or above it"))
                .with_help("write one with `pinion init`, or name one with --plan FILE")
        }
    }
}

/// Reads one byte past the limit at most.
fn read(from: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    from.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text of a plan or a canary, or how to save it.
pub fn decode(name: &str, bytes: Vec<u8>) -> Result<String, Error> {
    if bytes.len() > MAX_PLAN_BYTES {
        return Err(Error::new(format!("{name} is over {MAX_PLAN_BYTES} bytes"))
            .with_help("shorten the plan"));
    }
    if pinion_gate::text::is_utf16(&bytes) {
        return Err(Error::new(format!("{name} is saved as UTF-16")).with_help("save it as UTF-8"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        let line = valid.filter(|&&byte| byte == b'\n').count() + 1;
        Error::new(format!("{name}:{line}: this line is not UTF-8"))
            .with_help("save the file as UTF-8")
    })
}
