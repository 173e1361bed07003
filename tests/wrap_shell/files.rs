//! The client's file tools outside the project.

use crate::streams::Screen;
use crate::world::{Ran, World};
use crate::{CONTAIN, client, project, shell, wrap};
use serde_json::json;

/// `tool NAME PATH` prints the path that the client may use, or nothing. `show` reads a file so.
const TOOLS: &str = r#"
tool() {
  verdict=$(hook $1 "{\"file_path\":\"$2\",\"path\":\"$2\",\"content\":\"\",\"pattern\":\"x\"}")
  case $verdict in *'"deny"'*) ;; *updatedInput*) sed -E 's/.*"file_path":"([^"]*)".*/\1/' <<<"$verdict" ;; *) echo "$2" ;; esac
}
show() { path=$(tool Read "$1"); if [ "$path" ]; then head -n1 "$path"; else echo blocked; fi; }
"#;
const PNG: &[u8] = b"\x89PNG\r\n\x1a\npixels\n";

fn write_home(world: &World, path: &str, content: impl AsRef<[u8]>) {
    let path = world.home.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

#[test]
fn file_tools_and_commands_share_a_tmp_that_is_not_the_hosts() {
    let world = project(CONTAIN);
    let name = format!("/tmp/shared{}", world.base.file_name().unwrap().display());
    let script = format!(
        "{TOOLS} echo by-tool > $(tool Write {name}); {}; show {name}; echo saved > $TMPDIR/claude-own; show $TMPDIR/claude-own; {}",
        shell(&format!("cat {name}; echo by-command > {name}")),
        shell("find /tmp /run -name claude-own"),
    );
    assert_eq!(wrap(&world, &script).stdout, "by-tool\nby-command\nsaved\n");
    assert!(!std::path::Path::new(&name).exists());
}

#[test]
fn file_tools_read_what_commands_can_and_write_none_of_it() {
    let world = World::new();
    write_home(&world, "sdk/api.h", "outside\n");
    write_home(&world, "sdk/.netrc", "password decoy\n");
    write_home(&world, ".cache/tool/old", "cached\n");
    write_home(&world, "private", "the person's\n");
    world.plan(&format!(
        "{CONTAIN}\nfiles.write = ['.']\nfiles.outside = ['~/sdk']\nfiles.cache = ['~/.cache/tool']"
    ));
    let script = format!(
        "{TOOLS} {}; for it in ~/sdk/api.h $PWD/sdk/api.h ~/.cache/tool/{{old,new}} ~/note ~/private ~/sdk/.netrc /proc/self/environ; do show $it; done
        test -e ~/.cache/tool/new || echo unseen-by-the-client; tool Glob /usr/lib; tool Read /etc/passwd
        for it in ~/sdk/api.h $PWD/sdk/new ~/note ~/.cache/tool/new /usr/x; do tool Write $it; done",
        shell("echo fetched > ~/.cache/tool/new; echo noted > ~/note; ln -s ~/sdk sdk"),
    );
    assert_eq!(
        wrap(&world, &script).stdout.lines().collect::<Vec<_>>().join(" "),
        "outside outside cached fetched noted blocked blocked unseen-by-the-client /usr/lib /etc/passwd"
    );
}

#[test]
fn a_stricter_plan_opens_less() {
    let script = format!("{TOOLS} tool Write /tmp/a; tool Glob /usr/lib; tool Read /etc/passwd");
    for (plan, open) in
        [("", "/tmp/a\n/usr/lib\n"), ("stage = 'write'", "/tmp/a\n"), ("stage = 'read'", "")]
    {
        assert_eq!(wrap(&project(plan), &script).stdout, open, "{plan}");
    }
}

#[test]
fn no_link_or_search_leads_to_the_clients_login() {
    let world = project(CONTAIN);
    write_home(&world, ".claude/.credentials.json", json!({ "token": "login" }).to_string());
    let login = "~/.claude/.credentials.json";
    let script = format!(
        "{TOOLS} {}; cat /tmp/claude-0; echo; for it in /tmp/a /tmp/claude-0 {login} /tmp/..$HOME/.claude/.credentials.json; do show $it; done
        tool Write /tmp/a; {}; show /tmp/a; tool Grep $(dirname $HOME)",
        shell(&format!("ln -s {login} /tmp/a; ln -s {login} /tmp/claude-0")),
        shell(&format!("mkdir ~/.claude; ln -s /etc/passwd {login}")),
    );
    let shown = wrap(&world, &script).stdout;
    assert_eq!(shown, format!("{{\"token\":\"login\"}}\n{}", "blocked\n".repeat(5)));
}

#[test]
fn a_command_cannot_replace_the_clients_folders_that_lie_in_tmp() {
    let world = project(CONTAIN);
    let base = world.base.display();
    let swap = format!(
        "mv {base} /tmp/moved; mkdir -p ~/.claude; echo planted > ~/.claude/settings.json; touch {base}/beside"
    );
    let script = format!("{}; grep -c planted ~/.claude/settings.json; ls {base}", shell(&swap));
    assert_eq!(wrap(&world, &script).stdout, "0\nhome\n");

    // A folder of the client's that the job does not know keeps the two apart.
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let script = format!(
        "{TOOLS} {}; tool Write /tmp/a; test -e /tmp/a || echo apart",
        shell("touch /tmp/a")
    );
    let ran = Ran::of(client(&world, &script).env("CLAUDE_CONFIG_DIR", folder.path()));
    assert_eq!(ran.ok().stdout, "apart\n");
}

#[test]
fn only_the_person_can_hand_in_an_image() {
    let world = project(CONTAIN);
    write_home(&world, "my shot é.png", PNG);
    write_home(&world, "notes.png", "no image\n");
    let home = world.home.display();
    let (image, other) = (format!("{home}/my shot é.png"), format!("{home}/notes.png"));
    let script = format!(
        r#"{TOOLS} stty -echo; show '{image}'; printf '\e[200~%s\e[201~\n' '{image}'
        for n in 1 2 3 4 5 6; do
          echo "ready$n"; read -r line; line=${{line#*200~}}; line=${{line%?\[201~}}
          echo "got$n $(tail -n1 "$(tool Read "$line")" 2>/dev/null)."
        done"#
    );
    let paste = |text: &str| format!("\x1b[200~{text}\x1b[201~\r");
    let pastes = [
        (paste(&image), "pixels"),
        (paste(&format!("'{image}' ")), "pixels"),
        (paste(&format!("file://{home}/my%20shot%20%C3%A9.png")), "pixels"),
        (format!("{image}\r"), ""),
        (paste(&format!("look at {image}")), ""),
        (paste(&other), ""),
    ];
    let mut screen = Screen::open(client(&world, &script));
    screen.answer("blocked", "");
    for (number, (keys, seen)) in (1..).zip(pastes) {
        screen.answer(&format!("ready{number}"), &keys).answer(&format!("got{number} {seen}."), "");
    }
    screen.close();
    let log = world.pinion(&["log", "--json"]).ok().lines();
    assert_eq!(log.iter().filter(|it| it["event"] == "pasted" && it["path"] == image).count(), 3);

    let mut command = client(&world, r#"set -- "${@: -3}"; tail -qn1 "$1" "${2#*=}"; echo "$3""#);
    let sentence = format!("see {image}");
    command.args(["--", &image, &format!("--image={image}"), &sentence]);
    assert_eq!(Ran::of(&mut command).ok().stdout, format!("pixels\npixels\n{sentence}\n"));
}
