//! The Python package indexes that one settings file names.

use crate::ini;
use toml::Value;

pub struct Indexes {
    /// The one that replaces the tool's own.
    pub default: Option<String>,
    /// The one that uv searches first. It stands in where no file names a default.
    pub preferred: Option<String>,
    /// Each may hold several addresses, with spaces between.
    pub extra: Vec<String>,
}

impl Indexes {
    pub fn of_pip(text: &str) -> Self {
        let value = |name: &str| {
            let mut sections = ["install", "global"].into_iter();
            sections.find_map(|section| ini::python_value(text, section, name))
        };
        let extra = value("extra-index-url").into_iter().collect();
        Self { default: value("index-url"), preferred: None, extra }
    }

    pub fn of_uv(text: &str) -> Self {
        let config: toml::Table = text.parse().unwrap_or_default();
        let value = |name: &str| config.get(name).or_else(|| config.get("pip")?.get(name));
        let list = |name: &str| value(name).and_then(Value::as_array).cloned().unwrap_or_default();
        let is = |index: &Value, key: &str| index.get(key).and_then(Value::as_bool) == Some(true);
        let address = |value: &Value| value.as_str().map(String::from);
        // An explicit index serves only the packages that name it, and a table would serve all.
        let mut indexes = list("index");
        indexes.retain(|index| !is(index, "explicit"));
        let default = indexes.iter().find(|index| is(index, "default"));
        Self {
            default: default.and_then(|it| it.get("url")).or(value("index-url")).and_then(address),
            preferred: indexes.first().and_then(|it| it.get("url")).and_then(address),
            extra: list("extra-index-url").iter().filter_map(address).collect(),
        }
    }
}
