//! A background process has files open while the person rewinds or syncs.

use super::*;
use serde_json::json;

const WAIT: &str = "wait_for() { until test -e ~/$1; do sleep 0.02; done; }";

/// Starts a shell that runs `opening`, and that runs `writing` once [`release`] lets it.
fn hold(job: &mut Client, opening: &str, writing: &str) {
    let command =
        format!("{WAIT}; {opening}; echo $$ > ~/up; wait_for go; {writing}; touch ~/done");
    job.call(&world::call("run_shell", json!({ "command": command, "background": true })));
    call(job, &format!("{WAIT}; wait_for up"));
}

fn release(job: &mut Client) {
    call(job, &format!("{WAIT}; touch ~/go; wait_for done"));
}

/// The files that the command names for the shell that [`hold`] started.
fn named(job: &mut Client, ran: &Ran) -> Option<String> {
    let process = format!("(process {})", job.output("cat ~/up").trim());
    let line = ran.stderr.lines().find(|line| line.contains(&process))?;
    Some(line.split_once("the old ")?.1.split_once(" open")?.0.into())
}

#[test]
fn a_sync_names_each_file_that_stops_getting_a_processs_writes() {
    for level in LEVELS {
        let world = project("mkdir d; seq 30 | tee both d/quiet read yours");
        // Or the job could follow a save before its commit.
        world.plan(&format!("{PLAN}follow = false"));
        let mut job = open(&world, level);
        call(&mut job, "sed -i 1s/.*/job/ both");
        let opening = "exec 3>>both 4>>d/quiet 5>>new 6>>yours 7<read 8>temporary; rm temporary";
        hold(&mut job, opening, "for n in 3 4 5 6; do echo later >&$n; done");
        world.sh("sed -i 30s/.*/person/ both read yours; echo n > d/n; git add -A").ok();
        world.sh("git commit -qm person").ok();

        let sync = on_job(&world, "sync --json").ok();
        assert_eq!(named(&mut job, &sync).as_deref(), Some("both, yours"), "{level}: {sync:?}");
        release(&mut job);
        assert_eq!(job.output("grep -l later both d/quiet new yours"), "d/quiet\nnew\n", "{level}");
    }
}

#[test]
fn a_rewind_names_only_the_open_files_that_it_replaces_or_removes() {
    for level in LEVELS {
        let world = project("echo 1 | tee edited other quiet");
        let mut job = open(&world, level);
        hold(&mut job, "exec 3>>edited 4>>quiet 5>>made", "echo later >&4");
        let edit = call(&mut job, "echo 2 >> edited");
        let apart = call(&mut job, "echo 2 >> other");

        assert_eq!(on_job(&world, &format!("rewind {apart}")).ok().stderr, "", "{level}");
        let rewind = on_job(&world, &format!("rewind {edit}")).ok();
        assert_eq!(named(&mut job, &rewind).as_deref(), Some("edited"), "{level}: {rewind:?}");
        let rewind = on_job(&world, "rewind 1").ok();
        assert_eq!(named(&mut job, &rewind).as_deref(), Some("made"), "{level}: {rewind:?}");
        release(&mut job);
        assert_eq!(job.output("cat edited quiet"), "1\n1\nlater\n", "{level}");
    }
}

#[test]
fn a_file_that_is_only_mapped_is_named_too() {
    let source = r#"#include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            int file = open("db", O_RDWR);
            if (mmap(0, 2, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED) return 1;
            close(file), close(creat("mapped", 0600)), pause();
        }"#;
    for level in LEVELS {
        let world = project("echo 1 > db");
        world.write("map.c", source).sh("cc -o map map.c").ok();
        let mut job = open(&world, level);
        hold(&mut job, "./map & until test -e mapped; do sleep 0.02; done", "true");
        let edit = call(&mut job, "echo 2 >> db");
        on_job(&world, &format!("rewind {edit}")).ok().says("\"map\"").says("the old db open");
    }
}
