//! Go's module proxy, and its checksum database.

use super::protocol::{Offer, Page, Protocol, Read, Release, Settings, date, is_word};
use pinion_error::Error;
use serde_json::Value;
use std::collections::HashSet;

pub(super) struct Go;

impl Protocol for Go {
    fn settings(&self, first: &str, more: &[&str]) -> Settings {
        Settings { env: vec![("GOPROXY", [&[first], more].concat().join(","))], files: Vec::new() }
    }

    /// Packages and versions stay as the protocol spells them, with `!x` for `X`.
    fn read(&self, path: &str) -> Option<Read> {
        // A proxy serves the database below this prefix, and the database itself at its root.
        let proxied = path.strip_prefix("sumdb/").and_then(|rest| rest.split_once('/'));
        let proxied = proxied.filter(|(name, _)| is_word(name, ".-", 253));
        if asks_for_checksums(proxied.map_or(path, |(_, rest)| rest)) {
            return Some(Read::Other);
        }
        let (module, rest) = path.split_once("/@").filter(|(module, _)| is_module(module))?;
        let (version, kind) = match rest {
            "v/list" => return Some(Read::Index(module.into())),
            "latest" => return Some(Read::Query(module.into())),
            _ => rest.strip_prefix("v/")?.rsplit_once('.').filter(|(it, _)| is_version(it))?,
        };
        match kind {
            // This one also takes a branch or a commit.
            "info" => Some(Read::Query(module.into())),
            "mod" | "zip" => {
                Some(Read::Release { package: module.into(), version: version.into() })
            }
            _ => None,
        }
    }

    fn index_path(&self, package: &str) -> String {
        format!("{package}/@v/list")
    }

    fn releases(&self, index: &Page) -> Result<Vec<Release>, Error> {
        let release = |(version, _)| Release { version, published: None, file: None };
        Ok(listed(index).into_iter().map(release).collect())
    }

    fn offer(&self, index: Page, withheld: &[Release], _: &str) -> Result<Offer, Error> {
        let gone: HashSet<_> = withheld.iter().map(|release| &release.version).collect();
        let kept = listed(&index).into_iter().filter(|(version, _)| !gone.contains(version));
        let body = kept.map(|(_, line)| line + "\n").collect::<String>().into();
        Ok(Offer { content_type: "text/plain; charset=utf-8", body })
    }

    fn description_path(&self, package: &str, version: &str) -> Option<String> {
        Some(format!("{package}/@v/{version}.info"))
    }

    fn described(&self, page: &Page) -> Option<Release> {
        let info: Value = serde_json::from_slice(&page.body).ok()?;
        // Go writes an unknown time as the year 1.
        let published = date(info["Time"].as_str()).filter(|time| time.as_second() > 0);
        Some(Release { version: escaped(info["Version"].as_str()?), published, file: None })
    }

    fn is_lockfile(&self, name: &str) -> bool {
        matches!(name, "go.sum" | "go.work.sum")
    }

    fn locked(&self, _: &str, text: &str) -> Vec<(String, String)> {
        let pair = |line: &str| {
            let mut words = line.split_whitespace();
            Some((escaped(words.next()?), escaped(words.next()?.trim_end_matches("/go.mod"))))
        };
        text.lines().filter_map(pair).collect()
    }
}

fn asks_for_checksums(path: &str) -> bool {
    let is_number = |text: &str| is_word(text, "", 5) && text.bytes().all(|b| b.is_ascii_digit());
    match path.split_once('/') {
        None => matches!(path, "supported" | "latest"),
        Some(("lookup", rest)) => {
            rest.split_once('@').is_some_and(|(module, own)| is_module(module) && is_version(own))
        }
        Some(("tile", rest)) => {
            let is_part = |part: &str| {
                part == "data" || is_number(part.trim_start_matches('x').trim_end_matches(".p"))
            };
            rest.len() <= 64 && rest.split('/').all(is_part)
        }
        Some(_) => false,
    }
}

fn is_module(path: &str) -> bool {
    is_word(path, "/.-_~!", 300) && !path.contains(|c: char| c.is_ascii_uppercase())
}

fn is_version(text: &str) -> bool {
    is_word(text, ".+-_!", 128)
}

fn escaped(text: &str) -> String {
    let mark = |c: char| c.is_ascii_uppercase().then_some('!');
    text.chars().flat_map(|c| mark(c).into_iter().chain([c.to_ascii_lowercase()])).collect()
}

/// Each version, and its line.
fn listed(index: &Page) -> Vec<(String, String)> {
    let entry = |line: &str| {
        let version = escaped(line.split_whitespace().next()?);
        is_version(&version).then(|| (version, line.to_owned()))
    };
    String::from_utf8_lossy(&index.body).lines().filter_map(entry).collect()
}
