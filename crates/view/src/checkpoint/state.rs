//! What a checkpoint says: how the job's paths changed, and the commits that its base stood on.

use crate::codec::{Reader, Writer};
use crate::notes::Version;
use crate::record::{Record, Stamp};
use crate::shared::git::Heads;
use pinion_gate::ProjectPath;

/// What the view has at a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Node {
    /// Whatever the base has. A save that the job follows leaves a path in this state, so it is
    /// never taken for a call's work.
    #[default]
    Base,
    Absent,
    Folder {
        mode: u32,
    },
    Leaf(Leaf),
}

/// A file or a link.
#[derive(Clone, Debug, Eq)]
pub struct Leaf {
    /// With the kind.
    pub mode: u32,
    pub size: u64,
    pub modified: i64,
    /// `None` if it was too large to keep.
    pub digest: Option<String>,
}

impl PartialEq for Leaf {
    fn eq(&self, other: &Self) -> bool {
        (self.mode, self.size, &self.digest) == (other.mode, other.size, &other.digest)
            && (self.digest.is_some() || self.modified == other.modified)
    }
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub node: Node,
    /// What the node started from.
    pub base: Version,
    /// The base's content, if the shared layers lack it.
    pub base_digest: Option<String>,
    /// The job replaced a save of the person's that it had not read.
    pub overwrote: bool,
}

#[derive(Clone, Debug)]
pub struct Transition {
    /// The project is tree 0, and the git folders outside it follow.
    pub tree: usize,
    pub path: ProjectPath,
    pub before: State,
    pub after: State,
    /// While the entry has this stamp, it need not be read again.
    pub seen: Option<Stamp>,
}

#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    /// 0 if it is not known which call made these changes.
    pub call: u64,
    /// No call before this one can be rewound.
    pub floor: u64,
    /// It is a sync, or takes one back.
    pub moves_base: bool,
    pub heads: Heads,
    /// Sorted by tree and path.
    pub transitions: Vec<Transition>,
}

/// A file that is saved again with the same content keeps its copy, and stays the same base.
pub fn same_base(one: &Version, other: &Version) -> bool {
    let mode = |version: &Version| version.record.map(|record| record.stamp.mode);
    one.kept == other.kept && mode(one) == mode(other)
}

impl State {
    pub fn on(base: Version) -> Self {
        Self { base, ..Self::default() }
    }

    pub fn digests(&self) -> impl Iterator<Item = &String> {
        let own = if let Node::Leaf(leaf) = &self.node { leaf.digest.as_ref() } else { None };
        own.into_iter().chain(&self.base_digest)
    }

    pub fn is_folder(&self) -> bool {
        match self.node {
            Node::Base => self.base.record.is_some_and(|record| record.stamp.is_folder()),
            Node::Folder { .. } => true,
            Node::Absent | Node::Leaf(_) => false,
        }
    }

    fn write(&self, out: &mut Writer) {
        let digest = |out: &mut Writer, digest: &Option<String>| {
            out.bytes(digest.as_deref().unwrap_or_default().as_bytes());
        };
        match &self.node {
            Node::Base => out.byte(b'b'),
            Node::Absent => out.byte(b'a'),
            Node::Folder { mode } => {
                out.byte(b'f');
                out.number((*mode).into());
            }
            Node::Leaf(leaf) => {
                out.byte(b'l');
                out.number(leaf.mode.into());
                out.number(leaf.size);
                out.time(leaf.modified);
                digest(out, &leaf.digest);
            }
        }
        self.base.write(out);
        digest(out, &self.base_digest);
        out.byte(self.overwrote.into());
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let mode = |from: &mut Reader| u32::try_from(from.number()?).ok();
        let digest = |from: &mut Reader| {
            let text = str::from_utf8(from.bytes()?).ok()?;
            let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_hex.then(|| (!text.is_empty()).then(|| text.to_owned()))
        };
        let node = match from.byte()? {
            b'b' => Node::Base,
            b'a' => Node::Absent,
            b'f' => Node::Folder { mode: mode(from)? },
            b'l' => Node::Leaf(Leaf {
                mode: mode(from)?,
                size: from.number()?,
                modified: from.time()?,
                digest: digest(from)?,
            }),
            _ => return None,
        };
        let (base, base_digest) = (Version::read(from)?, digest(from)?);
        Some(Self { node, base, base_digest, overwrote: from.byte()? != 0 })
    }
}

impl Transition {
    pub fn moves_base(&self) -> bool {
        !same_base(&self.before.base, &self.after.base)
    }

    pub fn reversed(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone(), ..self.clone() }
    }
}

impl Checkpoint {
    pub fn write(&self, out: &mut Writer) {
        out.number(self.call);
        out.number(self.floor);
        out.byte(self.moves_base.into());
        out.list(&Vec::from_iter(&self.heads), |out, (folder, head)| {
            [folder.as_bytes(), &head.branch, &head.commit].iter().for_each(|it| out.bytes(it));
        });
        out.list(&self.transitions, |out, transition| {
            out.number(transition.tree as u64);
            out.bytes(transition.path.as_bytes());
            transition.before.write(out);
            transition.after.write(out);
            out.list(transition.seen.as_slice(), |out, seen| Record::plain(*seen).write(out));
        });
    }

    pub fn read(from: &mut Reader) -> Option<Self> {
        let head = |from: &mut Reader| {
            let (folder, branch) = (from.path()?, from.bytes()?.into());
            Some((folder, crate::shared::git::Head { branch, commit: from.bytes()?.into() }))
        };
        let transition = |from: &mut Reader| {
            Some(Transition {
                tree: from.number()?.try_into().ok()?,
                path: from.path()?,
                before: State::read(from)?,
                after: State::read(from)?,
                seen: from.list(Record::read)?.pop().map(|record| record.stamp),
            })
        };
        Some(Self {
            call: from.number()?,
            floor: from.number()?,
            moves_base: from.byte()? != 0,
            heads: from.list(head)?.into_iter().collect(),
            transitions: from.list(transition)?,
        })
    }
}
