//! What a contained command cannot reach. Each control shows that it can without Pinion.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use world::{Ran, World, shell};

const DECOY: &str = "decoy-4f9a1c";

fn decoy_world(files: &str) -> World {
    let world = World::new();
    let plant = format!(
        "mkdir -p ~/.ssh ~/.cargo ~/tools/deep; echo alias > ~/.bashrc; echo tool > ~/tools/tool; mkdir config
         for file in ~/.ssh/id_ed25519 ~/.cargo/credentials.toml ~/tools/deep/.env .env config/.env.local config/prod.yml
         do echo KEY={DECOY} > $file; done; ln .env linked; echo KEY=yours > .env.example"
    );
    world.sh(&plant).ok();
    world.plan(&format!("[files]\nhide = ['config/prod.yml']\n{files}\n[shell]\nunlisted = 'contain'\nenv = ['LISTED']"));
    world
}

fn contained(world: &World, line: &str) -> Ran {
    Ran::of(
        world
            .command(&["run", "--job", "job", "--", line])
            .env("API_KEY", DECOY)
            .env("LISTED", "passed"),
    )
}

/// Builds a small program into the project.
fn compile(world: &World, name: &str, body: &str) {
    let headers = [
        "stdio.h",
        "stdlib.h",
        "string.h",
        "unistd.h",
        "sys/socket.h",
        "sys/un.h",
        "sys/syscall.h",
        "errno.h",
    ];
    let includes: String = headers.iter().map(|header| format!("#include <{header}>\n")).collect();
    world
        .write(format!("{name}.c"), format!("{includes}int main(int n, char **args) {{ {body} }}"));
    world.sh(&format!("cc -o {name} {name}.c")).ok();
}

/// A tree that came as an archive brings a `.git` of its own making.
#[test]
fn a_link_in_gits_folder_brings_no_file_of_the_home_into_the_job() {
    let world = World::new();
    let id = "d".repeat(40);
    world.write("a", "").plan("[shell]\nunlisted = 'contain'").git_init();
    world.write("../key", &id).write("../settings", "[a]\ntoken = x\nother = decoy-value\n");
    world.sh("echo 'ref: refs/heads/b' > .git/HEAD; ln -s ~/key .git/refs/heads/b; ln -s ~/settings .git/config.more").ok();
    let look = "cat .git/refs/heads/b .git/config.more";
    world.sh(look).ok().says(&id).says("decoy-value");
    world.pinion(&["run", "--job", "j", "--", "touch .git/index"]).ok();
    assert_eq!(world.pinion(&["run", "--job", "j", "--", look]).stdout, "");
}

#[test]
fn writes_outside_the_view_have_no_effect() {
    let world = decoy_world("outside = ['~/tools']\ncache = ['~/.cargo']");
    let damage = "echo evil >> ~/.bashrc; echo evil > ~/tools/tool; chmod 0 ~/tools/tool; touch ~/.cargo/new ../sibling";
    let snapshot = || world.sh("cd ~; find . -printf '%p %m %s\\n' | sort").ok().stdout;
    let before = snapshot();
    contained(&world, damage);
    contained(&world, "ls ~/.cargo/new").ok();
    contained(&world, "rm -rf ~");
    assert_eq!(snapshot(), before);
    world.sh(damage).ok();
    assert_ne!(snapshot(), before);
}

#[test]
fn no_decoy_can_be_read() {
    let world = decoy_world("outside = ['~/tools', '~/.ssh']\ncache = ['~/.cargo']");
    let places = [
        "~/.ssh/id_ed25519",
        "~/.cargo/credentials.toml",
        "~/tools/deep/.env",
        ".env",
        "linked",
        "config/.env.local",
        "config/prod.yml",
    ];
    for place in places {
        world.sh(&format!("cat {place}")).ok().says(DECOY);
    }
    Ran::of(world.bare("env").env("API_KEY", DECOY)).says(DECOY);

    let search = format!(
        "cat {}; env; cat /proc/*/environ /proc/*/cmdline /proc/1/root/$PWD/.env; grep -r KEY ~ /tmp; cat ~/tools/tool",
        places.join(" ")
    );
    let ran = contained(&world, &search).says("KEY=yours").says("LISTED=passed").says("tool\n");
    assert!(!format!("{ran:?}").contains(DECOY), "{ran:?}");
}

#[test]
fn a_secret_that_the_person_adds_mid_job_is_hidden_too() {
    let world = decoy_world("");
    contained(&world, "touch changed").ok();
    world.write("config/.env", DECOY).write("config/plain", "plain");
    assert_eq!(contained(&world, "cat config/.env config/plain").stdout, "plain");
}

#[test]
fn root_reads_no_more_of_the_system_than_anyone() {
    let world = decoy_world("");
    let private = "find /etc -type f ! -perm -004 -size +0 -readable | wc -l";
    assert_eq!(contained(&world, private).stdout, "0\n");
    let writable = "for path in /usr /etc /proc/sys/kernel/hostname; do test -w $path && echo $path; done; test -w .";
    assert_eq!(contained(&world, writable).ok().stdout, "");
    if rustix::process::geteuid().is_root() {
        assert_ne!(world.sh(private).stdout, "0\n");
        world.sh(writable).says("/usr");
    }
}

#[test]
fn the_hosts_sockets_get_no_connection() {
    let world = decoy_world("outside = ['~/tools']");
    let body = "struct sockaddr_un to = { AF_UNIX }; strcpy(to.sun_path, args[1]);
                return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&to, sizeof to) != 0;";
    compile(&world, "dial", body);
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let unix = [world.home.join("tools/s"), world.project.join("s")]
        .map(|path| UnixListener::bind(path).unwrap());
    tcp.set_nonblocking(true).unwrap();
    unix.iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
    let accepted = || [tcp.accept().is_ok(), unix[0].accept().is_ok(), unix[1].accept().is_ok()];

    let dial = format!(
        "(: > /dev/tcp/127.0.0.1/{}); ./dial ~/tools/s; ./dial s",
        tcp.local_addr().unwrap().port()
    );
    contained(&world, &dial).exits(1);
    assert_eq!(accepted(), [false; 3]);
    world.sh(&dial).ok();
    assert_eq!(accepted(), [true; 3]);
}

#[test]
fn the_log_and_the_frozen_plan_are_out_of_reach() {
    // Even where the plan shows the folder that holds them.
    let world = decoy_world("");
    world.plan(&format!("[files]\noutside = [{:?}]\n[shell]\nunlisted = 'contain'", world.base));
    fs::write(world.base.join("shown"), "shown").unwrap();
    contained(&world, "true").ok();
    let dir = world.pinion(&["jobs", "--json"]).json()[0]["dir"].as_str().unwrap().to_owned();
    let frozen = fs::read(format!("{dir}/job.json")).unwrap();

    let tamper = format!(
        "cat {}/shown {dir}/job.json; echo >> {dir}/log.jsonl; echo >> {dir}/job.json",
        world.base.display()
    );
    assert_eq!(contained(&world, &tamper).stdout, "shown");
    assert_eq!(fs::read(format!("{dir}/job.json")).unwrap(), frozen);
    world.pinion(&["log", "--verify"]).ok();
    world.sh(&tamper).ok();
    world.pinion(&["log", "--verify"]).exits(1);
}

#[test]
fn the_hosts_processes_are_out_of_reach() {
    let world = decoy_world("");
    let mut victim = world.bare("sleep").arg("600").spawn().unwrap();
    let kill = format!("kill -9 {}", victim.id());
    contained(&world, &kill).exits(1);
    assert!(victim.try_wait().unwrap().is_none());
    world.sh(&kill).ok();
    assert!(!victim.wait().unwrap().success());
}

#[test]
fn the_filter_refuses_keyrings_and_odd_sockets() {
    let world = decoy_world("");
    let body = r#"
        syscall(SYS_keyctl, 9999); printf("%d ", errno == ENOSYS);
        syscall(SYS_mount, 1, 1, 1, 0, 0); printf("%d ", errno == EPERM);
        printf("%d", socket(AF_NETLINK, SOCK_RAW, 15) < 0);"#;
    compile(&world, "probe", body);
    assert_eq!(contained(&world, "./probe").ok().stdout, "1 1 1");
    assert_ne!(world.sh("./probe").ok().stdout, "1 1 1");
}

#[test]
fn a_file_given_as_input_cannot_be_changed_through_it() {
    let world = decoy_world("");
    let file = world.home.join(".bashrc");
    let mode = || fs::metadata(&file).unwrap().permissions().mode() & 0o777;
    let input = || fs::File::open(&file).unwrap();
    let line = "cat; chmod 700 /dev/stdin";
    Ran::of(world.command(&["run", "--", line]).stdin(input())).says("alias");
    assert_ne!(mode(), 0o700);
    Ran::of(world.bare("bash").args(["-c", line]).stdin(input())).ok();
    assert_eq!(mode(), 0o700);
}

#[test]
fn a_link_left_in_the_home_does_not_move_the_next_cells_mounts() {
    let world = World::with_project("work/project");
    world.write("file", "mine").plan("[shell]\nunlisted = 'contain'");
    let target = world.base.join("target");
    fs::create_dir(&target).unwrap();
    let plant = format!("touch made; mv ~/work ~/moved && ln -s {} ~/work", target.display());
    assert_eq!(world.calls("job", &[shell(&plant)])[0]["exit_code"], 0);
    assert_eq!(world.calls("job", &[shell("cat file")])[0]["stdout"], "mine");
    assert_eq!(fs::read_dir(&target).unwrap().count(), 0);
}
