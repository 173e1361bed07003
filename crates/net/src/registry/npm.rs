//! The npm registry's API, as npm, pnpm and Yarn use it.

use super::protocol::{Offer, Page, Protocol, Read, Release, Settings, damaged, date, is_word};
use percent_encoding::percent_decode_str;
use pinion_error::Error;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};
use url::Url;

/// The short form of a package's metadata, which has no dates.
const ABBREVIATED: &str = "application/vnd.npm.install-v1+json";
const JSON: &str = "application/json";

pub(super) struct Npm;

#[derive(Deserialize)]
struct Packument {
    #[serde(default)]
    versions: BTreeMap<String, Manifest>,
    #[serde(default)]
    time: Value,
}

#[derive(Deserialize)]
struct Manifest {
    dist: Option<Dist>,
}

#[derive(Deserialize)]
struct Dist {
    tarball: Option<String>,
}

impl Protocol for Npm {
    fn settings(&self, first: &str, _: &[&str]) -> Settings {
        let names = ["npm_config_registry", "NPM_CONFIG_REGISTRY", "pnpm_config_registry"];
        let mut env = Vec::from(names.map(|name| (name, first.to_owned())));
        let bare = first.trim_end_matches('/');
        env.extend(
            ["YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"].map(|it| (it, bare.into())),
        );
        Settings { env, files: Vec::new() }
    }

    fn read(&self, path: &str) -> Option<Read> {
        if path == "-/npm/v1/keys" {
            return Some(Read::Other);
        }
        let (package, rest) = split_name(path)?;
        let version = match rest.strip_prefix("/-/") {
            None if rest.is_empty() => return Some(Read::Index(package.into())),
            None => rest.strip_prefix('/')?,
            Some(file) => {
                let bare = package.rsplit('/').next()?;
                let file = file.strip_prefix(package).or_else(|| file.strip_prefix(bare))?;
                file.strip_prefix('-')?.strip_suffix(".tgz")?
            }
        };
        is_word(version, ".+-", 256)
            .then(|| Read::Release { package: package.into(), version: version.into() })
    }

    fn download(&self, url: &Url, _: &str) -> Option<Read> {
        let path = percent_decode_str(url.path()).decode_utf8().ok()?;
        let (folder, _) = path.rsplit_once("/-/")?;
        let (above, bare) = folder.rsplit_once('/')?;
        let package = match above.rsplit('/').next().filter(|scope| scope.starts_with('@')) {
            Some(scope) => format!("{scope}/{bare}"),
            None => bare.into(),
        };
        split_name(&package).is_some().then_some(Read::IfListed(package))
    }

    fn index_path(&self, package: &str) -> String {
        package.replace('/', "%2f")
    }

    fn accept(&self, asked: &str, needs_dates: bool) -> &'static str {
        match asked.contains(ABBREVIATED) && !needs_dates {
            true => "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*",
            false => JSON,
        }
    }

    fn releases(&self, index: &Page) -> Result<Vec<Release>, Error> {
        let Packument { versions, time } = serde_json::from_slice(&index.body).map_err(damaged)?;
        let release = |(version, manifest): (String, Manifest)| Release {
            published: date(time[&version].as_str()),
            file: manifest.dist.and_then(|dist| Url::parse(&dist.tarball?).ok()),
            version,
        };
        Ok(versions.into_iter().map(release).collect())
    }

    fn offer(&self, index: Page, withheld: &[Release], _: &str) -> Result<Offer, Error> {
        let content_type =
            if index.content_type.contains(ABBREVIATED) { ABBREVIATED } else { JSON };
        if withheld.is_empty() {
            return Ok(Offer { content_type, body: index.body });
        }
        let gone: HashSet<_> = withheld.iter().map(|release| release.version.as_str()).collect();
        let mut packument: serde_json::Map<String, Value> =
            serde_json::from_slice(&index.body).map_err(damaged)?;
        for key in ["versions", "time"] {
            if let Some(Value::Object(entries)) = packument.get_mut(key) {
                entries.retain(|version, _| !gone.contains(version.as_str()));
            }
        }
        let latest = newest_up_to_latest(&packument);
        if let Some(Value::Object(tags)) = packument.get_mut("dist-tags") {
            tags.retain(|_, version| version.as_str().is_some_and(|it| !gone.contains(it)));
            if let Some(latest) = latest {
                tags.entry("latest").or_insert(latest.into());
            }
        }
        Ok(Offer { content_type, body: serde_json::to_vec(&packument).map_err(damaged)? })
    }

    fn common_package(&self) -> Option<&'static str> {
        Some("ms")
    }

    fn is_lockfile(&self, name: &str) -> bool {
        matches!(name, "package-lock.json" | "npm-shrinkwrap.json" | "pnpm-lock.yaml" | "yarn.lock")
    }

    fn locked(&self, name: &str, text: &str) -> Vec<(String, String)> {
        match name {
            "pnpm-lock.yaml" => text.lines().filter_map(locked_by_pnpm).collect(),
            "yarn.lock" => locked_by_yarn(text),
            _ => locked_by_npm(&serde_json::from_str(text).unwrap_or_default()),
        }
    }

    /// An audit is refused like any write. An empty report would say that all is well.
    fn is_routine(&self, path: &str) -> bool {
        path.contains("/-/npm/v1/security/")
    }
}

/// A package's name, with its scope, and what follows it.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let start = if text.starts_with('@') { text.find('/')? + 1 } else { 0 };
    let end = text[start..].find(['/', '@']).map_or(text.len(), |at| start + at);
    let (name, rest) = text.split_at(end);
    let mut parts = name.strip_prefix('@').unwrap_or(name).split('/');
    let is_part = |part: &str| is_word(part, "-._~!*'()", 214) && !part.starts_with('.');
    (name != "-" && name.len() <= 214 && parts.all(is_part)).then_some((name, rest))
}

/// What `latest` falls back to: no prerelease, and nothing above what its owner chose.
fn newest_up_to_latest(packument: &serde_json::Map<String, Value>) -> Option<String> {
    let numbers = |version: &str| -> Option<Vec<u64>> {
        version.split('+').next()?.split('.').map(|part| part.parse().ok()).collect()
    };
    let latest = packument.get("dist-tags")?["latest"].as_str()?;
    let ceiling = numbers(latest.split('-').next()?)?;
    let versions = packument.get("versions")?.as_object()?.keys();
    let stable = versions.filter_map(|version| Some((numbers(version)?, version)));
    stable.filter(|(own, _)| *own <= ceiling).max().map(|(_, version)| version.clone())
}

/// Since version 2 the file has `packages`. Before, it nested `dependencies`.
fn locked_by_npm(lock: &Value) -> Vec<(String, String)> {
    let entries = ["packages", "dependencies"].into_iter().filter_map(|key| lock[key].as_object());
    let mut found = Vec::new();
    for (path, entry) in entries.flatten() {
        let name = entry["name"].as_str().or_else(|| path.rsplit("node_modules/").next());
        let pair = name.zip(entry["version"].as_str());
        found.extend(pair.map(|(name, version)| (name.to_owned(), version.to_owned())));
        found.extend(locked_by_npm(entry));
    }
    found
}

/// A key such as `'@scope/name@1.0.0(peer@2.0.0)':` or, in older files, `/name/1.0.0:`.
fn locked_by_pnpm(line: &str) -> Option<(String, String)> {
    let (name, rest) = split_name(line.strip_prefix("  ")?.trim_start_matches(['\'', '"', '/']))?;
    let version = rest.get(1..)?.split(['(', '_', ':', '\'', '"']).next()?;
    Some((name.into(), version.into()))
}

/// Each entry starts with the ranges that it serves, and has a `version` line.
fn locked_by_yarn(text: &str) -> Vec<(String, String)> {
    let (mut package, mut found) = (None, Vec::new());
    for line in text.lines() {
        if !line.starts_with(' ') {
            package = split_name(line.trim_start_matches('"')).map(|(name, range)| {
                let alias = range.strip_prefix("@npm:").and_then(split_name);
                alias.filter(|(_, rest)| rest.starts_with('@')).map_or(name, |(real, _)| real)
            });
        } else if let Some((name, version)) = package.zip(line.strip_prefix("  version")) {
            found.push((name.to_owned(), version.trim_matches([':', ' ', '"']).to_owned()));
        }
    }
    found
}
