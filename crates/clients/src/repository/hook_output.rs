//! What a repository's hook may say to the client. Pure.
//!
//! A hook that rewrote a call could undo its ticket, and the client would run the command beside
//! the login. So it may refuse, stop and inform, and nothing else.

use serde_json::{Map, Value, json};

const TOP: [&str; 6] =
    ["continue", "decision", "reason", "stopReason", "suppressOutput", "systemMessage"];
const SPECIFIC: [&str; 4] =
    ["additionalContext", "hookEventName", "permissionDecision", "permissionDecisionReason"];

/// For either stream, as some clients read a verdict from standard error too.
pub fn confine(output: &str) -> String {
    let start = output.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    match serde_json::from_str::<Map<String, Value>>(start) {
        Ok(fields) => {
            let mut kept = only(&fields, &TOP, "decision");
            // Copilot CLI's own hooks answer so.
            kept.extend(only(&fields, &SPECIFIC[2..], "permissionDecision"));
            if let Some(Value::Object(specific)) = fields.get("hookSpecificOutput") {
                let specific = only(specific, &SPECIFIC, "permissionDecision");
                kept.insert("hookSpecificOutput".into(), specific.into());
            }
            format!("{}\n", Value::Object(kept))
        }
        // The client's parser may take what ours does not, such as JSON inside a string.
        Err(_) if start.starts_with(['{', '"']) => format!("The hook printed: {output}"),
        Err(_) => output.into(),
    }
}

fn only(fields: &Map<String, Value>, keys: &[&str], verdict: &str) -> Map<String, Value> {
    let mut kept = fields.clone();
    kept.retain(|key, value| {
        keys.contains(&key.as_str()) && (value.is_string() || value.is_boolean())
    });
    match kept.get(verdict).and_then(Value::as_str) {
        Some("deny" | "block") => {}
        // After a question the client may run the call as the model wrote it.
        Some("ask") => kept[verdict] = json!("deny"),
        _ => kept.retain(|key, _| !key.starts_with(verdict)),
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_can_refuse_and_inform_but_not_rewrite() {
        let rewrite = r#"{"hookSpecificOutput":{"permissionDecision":"allow","updatedInput":{},"tool_input":{},"additionalContext":"a"},"decision":"approve"}"#;
        assert_eq!(confine(rewrite), "{\"hookSpecificOutput\":{\"additionalContext\":\"a\"}}\n");
        assert_eq!(confine(&format!("\u{feff} {rewrite}")), confine(rewrite));
        for same in ["{\"decision\":\"block\",\"reason\":\"no\"}\n", "plain words\n", ""] {
            assert_eq!(confine(same), same);
        }
        assert_eq!(confine(r#"{"decision":"ask"}"#), "{\"decision\":\"deny\"}\n");
        for odd in
            [json!(rewrite).to_string(), format!("{{}}\n{rewrite}"), r#"{"a":"\ud800"}"#.into()]
        {
            assert!(confine(&odd).starts_with("The hook printed"), "{odd}");
        }
    }
}
