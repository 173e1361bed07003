//! The one representation that every language is lowered to.
//!
//! Nodes are stored in source order, so a subtree is a range of ids. A missing child is
//! [`Kind::Nil`], never an error.

mod bindings;

pub(crate) use bindings::{Definition, How};

use std::cell::Cell;
use std::ops::Range;

use crate::language::Language;
use crate::words::has_word;
use bindings::Bindings;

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
    /// local name; the full name as a string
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
pub(crate) struct Draft {
    pub kind: Kind,
    pub text: String,
    pub kids: Vec<Draft>,
    pub span: Range<usize>,
}

struct Slot {
    kind: Kind,
    text: Box<str>,
    span: Range<u32>,
    parent: u32,
    function: u32,
    /// One past the last descendant.
    end: u32,
}

/// One lowered file.
pub(crate) struct Unit {
    pub path: String,
    pub language: Language,
    pub source: String,
    pub comments: Vec<Range<usize>>,
    pub bindings: Bindings,
    /// Work left. Every walk draws on it, so no file can make the review run for ever.
    fuel: Cell<u64>,
    slots: Vec<Slot>,
    line_starts: Vec<usize>,
}

const FUEL: u64 = 60_000_000;

impl Unit {
    pub fn new(
        path: &str,
        language: Language,
        source: String,
        module: Draft,
        comments: Vec<Range<usize>>,
    ) -> Self {
        let nil =
            Slot { kind: Kind::Nil, text: "".into(), span: 0..0, parent: 0, function: 0, end: 1 };
        let breaks = source.match_indices('\n').map(|(at, _)| at + 1);
        let mut unit = Self {
            path: path.to_owned(),
            language,
            line_starts: std::iter::once(0).chain(breaks).collect(),
            source,
            comments,
            bindings: Bindings::default(),
            fuel: Cell::new(FUEL),
            slots: vec![nil],
        };
        unit.store(module, 0, 0);
        bindings::bind(&mut unit);
        unit
    }

    fn store(&mut self, draft: Draft, parent: u32, function: u32) {
        let id = self.slots.len() as u32;
        let Draft { kind, text, kids, span } = draft;
        let span = span.start as u32..span.end as u32;
        self.slots.push(Slot { kind, text: text.into(), span, parent, function, end: 0 });
        for kid in kids {
            self.store(kid, id, if kind == Kind::Func { id } else { function });
        }
        self.slots[id as usize].end = self.slots.len() as u32;
    }

    pub fn node(&self, id: u32) -> Node<'_> {
        Node { unit: self, id }
    }

    /// The file as a function without a name.
    pub fn root(&self) -> Node<'_> {
        self.node(1)
    }

    /// The line, counted from 1, that holds a byte.
    pub fn line_of(&self, byte: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= byte)
    }

    pub fn line_span(&self, line: usize) -> Range<usize> {
        let start = |line: usize| self.line_starts.get(line).copied().unwrap_or(self.source.len());
        start(line.saturating_sub(1))..start(line)
    }

    /// Whether the source has this text. The search draws on the budget, so it may be repeated.
    pub fn says(&self, text: &str) -> bool {
        self.spend(self.source.len() / 64) && self.source.contains(text)
    }

    /// Draws on the file's budget, and says whether any is left.
    pub fn spend(&self, work: usize) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(work as u64));
        self.fuel.get() > 0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub unit: &'a Unit,
    pub id: u32,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<'a> Node<'a> {
    fn slot(self) -> &'a Slot {
        // Ids come only from this unit's own slots.
        &self.unit.slots[self.id as usize]
    }

    pub fn kind(self) -> Kind {
        self.slot().kind
    }

    pub fn is(self, kind: Kind) -> bool {
        self.kind() == kind
    }

    pub fn exists(self) -> bool {
        !self.is(Kind::Nil)
    }

    pub fn nil(self) -> Self {
        self.unit.node(0)
    }

    pub fn text(self) -> &'a str {
        &self.slot().text
    }

    pub fn span(self) -> Range<usize> {
        self.slot().span.start as usize..self.slot().span.end as usize
    }

    pub fn source(self) -> &'a str {
        self.unit.source.get(self.span()).unwrap_or_default()
    }

    pub fn line(self) -> usize {
        self.unit.line_of(self.span().start)
    }

    pub fn parent(self) -> Self {
        self.unit.node(self.slot().parent)
    }

    /// The nearest enclosing function, or the file.
    pub fn function(self) -> Self {
        self.unit.node(self.slot().function)
    }

    /// The enclosing functions, innermost first, without the file.
    pub fn functions(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.function()), |f| Some(f.function()))
            .take_while(|f| f.id > 1)
    }

    /// The outermost enclosing function, or the file.
    pub fn outer_function(self) -> Self {
        self.functions().last().unwrap_or(self.unit.root())
    }

    pub fn class(self) -> Self {
        self.ancestors().find(|node| node.is(Kind::Class)).unwrap_or(self.nil())
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.parent()), |n| Some(n.parent())).take_while(|n| n.id != 0)
    }

    pub fn kids(self) -> impl Iterator<Item = Self> {
        let (mut next, end) = (self.id + 1, self.slot().end);
        std::iter::from_fn(move || {
            let kid = (next < end && self.unit.spend(1)).then(|| self.unit.node(next))?;
            next = kid.slot().end;
            Some(kid)
        })
    }

    pub fn kid(self, index: usize) -> Self {
        self.kids().nth(index).unwrap_or(self.nil())
    }

    /// This node and everything below it.
    pub fn all(self) -> impl Iterator<Item = Self> {
        let unit = self.unit;
        (self.id..self.slot().end).take_while(|_| unit.spend(1)).map(|id| unit.node(id))
    }

    pub fn find(self, kind: Kind) -> impl Iterator<Item = Self> {
        self.all().filter(move |node| node.is(kind))
    }

    /// Like [`Self::all`], without what belongs to nested functions.
    pub fn own(self) -> impl Iterator<Item = Self> {
        let function = if self.is(Kind::Func) { self } else { self.function() };
        self.all().filter(move |node| node.function() == function)
    }

    pub fn contains(self, other: Self) -> bool {
        (self.id..self.slot().end).contains(&other.id)
    }

    /// The statements that follow this one in its block.
    pub fn following(self) -> impl Iterator<Item = Self> {
        self.parent().kids().filter(move |sibling| sibling.id > self.id)
    }

    /// What a thing is called: a variable, a field, a string key, or the function of a call.
    pub fn name(self) -> &'a str {
        match self.kind() {
            Kind::Name | Kind::Attr | Kind::Param | Kind::Func | Kind::Class | Kind::Pair => {
                self.text()
            }
            Kind::Call => self.kid(0).name(),
            Kind::Index if self.kid(1).is(Kind::Str) => self.kid(1).text(),
            _ => "",
        }
    }

    /// Like [`Self::name`], reading `x.get("key")` as `key`.
    pub fn label(self) -> &'a str {
        let lookup = self.is(Kind::Call) && self.name() == "get" && self.arg(0).is(Kind::Str);
        if lookup { self.arg(0).text() } else { self.name() }
    }

    /// The object whose method a call names.
    pub fn receiver(self) -> Self {
        if self.kid(0).is(Kind::Attr) { self.kid(0).kid(0) } else { self.nil() }
    }

    /// A call's positional arguments.
    pub fn args(self) -> impl Iterator<Item = Self> {
        self.kids().skip(1).filter(|arg| !arg.is(Kind::Pair) && arg.text() != "**")
    }

    pub fn arg(self, index: usize) -> Self {
        self.args().nth(index).unwrap_or(self.nil())
    }

    /// The value under `key` among a call's keywords or a dictionary's entries.
    pub fn pair(self, key: &str) -> Option<Self> {
        self.kids().find(|kid| kid.is(Kind::Pair) && kid.text() == key).map(|pair| pair.kid(0))
    }

    /// Whether any identifier in this subtree has one of the words.
    pub fn mentions(self, list: &str) -> bool {
        self.all().any(|node| {
            !node.is(Kind::Call) && self.unit.spend(4) && has_word(node.name(), list)
                || node.is(Kind::Call) && node.name() == "get" && has_word(node.label(), list)
        })
    }

    pub fn is_loop(self) -> bool {
        matches!(self.kind(), Kind::While | Kind::Each)
    }

    pub fn is_self(self) -> bool {
        self.is(Kind::Name) && matches!(self.text(), "self" | "this" | "cls")
    }

    pub fn is_bool(self, value: bool) -> bool {
        self.is(Kind::Bool) && (self.text() == "true") == value
    }

    /// `""`, `[]` or `{}`.
    pub fn is_empty_literal(self) -> bool {
        match self.kind() {
            Kind::Str => self.text().is_empty(),
            Kind::List | Kind::Dict => self.kids().next().is_none(),
            _ => false,
        }
    }

    /// A call that ends the process.
    pub fn is_exit(self) -> bool {
        self.is(Kind::Call) && matches!(self.name(), "exit" | "_exit" | "die")
    }

    /// Whether the subtree has a statement that leaves the function or the process.
    pub fn leaves(self) -> bool {
        self.own().any(|node| matches!(node.kind(), Kind::Return | Kind::Throw) || node.is_exit())
    }
}
