//! The one representation that every language is lowered to.
//!
//! Nodes are stored in source order, so a subtree is a range of ids. A missing child is
//! [`Kind::Nil`], never an error.

mod bindings;
mod modules;
mod node;
mod program;

pub(crate) use bindings::{BindingKind, Definition};
pub(crate) use program::{Imported, Program};

use std::ops::{Deref, Range};
use std::sync::LazyLock;

use crate::language::Language;
use crate::work::spend;

/// How a comment for Pinion begins.
pub(crate) const MARKER: &str = "pinion:";

/// Each variant's comment gives its text, then its children in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Nil,
    Block,
    /// name; parameters, body, decorators
    Func,
    /// name; default, type, destructuring pattern
    Param,
    /// name; bases, body
    Class,
    /// local name, or `*`; the full name as a string, the module, the member taken from it
    Import,
    /// `=`, `let` (declares) or an operator such as `+=`; target, value
    Assign,
    /// condition, then, else
    If,
    /// label; condition, body, update
    While,
    /// label; target, sequence, body
    Each,
    /// What `break` leaves in JavaScript without leaving a loop.
    Switch,
    /// body, handlers, else, finally
    Try,
    /// caught types; body
    Catch,
    /// items, body
    With,
    Return,
    Throw,
    /// label
    Break,
    /// label
    Continue,
    Name,
    Str,
    Num,
    /// `true` or `false`
    Bool,
    Null,
    /// Strings and values, joined.
    Template,
    /// field; object
    Attr,
    /// object, index
    Index,
    /// callee, arguments
    Call,
    /// key; value, computed key. Also a keyword argument, or a shell redirection.
    Pair,
    Spread,
    List,
    Dict,
    /// operator; left, right
    Binary,
    Not,
    /// condition, then, else
    Choice,
    /// clauses, element
    Comprehension,
    /// A shell's `$(...)`.
    Capture,
    /// A shell pipeline.
    Pipe,
    /// the grammar's name for it; whatever it holds
    Other,
}

/// A node on its way out of a lowering.
#[derive(Clone)]
pub(crate) struct Draft {
    pub kind: Kind,
    pub text: String,
    pub kids: Vec<Draft>,
    pub span: Range<usize>,
}

/// A node at rest. Its ids count from the start of its file.
struct Slot {
    kind: Kind,
    text: Range<u32>,
    span: Range<u32>,
    parent: u32,
    function: u32,
    /// One past the last descendant.
    end: u32,
}

/// One lowered file.
pub(crate) struct File {
    pub path: String,
    pub language: Language,
    pub source: String,
    pub comments: Vec<Range<usize>>,
    /// The first line that the grammar could not read. The rest of the file is still lowered.
    pub error_line: Option<usize>,
    /// Sorted by scope, name and place.
    bindings: Vec<bindings::Stored>,
    /// The id, in its program, of the first slot.
    first: u32,
    slots: Vec<Slot>,
    texts: String,
    line_starts: Vec<u32>,
}

impl File {
    pub fn new(path: &str, language: Language, source: String, module: Draft) -> Self {
        let nil = Slot { kind: Kind::Nil, text: 0..0, span: 0..0, parent: 0, function: 0, end: 1 };
        let breaks = source.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let mut file = Self {
            path: path.to_owned(),
            language,
            line_starts: std::iter::once(0).chain(breaks).collect(),
            source,
            comments: Vec::new(),
            error_line: None,
            bindings: Vec::new(),
            first: 0,
            slots: vec![nil],
            texts: String::new(),
        };
        file.store(module, 0, 0);
        file.slots.shrink_to_fit();
        file.texts.shrink_to_fit();
        bindings::bind(&mut file);
        file
    }

    fn store(&mut self, draft: Draft, parent: u32, function: u32) {
        let id = self.slots.len() as u32;
        let Draft { kind, text, kids, span } = draft;
        let (span, start) = (span.start as u32..span.end as u32, self.texts.len() as u32);
        self.texts.push_str(&text);
        let text = start..self.texts.len() as u32;
        self.slots.push(Slot { kind, text, span, parent, function, end: 0 });
        for kid in kids {
            self.store(kid, id, if kind == Kind::Func { id } else { function });
        }
        self.slots[id as usize].end = self.slots.len() as u32;
    }

    fn text(&self, slot: &Slot) -> &str {
        self.texts.get(slot.text.start as usize..slot.text.end as usize).unwrap_or_default()
    }

    /// The file before it joins a program: no call or import leads anywhere.
    pub fn unlinked(&self) -> Unit<'_> {
        static EMPTY: LazyLock<Program> = LazyLock::new(Program::default);
        Unit { program: &EMPTY, file: self }
    }

    /// The line, counted from 1, that holds a byte.
    pub fn line_of(&self, byte: usize) -> usize {
        self.line_starts.partition_point(|start| *start as usize <= byte)
    }

    pub fn line_span(&self, line: usize) -> Range<usize> {
        let start =
            |line| self.line_starts.get(line).map_or(self.source.len(), |at: &u32| *at as usize);
        start(line.saturating_sub(1))..start(line)
    }
}

/// A file as a part of its program.
#[derive(Clone, Copy)]
pub(crate) struct Unit<'a> {
    pub program: &'a Program,
    pub file: &'a File,
}

impl Deref for Unit<'_> {
    type Target = File;

    fn deref(&self) -> &File {
        self.file
    }
}

impl PartialEq for Unit<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.first == other.first
    }
}

impl<'a> Unit<'a> {
    fn local(self, id: u32) -> Node<'a> {
        Node { unit: self, id: self.first + id }
    }

    /// The file as a function without a name.
    pub fn root(self) -> Node<'a> {
        self.local(1)
    }

    /// Whether the source has this text. The search draws on the budget, so it may be repeated.
    pub fn says(self, text: &str) -> bool {
        spend(self.source.len() / 64) && self.source.contains(text)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub unit: Unit<'a>,
    /// Unique in the program.
    pub id: u32,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}
