//! Edits of a plan's text that keep its comments, layout and line endings.

use pinion_error::Error;
use pinion_gate::plan::{ShellCommand, tidy};
use pinion_gate::text::escape_line;
use pinion_gate::{Host, Plan};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// The same change as `Shell::add` makes to `plan`, which is `text` parsed.
pub fn with_command(text: &str, plan: &Plan, command: &ShellCommand) -> Result<String, Error> {
    let hosts: Option<Vec<_>> = command.hosts.iter().map(|it| string(&it.to_string())).collect();
    let list = || Item::Value(Array::new().into());
    edit(text, "shell", |shell, inline| {
        if let Some(index) = plan.shell.position(command) {
            let entry = shell.get_mut("command")?.get_mut(index)?.as_table_like_mut()?;
            let listed = entry.entry("hosts").or_insert_with(list).as_array_mut()?;
            hosts?.into_iter().for_each(|host| push(listed, host));
            return Some(());
        }
        if command.is_plain() {
            push(shell.entry("allow").or_insert_with(list).as_array_mut()?, string(&command.run)?);
            return Some(());
        }
        let mut entry = InlineTable::new();
        entry.insert("run", string(&command.run)?);
        if let Some(folder) = &command.cwd {
            entry.insert("cwd", string(folder)?);
        }
        if !command.hosts.is_empty() {
            entry.insert("hosts", hosts?.into_iter().collect());
        }
        let none = || if inline { list() } else { ArrayOfTables::new().into() };
        match shell.entry("command").or_insert_with(none) {
            Item::ArrayOfTables(entries) => entries.push(entry.into_table()),
            entries => push(entries.as_array_mut()?, entry.into()),
        }
        Some(())
    })
}

pub fn with_host(text: &str, host: &Host) -> Result<String, Error> {
    edit(text, "network", |network, _| {
        let hosts = network.entry("hosts").or_insert_with(|| Item::Value(Array::new().into()));
        push(hosts.as_array_mut()?, string(&host.to_string())?);
        Some(())
    })
}

pub fn with_unlisted_blocked(text: &str) -> Result<String, Error> {
    edit(text, "shell", |shell, _| {
        let value = shell.get_mut("unlisted")?.as_value_mut()?;
        let comments = value.decor().clone();
        *value = "block".into();
        *value.decor_mut() = comments;
        Some(())
    })
}

pub fn cannot_edit() -> Error {
    Error::new("the plan's file cannot be edited safely, so nothing was approved or saved")
        .with_help("make the change yourself, then run `pinion pin`")
}

/// `change` gets the table `name`, and whether that is written inline.
fn edit(
    text: &str,
    name: &str,
    change: impl FnOnce(&mut dyn TableLike, bool) -> Option<()>,
) -> Result<String, Error> {
    let mut document: DocumentMut = tidy(text).parse().map_err(|_| cannot_edit())?;
    let table = document.entry(name).or_insert_with(|| {
        let mut table = Table::new();
        table.set_implicit(true);
        table.into()
    });
    let inline = table.is_inline_table();
    table.as_table_like_mut().and_then(|table| change(table, inline)).ok_or_else(cannot_edit)?;
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let edited = format!("{mark}{document}");
    Ok(if text.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

/// On one line, with nothing in it that would mislead a reader of the file.
fn string(text: &str) -> Option<Value> {
    let spell = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        _ if escape_line(&c.to_string()).starts_with(c) => c.into(),
        ..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>()).parse().ok()
}

/// Appends in the list's own layout. A comment after the last item stays on that item's line.
fn push(list: &mut Array, value: Value) {
    let text = |raw: Option<&toml_edit::RawString>| {
        raw.and_then(|raw| raw.as_str()).unwrap_or_default().to_owned()
    };
    let (mut end, mut indent) = (text(Some(list.trailing())), "    ".to_owned());
    if let Some(last) = list.iter_mut().last() {
        end.insert_str(0, &text(last.decor().suffix()));
        last.decor_mut().set_suffix("");
        if let Some((_, own)) = text(last.decor().prefix()).rsplit_once('\n') {
            indent = own.into();
        }
    }
    let (prefix, end) = match end.rsplit_once('\n') {
        Some((comments, rest)) => (format!("{comments}\n{indent}"), format!("\n{rest}")),
        None => (if list.is_empty() { "" } else { " " }.into(), end),
    };
    list.set_trailing(end);
    list.push_formatted(value.decorated(prefix, ""));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(text: &str, entry: &str) -> String {
        let command: ShellCommand = toml::from_str(entry).unwrap();
        let mut plan = Plan::parse(text).unwrap();
        let edited = with_command(text, &plan, &command).unwrap();
        plan.shell.add(command);
        assert_eq!(Plan::parse(&edited).unwrap(), plan, "{edited}");
        edited
    }

    #[test]
    fn every_way_to_write_the_table_takes_every_kind_of_entry() {
        for shell in [
            "",
            "[shell]\n[limits]",
            "shell.allow = ['a']",
            "shell = { allow = ['a'] }",
            "[shell]\nallow = [\n  # none\n]\ncommand = [{ run = 'b', cwd = 'web' }]",
            "[[shell.command]]\nrun = 'b'\ncwd = 'web'\nhosts = ['a.example.com']\n[limits]",
        ] {
            for entry in [
                r#"run = "a\n\"'\\ é\u202e\u007f\U000e0041""#,
                "run = 'c'\ncwd = 'my web'",
                "run = 'b'\ncwd = 'web'\nhosts = ['b.example.com:8443']",
            ] {
                let edited = add(&format!("version = 1\n{shell}\n"), entry);
                assert!(!edited.contains(['\u{202e}', '\u{e0041}']), "{edited}");
            }
        }
    }

    #[test]
    fn every_way_to_write_the_network_takes_a_host() {
        let host: Host = "b.example.com:8443".parse().unwrap();
        for network in [
            "",
            "network.reach = [1]\n[limits]",
            "network = { hosts = ['a.example.com'] }",
            "[network.resolve]\n'a.example.com' = '10.0.0.1:443'",
        ] {
            let text = format!("version = 1\n{network}\n");
            let mut plan = Plan::parse(&text).unwrap();
            plan.network.hosts.push(host.clone());
            assert_eq!(Plan::parse(&with_host(&text, &host).unwrap()).unwrap(), plan);
        }
    }

    #[test]
    fn comments_stay_on_their_lines_and_so_do_marks_and_endings() {
        for (old, new) in
            [("'a', # why\n", "'a', # why\n  \"b\",\n"), ("'a' # why\n", "'a', # why\n  \"b\"\n")]
        {
            let file = |items| {
                format!("\u{feff}version = 1\n[shell] # top\nallow = [\n  {items}] # end\n")
                    .replace('\n', "\r\n")
            };
            assert_eq!(add(&file(old), "run = 'b'"), file(new));
        }
    }
}
