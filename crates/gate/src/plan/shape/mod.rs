//! Checks names, types and values before the plan is built, to say what was probably meant.
//!
//! Serde alone would name Rust's types, would take a list in place of a table, and passes an
//! error on as text only.

mod layout;

use super::{Bound, Cores, HostPath, PlanError};
use crate::text::escape_line;
use layout::{PLAN, Shape, any};
use pinion_error::Error;
use std::ops::Range;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

type Keys = &'static [(&'static str, Shape)];

pub fn check(document: &DeTable<'_>) -> Result<(), PlanError> {
    // A later version's keys must not be reported as mistakes.
    if let Some(version) = document.get("version")
        && let Some(number) = integer(version.get_ref())
        && let Err(fault) = super::Version::try_from(number)
    {
        return Err(PlanError::new(fault, Some(version.span())));
    }
    check_table(document, &PLAN, "", 0..0)
}

fn check_table(
    table: &DeTable<'_>,
    shape: &Shape,
    name: &str,
    span: Range<usize>,
) -> Result<(), PlanError> {
    let Shape::Table(keys, required) = *shape else { return Ok(()) };
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    for (key, value) in entries {
        let Some((key, shape)) = keys.iter().find(|(known, _)| known == key.get_ref()) else {
            return Err(PlanError::new(unknown(key.get_ref(), keys, name), Some(key.span())));
        };
        let full = dotted(name, key);
        check_value(value, shape, &full, &|| spelling(&full, shape))?;
    }
    let Some((key, shape)) = keys.iter().take(required).find(|(key, _)| !table.contains_key(*key))
    else {
        return Ok(());
    };
    let (owner, place) = match name {
        "" => ("the plan".into(), "as its first line"),
        _ => (header(name), "to it"),
    };
    let fault = Error::new(format!("{owner} has no `{key}`"))
        .with_help(format!("add `{}` {place}", spelling(key, shape)));
    Err(PlanError::new(fault, Some(span)))
}

fn check_value(
    value: &Spanned<DeValue<'_>>,
    shape: &Shape,
    name: &str,
    sample: &dyn Fn() -> String,
) -> Result<(), PlanError> {
    let refuse = |fault: Error| Err(PlanError::new(fault, Some(value.span())));
    match (shape, value.get_ref()) {
        (Shape::Flag, DeValue::Boolean(_)) => Ok(()),
        (Shape::Text(_, check), DeValue::String(text)) => check(text).or_else(refuse),
        (Shape::Number(_), number) if let Some(number) = integer(number) => {
            Bound::try_from(number).map(drop).or_else(refuse)
        }
        (Shape::Cores, DeValue::Float(cores)) => {
            Cores::try_from(cores.as_str().parse().unwrap_or(f64::NAN)).map(drop).or_else(refuse)
        }
        (Shape::Cores, cores) if let Some(cores) = integer(cores) => {
            Cores::try_from(cores as f64).map(drop).or_else(refuse)
        }
        (Shape::PortOrSocket, DeValue::String(path)) => {
            HostPath::try_from(path.to_string()).map(drop).or_else(|_| {
                refuse(
                    Error::new("this is neither a port nor the full path of a socket").with_help(
                        "write it like `reach = [5432, \"/run/postgresql/.s.PGSQL.5432\"]`",
                    ),
                )
            })
        }
        (Shape::PortOrSocket, _) => check_value(value, &Shape::Port, name, sample),
        (Shape::Port, port) if matches!(integer(port), Some(1..=65535)) => Ok(()),
        (Shape::Number(_) | Shape::Port, DeValue::Integer(_)) => refuse(
            Error::new(format!("`{name}` takes {}, and this one is out of range", describe(shape)))
                .with_help(format!("write it like `{}`", sample())),
        ),
        (Shape::Choice(names), DeValue::String(text)) if names.contains(&text.as_ref()) => Ok(()),
        (Shape::Choice(names), DeValue::String(text)) => {
            let guess = nearest(text, names.iter().copied());
            let guess = guess.map(|name| format!("{}did you mean \"{name}\"? ", case(text, name)));
            let guess = guess.unwrap_or_default();
            let (text, names) = (shown(text), names.join("\", \""));
            refuse(
                Error::new(format!("`{name}` cannot be \"{text}\""))
                    .with_help(format!("{guess}write one of \"{names}\"")),
            )
        }
        (Shape::List(entry), DeValue::Array(entries)) => {
            entries.iter().try_for_each(|value| check_value(value, entry, name, sample))
        }
        (Shape::Table(..), DeValue::Table(table)) => check_table(table, shape, name, value.span()),
        (Shape::Addresses, DeValue::Table(table)) => check_addresses(table, sample),
        (_, found) => {
            let found = match found {
                DeValue::String(_) => "text",
                DeValue::Integer(_) => "a number",
                DeValue::Float(_) => "a decimal number",
                DeValue::Boolean(_) => "true or false",
                DeValue::Datetime(_) => "a date",
                DeValue::Array(_) => "a list",
                DeValue::Table(_) => "a table",
            };
            let (wanted, sample) = (describe(shape), sample());
            refuse(
                Error::new(format!("`{name}` takes {wanted} here, not {found}"))
                    .with_help(format!("write it like `{sample}`")),
            )
        }
    }
}

fn check_addresses(table: &DeTable<'_>, sample: &dyn Fn() -> String) -> Result<(), PlanError> {
    let mut seen = std::collections::BTreeMap::new();
    for (name, value) in table {
        check_value(value, &Shape::Text("", any), "network.resolve", sample)?;
        let refuse = |fault: Error| PlanError::new(fault, Some(name.span()));
        let host = name.get_ref().parse::<crate::Host>().map_err(refuse)?;
        let address = value.get_ref().as_str();
        if seen.insert(host, address).is_some_and(|other| other != address) {
            return Err(refuse(
                Error::new("this host has two addresses").with_help("keep one of its entries"),
            ));
        }
    }
    Ok(())
}

fn integer(value: &DeValue<'_>) -> Option<i64> {
    value.as_integer().and_then(|number| i64::from_str_radix(number.as_str(), number.radix()).ok())
}

fn unknown(key: &str, keys: Keys, table: &str) -> Error {
    let mut everywhere = Vec::new();
    list_keys(&PLAN, "", &mut everywhere);
    let names = || keys.iter().map(|(name, _)| *name);
    let homes = |wanted: &str| {
        let homes = everywhere.iter().filter(|(_, name)| *name == wanted).map(|(home, _)| {
            if home.is_empty() {
                "at the top, before any table".into()
            } else {
                format!("under {}", header(home))
            }
        });
        format!("`{wanted}` belongs {}", homes.collect::<Vec<_>>().join(" or "))
    };
    let elsewhere = nearest(key, everywhere.iter().map(|(_, name)| *name));
    let help = match (nearest(key, names()), elsewhere) {
        (here, Some(name)) if name == key && here != Some(name) => homes(name),
        (Some(name), _) => format!("{}did you mean `{name}`?", case(key, name)),
        (None, Some(name)) => homes(name),
        (None, None) => format!("the keys here are {}", names().collect::<Vec<_>>().join(", ")),
    };
    let place = if table.is_empty() { String::new() } else { format!(" in {}", header(table)) };
    Error::new(format!("unknown key `{}`{place}", shown(key))).with_help(help)
}

/// Two spellings that differ only in case look alike at a glance.
fn case(written: &str, meant: &str) -> &'static str {
    if written.eq_ignore_ascii_case(meant) { "letter case matters: " } else { "" }
}

fn list_keys(shape: &Shape, table: &str, all: &mut Vec<(String, &'static str)>) {
    match shape {
        Shape::List(entry) => list_keys(entry, table, all),
        Shape::Table(keys, _) => keys.iter().for_each(|(key, shape)| {
            all.push((table.into(), key));
            list_keys(shape, &dotted(table, key), all);
        }),
        _ => {}
    }
}

fn nearest<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let bare = |text: &str| shown(text).to_lowercase().replace(['-', '_', ' '], "");
    let written = bare(written);
    let distance = |name: &str| {
        let name = bare(name);
        let edits = strsim::damerau_levenshtein(&written, &name);
        let extends =
            written.len() > 2 && (written.starts_with(&name) || name.starts_with(&written));
        (edits <= name.len().div_ceil(4) || extends).then_some(edits)
    };
    names.filter_map(|name| Some((distance(name)?, name))).min().map(|(_, name)| name)
}

fn shown(text: &str) -> String {
    escape_line(&text[..text.floor_char_boundary(60)])
}

fn dotted(table: &str, key: &str) -> String {
    if table.is_empty() { key.into() } else { format!("{table}.{key}") }
}

fn header(table: &str) -> String {
    match table {
        "shell.command" | "network.registry" | "network.credential" | "verify" => {
            format!("[[{table}]]")
        }
        _ => format!("[{table}]"),
    }
}

fn describe(shape: &Shape) -> &'static str {
    match shape {
        Shape::Text(..) | Shape::Choice(_) => "text",
        Shape::Number(_) => "a whole number",
        Shape::Cores => "a number",
        Shape::Port | Shape::PortOrSocket => "a port number from 1 to 65535",
        Shape::Flag => "true or false",
        Shape::List(Shape::Table(..)) => "a list of tables",
        Shape::List(_) => "a list",
        Shape::Table(..) | Shape::Addresses => "a table",
    }
}

/// A line that sets the key correctly.
fn spelling(name: &str, shape: &Shape) -> String {
    match shape {
        Shape::Table(..) | Shape::List(Shape::Table(..)) => header(name),
        _ => format!("{} = {}", name.rsplit('.').next().unwrap_or(name), sample(shape)),
    }
}

fn sample(shape: &Shape) -> String {
    match shape {
        Shape::Text(text, _) => format!("\"{text}\""),
        Shape::Choice(names) => format!("\"{}\"", names.first().unwrap_or(&"")),
        Shape::Number(number) => (*number).into(),
        Shape::Cores => "1.5".into(),
        Shape::Port | Shape::PortOrSocket => "3000".into(),
        Shape::Flag => "false".into(),
        Shape::List(entry) => format!("[{}]", sample(entry)),
        Shape::Table(..) => "{}".into(),
        Shape::Addresses => r#"{ "docs.example.com" = "10.1.2.3:443" }"#.into(),
    }
}
