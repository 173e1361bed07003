//! The `search` tool.

use super::{Files, answer, failed};
use crate::command::Capture;
use pinion_gate::hidden::{self, Entry};
use pinion_gate::{Access, ProjectPath};
use pinion_job::Problem;
use pinion_store::ReasonCode;
use pinion_store::{Answer, Status};
use regex::bytes::{Regex, RegexBuilder};
use rustix::fs::{FileType, OFlags};
use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

/// Larger files are data, and are searched this far.
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LINE_BYTES: usize = 500;

/// How much of a file was searched.
enum Searched {
    All,
    Start,
    Binary,
}

impl Files<'_> {
    /// Lines as `path:number:text`. Ignored and dependency folders are searched only when named.
    pub fn search(&self, pattern: &str, path: &ProjectPath) -> Result<Answer, Problem> {
        let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
        let regex =
            regex.map_err(|error| Problem::Failed(ReasonCode::BadPattern, error.to_string()))?;
        let start = self.follow(path, Access::Read)?;
        self.open(&start, OFlags::PATH).map_err(failed(&start))?;
        let skips_ignored = !self.workspace.is_ignored(&start, Entry::Folder);
        let seconds = self.gate.plan().limits.command_seconds.get();
        let started = Instant::now();

        let mut found = self.capture();
        let (mut ahead, mut partial) = (vec![start.clone()], false);
        while let Some(path) = ahead.pop() {
            if started.elapsed() > Duration::from_secs(seconds) {
                let message =
                    format!("The search took over {seconds} seconds (limits.command_seconds).");
                return Ok(answer(found).failed(Status::Timeout, ReasonCode::Limit, message));
            }
            let Ok(entries) = self.entries(&path) else {
                match self.search_file(&regex, &path, &mut found) {
                    Ok(Searched::Binary) if path == start => {
                        return Err(Problem::Failed(
                            ReasonCode::Binary,
                            format!("{path} is not a text file"),
                        ));
                    }
                    Err(error) if path == start => return Err(failed(&path)(error)),
                    Ok(Searched::All | Searched::Binary) => {}
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Ok(Searched::Start) | Err(_) => partial = true,
                }
                continue;
            };
            let holds_text = |kind| matches!(kind, FileType::RegularFile | FileType::Directory);
            for (name, kind) in entries
                .into_iter()
                .rev()
                .filter(|(name, kind)| name != b".git" && holds_text(*kind))
            {
                let Some(path) = path.join(&name) else { continue };
                let entry = if kind.is_dir() { Entry::Folder } else { Entry::File };
                let dependencies =
                    kind.is_dir() && name != b"target" && hidden::is_dependency_folder(&name);
                if !(skips_ignored && (dependencies || self.workspace.is_ignored(&path, entry))) {
                    ahead.push(path);
                }
            }
        }
        let answer = answer(found);
        Ok(Answer { truncated: answer.truncated.map(|cut| cut || partial), ..answer })
    }

    fn search_file(
        &self,
        regex: &Regex,
        path: &ProjectPath,
        found: &mut Capture,
    ) -> io::Result<Searched> {
        let mut content = Vec::new();
        self.open_file(path, OFlags::RDONLY)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
        if content.iter().take(8192).any(|&byte| byte == 0) {
            return Ok(Searched::Binary);
        }
        // Matching the masked text keeps a pattern from spelling a secret out letter by letter.
        let text = content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&content);
        let (content, searched) = if content.len() as u64 > MAX_FILE_BYTES {
            // An unfinished stream holds back a secret that the limit has cut in two.
            let mut start = Vec::new();
            self.masker.stream().push(text, &mut start);
            (start.into(), Searched::Start)
        } else {
            (self.masker.mask(text), Searched::All)
        };
        if !regex.is_match(&content) || self.is_hidden(path) {
            return Ok(searched);
        }
        for (line, number) in content.split_inclusive(|&byte| byte == b'\n').zip(1..) {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if regex.is_match(line) {
                let text = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE_BYTES)]);
                found.push(format!("{path}:{number}:{text}\n").as_bytes());
            }
        }
        Ok(searched)
    }
}
