//! Where a command starts, and where it leaves the client's shell.

use crate::{CONTAIN, project, shell, wrap};

/// Runs each line, and gives the folder of the client's shell after it.
fn folders(plan: &str, lines: &[&str]) -> Vec<String> {
    let world = project(plan);
    world.write("src/my é/b.txt", "b\n");
    let steps = lines.iter().map(|line| format!("{} >/dev/null; pwd\n", shell(line)));
    let shown = wrap(&world, &String::from_iter(steps)).stdout;
    shown.replace(world.project.to_str().unwrap(), ".").lines().map(Into::into).collect()
}

#[test]
fn a_cd_lasts_if_its_command_succeeds() {
    let lines = ["cd src", "cd 'my é' && cat b.txt # note", "cd ..; false", "(cd ..)", "cd ~"];
    assert_eq!(folders(CONTAIN, &lines), ["./src", "./src/my é", "./src/my é", "./src/my é", "/"]);
}

#[test]
fn a_cd_lasts_among_listed_commands_too() {
    let plan = "shell.allow = ['ls']\nshell.command = [{ run = 'cat a.txt', cwd = 'src' }]";
    let lines =
        ["cd src", "cd .. && ls", "ls && cd src", "cd ..", "cd src && cat a.txt", "cd /usr"];
    assert_eq!(folders(plan, &lines), ["./src", ".", "./src", ".", "./src", "./src"]);
}

#[test]
fn a_command_starts_outside_the_project_only_where_any_may_run() {
    let script = format!("cd /usr; {}", shell("pwd"));
    assert_eq!(wrap(&project(CONTAIN), &script).stdout, "/usr\n");
    assert_eq!(wrap(&project("shell.allow = ['pwd']"), &script).stdout, "blocked\n");
}
