//! Following a name through imports to its definition in another file.

use crate::ir::{BindingKind, Definition, Imported, Kind, Node};
use crate::work::spend;

/// How many files one name is followed through.
const MAX_FILES: usize = 200;

/// The files and names that were tried, so that a circle of imports ends.
type Tried<'a> = Vec<(u32, &'a str)>;

impl<'a> Node<'a> {
    fn imported(self) -> Option<Imported> {
        let imports = matches!(self.kind(), Kind::Import | Kind::Call);
        imports.then(|| self.unit.program.imports.get(&self.id).copied())?
    }

    /// The root of the tree's file that this expression names.
    pub fn module(self) -> Option<Self> {
        let program = self.unit.program;
        let whole = |value: Self| match value.imported()? {
            Imported::Module(root) => Some(program.node(root)),
            // What CommonJS exports is imported as the default.
            Imported::Member(root) => {
                (value.kid(2).text() == "default").then(|| program.node(root))
            }
        };
        let bound = |found: Vec<Definition<'a>>| {
            whole(found.last().filter(|d| d.how == BindingKind::Whole)?.value)
        };
        match self.kind() {
            _ if program.imports.is_empty() => None,
            Kind::Name => bound(self.definitions()),
            Kind::Attr => {
                let owner = self.kid(0).module()?;
                bound(owner.exported(self.text())).or_else(|| {
                    let stem = [owner.unit.path.strip_suffix("__init__.py")?, self.text()].concat();
                    let file = |end| program.unit(&format!("{stem}{end}"));
                    Some(file(".py").or_else(|| file("/__init__.py"))?.root())
                })
            }
            _ => whole(self),
        }
    }

    /// What this file gives to one that imports `name`.
    pub fn exported(self, name: &'a str) -> Vec<Definition<'a>> {
        self.export(name, &mut Tried::new())
    }

    /// What this file's imports of `*` bring in under a name.
    pub fn starred(self, name: &'a str) -> Vec<Definition<'a>> {
        self.star(name, &mut Tried::new())
    }

    pub fn through_imports(definitions: Vec<Definition<'a>>) -> Vec<Definition<'a>> {
        follow(definitions, &mut Tried::new())
    }

    fn export(self, name: &'a str, tried: &mut Tried<'a>) -> Vec<Definition<'a>> {
        if tried.len() >= MAX_FILES || tried.contains(&(self.id, name)) || !spend(8 + tried.len()) {
            return Vec::new();
        }
        tried.push((self.id, name));
        match self.declared(name) {
            none if none.is_empty() => self.star(name, tried),
            own => follow(own, tried),
        }
    }

    fn star(self, name: &'a str, tried: &mut Tried<'a>) -> Vec<Definition<'a>> {
        let modules = self.declared("*").into_iter().filter_map(|star| star.value.module());
        modules
            .map(|module| module.export(name, tried))
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }
}

fn follow<'a>(definitions: Vec<Definition<'a>>, tried: &mut Tried<'a>) -> Vec<Definition<'a>> {
    if definitions.iter().all(|d| d.value.imported().is_none()) {
        return definitions;
    }
    let mut found = Vec::new();
    for definition in definitions {
        let (value, entry) = (definition.value, definition.target.parent());
        let export =
            |root, name, tried: &mut Tried<'a>| value.unit.program.node(root).export(name, tried);
        let there = match value.imported() {
            Some(Imported::Member(root)) => export(root, value.kid(2).text(), tried),
            // `const { run } = require("./shell")`
            Some(Imported::Module(root)) if entry.is(Kind::Pair) => {
                export(root, entry.text(), tried)
            }
            _ => Vec::new(),
        };
        found.extend(if there.is_empty() { vec![definition] } else { there });
    }
    found
}
