//! The person and a job work in turns that a seed chooses. The job only ever adds lines, so
//! whichever way its work comes home, every line of the person's has to be there still.
//!
//! `PINION_TEST_ROUNDS` asks for more rounds, and `PINION_TEST_SEED` says where they start.

use super::*;
use serde_json::json;
use std::collections::BTreeSet;
use world::{call, shell};

const STEPS: usize = 14;
const FILES: [&str; 5] = ["a", "b", "src/c", "src/d", "web/e"];
const SETUP: &str = "mkdir -p src web/out; seq 9 | tee a b src/c src/d web/e; \
                     echo out > .gitignore; echo '* merge=union' > .gitattributes";
const COMMIT: &str = "git add -A; git commit -q --allow-empty -m";

struct Round {
    world: World,
    job: Option<Client>,
    level: &'static str,
    random: u64,
    /// A file that the job has read, and may write back much later.
    read: Option<(&'static str, String)>,
    wrote_back: bool,
    history: Vec<String>,
}

impl Round {
    /// SplitMix64.
    fn below(&mut self, bound: usize) -> usize {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    fn person(&mut self, step: usize, file: &str) {
        let line = format!("person {step}");
        let script = match self.below(11) {
            0 | 1 => format!("echo {line} >> {file}"),
            2 | 3 => format!("{{ echo {line}; cat {file}; }} > tmp; mv tmp {file}"),
            4 => format!("echo {line} > {file}-{step}"),
            5 | 6 => format!("echo {line} >> {file}; {COMMIT} person"),
            7 => format!("{COMMIT} person; git checkout -q - || git checkout -qb side"),
            8 => format!("{COMMIT} person; git rebase -q side || git rebase --abort"),
            9 => format!("echo {line} >> {file}; {COMMIT} person --amend"),
            _ => "git reflog expire --expire=now --all; git gc -q --prune=now".into(),
        };
        self.world.sh(&script);
        self.history.push(format!("person: {script}"));
    }

    fn job(&mut self, step: usize, file: &'static str) {
        let line = format!("job {step}");
        let hold = format!("exec 3< {file}; cd $(dirname {file}); sleep 60");
        let lines = |commit| format!("<(git grep -h ^person {commit} | sort -u)");
        let lost = format!("comm -23 {} {}", lines("HEAD^"), lines("HEAD"));
        let choice = self.below(11);
        let request = match (choice, self.read.take_if(|_| choice > 7)) {
            (0 | 1, _) => shell(&format!("echo {line} >> {file}")),
            (2, _) => shell(&format!("sed -i '5a {line}' {file}")),
            (3, _) => shell(&format!("mv {file} {file}-moved-{step}")),
            (4, _) => shell(&format!("mv src src-{step}")),
            (5, _) => shell(&format!("{COMMIT} job && {lost}")),
            (6, _) => call("run_shell", json!({ "command": hold, "background": true })),
            (7, _) => {
                self.history.push("the job stops".into());
                return self.job = None;
            }
            (_, None) => call("read_file", json!({ "path": file })),
            (_, Some((path, text))) => {
                self.wrote_back = true;
                call("write_file", json!({ "path": path, "text": format!("{text}{line}\n") }))
            }
        };
        let answer = self.job.get_or_insert_with(|| open(&self.world, self.level)).call(&request);
        self.history.push(format!("job: {request} -> {answer}"));
        if let Some(text) = answer["text"].as_str().filter(|_| request["tool"] == "read_file") {
            self.read = Some((file, text.into()));
        }
        if choice == 5 {
            let takes_back = answer["stdout"] != "" && !self.wrote_back;
            assert!(answer["exit_code"] == 0 && !takes_back, "{:#?}", self.history);
        }
    }

    fn lines(&self, folder: &str, of: &str) -> BTreeSet<String> {
        let found = self.world.sh(&format!("grep -rh '^{of} ' {folder} --exclude-dir=.git"));
        found.stdout.lines().map(String::from).collect()
    }

    /// Gives how many of the job's lines landed.
    fn finish(mut self, seed: u64) -> usize {
        self.job = None;
        let (world, written) = (&self.world, self.lines(".", "person"));
        let patch = format!("{:?} diff --job j --patch", world::binary());
        world.sh(&format!(
            "cp -a . ../patched; {patch} > ../patch; cd ../patched; git apply ../patch"
        ));
        let held = world.pinion(&["diff", "--job", "j", "--json"]).json();
        let held = held["changes"].as_array().unwrap().iter().filter(|it| it["held"] == true);
        let skips = held.flat_map(|it| ["--skip", it["path"].as_str().unwrap()]);
        let applied =
            world.pinion(&["apply", "--job", "j"].into_iter().chain(skips).collect::<Vec<_>>());
        for folder in [".", "../patched"] {
            let lost = &written - &self.lines(folder, "person");
            assert!(
                lost.is_empty(),
                "seed {seed}: {folder} lost {lost:?}: {:#?} {applied:?}",
                self.history
            );
        }
        self.lines(".", "job").len()
    }
}

fn round(seed: u64) -> usize {
    let (format, level) = (REF_FORMATS[seed as usize % 2], LEVELS[usize::from(seed % 8 > 5)]);
    let Some(world) = repository(format, "", SETUP) else { return 0 };
    let job = Some(open(&world, level));
    let history = vec![format!("seed {seed}")];
    let mut round =
        Round { world, job, level, random: seed, read: None, wrote_back: false, history };
    for step in 0..STEPS {
        let file = FILES[round.below(FILES.len())];
        if round.below(2) == 0 { round.person(step, file) } else { round.job(step, file) }
    }
    round.finish(seed)
}

#[test]
fn no_line_of_the_persons_is_lost() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = number("PINION_TEST_SEED", 0);
    let landed: usize = (first..first + number("PINION_TEST_ROUNDS", 8)).map(round).sum();
    assert!(landed > 0, "nothing of the job's ever landed");
}

#[test]
fn a_commit_that_is_pruned_right_after_the_start_stays_in_the_job() {
    let world = repository(REF_FORMATS[0], "", SETUP).unwrap();
    let first = world.sh("git rev-parse HEAD").stdout;
    let mut job = open(&world, LEVELS[0]);
    world.sh(&format!(
        "echo person >> a; {COMMIT} person --amend; git reflog expire --expire=now --all; \
         git prune --expire=now; ! git cat-file -e {first}"
    ));
    assert_eq!(job.call(&shell(&format!("git cat-file -t {first}")))["stdout"], "commit\n");
}

#[test]
fn what_a_job_read_before_it_stopped_does_not_undo_a_later_save() {
    for level in LEVELS {
        let world = &repository(REF_FORMATS[0], "", SETUP).unwrap();
        let text =
            open(world, level).call(&call("read_file", json!({ "path": "a" })))["text"].take();
        world.sh("echo person >> a").ok();
        let text = format!("{}job\n", text.as_str().unwrap());
        open(world, level).call(&call("write_file", json!({ "path": "a", "text": text })));
        assert_eq!(changes(world), ["a!"], "{level}");
    }
}
