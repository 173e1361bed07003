//! Making a job's view, and the mounts that go with it.

use pinion_error::Error;
use pinion_gate::Gate;
use pinion_sandbox::{Level, Mount};
use pinion_store::Record;
use pinion_view::{Host, Layout, Saving, Tree, Workspace};

pub(super) fn host(record: &Record) -> Host<'_> {
    let site = record.site();
    let mounts = record.level() == Level::Namespaces;
    Host { home: &site.home, state: &site.state, mounts, saving: Saving::InPlace }
}

/// The view that the job goes on in: the stored one, or a new one on the project as it is.
pub fn open_view(record: &Record, gate: &Gate) -> Result<Workspace, Error> {
    let host = host(record);
    if Workspace::exists(record.dir()) {
        return Workspace::resume(gate, record.dir(), host);
    }
    // Where an overlay cannot work, the view falls back by itself.
    let layout = if host.mounts { Layout::Overlay } else { Layout::Copy };
    Workspace::create(gate, record.dir(), host, layout)
}

/// The git objects that the trees' repositories borrow from the person's.
pub(crate) fn git_objects(trees: &[Tree]) -> impl Iterator<Item = Mount> {
    let objects = trees.iter().flat_map(|tree| &tree.objects).filter(|it| it.source.is_dir());
    objects.map(|shown| Mount::read_only(&shown.source, &shown.at))
}
