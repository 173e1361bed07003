//! Rewinding to a call equals running the calls before it, which bare bash does for comparison.

use super::*;

const CALLS: usize = 16;
const SETUP: &str = "mkdir -p a/a b; echo 1 > a/a/a; echo 2 > a/b; echo 3 > b/a; echo 4 > c";

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn path(&mut self) -> String {
        let parts: Vec<_> = (0..=self.below(3)).map(|_| ["a", "b", "c"][self.below(3)]).collect();
        parts.join("/")
    }

    fn step(&mut self) -> String {
        let (path, other, word) = (self.path(), self.path(), self.below(10));
        match self.below(12) {
            0 | 1 => format!("echo {word} > {path}"),
            2 => format!("echo {word} >> {path}"),
            3 => format!("rm -rf {path}"),
            4 => format!("rm -rf {path}; mkdir -p {path}; echo {word} > {path}/a"),
            5 | 6 => format!("mv -T {path} {other}"),
            7 => format!("chmod 7{}5 {path}", word % 8),
            8 => format!("rm -rf {path}; ln -s nowhere{word} {path}"),
            9 => format!("git add -A; git commit -qm {word}"),
            10 => "git reset -q --hard; git clean -qfd".into(),
            _ => format!("git checkout -qb branch{word}"),
        }
    }
}

#[test]
fn rewinding_to_any_call_equals_replaying_the_calls_before_it() {
    let rounds = std::env::var("PINION_TEST_ROUNDS").map_or(2, |it| it.parse().unwrap());
    // Git misses an edit of the same size in the second of a copy, unless it reads all again.
    let all = format!("{FILES}; git symbolic-ref HEAD; git log --format=%s%T; git ls-files -s");
    for seed in 0..rounds {
        let (mut random, level) = (Random(seed), LEVELS[seed as usize % 2]);
        let (world, bare) = (project(SETUP), project(SETUP));
        for world in [&world, &bare] {
            world.sh("touch -d '1 hour ago' a/a/a a/b b/a c; git status").ok();
        }
        let (mut job, mut lines, mut states) = (open(&world, level), Vec::new(), Vec::new());
        for _ in 0..CALLS {
            let line = format!("{}; {}; true", random.step(), random.step());
            states.push(bare.sh(&all).stdout);
            bare.sh(&line);
            call(&mut job, &line);
            lines.push(line);
        }
        // In any order, so that rewinds go forward too.
        let mut order: Vec<_> = (0..CALLS).collect();
        order.sort_by_cached_key(|_| random.below(1000));
        for index in order {
            on_job(&world, &format!("rewind {}", index + 1)).ok();
            let context = format!("seed {seed}, after {:#?}", &lines[..index]);
            assert_eq!(job.output(&all), states[index], "{context}");
        }
        on_job(&world, "rewind 1").ok();
        assert_eq!(changes(&world, "j"), [""; 0], "seed {seed}: {lines:#?}");
    }
}
