//! The layout that `docs/architecture.md` describes.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module or an item, from the root of its crate.
type Name = Vec<String>;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn crates() -> BTreeMap<String, PathBuf> {
    let folders = root().join("crates").read_dir().unwrap().map(Result::unwrap);
    let members = folders.map(|it| (it.file_name().into_string().unwrap(), it.path()));
    members.chain([("root".into(), root().into())]).collect()
}

#[test]
fn a_crate_depends_only_on_those_below_it() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Floor")).skip(2);
    let mut depth = BTreeMap::new();
    for (index, row) in rows.take_while(|line| line.starts_with('|')).enumerate() {
        let names = row.split('|').nth(2).unwrap().split(',');
        depth.extend(names.map(|name| (name.trim_matches([' ', '`']), index)));
    }
    let mut upward = Vec::new();
    for (name, folder) in crates() {
        if ["bench", "test-tls"].contains(&name.as_str()) {
            continue;
        }
        let own = depth.get(name.as_str()).unwrap_or_else(|| panic!("{name} has no floor"));
        let manifest: toml::Table =
            fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
        let needs = manifest["dependencies"].as_table().unwrap().keys();
        for need in needs.filter_map(|key| key.strip_prefix("pinion-")) {
            if depth.get(need).is_none_or(|other| other <= own) {
                upward.push(format!("{name} -> {need}"));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let found = crates().into_iter().map(|(name, folder)| (name, circles(&sources(&folder))));
    let found: Vec<_> = found.filter(|(_, imports)| !imports.is_empty()).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_is_found_through_groups_and_exports() {
    let with = |last: &str| {
        let files = [
            ("", "pub use c::Thing;"),
            ("a", "use crate::{b::{self, B}};"),
            ("b::inner", "fn f() -> crate::Thing {}"),
            ("c", last),
        ];
        let name = |text: &str| text.split_terminator("::").map(String::from).collect();
        circles(&files.map(|(module, text)| (name(module), text.into())).into())
    };
    assert_eq!(with("use super::a::A;"), ["a -> b", "b -> c", "c -> a"]);
    assert!(with("// See crate::a::A.").is_empty());
}

/// The text of each module.
fn sources(folder: &Path) -> BTreeMap<Name, String> {
    let (src, mut modules) = (folder.join("src"), BTreeMap::new());
    let walked = pinion_fs::walk_read_only(&src, |path, _| {
        if let Some(stem) = path.to_str().unwrap().strip_suffix(".rs") {
            let parts = stem.split('/').filter(|part| !["mod", "lib", "main"].contains(part));
            modules.insert(parts.map(String::from).collect(), fs::read_to_string(src.join(path))?);
        }
        Ok(true)
    });
    walked.unwrap();
    modules
}

/// Every path that the module spells outside its comments and tests, with groups expanded.
fn paths(module: &[String], text: &str) -> Vec<Name> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let (mut found, mut groups, mut path) = (Vec::new(), Vec::<String>::new(), String::new());
    for letter in code.join("\n").chars() {
        if letter.is_alphanumeric() || "_:".contains(letter) {
            path.push(letter);
            continue;
        }
        let whole = groups.last().cloned().unwrap_or_default() + &path;
        if letter == '{' && path.ends_with("::") {
            groups.push(whole);
        } else if !path.is_empty() && whole.contains("::") {
            let mut name = module.to_vec();
            for part in whole.split("::") {
                match part {
                    "crate" => name.clear(),
                    "super" => drop(name.pop()),
                    "self" => {}
                    _ => name.push(part.into()),
                }
            }
            found.push(name);
        }
        if letter == '}' {
            groups.pop();
        }
        path.clear();
    }
    found
}

/// The imports between sibling modules that lie on a circle. A module stands for all below it.
fn circles(modules: &BTreeMap<Name, String>) -> Vec<String> {
    // An item that a module takes from its child belongs to the child.
    let mut owners = BTreeMap::new();
    for (module, text) in modules {
        let statements = text.split_inclusive(';').filter_map(|it| it.rsplit_once("use "));
        for path in statements.flat_map(|(_, it)| paths(module, it)) {
            if path.starts_with(module) && path.len() > module.len() + 1 {
                owners.insert([module, &path[path.len() - 1..]].concat(), path);
            }
        }
    }
    let mut imports = BTreeSet::new();
    for (module, text) in modules {
        for path in paths(module, text) {
            let shared = module.iter().zip(&path).take_while(|(ours, its)| ours == its).count();
            if let (Some(from), Some(to)) = (module.get(..=shared), path.get(..=shared)) {
                let owner = owners.get(to).filter(|_| !modules.contains_key(to));
                let to = owner.map_or(to, |owner| &owner[..=shared]);
                imports.extend((from != to).then(|| (from.join("::"), to.join("::"))));
            }
        }
    }
    let leads_back = |(from, to): &&(String, String)| {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![to]);
        while let Some(next) = waiting.pop() {
            let onward = imports.iter().filter(|(it, _)| it == next).map(|(_, it)| it);
            waiting.extend(onward.filter(|it| seen.insert(*it)));
        }
        seen.contains(from)
    };
    imports.iter().filter(leads_back).map(|(from, to)| format!("{from} -> {to}")).collect()
}
