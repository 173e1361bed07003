//! OpenCode's settings: several files, with comments and references to variables and files.

use crate::profile::{Setting, variable};
use crate::settings::{Settings, read_text};
use jsonc_parser::cst::CstRootNode;
use pinion_error::Error;
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

/// The person's files of settings as one, each over the one before.
pub fn read(own: &Path) -> Result<Settings, Error> {
    let files = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| own.join(name));
    let mut sources = Vec::new();
    for file in files.into_iter().chain(variable("OPENCODE_CONFIG").map(PathBuf::from)) {
        sources.push((file.display().to_string(), read_text(&file)?));
    }
    let inline = "OPENCODE_CONFIG_CONTENT";
    sources.extend(variable(inline).map(|text| (inline.into(), text)));
    let mut config = Settings::default();
    for (source, text) in sources {
        let invalid =
            |why| Error::new(format!("{source} is not valid: {why}")).with_help("correct it");
        merge(&mut config.fields, parse(&text).map_err(invalid)?.fields);
    }
    // It would write this into its settings.
    config.fields.entry("$schema").or_insert("https://opencode.ai/config.json".into());
    Ok(config)
}

pub fn parse(text: &str) -> Result<Settings, String> {
    let root = CstRootNode::parse(text, &Default::default()).map_err(|why| why.to_string())?;
    let Value::Object(fields) = root.to_serde_value().unwrap_or(json!({})) else {
        return Err("it is not an object".into());
    };
    let mut config = Settings { fields, ..Settings::default() };
    if let Some(rule) = config.fields.get_mut("permission").filter(|rule| rule.is_string()) {
        *rule = json!({ "*": rule.take() });
    }
    Ok(config)
}

/// What is denied below stays denied.
pub fn merge(below: &mut Map<String, Value>, above: Map<String, Value>) {
    for (key, value) in above {
        match (below.entry(key).or_insert(Value::Null), value) {
            (Value::Object(below), Value::Object(above)) => merge(below, above),
            (place, _) if place.to_string().contains("\"deny\"") => {}
            (place, value) => *place = value,
        }
    }
}

/// A repository's `rules`, without those that could lift one that the person denies, as a later
/// rule wins.
pub fn without_exceptions(rules: &Value, persons: &Value) -> Value {
    let is_pattern = |tool: &str| tool.contains(['*', '?']);
    let could_lift = |tool: &str| {
        persons.as_object().into_iter().flatten().any(|(own, rule)| {
            rule.to_string().contains("\"deny\"")
                && (own == tool || is_pattern(own) || is_pattern(tool))
        })
    };
    let mut kept = rules.as_object().cloned().unwrap_or_default();
    kept.retain(|tool, rule| match rule {
        _ if !could_lift(tool) => true,
        Value::Object(patterns) => {
            patterns.retain(|_, action| action.as_str() == Some("deny"));
            !patterns.is_empty()
        }
        _ => rule.as_str() == Some("deny"),
    });
    Value::Object(kept)
}

/// Fills in `{env:NAME}` and `{file:PATH}`.
pub fn resolve(setting: &Setting<'_>, text: &str) -> Option<String> {
    let Some((before, rest)) = text.split_once('{') else { return Some(text.into()) };
    let (inner, after) = rest.split_once('}')?;
    let value = match inner.split_once(':')? {
        ("env", name) => variable(name)?,
        ("file", path) => {
            let in_home = path.strip_prefix("~/").map(|below| setting.site.home.join(below));
            read_text(&in_home.unwrap_or_else(|| setting.own.join(path))).ok()?
        }
        _ => return None,
    };
    Some(format!("{before}{}{}", value.trim(), resolve(setting, after)?))
}

/// Whether OpenCode would fill something in, which could be the login.
pub fn has_references(value: &Value) -> bool {
    let text = value.to_string();
    text.contains("{env:") || text.contains("{file:")
}

/// The plan decides in place of the person. What they deny stays denied.
pub fn stop_asking(config: &mut Settings) {
    fn allow(rule: &mut Value) {
        match rule {
            Value::Object(rules) => rules.values_mut().for_each(allow),
            _ if rule == "ask" => *rule = "allow".into(),
            _ => {}
        }
    }
    // It asks about these unless told otherwise. A later rule wins.
    let mut rules = json!({ "doom_loop": "allow", "external_directory": "allow" });
    for (name, rule) in config.get(&["permission"]).and_then(Value::as_object).into_iter().flatten()
    {
        rules[name] = rule.clone();
    }
    allow(&mut rules);
    config.set(&["permission"], rules);
}
