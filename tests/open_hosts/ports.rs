//! `network.publish` and `network.reach`.

use crate::world::{Ran, World, client::Client, eventually, shell};
use crate::{OPEN, events};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixListener;

/// `talk PATH` prints what a Unix socket sends. `talk PORT x` greets one client on a port.
const TALK: &str = r#"#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>
int main(int count, char **words) {
    if (count > 2) {
        struct sockaddr_in at = { AF_INET, htons(atoi(words[1])), { htonl(INADDR_LOOPBACK) } };
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(server, (void *)&at, sizeof at) || listen(server, 1)) return 1;
        return write(accept(server, 0, 0), "from the job", 12) != 12;
    }
    struct sockaddr_un to = { AF_UNIX };
    strcpy(to.sun_path, words[1]);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    char text[64];
    if (connect(server, (void *)&to, sizeof to)) return 1;
    int length = read(server, text, sizeof text);
    return length <= 0 || write(1, text, length) != length;
}"#;

fn project() -> World {
    let world = World::new();
    world.write("talk.c", TALK).sh("cc -o talk talk.c").ok();
    world
}

#[test]
fn a_published_port_that_is_taken_gets_a_free_one() {
    let (world, taken) = (project(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    world.plan(&format!("{OPEN}[network]\npublish = [{port}]"));
    let mut client = Client::open(&world, &["--job", "j"]);
    client.call(&shell(&format!("./talk {port} x &")));
    let at = events(&world, "publish")[0]["at"].as_u64().unwrap();
    world.pinion(&["run", "--job", "j", "--", "true"]).ok().says(&format!("at 127.0.0.1:{at}"));
    eventually("the job's server answers", || {
        let mut text = String::new();
        let _ = TcpStream::connect(("127.0.0.1", at as u16)).unwrap().read_to_string(&mut text);
        text == "from the job"
    });
}

#[test]
fn reach_takes_a_unix_socket_whose_server_may_restart() {
    let world = project();
    let (path, other) = (world.base.join("db.sock"), world.base.join("other.sock"));
    let serve = |path: &std::path::Path, text: &'static str| {
        let _ = std::fs::remove_file(path);
        let server = UnixListener::bind(path).unwrap();
        std::thread::spawn(move || {
            for mut client in server.incoming().flatten() {
                let _ = client.write_all(text.as_bytes());
            }
        });
        format!("./talk {}", path.display())
    };
    world.plan(&format!("{OPEN}[network]\nreach = ['{}']", path.display()));
    let mut client = Client::open(&world, &[]);
    client.output("true");
    let (talk, stray) = (serve(&path, "first"), serve(&other, "stray"));
    assert_eq!(client.output(&talk), "first");
    assert_eq!(client.output(&serve(&path, "second")), "second");
    assert_eq!(client.call(&shell(&stray))["exit_code"], 1);
    assert_eq!(world.sh(&stray).ok().stdout, "stray");
    world.pinion(&["run", "--dry-run", "--", &talk]).exits(1);
}

#[test]
fn a_command_that_fails_is_told_which_server_is_down() {
    let world = project();
    // A connected socket keeps its port from other tests, and does not listen.
    let up = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = TcpStream::connect(up.local_addr().unwrap()).unwrap();
    let (port, path) = (held.local_addr().unwrap().port(), world.base.join("db.sock"));
    let path = path.display();
    world.plan(&format!("{OPEN}[network]\nreach = [{port}, '{path}']"));
    let run = |line: &str| world.pinion(&["run", "--job", "j", "--", line]);
    let read = format!("bash -c 'read line < /dev/tcp/127.0.0.1/{port}'");
    run(&read).exits(1).says(&format!("nothing outside the job answers at port {port},"));
    run(&format!("./talk {path}")).exits(1).says(&format!("answers at {path},"));
    assert!(!run(&format!("{read}; true")).ok().stderr.contains("network.reach"));
    assert!(!run("false").exits(1).stderr.contains("network.reach"));
}

#[test]
fn reach_takes_no_socket_of_a_job_or_of_the_project() {
    let world = World::new();
    for (folder, named) in [(&world.state, "state folder"), (&world.project, "the project")] {
        world.plan(&format!("{OPEN}[network]\nreach = ['{}/control']", folder.display()));
        Ran::of(&mut world.command(&["run", "--", "true"])).exits(125).says(named);
    }
    world.write("pinion.toml", "version = 1\nnetwork.reach = ['5432']");
    world.pinion(&["pin", "--yes"]).exits(2).says("neither a port nor");
}
