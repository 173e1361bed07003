//! Brings the person's saves to a running job on a runner: `offer`, `upload` and `follow`.

use super::link::Link;
use super::mirror::Mirror;
use super::snapshot::{self, Snapshot};
use crate::tree::{self, Change};
use crate::wire::{Follow, Followed, Node, Offer, Wanted, to_json};
use crate::{Fault, audit};
use pinion_changes::{Replaced, Tracked, note_replaced};
use pinion_fs::random_hex;
use pinion_gate::ProjectPath;
use pinion_gate::subtree::below;
use pinion_job::JobState;
use pinion_view::{Follower, lineage};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Following {
    follower: Follower,
    /// The project as the runner has it.
    sent: BTreeMap<ProjectPath, Node>,
}

/// Whether the runner has the steps of version 2.
pub(super) fn is_offered(link: &Link) -> Result<bool, Fault> {
    match link.post("hello", b"", link.patience, 0) {
        // A job that has ended gets a 404 too, but then also for a step of version 1.
        Err(Fault::Refused(404, _)) => link.post("ping", b"", link.patience, 0).map(|_| false),
        reply => reply.map(|_| true),
    }
}

fn tracked(node: &Node) -> Tracked {
    match node {
        Node::File { mode, sha256, .. } => Tracked::file(*mode, sha256),
        Node::Link { target } => Tracked::Link { target: tree::unescape(target) },
        Node::Folder { .. } | Node::Gone => Tracked::Absent,
    }
}

/// `None` if git would not tell the two apart.
fn replacement(path: &ProjectPath, old: &Node, new: &Node) -> Option<Replaced> {
    let size = |node: &Node| if let Node::File { size, .. } = node { *size } else { 0 };
    let (version, has_shrunk) = (tracked(old), size(new) < size(old));
    (version != tracked(new)).then(|| Replaced { path: path.clone(), version, has_shrunk })
}

impl Following {
    pub fn new(follower: Follower, sent: Vec<Change>) -> Self {
        Self { follower, sent: sent.into_iter().collect() }
    }

    /// The base moves first. After a fault the runner may lack what it has, so no more of the
    /// runner's changes may be taken in.
    pub fn catch_up(
        &mut self,
        state: &JobState,
        link: &Link,
        mirror: &mut Mirror,
    ) -> Result<(), Fault> {
        let (workspace, gate) = (&mirror.workspace, state.gate());
        let moved = self.follower.follow_unmounted(workspace, &gate)?.moved;
        if moved.is_empty() {
            return Ok(());
        }
        state.learn_revealed(&workspace.revealed())?;
        let mut snapshot = Snapshot::new(&gate, workspace, &state.record().site().home)?;
        let changed = self.update(&mut snapshot, mirror, moved)?;
        let entries = self.with_folders(&changed);
        if entries.is_empty() {
            return Ok(());
        }
        let time = snapshot::time_to_lay_out(link, &[&entries]);
        let offer = Offer { nonce: random_hex(16)?, saves: tree::encode(&entries) };
        let (_, reply) = link.signed("offer", &offer.nonce, &to_json(&offer), time)?;
        let Wanted { missing } = serde_json::from_str(&reply.output).map_err(Fault::schema)?;
        snapshot.upload(link, &missing, &entries, &[])?;

        let follow = Follow { nonce: random_hex(16)? };
        let (asked, reply) = link.signed("follow", &follow.nonce, &to_json(&follow), time)?;
        state.log().append(&audit::evidence(None, &asked, None, &reply))?;
        let Followed { missed } = serde_json::from_str(&reply.output).map_err(Fault::schema)?;
        let missed: BTreeSet<_> = missed.iter().map(|path| tree::unescape(path)).collect();
        let (missed, taken): (Vec<_>, Vec<_>) =
            changed.iter().partition(|path| missed.contains(path.as_bytes()));
        workspace.note_missed(missed)?;
        for path in taken {
            match self.sent.contains_key(path) {
                true => mirror.base.insert(path.clone()),
                false => mirror.base.remove(path),
            };
        }
        Ok(())
    }

    /// Brings `sent` up to the base, and gives the paths at which the runner's job differs from it.
    fn update(
        &mut self,
        snapshot: &mut Snapshot<'_>,
        mirror: &Mirror,
        moved: BTreeSet<ProjectPath>,
    ) -> Result<BTreeSet<ProjectPath>, Fault> {
        let (mut changed, mut replaced) = (BTreeSet::new(), Vec::new());
        for path in moved {
            // The job then has its own version, not what was sent, and any save would replace that.
            let reported = mirror.layer.leaf(&path);
            if reported.is_some() && mirror.workspace.is_hidden(&path) {
                continue;
            }
            changed.extend(self.add_landed_folders(snapshot, &path)?);
            let node = if self.has_folder_for(&path) { snapshot.node(&path)? } else { Node::Gone };
            if reported.is_none() && node == *self.sent.get(&path).unwrap_or(&Node::Gone) {
                continue;
            }
            if !matches!(node, Node::Folder { .. }) {
                let inside: Vec<_> = below(&self.sent, &path).map(|it| it.0.clone()).collect();
                for path in &inside {
                    replaced.extend(self.replace(path, Node::Gone));
                }
                changed.extend(inside);
            }
            replaced.extend(reported.and_then(|landed| replacement(&path, landed, &node)));
            replaced.extend(self.replace(&path, node));
            changed.insert(path);
        }
        note_replaced(mirror.workspace.job_dir(), &replaced)?;
        Ok(changed)
    }

    /// Puts `node` in `sent`, and gives the version that was there.
    fn replace(&mut self, path: &ProjectPath, node: Node) -> Option<Replaced> {
        let replaced = replacement(path, self.sent.get(path).unwrap_or(&Node::Gone), &node);
        match node {
            Node::Gone => self.sent.remove(path),
            node => self.sent.insert(path.clone(), node),
        };
        replaced
    }

    /// Adds and gives the folders above `path` that joined the base by an apply.
    fn add_landed_folders(
        &mut self,
        snapshot: &mut Snapshot<'_>,
        path: &ProjectPath,
    ) -> Result<Vec<ProjectPath>, Fault> {
        let is_unsent = |it: &ProjectPath| !matches!(self.sent.get(it), Some(Node::Folder { .. }));
        let unsent: Vec<_> = lineage(path).skip(1).take_while(is_unsent).collect();
        let mut added = Vec::new();
        for folder in unsent.into_iter().rev() {
            let node @ Node::Folder { .. } = snapshot.node(&folder)? else { break };
            self.sent.insert(folder.clone(), node);
            added.push(folder);
        }
        Ok(added)
    }

    fn has_folder_for(&self, path: &ProjectPath) -> bool {
        let parent = path.parent().unwrap_or_default();
        parent.is_root() || matches!(self.sent.get(&parent), Some(Node::Folder { .. }))
    }

    /// The entries at `changed`, with the folders above them and without what a removal implies.
    fn with_folders(&self, changed: &BTreeSet<ProjectPath>) -> Vec<Change> {
        let outermost = changed.iter().filter(|path| self.has_folder_for(path));
        let paths: BTreeSet<_> = outermost.flat_map(lineage).collect();
        let entry = |path| {
            let node = self.sent.get(&path).cloned().unwrap_or(Node::Gone);
            (path, node)
        };
        paths.into_iter().map(entry).collect()
    }
}
