//! The commands whose output a skill or slash command includes. Each is a call like any other.

use super::programs::WORD;
use crate::in_cell::PINION;
use pinion_gate::shell;
use regex::{Captures, Regex};
use serde_json::Value;
use std::collections::BTreeMap;

/// By the name of the skill, for a client whose hook reports that one is used.
pub type SkillCommands = BTreeMap<String, Vec<String>>;

/// Takes the commands out of a skill's text, which marks them as `` !`a` `` or with a `!` fence.
pub fn take_from_markdown(body: &str) -> (String, Vec<String>) {
    let Ok(marked) = Regex::new(r"(?s)```!\s*\n?(.*?)\n?```|(^|\s)!`([^`]+)`") else {
        return (body.into(), Vec::new());
    };
    let mut commands = Vec::new();
    let text = marked.replace_all(body, |found: &Captures<'_>| {
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        let command = [part(1), part(3)].concat().trim().to_owned();
        let note =
            format!("{}[the output of `{command}`; if you are not given it, run that]", part(2));
        commands.push(command);
        note
    });
    (text.into(), commands)
}

/// The commands of the skill that a hook's payload names, with its arguments filled in.
pub fn of_payload(all: &SkillCommands, payload: &Value) -> Vec<String> {
    let field = |typed: &str, called: &str| {
        payload[typed].as_str().or(payload["tool_input"][called].as_str()).unwrap_or_default()
    };
    let (name, arguments) = (field("command_name", "skill"), field("command_args", "args"));
    let Ok(place) = Regex::new(r"\$ARGUMENTS\[(\d)\]|\$(\d)\b|\$ARGUMENTS") else {
        return Vec::new();
    };
    let fill = |found: &Captures<'_>| match found.get(1).or(found.get(2)) {
        Some(index) => {
            let word =
                index.as_str().parse().ok().and_then(|at| arguments.split_whitespace().nth(at));
            word.unwrap_or(&found[0]).to_owned()
        }
        None => arguments.to_owned(),
    };
    let commands = all.get(name.trim_start_matches('/')).into_iter().flatten();
    commands.map(|command| place.replace_all(command, fill).into()).collect()
}

/// Rewrites each `!{command}` of a prompt, so that the client's shell only hands it to the job.
pub fn hand_over_braces(prompt: &str) -> String {
    let (mut text, mut rest) = (String::new(), prompt);
    while let Some((before, after)) = rest.split_once("!{") {
        let mut depth = 1;
        let end = after.find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        });
        let Some(end) = end else { return format!("{text}{}", rest.replace("!{", "! {")) };
        // In hex, no brace or quote of the command means anything to the client.
        let command = pinion_fs::hex(after[..end].trim().as_bytes());
        let arguments = if after[..end].contains(ARGUMENTS) { ARGUMENTS } else { "" };
        text += &format!("{before}!{{{PINION} hook {WORD} command x{command} {arguments}}}");
        rest = &after[end + 1..];
    }
    text + rest
}

const ARGUMENTS: &str = "{{args}}";

/// The command that [`hand_over_braces`] spelled as `word`.
pub fn from_word(word: &str, arguments: Option<&str>) -> Option<String> {
    let pairs = word.strip_prefix('x')?.as_bytes().chunks(2);
    let bytes = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    let command = String::from_utf8(bytes.collect::<Option<_>>()?).ok()?;
    Some(command.replace(ARGUMENTS, &arguments.map(shell::quote).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_skills_commands_get_its_arguments() {
        let (text, commands) =
            take_from_markdown("a !`git log $1`, K=!`no`\n```!\necho $ARGUMENTS\n```");
        assert!(text.starts_with("a [the output of `git log $1`") && text.contains("K=!`no`"));
        let all = SkillCommands::from([("s".into(), commands)]);
        let payload = json!({ "tool_input": { "skill": "s", "args": "x y" } });
        assert_eq!(of_payload(&all, &payload), ["git log y", "echo x y"]);
        assert!(of_payload(&all, &json!({ "command_name": "other" })).is_empty());
    }

    #[test]
    fn a_prompt_keeps_no_command_of_its_own() {
        let text = hand_over_braces("a !{awk '{print}' {{args}}} b !{open !{x");
        let word = text.split(' ').find(|word| word.starts_with("x61")).unwrap();
        assert_eq!(from_word(word, Some("a b")).unwrap(), "awk '{print}' 'a b'");
        assert_eq!(
            text,
            format!("a !{{{PINION} hook {WORD} command {word} {{{{args}}}}}} b ! {{open ! {{x")
        );
    }
}
