//! Walking the tree of nodes.

use std::ops::Range;

use crate::ir::{Kind, Node, Slot};
use crate::words::{has_word, one_of};
use crate::work::spend;

impl<'a> Node<'a> {
    fn slot(self) -> &'a Slot {
        // Ids come only from this unit's own slots.
        &self.unit.file.slots[(self.id - self.unit.first) as usize]
    }

    fn end(self) -> u32 {
        self.unit.first + self.slot().end
    }

    pub fn is_root(self) -> bool {
        self.id == self.unit.first + 1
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
        self.unit.local(0)
    }

    pub fn text(self) -> &'a str {
        self.unit.file.text(self.slot())
    }

    pub fn span(self) -> Range<usize> {
        self.slot().span.start as usize..self.slot().span.end as usize
    }

    pub fn source(self) -> &'a str {
        self.unit.file.source.get(self.span()).unwrap_or_default()
    }

    pub fn line(self) -> usize {
        self.unit.line_of(self.span().start)
    }

    pub fn parent(self) -> Self {
        self.unit.local(self.slot().parent)
    }

    /// The nearest enclosing function, or the file.
    pub fn function(self) -> Self {
        self.unit.local(self.slot().function)
    }

    /// The enclosing functions, innermost first, without the file.
    pub fn functions(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.function()), |f| Some(f.function()))
            .take_while(|f| f.exists() && !f.is_root())
    }

    /// The outermost enclosing function, or the file.
    pub fn outer_function(self) -> Self {
        self.functions().last().unwrap_or(self.unit.root())
    }

    pub fn class(self) -> Self {
        self.ancestors().find(|node| node.is(Kind::Class)).unwrap_or(self.nil())
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self.parent()), |n| Some(n.parent())).take_while(|n| n.exists())
    }

    pub fn kids(self) -> impl Iterator<Item = Self> {
        let (mut next, end) = (self.id + 1, self.end());
        std::iter::from_fn(move || {
            let kid = (next < end && spend(1)).then_some(Self { id: next, ..self })?;
            next = kid.end();
            Some(kid)
        })
    }

    pub fn kid(self, index: usize) -> Self {
        self.kids().nth(index).unwrap_or(self.nil())
    }

    /// This node and everything below it.
    pub fn all(self) -> impl Iterator<Item = Self> {
        (self.id..self.end()).take_while(|_| spend(1)).map(move |id| Self { id, ..self })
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
        (self.id..self.end()).contains(&other.id)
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
            !node.is(Kind::Call) && spend(4) && has_word(node.name(), list)
                || node.is(Kind::Call) && node.name() == "get" && has_word(node.label(), list)
        })
    }

    pub fn is_constructor(self) -> bool {
        matches!(self.text(), "__init__" | "constructor")
    }

    /// A parameter that is declared to hold no text.
    pub fn is_number(self) -> bool {
        self.is(Kind::Param) && one_of(self.kid(1).text(), "int float bool number boolean")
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
