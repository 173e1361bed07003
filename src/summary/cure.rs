//! What a person can do to let a blocked call through.

use pinion_gate::text::escape_line;
use pinion_gate::{ProjectPath, Reason};
use pinion_store::Record;
use serde_json::Value;

const VALUE_CHARS: usize = 120;

/// `entry` is the log's line that blocks the call. The text is safe to print.
pub fn of(entry: &Value, record: &Record) -> Option<String> {
    let (job, root) = (record.name(), &record.site().root);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let path = text(&entry["args"]["path"]);
    let inside = ProjectPath::root().resolve(root, path.as_bytes()).map(|path| path.to_string());
    let in_plan = |change: String| Some(format!("{change}, then `pinion pin --job {job}`"));
    let add = |value: Option<String>, key: &str| {
        let value = value.filter(|value| !value.is_empty() && value.len() <= VALUE_CHARS);
        in_plan(format!(
            "add {} to {key}",
            value.map_or("it".into(), |value| format!("\"{value}\""))
        ))
    };
    let cure = match serde_json::from_value(entry["reason"].clone()).ok()? {
        Reason::NotInPlan => {
            Some(format!("allow it with `pinion approve {} --job {job}`", entry["call"]))
        }
        Reason::OutsideWrite => add(inside, "files.write"),
        Reason::Hidden => Some("name it in files.reveal, for a new job".into()),
        Reason::OutsideProject
            if ["read_file", "list_dir", "search"].contains(&&*text(&entry["tool"])) =>
        {
            add(Some(path), "files.outside")
        }
        Reason::OutsideProject => Some("a job works only in the project; do this yourself".into()),
        Reason::Protected => Some("no plan allows this; make the edit yourself".into()),
        Reason::Delete => in_plan("set files.delete = true".into()),
        Reason::Stage => Some("raise `stage` in the plan, for a new job".into()),
        Reason::UnknownTool => add(Some(text(&entry["tool"])), "client.tools"),
        Reason::Host => {
            let url = url::Url::parse(&text(&entry["args"]["url"])).ok();
            add(url.map(|url| url.authority().to_owned()), "fetch.hosts")
        }
        Reason::ChangedInput => Some("apply the job's changes first, or narrow `unchanged`".into()),
        Reason::ClientRule => Some(format!("remove the rule {}", text(&entry["rule"]))),
        _ => None,
    };
    cure.map(|cure| escape_line(&cure))
}
