//! Finding one's way in an agent's settings or a workflow.

use super::Facts;
use crate::ir::{Kind, Node};
use crate::language::Language;
use crate::words::{one_of, spelled};

impl<'a> Facts<'a> {
    /// Every key of a settings file or a workflow, with its value as the first child.
    pub fn entries(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let root = self.unit.root();
        if self.unit.language.is_settings() { root } else { root.nil() }.find(Kind::Pair)
    }

    pub fn is_workflow(&self) -> bool {
        self.unit.language == Language::Yaml && self.unit.path.contains(".github/workflows/")
    }

    /// The MCP servers that a settings file names.
    pub fn servers(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let tables = self.entries().filter(|entry| spelled(entry.text(), "mcpservers servers mcp"));
        // A plugin's `.mcp.json` lists them at the top.
        let top = self.unit.root().kid(1).kid(0);
        let top = (self.unit.path.ends_with(".mcp.json")).then_some(top);
        let listed = tables
            .map(|table| table.kid(0))
            .chain(top)
            .flat_map(Node::kids)
            .map(|entry| entry.kid(0));
        listed.filter(|server| {
            server.kids().any(|entry| one_of(entry.text(), "command url httpUrl serverUrl"))
        })
    }
}

impl<'a> Node<'a> {
    /// A dictionary's value under `key`, which does not exist if there is none.
    pub fn at(self, key: &str) -> Self {
        self.pair(key).unwrap_or(self.nil())
    }

    /// The strings in and below this value.
    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        self.find(Kind::Str).map(Node::text)
    }

    /// Whether this lies below one of the keys.
    pub fn is_under(self, keys: &str) -> bool {
        self.ancestors().any(|outer| outer.is(Kind::Pair) && spelled(outer.text(), keys))
    }
}
