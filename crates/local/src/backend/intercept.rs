//! What the proxy needs of a job in order to serve its registries and credentials.

use pinion_error::Error;
use pinion_gate::hidden::is_dependency_folder;
use pinion_gate::plan::Places;
use pinion_gate::{Gate, ProjectPath};
use pinion_job::{JobState, StoredJob};
use pinion_net::{Interceptor, Logged, Route};
use pinion_store::Answer;
use pinion_store::log::Event;
use pinion_view::BaseEntry;
use rustix::fs::{Access, CWD};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

/// How many folders down a lockfile is looked for.
const MAX_DEPTH: usize = 5;
const MAX_LOCKFILE_BYTES: u64 = 64 << 20;

struct Served(Arc<JobState>);

/// `None` if the plan has neither registries nor credentials.
pub(super) fn start(
    state: &Arc<JobState>,
    route: &Route,
) -> Result<Option<Arc<Interceptor>>, Error> {
    Interceptor::new(Arc::new(Served(Arc::clone(state))), route)
}

/// Why a command's requests were refused, and which releases it was not offered.
pub(super) fn notes(
    interceptor: &Interceptor,
    command: &str,
    answer: &Answer,
) -> Option<Vec<String>> {
    let streams = [&answer.stdout, &answer.stderr].into_iter().flatten();
    let output = (answer.exit_code != Some(0)).then(|| streams.cloned().collect::<String>());
    let notes = interceptor.take_notes(command, output.as_deref());
    Some(notes).filter(|notes| !notes.is_empty())
}

impl pinion_net::Job for Served {
    fn gate(&self) -> Arc<Gate> {
        self.0.gate()
    }

    fn place(&self, key: &str) -> String {
        // A person may have pinned another plan since the job began.
        let record = self.0.record().reopen().ok();
        match record.and_then(|record| Places::new(record.plan_text()).line(key)) {
            Some(line) => format!("{key} (line {line} of the plan)"),
            None => key.into(),
        }
    }

    fn log(&self, request: &Logged<'_>) -> Result<(), Error> {
        let Logged { host, method, path, verdict, reason, detail } = *request;
        let (host, port) = (host.name(), host.port());
        self.0.log().append(&Event::Request { host, port, method, path, verdict, reason, detail })
    }

    /// A file that cannot be read is left out, so it lets no young release through.
    fn base_files(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<(String, Vec<u8>)> {
        let (record, mut files) = (self.0.record(), Vec::new());
        let Ok(Some(workspace)) = record.workspace(&self.0.gate()) else { return files };
        let read = |path: &std::path::Path| {
            let entry = workspace.base_entry(&ProjectPath::new(path.as_os_str().as_bytes())?);
            let BaseEntry::File { content, .. } = entry.ok()? else { return None };
            pinion_fs::read_start(CWD, content?.as_path(), MAX_LOCKFILE_BYTES).ok()
        };
        let root = &record.site().root;
        let _ = pinion_fs::walk_read_only(root, |path, stat| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !pinion_fs::is_folder(stat) {
                files.extend(
                    wanted(&name).then(|| read(path)).flatten().map(|it| (name.into(), it)),
                );
                return Ok(false);
            }
            Ok(!name.starts_with('.')
                && !is_dependency_folder(name.as_bytes())
                && path.components().count() <= MAX_DEPTH
                && rustix::fs::access(root.join(path), Access::READ_OK | Access::EXEC_OK).is_ok())
        });
        files
    }
}
