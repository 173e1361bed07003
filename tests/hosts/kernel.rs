//! Where a cell's kernel differs from the host's: 32-bit programs, debuggers, another listener.

use crate::host::Host;
use crate::world::{World, shell};
use serde_json::json;

fn world(more: &str) -> World {
    let world = World::new();
    world.plan(&format!("shell.unlisted = 'contain'\n{more}"));
    world
}

/// Builds a 32-bit program that makes one system call, and exits with its error number or 0.
#[cfg(target_arch = "x86_64")]
fn program_32(world: &World, name: &str, number: u32, [a, b]: [&str; 2]) {
    let text = format!(
        ".globl _start\n_start: mov ${number}, %eax\nmov ${a}, %ebx\nmov ${b}, %ecx\n\
         xor %edx, %edx\nint $0x80\nneg %eax\njns 1f\nxor %eax, %eax\n\
         1: mov %eax, %ebx\nmov $1, %eax\nint $0x80\n\
         .data\nold: .asciz \"old\"\nnew: .asciz \"new\"\ninet: .long 2, 1, 0\n"
    );
    world.write("a.s", text).sh(&format!("cc -m32 -nostdlib -static a.s -o {name}")).ok();
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program_runs_under_the_same_rules() {
    let world = world("");
    // Each with its error in a job. None names anything that exists outside the scratch folder.
    let refused = [
        ("tiocsti", 54, ["99", "0x5412"], 1),
        ("setns", 346, ["99", "0"], 1),
        ("keyctl", 288, ["999", "0"], 38),
        ("io_uring", 426, ["99", "0"], 38),
        ("family", 359, ["2000", "99"], 97),
        ("socketcall", 102, ["1", "inet"], 38),
    ];
    for (name, number, arguments, errno) in refused {
        program_32(&world, name, number, arguments);
        let line = format!("./{name}");
        world.pinion(&["run", "--", &line]).exits(errno);
        assert_ne!(world.sh(&line).code, errno, "{name} fails like that anyway");
    }
    program_32(&world, "socket", 359, ["2", "1"]);
    program_32(&world, "rename", 38, ["old", "new"]);
    world.write("old/a", "moved");
    world.pinion(&["run", "--", "./socket && ./rename && cat new/a"]).ok().says("moved");
    let weaker = ["run", "--sandbox", "landlock", "--", "./socket"];
    world.pinion(&weaker).exits(159).says("32-bit program cannot run at the landlock level");
}

#[test]
fn a_dry_run_beside_a_debugger_names_it() {
    let world = world("[[shell.command]]\nrun = 'echo tried'\ndry_run = true");
    let tracer = "#include <stdio.h>\n#include <sys/ptrace.h>\n#include <unistd.h>\n\
        int main(void) { if (!fork()) { ptrace(PTRACE_TRACEME, 0, 0, 0); fopen(\"/tmp/traced\", \"w\"); } pause(); }";
    world.write("a.c", tracer).sh("cc a.c -o debugger").ok();
    let start = "./debugger >/dev/null 2>&1 & until [ -e /tmp/traced ]; do sleep .02; done";
    let answers = world.calls("j", &[shell("echo tried"), shell(start), shell("echo tried")]);
    assert_eq!(answers[0]["stdout"], "tried\n");
    let message = answers[2]["message"].as_str().unwrap();
    assert!(message.contains("is being traced by \"debugger\""), "{message}");
}

#[test]
fn doctor_notices_another_listener() {
    let host = Host::new("other-listener");
    let listener = |report: &serde_json::Value| {
        report["checks"].as_array().unwrap().iter().find(|it| it["name"] == "listener").cloned()
    };
    let report = host.pinion(&["doctor", "--json"]).ok().json();
    assert_eq!(report["levels"], json!(["namespaces"]));
    assert!(listener(&report).unwrap()["cure"]["fix"].as_str().unwrap().contains("WSL 2"));
    let healthy = host.world.pinion(&["doctor", "--json"]).ok().json();
    assert_eq!(listener(&healthy).unwrap()["ok"], true);
}
