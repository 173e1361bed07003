//! What a whole `pinion` process costs.

use crate::Result;
use crate::measure::{compare, report_memory, say, scaled, time};
use crate::project::{Project, installed};
use serde_json::json;

pub fn cold() -> Result<()> {
    let files = scaled(200);
    let project = Project::tracked(files)?;
    let mut ours = || time(&mut project.pinion(&["run", "--", "true"]));
    let bwrap = installed("bwrap").ok_or("bubblewrap is not installed")?;
    let args = ["--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"];
    let name = format!("cold run -- true, {files} files / bwrap --unshare-all");
    compare(&name, Some(1.0), 400, &mut ours, &mut || time(&mut project.command(&bwrap, &args)))?;
    report_memory(&mut project.pinion(&["run", "--", "true"]))?;

    for (name, args) in [("codex", &["sandbox", "--", "true"][..]), ("srt", &["true"])] {
        let Some(peer) = installed(name) else {
            say(&format!("cold run -- true / {name}: it is not installed"));
            continue;
        };
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut theirs = || time(project.command(&peer, args).env("PATH", &path));
        compare(
            &format!("cold run -- true, {files} files / {name} {}", args.join(" ")),
            Some(1.0),
            15,
            &mut ours,
            &mut theirs,
        )?;
    }
    Ok(())
}

pub fn hook() -> Result<()> {
    let files = scaled(200);
    let project = Project::tracked(files)?;
    let payload = json!({
        "session_id": "bench",
        "cwd": project.root,
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": { "command": "true" },
    });
    let file = project.scratch().join("payload.json");
    std::fs::write(&file, payload.to_string())?;
    let input = || std::fs::File::open(&file);
    let mut ours = || time(project.pinion(&["hook", "claude"]).stdin(input()?));
    let name = format!("hook verdict, {files} files / /bin/true");
    compare(&name, Some(3.0), 1000, &mut ours, &mut || {
        time(project.command("/bin/true", &[]).stdin(input()?))
    })
}
