//! How the person hears of a host.

use crate::world::{Ran, World, eventually};
use crate::{OPEN, site, visit, visiting};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// A `notify-send` in `folder` that adds its arguments to `record`.
fn fake_notifier(folder: &Path, record: &Path) {
    let program = folder.join("notify-send");
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(&program, format!("#!/bin/sh\necho \"$*\" >> '{}'\n", record.display()))
        .unwrap();
    std::fs::set_permissions(program, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn the_desktop_hears_once_of_a_refused_host_and_never_of_what_a_job_prints() {
    let site = site("");
    let world = site.plan(OPEN);
    let (shown, planted) = (world.base.join("shown"), world.base.join("planted"));
    fake_notifier(&world.home.join("bin"), &shown);
    fake_notifier(&world.project.join("bin"), &planted);
    let path =
        format!("{}/bin:{}/bin:/usr/bin:/bin", world.project.display(), world.home.display());
    let forged = r#"{"event":"connection","host":"forged.example.com","port":443,"reason":"host"}"#;
    let line = format!("echo '{forged}'; {0}; {0}", visiting("docs"));
    let mut run = world.command(&["run", "--job", "j", "--", &line]);
    Ran::of(run.env("PATH", path).env("DBUS_SESSION_BUS_ADDRESS", "disabled:")).exits(128);

    let read = || std::fs::read_to_string(&shown).unwrap_or_default();
    eventually("a notice", || read().ends_with('\n'));
    let notice = "--app-name=Pinion -- Pinion: job j was refused the host docs.example.com \
                  To allow it: pinion approve --host docs.example.com --job j\n";
    assert_eq!(read(), notice);
    assert!(!planted.exists());
}

/// All that the controlling terminal of a `pinion calls` gets, whose streams go elsewhere.
fn on_the_terminal(world: &World, call: &serde_json::Value) -> Vec<u8> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut screen = std::fs::File::from(openpt(flags).unwrap());
    unlockpt(&screen).unwrap();
    std::fs::write(world.home.join("calls"), format!("{call}\n")).unwrap();
    let mut command = world.bare("setsid");
    command.args(["-wc", "sh", "-c", "\"$0\" calls < ~/calls"]).arg(crate::world::binary());
    Ran::of(command.stdin(ioctl_tiocgptpeer(&screen, flags).unwrap())).ok();
    drop(command);
    let mut shown = Vec::new();
    // Reading ends with an error, as nobody holds the other side.
    let _ = screen.read_to_end(&mut shown);
    shown
}

#[test]
#[ignore = "needs setsid"]
fn the_terminal_gets_a_bell_and_nothing_else() {
    let site = site("hosts = ['docs.example.com']\n");
    let world = site.plan(OPEN);
    assert_eq!(on_the_terminal(world, &visit("docs")), b"");
    assert_eq!(on_the_terminal(world, &visit("other")), b"\x07");
}

#[test]
fn the_summary_after_wrap_names_the_host() {
    let site = site("");
    let ran = site.plan(OPEN).pinion(&["wrap", "--", &visiting("docs")]);
    ran.says("Refused: 1 host\n  docs.example.com\n").says("pinion approve --job wrap-");
}
