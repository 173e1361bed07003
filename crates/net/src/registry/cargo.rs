//! Cargo's sparse index.

use super::protocol::{
    Offer, Page, Protocol, Read, Release, Settings, damaged, date, is_word, locked_in_toml,
};
use percent_encoding::percent_decode_str;
use pinion_error::Error;
use pinion_gate::plan::quoted;
use serde::Deserialize;
use std::collections::HashSet;
use url::Url;

/// The markers of a download template, and what each can stand for.
const MARKERS: [(&str, &str); 5] = [
    ("{crate}", "[0-9A-Za-z_-]{1,64}"),
    ("{version}", r"[0-9]{1,20}\.[0-9]{1,20}\.[0-9][0-9A-Za-z.+-]{0,100}"),
    ("{prefix}", "[0-9A-Za-z_/-]{1,5}"),
    ("{lowerprefix}", "[0-9a-z_/-]{1,5}"),
    ("{sha256-checksum}", "[0-9a-f]{64}"),
];

pub(super) struct Cargo;

#[derive(Deserialize)]
struct Line {
    vers: String,
    pubtime: Option<String>,
}

#[derive(Deserialize)]
struct Config {
    dl: String,
}

impl Protocol for Cargo {
    /// No variable replaces a source, but cargo reads settings in every folder above its own.
    fn settings(&self, first: &str, _: &[&str]) -> Settings {
        let text = format!(
            "[source.crates-io]\nreplace-with = \"pinion\"\n\n[registries.pinion]\nindex = {}\n",
            quoted(&format!("sparse+{first}"))
        );
        Settings { env: Vec::new(), files: vec![("/.cargo/config.toml", text)] }
    }

    fn read(&self, path: &str) -> Option<Read> {
        if Some(path) == self.config_path() {
            return Some(Read::Config);
        }
        let name = path.rsplit('/').next().filter(|name| is_word(name, "-_", 64))?;
        (path == self.index_path(name)).then(|| Read::Index(name.into()))
    }

    fn download(&self, url: &Url, template: &str) -> Option<Read> {
        let url = percent_decode_str(url.as_str()).decode_utf8().ok()?;
        let pattern = MARKERS.iter().fold(regex::escape(template), |pattern, (marker, class)| {
            let name = marker.trim_matches(['{', '}']).replace('-', "_");
            let marker = regex::escape(marker);
            pattern.replacen(&marker, &format!("(?<{name}>{class})"), 1).replace(&marker, class)
        });
        let found = regex::Regex::new(&format!("^{pattern}$")).ok()?.captures(&url)?;
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let (name, version) = (part("crate"), part("version"));
        // A marker that comes twice must stand for the same both times.
        let values =
            [name, version, &prefix(name), &prefix(name).to_lowercase(), part("sha256_checksum")];
        let fill =
            |text: String, ((marker, _), value): (&(&str, &str), &str)| text.replace(marker, value);
        (MARKERS.iter().zip(values).fold(template.to_owned(), fill) == url)
            .then(|| Read::Release { package: name.to_ascii_lowercase(), version: version.into() })
    }

    fn index_path(&self, package: &str) -> String {
        format!("{}/{package}", prefix(package)).to_ascii_lowercase()
    }

    fn releases(&self, index: &Page) -> Result<Vec<Release>, Error> {
        let release = |(_, line): (_, Line)| Release {
            published: date(line.pubtime.as_deref()),
            version: line.vers,
            file: None,
        };
        Ok(lines(index).map(release).collect())
    }

    fn offer(&self, index: Page, withheld: &[Release], _: &str) -> Result<Offer, Error> {
        let gone: HashSet<_> = withheld.iter().map(|release| &release.version).collect();
        let kept = lines(&index).filter(|(_, line)| !gone.contains(&line.vers));
        let body = kept.flat_map(|(text, _)| [text, b"\n"]).collect::<Vec<_>>().concat();
        Ok(Offer { content_type: "text/plain", body })
    }

    fn config_path(&self) -> Option<&'static str> {
        Some("config.json")
    }

    /// Without `api` cargo offers no publishing, and without `auth-required` it seeks no token.
    fn config(&self, page: &Page) -> Result<(String, Offer), Error> {
        let Config { dl } = serde_json::from_slice(&page.body).map_err(damaged)?;
        let body = serde_json::json!({ "dl": dl }).to_string().into();
        let template = match MARKERS.iter().any(|(marker, _)| dl.contains(marker)) {
            true => dl,
            false => dl + "/{crate}/{version}/download",
        };
        Ok((template, Offer { content_type: "application/json", body }))
    }

    fn is_lockfile(&self, name: &str) -> bool {
        name == "Cargo.lock"
    }

    fn locked(&self, _: &str, text: &str) -> Vec<(String, String)> {
        let pairs = locked_in_toml(text).into_iter();
        pairs.map(|(name, version)| (name.to_ascii_lowercase(), version)).collect()
    }

    fn authorization(&self, token: &str) -> String {
        token.into()
    }
}

fn prefix(name: &str) -> String {
    let part = |range| name.get(range).unwrap_or_default();
    match name.len() {
        length @ 0..=2 => length.to_string(),
        3 => format!("3/{}", part(0..1)),
        _ => format!("{}/{}", part(0..2), part(2..4)),
    }
}

/// Cargo too skips a line that it cannot read.
fn lines(index: &Page) -> impl Iterator<Item = (&[u8], Line)> {
    let lines = index.body.split(|&byte| byte == b'\n');
    lines.filter_map(|text| Some((text, serde_json::from_slice(text).ok()?)))
}
