//! The hosts that the user's own pip, npm and cargo configuration names, and nothing else of it.

use super::{NeedSource, Needs, cargo_home, env_paths, read};
use crate::Project;
use pinion_gate::Host;
use pinion_gate::hidden::holds_credentials;
use std::collections::BTreeSet;
use std::path::PathBuf;

pub fn pip(project: &Project, needs: &mut Needs) -> BTreeSet<String> {
    let mut files = env_paths("PIP_CONFIG_FILE");
    let usual = [".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf"];
    files.extend(usual.map(|name| project.home.join(name)));
    let variables = ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"];
    configured(&files, &variables, &["index-url", "index_url"], needs)
}

pub fn npm(project: &Project, needs: &mut Needs) -> BTreeSet<String> {
    let variables = ["NPM_CONFIG_REGISTRY", "npm_config_registry"];
    configured(&[project.home.join(".npmrc")], &variables, &["registry"], needs)
}

pub fn cargo(project: &Project) -> BTreeSet<String> {
    let home = cargo_home(project);
    let texts = ["config.toml", "config"].map(|name| read(&home.join(name)));
    texts.iter().flat_map(|text| hosts_under(text, &["registry", "index"])).collect()
}

/// Also passes each file or variable on to the job, unless it holds credentials.
fn configured(
    files: &[PathBuf],
    variables: &[&'static str],
    keys: &[&str],
    needs: &mut Needs,
) -> BTreeSet<String> {
    let (mut hosts, why) = (BTreeSet::new(), NeedSource::Tool("an installer"));
    for file in files {
        let text = read(file);
        let named = hosts_under(&text, keys);
        if !named.is_empty() && !holds_credentials(text.as_bytes()) {
            needs.outside.insert(file.clone(), why.clone());
        }
        hosts.extend(named);
    }
    for name in variables {
        let Ok(value) = std::env::var(name) else { continue };
        needs.env.extend((!value.contains(['@', '?'])).then(|| ((*name).into(), why.clone())));
        hosts.extend(value.split_whitespace().filter_map(host));
    }
    hosts
}

/// The hosts in `key = value` lines, and in the lines that continue them.
fn hosts_under(text: &str, keys: &[&str]) -> Vec<String> {
    let mut wanted = false;
    let mut hosts = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        let value = match line.split_once('=').filter(|(key, _)| !key.contains("://")) {
            Some((key, value)) => {
                wanted = keys.iter().any(|name| key.trim().ends_with(name));
                value
            }
            None => line,
        };
        let words = value.split_whitespace().take_while(|word| wanted && !word.starts_with('#'));
        hosts.extend(words.filter_map(host));
    }
    hosts
}

fn host(text: &str) -> Option<String> {
    let url = url::Url::parse(text.trim_matches(['"', '\'']).trim_start_matches("sparse+")).ok()?;
    Host::new(url.domain()?, url.port_or_known_default()?).ok().map(String::from)
}
