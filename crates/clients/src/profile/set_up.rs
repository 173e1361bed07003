//! What every client's profile does with the repository's files and the person's.

use super::{Profile, Setting};
use crate::repository::front_matter::Document;
use crate::repository::{File, Repository};
use crate::settings::read_text;
use pinion_error::Error;
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

impl Profile {
    /// A read-only file at `at` in the cell, which lies in one of the folders `shown` or `covered`.
    pub fn stage(&mut self, at: PathBuf, content: impl Into<Vec<u8>>) {
        self.staged.insert(at, File { content: content.into(), executable: false });
    }

    /// Shows a folder that lies in one of those `covered`, as the base has it.
    pub fn stage_copy(&mut self, repository: &Repository<'_>, folder: &Path) {
        for path in repository.files_below(folder).iter().map(|below| folder.join(below)) {
            self.staged
                .extend(repository.file(&path).map(|file| (repository.root().join(path), file)));
        }
    }
}

impl Setting<'_> {
    /// A Markdown file of the repository's, such as a skill or a subagent.
    pub fn document(&self, path: &Path) -> Option<Document> {
        let is_markdown = path.extension().is_some_and(|ending| ending == "md");
        let document = Document::parse(&is_markdown.then(|| self.repository.text(path))??);
        self.mention_programs_in(path, &document.fields);
        Some(document)
    }

    /// Hooks and servers run only from the repository's settings.
    pub fn mention_programs_in(&self, path: &Path, fields: &Map<String, Value>) {
        for key in ["hooks", "mcpServers", "mcp_servers"] {
            if fields.contains_key(key) {
                self.repository
                    .warn(Error::new(format!("{} loads without its `{key}`", path.display())));
            }
        }
    }

    /// The text of the files with this ending in the person's folder `own`, by their absolute
    /// paths, and in the repository's folders `theirs`.
    pub fn own_and_repositorys(
        &self,
        own: &str,
        theirs: &str,
        ending: &str,
    ) -> Vec<(PathBuf, String)> {
        let fits = |path: &PathBuf| path.extension().is_some_and(|found| found == ending);
        let own = self.own.join(own).read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let mut files: Vec<_> = own
            .filter(|path| fits(path) && path.is_file())
            .filter_map(|path| {
                let text = read_text(&path).map_err(|error| self.repository.warn(error)).ok()?;
                Some((path, text))
            })
            .collect();
        files.sort();
        for folder in self.repository.along(theirs) {
            let paths = self.repository.files_below(&folder).into_iter().map(|it| folder.join(it));
            let read = |path: PathBuf| self.repository.text(&path).map(|text| (path, text));
            files.extend(paths.filter(fits).filter_map(read));
        }
        files
    }

    /// The words that follow one of these flags among the client's arguments, up to the next flag.
    pub fn values_of(&self, flags: &[&str]) -> Vec<&str> {
        let (mut values, mut follows) = (Vec::new(), false);
        for word in self.args.iter().filter_map(|word| word.to_str()) {
            if word.starts_with('-') {
                let (flag, value) =
                    word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
                follows = flags.contains(&flag);
                values.extend(value.filter(|_| follows));
            } else if follows {
                values.push(word);
            }
        }
        values
    }

    /// Refuses the flags with which the client would move into a git worktree of its own.
    pub fn refuse_worktree(&self, flags: &[&str]) -> Result<(), Error> {
        if !self.has_flag(flags) {
            return Ok(());
        }
        Err(Error::new(format!(
            "`wrap {}` takes no --worktree: the agent's edits would go to a second checkout, where `apply` cannot land them",
            self.client
        ))
        .with_help("leave it out, as a job is a private copy already; name it with --job NAME, and make a branch of it with `pinion apply --branch NAME`"))
    }
}
