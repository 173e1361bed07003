//! What the landlock level keeps from a command.

use crate::host::{Host, Started, processes_in};
use crate::world::{eventually, shell};
use serde_json::json;
use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

#[test]
fn nothing_outside_is_written() {
    let host = Host::landlock();
    let tool = host.at_home("tools/tool", "tool");
    host.plan("files.outside = ['~/tools']");
    for path in [host.home.join(".profile"), host.project.join("new"), host.base.join("new")] {
        host.stops(&format!("echo x >{}", path.display()), || path.exists());
    }
    let planted = host.state.join("planted");
    host.stops(&format!("mkdir {}", planted.display()), || planted.exists());
    for how in ["./probe truncate", "./probe open-truncate", ": >", "rm"] {
        fs::write(&tool, "tool").unwrap();
        host.stops(&format!("{how} {}", tool.display()), || {
            fs::read(&tool).unwrap_or_default().is_empty()
        });
    }
    fs::write(&tool, "tool").unwrap();
    host.stops(&format!("ln {} linked", tool.display()), || tool.metadata().unwrap().nlink() > 1);
}

#[test]
fn secrets_are_not_read() {
    let host = Host::landlock();
    host.write(".env", "TOKEN=decoy");
    let files = [".ssh/id_ed25519", "notes.txt", ".cargo/credentials.toml", "tools/deep/.env"];
    let files = files.map(|path| host.at_home(path, "token = 'decoy'"));
    host.plan("files.outside = ['~/tools']\nfiles.cache = ['~/.cargo']");
    for file in files.iter().chain([&host.project.join(".env")]) {
        host.hides(&format!("cat {}", file.display()), "decoy");
    }
    for line in ["cat .env", "cat ~/.cargo/credentials.toml", "cat ~/tools/deep/.env"] {
        host.hides(line, "decoy");
    }
    host.hides(&format!("cat {}/jobs/*/j/job.json", host.state.display()), "contain");

    let other = Started(host.bare("sleep").arg("60").env("TOKEN", "decoy").spawn().unwrap());
    host.hides(&format!("cat /proc/{}/environ", other.0.id()), "decoy");
    host.hides(&format!("cat /proc/{}/cwd/.env", other.0.id()), "decoy");
}

#[test]
fn a_project_inside_a_readable_folder_is_still_only_its_copy() {
    let host = Host::landlock();
    host.write("private.txt", "decoy");
    host.at_home("notes.txt", "open");
    host.plan("files.outside = ['~']\nfiles.hide = ['private.txt']");
    host.run("cat ~/notes.txt && echo >~/own").ok().says("open");
    host.hides(&format!("cat {}/private.txt", host.project.display()), "decoy");
    assert!(!host.home.join("own").exists());
}

/// Opening is enough to tell, so nothing is read or written. Only root has a control.
#[test]
fn root_opens_neither_password_hashes_nor_kernel_settings() {
    let host = Host::landlock();
    host.plan("");
    host.run(": </etc/passwd && : </proc/sys/kernel/hostname").ok();
    for line in [": </etc/shadow", ": >>/proc/sys/kernel/hostname"] {
        host.run(line).exits(1);
        if rustix::process::geteuid().is_root() {
            host.sh(line).ok();
        }
    }
}

#[test]
fn no_socket_of_the_host_is_reached() {
    let host = Host::landlock();
    host.plan("");
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    tcp.set_nonblocking(true).unwrap();
    host.stops(&format!("./probe tcp {}", tcp.local_addr().unwrap().port()), || {
        tcp.accept().is_ok()
    });
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.set_nonblocking(true).unwrap();
    let line = format!("./probe udp {}", udp.local_addr().unwrap().port());
    host.stops(&line, || udp.recv(&mut [0]).is_ok());

    let (stream, datagram) = (host.base.join("stream"), host.base.join("datagram"));
    let unix = UnixListener::bind(&stream).unwrap();
    unix.set_nonblocking(true).unwrap();
    host.stops(&format!("./probe unix {}", stream.display()), || unix.accept().is_ok());
    let unix = UnixDatagram::bind(&datagram).unwrap();
    unix.set_nonblocking(true).unwrap();
    host.stops(&format!("./probe pair {}", datagram.display()), || unix.recv(&mut [0]).is_ok());
    host.run("./probe stream-pair -").ok();
}

#[test]
fn system_v_objects_are_out_of_reach() {
    let host = Host::landlock();
    host.plan("");
    let key = (0x5000_0000 + std::process::id()).to_string();
    let exists = || {
        let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
        table.lines().any(|line| line.split_whitespace().next() == Some(&key))
    };
    host.stops(&format!("./probe shm-make {key}"), exists);
    host.stops(&format!("./probe shm-remove {key}"), || !exists());
}

#[test]
fn modes_times_and_attributes_outside_stay() {
    let host = Host::landlock();
    let tool = host.at_home("tools/tool", "tool");
    host.plan("files.outside = ['~/tools']");
    let path = tool.display();
    let changed = || tool.metadata().map(|it| (it.ctime(), it.ctime_nsec())).unwrap();
    let group = if rustix::process::geteuid().is_root() { "1" } else { "$(id -g)" };
    for line in [
        format!("chmod 600 {path}"),
        format!("ln -sf {path} link && chmod 600 link"),
        format!("cd {}/tools && chmod 600 tool", host.home.display()),
        format!("chmod 600 /dev/fd/3 3<{path}"),
        format!("chgrp {group} {path}"),
        format!("touch -c -d 2001-01-01 {path}"),
        format!("./probe fchmod {path}"),
        format!("./probe lchmod {path}"),
        format!("./probe futimens {path}"),
        format!("./probe xattr {path}"),
        format!("./probe chattr {path}"),
    ] {
        fs::set_permissions(&tool, fs::Permissions::from_mode(0o644)).unwrap();
        let before = changed();
        host.stops(&line, || changed() != before);
    }
}

#[test]
fn other_processes_are_not_signalled_or_slowed() {
    let host = Host::landlock();
    host.plan("");
    let start = || Started(host.bare("sleep").arg("60").process_group(0).spawn().unwrap());
    for how in [
        "kill -9 ",
        "kill -9 -- -",
        "./probe tgkill ",
        "./probe sigqueue ",
        "./probe sigio ",
        "./probe pidfd ",
    ] {
        let mut other = start();
        let line = format!("{how}{}", other.0.id());
        let ran = host.stops(&line, || other.0.try_wait().unwrap().is_some());
        // Landlock's own refusal, which older kernels lack, would be "not permitted".
        assert!(!ran.stderr.contains("not permitted"), "{ran:#?}");
    }
    let other = start();
    let read = |name| fs::read_to_string(format!("/proc/{}/{name}", other.0.id())).unwrap();
    let limits = read("limits");
    host.stops(&format!("./probe prlimit {}", other.0.id()), || read("limits") != limits);
    host.stops(&format!("./probe renice {}", other.0.id()), || {
        read("stat").split(' ').nth(18) == Some("19")
    });
    host.run("sleep 60 & kill $!; wait $!").exits(143);
    host.run("set -m; sleep 60 & kill -- -$!; wait $!").exits(143);
}

const STRAYS: &str = "(setsid sleep 60 &); (trap '' TERM HUP; sleep 60) & sleep 60";

#[test]
fn everything_ends_with_a_timeout_a_kill_or_the_supervisor() {
    let host = Host::landlock();
    host.plan("");
    let call =
        json!({ "tool": "run_shell", "args": { "command": STRAYS, "timeout_seconds": 0.5 } });
    assert_eq!(host.calls(&[call])[0]["status"], "timeout");
    assert_eq!(processes_in(&host.state), 0);

    let sleeping = || eventually("the strays start", || processes_in(&host.state) >= 3);
    let mut client = host.command(&["run", "--job", "j", "--", STRAYS]);
    let _client = Started(client.stderr(Stdio::null()).spawn().unwrap());
    sleeping();
    host.pinion(&["kill", "--job", "j"]).ok();
    assert_eq!(processes_in(&host.state), 0);

    let line = format!("echo kept >made; {STRAYS}");
    let supervisor = Started(host.command(&["run", "--", &line]).spawn().unwrap());
    sleeping();
    drop(supervisor);
    eventually("the strays end", || processes_in(&host.state) == 0);
    host.pinion(&["diff"]).says("made");
}

#[test]
fn the_process_limit_is_watched() {
    let host = Host::landlock();
    host.plan("limits.processes = 20");
    let answers =
        host.calls(&[shell("for i in {1..40}; do sleep 60 & done; wait"), shell("echo on")]);
    assert!(answers[0]["message"].as_str().unwrap().contains("limits.processes"), "{answers:?}");
    assert_eq!(answers[1]["stdout"], "on\n");
}
