//! The merge of texts, against git's.

use crate::world::{Ran, World};
use pinion_changes::{Merged, merge_text};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 as usize % bound
    }

    /// The fewer `kinds` of line there are, the more ways there are to align two texts.
    fn lines(&mut self, most: usize, kinds: usize, ending: &str) -> Vec<String> {
        let count = self.below(most + 1);
        let mut line = || match self.below(4) {
            0 => ending.to_owned(),
            _ => format!("line {}{ending}", self.below(kinds)),
        };
        (0..count).map(|_| line()).collect()
    }

    fn edited(&mut self, mut text: Vec<String>, kinds: usize, ending: &str) -> Vec<String> {
        for _ in 0..=self.below(3) {
            let start = self.below(text.len() + 1);
            let end = text.len().min(start + self.below(4));
            text.splice(start..end, self.lines(3, kinds, ending));
        }
        text
    }
}

#[test]
fn a_merge_agrees_with_git_on_whether_it_is_clean_and_on_the_text() {
    let rounds = std::env::var("PINION_TEST_ROUNDS").map_or(300, |it| it.parse().unwrap());
    let (world, mut random, mut clean) = (World::new(), Random(0x5eed), 0);
    for _ in 0..rounds {
        let kinds = [3, 8, 1000][random.below(3)];
        let ending = ["\n", "\n", "\r\n"][random.below(3)];
        let length = [10, 40, 300][random.below(3)];
        let base = random.lines(length, kinds, ending);
        let job = random.edited(base.clone(), kinds, ending);
        // At times the project has the job's edits too.
        let start = if random.below(8) == 0 { job.clone() } else { base.clone() };
        let project = random.edited(start, kinds, ending);
        let [base, job, project] = [base, job, project].map(|lines| match random.below(8) {
            0 => lines.concat().trim_end().to_owned(),
            _ => lines.concat(),
        });
        world.write("base", &base).write("job", &job).write("project", &project);
        let git = Ran::of(world.bare("git").args(["merge-file", "-p", "job", "base", "project"]));
        let merged = match merge_text(base.as_bytes(), job.as_bytes(), project.as_bytes()) {
            Some(Merged::Clean(text)) => Some(String::from_utf8(text).unwrap()),
            _ => None,
        };
        clean += usize::from(merged.is_some());
        assert_eq!(merged, (git.code == 0).then_some(git.stdout), "{base:?}\n{job:?}\n{project:?}");
    }
    assert!(clean > rounds / 5 && clean < rounds * 4 / 5, "{clean} of {rounds} were clean");
}

#[test]
fn markers_enclose_only_what_differs_and_take_the_line_ending() {
    let merged = merge_text(b"a\r\nb\r\nc", b"a\r\nx\r\njob", b"a\r\nx\r\nyou");
    let expected = "a\r\nx\r\n<<<<<<< the job (pinion sync)\r\njob\r\n=======\r\nyou\r\n\
                    >>>>>>> the project (pinion sync)\r\n";
    assert_eq!(merged, Some(Merged::Overlap(expected.into())));
}
