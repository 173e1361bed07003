//! The files that are reviewed together, and the links between their nodes.

use std::collections::HashMap;

use crate::ir::{File, Node, Unit};

/// How many bases or subclasses of one class are considered.
const MAX_RELATIVES: usize = 64;

/// What an import, or a call of `require`, takes from a file of the tree, by the file's root.
#[derive(Clone, Copy)]
pub(crate) enum Imported {
    Module(u32),
    Member(u32),
}

/// All links are between ids of nodes.
#[derive(Default)]
pub(crate) struct Program {
    /// In order of path.
    files: Vec<File>,
    pub imports: HashMap<u32, Imported>,
    pub bases: HashMap<u32, Vec<u32>>,
    pub subclasses: HashMap<u32, Vec<u32>>,
    pub callees: HashMap<u32, Vec<u32>>,
    pub callers: HashMap<u32, Vec<u32>>,
    /// For each parameter, the calls that fill it and with what.
    pub arguments: HashMap<u32, Vec<(u32, u32)>>,
}

impl Program {
    pub fn new(mut files: Vec<File>) -> Self {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let mut next = 0;
        for file in &mut files {
            file.first = next;
            next += file.slots.len() as u32;
        }
        Self { files, ..Self::default() }
    }

    pub fn units(&self) -> Vec<Unit<'_>> {
        self.files.iter().map(|file| Unit { program: self, file }).collect()
    }

    pub fn unit(&self, path: &str) -> Option<Unit<'_>> {
        let index = self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?;
        Some(Unit { program: self, file: self.files.get(index)? })
    }

    pub fn node(&self, id: u32) -> Node<'_> {
        // Ids come only from these files, and the first file starts at 0.
        let file = &self.files[self.files.partition_point(|file| file.first <= id) - 1];
        Node { unit: Unit { program: self, file }, id }
    }
}

impl<'a> Node<'a> {
    fn linked(self, links: &'a HashMap<u32, Vec<u32>>) -> impl Iterator<Item = Self> {
        links.get(&self.id).into_iter().flatten().map(move |id| self.unit.program.node(*id))
    }

    fn relatives(self, links: &'a HashMap<u32, Vec<u32>>) -> Vec<Self> {
        let mut found: Vec<_> = self.linked(links).take(MAX_RELATIVES).collect();
        for at in 0..MAX_RELATIVES {
            let Some(class) = found.get(at) else { break };
            for next in class.linked(links).take(MAX_RELATIVES.saturating_sub(found.len())) {
                if next != self && !found.contains(&next) {
                    found.push(next);
                }
            }
        }
        found
    }

    /// The classes of the tree that this one inherits from, nearest first.
    pub fn bases(self) -> Vec<Self> {
        self.relatives(&self.unit.program.bases)
    }

    pub fn subclasses(self) -> Vec<Self> {
        self.relatives(&self.unit.program.subclasses)
    }

    /// The functions of the tree that a call may reach.
    pub fn callees(self) -> impl Iterator<Item = Self> {
        self.linked(&self.unit.program.callees)
    }

    pub fn callee(self) -> Option<Self> {
        self.callees().next()
    }

    /// The function that a call reaches, if it is in the call's own file.
    pub fn helper(self) -> Option<Self> {
        self.callee().filter(|function| function.unit == self.unit)
    }

    /// The calls that may reach a function.
    pub fn callers(self) -> impl Iterator<Item = Self> {
        self.linked(&self.unit.program.callers)
    }

    /// What calls pass for a parameter: (call, argument).
    pub fn passed(self) -> impl Iterator<Item = (Self, Self)> {
        let program = self.unit.program;
        let passed = program.arguments.get(&self.id).into_iter().flatten();
        passed.map(move |(call, argument)| (program.node(*call), program.node(*argument)))
    }
}
