//! Images that the person gives the client by their path. Its cell does not see the person's files,
//! so it gets the path of a copy.
//!
//! Only the person can do that: a path counts when it is all of a paste into their own terminal, or
//! a whole argument. Nothing in a job writes to either.

use pinion_gate::shell;
use pinion_store::Site;
use pinion_store::log::{Event, Log};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The folder of the copies, in the client's cell.
pub const PASTED: &str = "/run/pinion/pasted";
const START: &[u8] = b"\x1b[200~";
const END: &[u8] = b"\x1b[201~";
/// A longer paste is text.
const MAX_PASTE_BYTES: usize = 8192;
const MAX_IMAGE_BYTES: u64 = 32 << 20;

pub struct Pastes {
    /// [`PASTED`], on the host.
    folder: PathBuf,
    site: Site,
    log: Arc<Log>,
    copies: u32,
    /// The start of a paste whose end has not come yet.
    held: Vec<u8>,
}

impl Pastes {
    pub fn new(folder: PathBuf, site: &Site, log: &Arc<Log>) -> Self {
        Self { folder, site: site.clone(), log: Arc::clone(log), copies: 0, held: Vec::new() }
    }

    /// An argument of the client's: `PATH` or `--flag=PATH`.
    pub fn argument(&mut self, word: OsString) -> OsString {
        let copied = word.to_str().and_then(|word| match word.split_once('=') {
            Some((flag, path)) if flag.starts_with("--") => {
                Some(format!("{flag}={}", self.copy(path)?))
            }
            _ => self.copy(word),
        });
        copied.map_or(word, Into::into)
    }

    /// Passes on what the terminal sent.
    pub fn filter(&mut self, keys: &[u8], out: &mut Vec<u8>) {
        let all = [&std::mem::take(&mut self.held), keys].concat();
        let mut rest = &all[..];
        while let Some(start) = position(rest, START) {
            out.extend(&rest[..start]);
            let paste = &rest[start + START.len()..];
            let Some(end) = position(paste, END) else {
                let is_short = paste.len() <= MAX_PASTE_BYTES;
                return if is_short { &mut self.held } else { out }.extend(&rest[start..]);
            };
            let text = str::from_utf8(&paste[..end]).ok().filter(|_| end <= MAX_PASTE_BYTES);
            let copies = text.and_then(|text| self.paste(text));
            out.extend(
                [START, copies.as_ref().map_or(&paste[..end], String::as_bytes), END].concat(),
            );
            rest = &paste[end + END.len()..];
        }
        out.extend(rest);
    }

    /// File managers paste a path as it is, quoted for a shell, or as an address.
    fn paste(&mut self, text: &str) -> Option<String> {
        if let Some(copy) = self.copy(text.trim()) {
            return Some(copy);
        }
        let steps = shell::parse(&text.trim().replace('\r', "\n"))?;
        let words: Vec<_> = steps.into_iter().flat_map(|step| step.words).collect();
        let images: Vec<_> = words.iter().map(|word| self.read(word)).collect::<Option<_>>()?;
        let copies = images.into_iter().map(|(path, image)| self.keep(&path, &image));
        Some(copies.collect::<Option<Vec<_>>>()?.join(" ")).filter(|all| !all.is_empty())
    }

    fn copy(&mut self, spelled: &str) -> Option<String> {
        let (path, image) = self.read(spelled)?;
        self.keep(&path, &image)
    }

    fn read(&self, spelled: &str) -> Option<(PathBuf, Vec<u8>)> {
        let path = match spelled.strip_prefix("~/") {
            Some(below) => self.site.home.join(below),
            None if spelled.starts_with("file:") => {
                url::Url::parse(spelled).ok()?.to_file_path().ok()?
            }
            None => Some(PathBuf::from(spelled)).filter(|path| path.is_absolute())?,
        };
        // The job has its own view of the project, and could plant a link in its own folder.
        let real = path.canonicalize().ok()?;
        let is_the_jobs = |folder: &PathBuf| path.starts_with(folder) || real.starts_with(folder);
        if [&self.site.root, &self.site.state].into_iter().any(is_the_jobs) {
            return None;
        }
        let read = |limit| pinion_fs::read_start(rustix::fs::CWD, &real, limit).ok();
        let image =
            read(12).filter(|start| is_image(start)).and_then(|_| read(MAX_IMAGE_BYTES + 1))?;
        (image.len() as u64 <= MAX_IMAGE_BYTES).then_some((path, image))
    }

    /// What cannot be logged is not handed in.
    fn keep(&mut self, path: &Path, image: &[u8]) -> Option<String> {
        self.copies += 1;
        let name = path.file_name()?.to_string_lossy();
        let plain = name.replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "_");
        let name = format!("{}-{plain}", self.copies);
        let copy = format!("{PASTED}/{name}");
        self.log.append(&Event::Pasted { path: &path.to_string_lossy(), copy: &copy }).ok()?;
        std::fs::write(self.folder.join(name), image).ok().map(|()| copy)
    }
}

fn position(bytes: &[u8], mark: &[u8]) -> Option<usize> {
    bytes.windows(mark.len()).position(|window| window == mark)
}

/// PNG, JPEG, GIF or WebP.
fn is_image(start: &[u8]) -> bool {
    let marks: [&[u8]; 3] = [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF8"];
    marks.iter().any(|mark| start.starts_with(mark))
        || (start.starts_with(b"RIFF") && start.get(8..12) == Some(b"WEBP"))
}
