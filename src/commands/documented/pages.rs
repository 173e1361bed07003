//! README.md and docs/, read from the working folder, which is the checkout.

use super::{assert_none, refusal, shell_text};
use pinion_gate::Plan;
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

struct Page {
    path: PathBuf,
    /// All outside the fenced blocks.
    prose: String,
    /// Each block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: impl Into<PathBuf>) -> Self {
        let mut page = Self { path: path.into(), prose: String::new(), blocks: Vec::new() };
        let mut open: Option<(String, String)> = None;
        for line in fs::read_to_string(&page.path).unwrap().split_inclusive('\n') {
            match (line.trim().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some((language.into(), String::new())),
                (Some(_), Some(_)) => page.blocks.extend(open.take()),
                (None, Some((_, text))) => text.push_str(line),
                (None, None) => page.prose.push_str(line),
            }
        }
        assert!(open.is_none(), "{} leaves a block open", page.path.display());
        page
    }

    fn all() -> Vec<Self> {
        let entries = [".", "docs"].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
        let paths = entries.map(|entry| entry.unwrap().path());
        let ours = |path: &PathBuf| path.starts_with("docs") || path.ends_with("README.md");
        paths.filter(|p| ours(p) && p.extension() == Some("md".as_ref())).map(Self::read).collect()
    }

    fn fault(&self, what: impl std::fmt::Display) -> String {
        format!("{}: {what}", self.path.display())
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
        self.prose.lines().filter(|line| line.starts_with('#')).any(|heading| {
            let words: String = heading.to_lowercase().chars().filter(kept).collect();
            words.trim().replace(' ', "-") == anchor
        })
    }

    /// The code spans in the section under `heading`.
    fn spans(&self, heading: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let section = self.prose.split("\n## ").find(|text| text.starts_with(heading)).unwrap();
        section.lines().map(|line| (line, line.split('`').skip(1).step_by(2).collect()))
    }
}

/// A block of another program's TOML starts with a comment that names its file, or sets up a client.
fn is_another_file(text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default().trim();
    first.starts_with('#') && first.contains(".toml") && !first.contains("pinion.toml")
        || first.starts_with("[mcp_servers.")
}

#[test]
fn every_plan_parses() {
    let (mut faults, mut seen) = (Vec::new(), 0);
    for page in Page::all() {
        for (_, text) in page.blocks.iter().filter(|(language, _)| language == "toml") {
            if is_another_file(text) {
                faults.extend(text.parse::<toml::Table>().err().map(|error| page.fault(error)));
                continue;
            }
            let whole = text.lines().any(|line| line.trim_start().starts_with("version"));
            // The reader's own key goes in place of the dots.
            let text = text.replace("ed25519:...", &format!("ed25519:{:064}", 0));
            let text = if whole { text } else { format!("version = 1\n{text}") };
            faults.extend(Plan::parse(&text).err().map(|e| page.fault(e.render("block", &text))));
            seen += 1;
        }
    }
    assert_none(&faults);
    assert!(seen > 3, "only {seen} plans were found");
}

#[test]
fn every_command_line_is_accepted() {
    let (mut faults, mut seen) = (Vec::new(), 0);
    for page in Page::all() {
        for (language, text) in &page.blocks {
            let typed = match language.as_str() {
                "sh" | "bash" | "shell" => text.clone(),
                "console" => text.split_inclusive('\n').filter(|l| l.starts_with("$ ")).collect(),
                _ => continue,
            };
            for words in shell_text::uses_of_pinion(&typed) {
                faults.extend(refusal(&words).map(|why| page.fault(why)));
                seen += 1;
            }
        }
    }
    assert_none(&faults);
    assert!(seen > 5, "only {seen} commands were found");
}

#[test]
fn every_relative_link_resolves() {
    let mut faults = Vec::new();
    for page in Page::all() {
        let outside_code: String = page.prose.split('`').step_by(2).collect();
        let links = outside_code.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains(':')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let folder = page.path.parent().unwrap_or(Path::new("."));
            let target = if file.is_empty() { page.path.clone() } else { folder.join(file) };
            if !target.exists() || !anchor.is_empty() && !Page::read(target).has_anchor(anchor) {
                faults.push(page.fault(format_args!("{link} leads nowhere")));
            }
        }
    }
    assert_none(&faults);
}

/// The dotted name of every key that takes a value, and its default.
fn schema_keys(root: &Value, node: &Value, name: &str, keys: &mut Vec<(String, Value)>) -> bool {
    let target = node["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let choices = node["anyOf"].as_array().into_iter().flatten();
    let mut is_table = false;
    for inner in target.into_iter().chain(node.get("items")).chain(choices) {
        is_table |= schema_keys(root, inner, name, keys);
    }
    for (key, value) in node["properties"].as_object().into_iter().flatten() {
        if !schema_keys(root, value, &format!("{name}{key}."), keys) {
            keys.push((format!("{name}{key}"), value["default"].clone()));
        }
        is_table = true;
    }
    is_table
}

#[test]
fn the_schema_and_the_page_name_the_same_keys_and_defaults() {
    let (schema, mut keys) = (pinion_gate::plan::schema(), Vec::new());
    schema_keys(&schema, &schema, "", &mut keys);
    let page = Page::read("docs/plan.md");
    let rows: Vec<_> = page.spans("Keys").filter(|(line, _)| line.starts_with("| `")).collect();
    let documented: BTreeSet<_> = rows.iter().map(|(_, spans)| spans[0]).collect();
    assert_eq!(documented, keys.iter().map(|(key, _)| key.as_str()).collect());
    for (key, default) in keys.iter().filter(|(_, default)| default.is_number()) {
        let (row, _) = rows.iter().find(|(_, spans)| spans[0] == key).unwrap();
        assert!(row.contains(&format!("| {default} |")), "the default is {default}: {row}");
    }
}

#[test]
fn what_the_page_calls_hidden_is_hidden() {
    use pinion_gate::hidden::{Entry, Secrecy, built_in};
    let mut seen = 0;
    for (row, names) in Page::read("docs/plan.md").spans("Hidden files") {
        let expected = match row.split('|').nth(1).map(str::trim) {
            Some("Always") => Secrecy::Hidden,
            Some("By content") => Secrecy::ByContent,
            _ => continue,
        };
        for name in names {
            let file = format!("a/{}", name.replace('*', "x"))
                + ["", "x"][usize::from(name.ends_with('/'))];
            let path = pinion_gate::ProjectPath::new(file).unwrap();
            assert_eq!(built_in(&path, Entry::File), expected, "{name}");
            seen += 1;
        }
    }
    assert!(seen > 40, "only {seen} names were found");
}
