//! Joins files into a program: each import to its file, each class to its bases, and each call to
//! the functions that it may reach.

mod calls;
mod paths;

pub(crate) use paths::{Paths, shared_folders};

use std::collections::HashSet;

use crate::ir::{File, Imported, Kind, Node, Program, Unit};
use crate::work::{each, spend};

/// The linked program, and the paths of the files that were past the work limit.
pub(crate) fn link(files: Vec<File>, paths: &Paths) -> (Program, HashSet<String>) {
    let (mut program, mut tangled) = (Program::new(files), HashSet::new());
    let imports = gather(&program, &mut tangled, |unit| {
        unit.root().all().filter_map(|node| Some((node.id, imported(node, paths)?))).collect()
    });
    program.imports.extend(imports);

    for (class, base) in gather(&program, &mut tangled, bases) {
        program.bases.entry(class).or_default().push(base);
        program.subclasses.entry(base).or_default().push(class);
    }

    // The second round knows what the first passes to constructors and gets from factories.
    let methods = calls::Methods::of(&program);
    for round in [calls::Round::Direct, calls::Round::Remaining] {
        for edge in gather(&program, &mut tangled, |unit| calls::edges(unit, &methods, round)) {
            program.callees.entry(edge.call).or_default().push(edge.function);
            program.callers.entry(edge.function).or_default().push(edge.call);
            for (parameter, argument) in edge.arguments {
                program.arguments.entry(parameter).or_default().push((edge.call, argument));
            }
        }
    }
    (program, tangled)
}

fn gather<T: Send>(
    program: &Program,
    tangled: &mut HashSet<String>,
    find: impl Fn(Unit) -> Vec<T> + Sync,
) -> Vec<T> {
    let found =
        each(&program.units(), |unit| (find(*unit), (!spend(0)).then(|| unit.path.clone())));
    let (found, spent): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    tangled.extend(spent.into_iter().flatten());
    found.into_iter().flatten().collect()
}

/// The files that an import or a `require` may mean: (its module, its member as a submodule).
pub(crate) fn named_files<'p>(node: Node, paths: &Paths<'p>) -> [Option<&'p str>; 2] {
    let (module, member) = match node.kind() {
        Kind::Import => (node.kid(1).text(), node.kid(2).text()),
        Kind::Call if matches!(node.name(), "require" | "import") && node.arg(0).is(Kind::Str) => {
            (node.arg(0).text(), "")
        }
        _ => return [None; 2],
    };
    paths.resolve(node.unit.file, module, member)
}

fn imported(node: Node, paths: &Paths) -> Option<Imported> {
    let [module, submodule] =
        named_files(node, paths).map(|path| Some(node.unit.program.unit(path?)?.root()));
    let member = || if node.is(Kind::Import) { node.kid(2).text() } else { "" };
    // A package's own name for something hides its submodule of that name.
    let hides = |package: Node| package.unit != node.unit && !package.declared(member()).is_empty();
    match submodule.filter(|_| !module.is_some_and(hides)) {
        Some(submodule) => Some(Imported::Module(submodule.id)),
        None => module.map(|root| {
            if member().is_empty() { Imported::Module(root.id) } else { Imported::Member(root.id) }
        }),
    }
}

/// (class, base)
fn bases(unit: Unit) -> Vec<(u32, u32)> {
    let mut found = Vec::new();
    for class in unit.root().find(Kind::Class) {
        // In `Tool[Params]`, only `Tool` is a base.
        let named =
            class.kid(0).all().filter(|n| !n.parent().is(Kind::Index) || n.parent().kid(0) == *n);
        let values = named.flat_map(Node::definitions).map(|definition| definition.value);
        found.extend(
            values
                .filter(|base| base.is(Kind::Class) && *base != class)
                .map(|base| (class.id, base.id)),
        );
    }
    found
}
