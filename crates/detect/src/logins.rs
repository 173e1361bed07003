//! How the user logs in to a registry. No secret is kept, so none can reach the plan.

use super::{Project, cargo_file, ini, variable};
use pinion_gate::plan::{EnvName, RegistryKind, RegistryUrl, quoted};

pub enum Login {
    /// It is set, and holds the token.
    Variable(EnvName),
    Token,
    Password,
}

impl Login {
    pub fn in_address(address: &str) -> Option<Self> {
        let url = url::Url::parse(address.trim()).ok()?;
        (!url.username().is_empty() || url.password().is_some()).then_some(Self::Password)
    }

    /// As npm does: whole hosts and folders count, the longest match wins, and then a token.
    pub fn of_npm(npmrc: &str, url: &RegistryUrl, is_default: bool) -> Option<Self> {
        let covered = |scope: &str| {
            let prefix = format!("https:{}/", scope.strip_suffix('/').unwrap_or(scope));
            let is_named = url::Url::parse(&prefix).is_ok_and(|it| it.has_host());
            (is_named && url.url().as_str().starts_with(&prefix)).then_some(prefix.len())
        };
        let logins = ini::entries(npmrc).filter_map(|(key, value)| {
            let (length, key) = match key.rsplit_once(':') {
                Some((scope, key)) => (covered(scope)?, key),
                None => is_default.then_some((0, key))?,
            };
            let login = match key {
                // Only an old npm sends a token that names no host.
                "_authToken" if length == 0 => Self::Token,
                "_authToken" => ini::variable_in(value).and_then(Self::set).unwrap_or(Self::Token),
                // These are in Base64, also in a variable.
                "_auth" | "_password" => Self::Password,
                _ => return None,
            };
            Some(((length, key == "_authToken"), login))
        });
        logins.max_by_key(|(rank, _)| *rank).map(|(_, login)| login)
    }

    /// Only a named registry's: the token of cargo's default one is for publishing.
    pub fn of_cargo(project: &Project, is_index: impl Fn(&str) -> bool) -> Option<Self> {
        let files = ["config", "credentials"].map(|name| cargo_file(project, name));
        let value = |name: &str, key: &str| {
            files.iter().find_map(|file| file.get("registries")?.get(name)?.get(key)?.as_str())
        };
        let names = files.first()?.get("registries")?.as_table()?.keys();
        names.filter(|name| value(name, "index").is_some_and(&is_index)).find_map(|name| {
            let spelled = name.to_uppercase().replace('-', "_");
            let set = Self::set(&format!("CARGO_REGISTRIES_{spelled}_TOKEN"));
            set.or(value(name, "token").map(|_| Self::Token))
        })
    }

    fn set(name: &str) -> Option<Self> {
        variable(&[name])?;
        EnvName::try_from(name.to_owned()).ok().map(Self::Variable)
    }

    /// For the registry's table: `token_env`, or a comment that says how to get there.
    pub fn lines(&self, kind: RegistryKind) -> String {
        let (what, form) = match self {
            Self::Variable(name) => return format!("token_env = {}\n", quoted(name)),
            Self::Token => ("token", ""),
            Self::Password => ("login", " as USER:PASSWORD"),
        };
        let example = format!("{kind:?}_{what}").to_uppercase();
        format!(
            "# Your settings have a {what} for it. Put that in a variable{form}, and name it here.\n\
             # token_env = \"{example}\"\n"
        )
    }
}
