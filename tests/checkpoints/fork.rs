use super::*;

#[test]
fn two_forks_are_compared_and_one_lands() {
    for level in LEVELS {
        let world = project("mkdir gone; echo x > gone/x; echo a > a; echo b > b");
        let (mut job, all) = (open(&world, level), format!("{FILES}; {GIT}"));
        call(&mut job, "rm -r gone; mkdir gone; echo y > gone/y; git add -A; git commit -qm one");
        world.write("b", "saved while the job has commits of its own\n");
        let early = job.output(&all);
        let attempt = call(&mut job, "echo first >> a");
        let late = job.output(&all);

        on_job(&world, "fork one").ok();
        drop(job);
        on_job(&world, &format!("fork two --before {attempt}")).ok();
        assert_eq!(run(&world, "one", &all), late, "{level}");
        assert_eq!(run(&world, "two", &all), early, "{level}");
        let listed = ["a []", "gone/x []", "gone/y []"];
        assert_eq!(changes(&world, "one"), listed, "{level}");

        run(&world, "two", "echo second >> a");
        let compared = world.pinion(&["diff", "--job", "two", "--against", "one"]).ok();
        compared.says("-first").says("+second").says("1 change.");
        assert_eq!(run(&world, "j", &all), late, "{level}");

        on_job(&world, "discard").ok();
        world.pinion(&["rewind", "1", "--job", "one"]).ok();
        assert_eq!(run(&world, "one", &all), late, "{level}");
        world.pinion(&["apply", "--job", "two"]).ok();
        assert_eq!(world.sh("cat a; ls gone").stdout, "a\nsecond\ny\n");
    }
}

#[test]
fn a_name_that_is_in_use_or_no_name_is_refused() {
    let world = project("echo a > a");
    run(&world, "k", "echo k > a");
    run(&world, "j", "echo j > a");
    on_job(&world, "fork k").exits(2).says("has a job k already");
    on_job(&world, "fork j").exits(2).says("has a job j already");
    on_job(&world, "fork ../k").exits(2).says("cannot name a job");
    assert_eq!([run(&world, "k", "cat a"), run(&world, "j", "cat a")], ["k\n", "j\n"]);
}

#[test]
fn a_job_must_be_named_while_several_are_open() {
    let world = project("echo a > a");
    run(&world, "j", "echo j > a");
    run(&world, "k", "echo k > b");
    for line in [&["rewind", "1"][..], &["sync"], &["fork", "new"]] {
        world.pinion(line).exits(2).says("several jobs are open: k, j");
    }
    world.pinion(&["apply", "--job", "k"]).ok();
    world.pinion(&["rewind", "1"]).ok().says("Job j is back");
}
