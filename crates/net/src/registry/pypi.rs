//! Python's simple repository API, in HTML and in JSON.

use super::protocol::{
    Offer, Page, Protocol, Read, Release, Settings, basic, damaged, date, is_word, locked_in_toml,
};
use html5gum::{Token, Tokenizer};
use percent_encoding::percent_decode_str;
use pinion_error::Error;
use serde_json::{Map, Value};
use std::collections::HashSet;
use url::Url;

const JSON: &str = "application/vnd.pypi.simple.v1+json";
/// The keys of a file that HTML has too, as `data-` attributes.
const ATTRIBUTES: [&str; 5] =
    ["requires-python", "yanked", "core-metadata", "dist-info-metadata", "upload-time"];

type Fields = Map<String, Value>;

pub(super) struct Pypi;

/// A file as the JSON form describes it, with an absolute `url`.
struct File {
    /// Without a fragment.
    address: Url,
    fields: Fields,
}

impl Protocol for Pypi {
    fn settings(&self, first: &str, more: &[&str]) -> Settings {
        // uv would write the index of its newer variables into the project's settings.
        let first = first.trim_end_matches('/');
        let mut env = Vec::from(["PIP_INDEX_URL", "UV_INDEX_URL"].map(|it| (it, first.to_owned())));
        if !more.is_empty() {
            env.extend(
                ["PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"].map(|it| (it, more.join(" "))),
            );
        }
        Settings { env, files: Vec::new() }
    }

    fn read(&self, path: &str) -> Option<Read> {
        package(path.strip_suffix('/').unwrap_or(path)).map(Read::Index)
    }

    fn download(&self, url: &Url, _: &str) -> Option<Read> {
        package(split_file(self.listed_file(&file_name(url)))?.0).map(Read::IfListed)
    }

    fn listed_file<'a>(&self, url: &'a str) -> &'a str {
        url.strip_suffix(".metadata").unwrap_or(url)
    }

    fn index_path(&self, package: &str) -> String {
        format!("{package}/")
    }

    fn accept(&self, _: &str, _: bool) -> &'static str {
        "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.2, \
         text/html; q=0.1"
    }

    fn releases(&self, index: &Page) -> Result<Vec<Release>, Error> {
        let release = |File { address, fields }| Release {
            version: version_of(&address),
            published: date(fields.get("upload-time").and_then(Value::as_str)),
            file: Some(address),
        };
        Ok(parse(index)?.1.into_iter().map(release).collect())
    }

    /// Always written afresh, since relative links would break after a redirect.
    fn offer(&self, index: Page, withheld: &[Release], asked: &str) -> Result<Offer, Error> {
        let (document, mut files) = parse(&index)?;
        let gone: HashSet<_> = withheld.iter().filter_map(|it| it.file.as_ref()).collect();
        files.retain(|file| !gone.contains(&file.address));
        let Some(mut document) = document.filter(|_| asked.contains(JSON)) else {
            let links: String = files.iter().map(link).collect();
            let body = format!("<!DOCTYPE html>\n<html><body>\n{links}</body></html>\n").into();
            return Ok(Offer { content_type: "text/html", body });
        };
        if let Some(Value::Array(versions)) = document.get_mut("versions") {
            let left: HashSet<_> = files.iter().map(|file| version_of(&file.address)).collect();
            versions.retain(|it| it.as_str().is_some_and(|it| left.contains(&version(it))));
        }
        document.insert("files".into(), files.into_iter().map(|file| file.fields).collect());
        Ok(Offer { content_type: JSON, body: serde_json::to_vec(&document).map_err(damaged)? })
    }

    fn common_package(&self) -> Option<&'static str> {
        Some("pip")
    }

    fn is_lockfile(&self, name: &str) -> bool {
        matches!(name, "uv.lock" | "poetry.lock" | "pdm.lock" | "pylock.toml")
            || name.starts_with("requirements") && name.ends_with(".txt")
    }

    fn locked(&self, name: &str, text: &str) -> Vec<(String, String)> {
        let pinned = |line: &str| {
            let (name, rest) = line.split_once("==")?;
            let own = rest.trim_start_matches('=').split_whitespace().next()?;
            let own = own.split([';', '\\', '#', ')']).next()?;
            Some((name.split(['[', '(']).next()?.trim().to_owned(), own.to_owned()))
        };
        let pairs = match name.ends_with(".txt") {
            true => text.lines().filter_map(pinned).collect(),
            false => locked_in_toml(text),
        };
        pairs.into_iter().filter_map(|(name, own)| Some((package(&name)?, version(&own)))).collect()
    }

    fn authorization(&self, token: &str) -> String {
        if token.contains(':') { basic(token) } else { basic(&format!("__token__:{token}")) }
    }
}

/// The normalised form of a valid name.
fn package(name: &str) -> Option<String> {
    let parts: Vec<_> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    (is_word(name, "-_.", 200) && !parts.is_empty()).then(|| parts.join("-").to_ascii_lowercase())
}

/// `1.0` and `1.0.0` are one version.
fn version(text: &str) -> String {
    let mut text = text.to_ascii_lowercase();
    if text.bytes().all(|b| b.is_ascii_digit() || b == b'.') {
        let mut parts: Vec<_> = text.split('.').collect();
        while parts.last() == Some(&"0") {
            parts.pop();
        }
        parts.resize(parts.len().max(3), "0");
        text = parts.join(".");
    }
    text
}

fn file_name(url: &Url) -> String {
    percent_decode_str(url.path().rsplit('/').next().unwrap_or_default()).decode_utf8_lossy().into()
}

fn version_of(url: &Url) -> String {
    split_file(&file_name(url)).map(|(_, own)| version(own)).unwrap_or_default()
}

/// The name and version of a wheel or a source archive.
fn split_file(name: &str) -> Option<(&str, &str)> {
    if name.ends_with(".whl") {
        let mut parts = name.split('-');
        return parts.next().zip(parts.next());
    }
    let endings = [".tar.gz", ".zip", ".tar.bz2", ".tgz"];
    endings.into_iter().find_map(|ending| name.strip_suffix(ending))?.rsplit_once('-')
}

/// The rest of the document if it is JSON, and its files.
fn parse(index: &Page) -> Result<(Option<Fields>, Vec<File>), Error> {
    let file = |mut fields: Fields| {
        let mut address = index.url.join(fields.get("url")?.as_str()?).ok()?;
        fields.insert("url".into(), address.as_str().into());
        address.set_fragment(None);
        Some(File { address, fields })
    };
    if !index.content_type.contains("json") {
        return Ok((None, anchors(&index.body).into_iter().filter_map(file).collect()));
    }
    let mut document: Fields = serde_json::from_slice(&index.body).map_err(damaged)?;
    let listed = document.get_mut("files").map(Value::take).unwrap_or_default();
    let listed: Vec<Fields> = serde_json::from_value(listed).map_err(damaged)?;
    Ok((Some(document), listed.into_iter().filter_map(file).collect()))
}

fn anchors(html: &[u8]) -> Vec<Fields> {
    let fields = |token| {
        let Ok(Token::StartTag(tag)) = token else { return None };
        let field = |key: &str, attribute: &str| {
            let value = tag.attributes.get(attribute.as_bytes())?;
            Some((key.to_owned(), Value::from(String::from_utf8_lossy(value))))
        };
        let data = ATTRIBUTES.iter().filter_map(|key| field(key, &format!("data-{key}")));
        (tag.name.as_slice() == b"a").then(|| data.chain(field("url", "href")).collect())
    };
    Tokenizer::new(html).filter_map(fields).collect()
}

fn link(File { address, fields }: &File) -> String {
    let escaped = |text: &str| {
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    };
    let digest = |hashes: &Value| Some(format!("sha256={}", hashes["sha256"].as_str()?));
    let href = match fields.get("hashes").and_then(digest) {
        Some(digest) => format!("{address}#{digest}"),
        None => fields.get("url").and_then(Value::as_str).unwrap_or_default().into(),
    };
    let attribute = |key: &&str| {
        let value = match fields.get(*key)? {
            Value::String(text) => text.clone(),
            Value::Bool(true) => "true".into(),
            hashes => digest(hashes)?,
        };
        Some(format!(" data-{key}=\"{}\"", escaped(&value)))
    };
    let data: String = ATTRIBUTES.iter().filter_map(attribute).collect();
    format!("<a href=\"{}\"{data}>{}</a><br>\n", escaped(&href), escaped(&file_name(address)))
}
