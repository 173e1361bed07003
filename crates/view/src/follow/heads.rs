//! The commits that the base stands on, as a rewind or a sync changes them.

use crate::notes::{Event, Notes, Update};
use crate::shared::git::{Head, Heads, kept_objects};
use crate::workspace::Workspace;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_git::{ObjectId, Position, Step, Taken, index};
use rustix::fd::BorrowedFd;

/// A repository in which a sync has to put the job's commits on the person's.
#[derive(PartialEq)]
pub struct Replay {
    pub folder: ProjectPath,
    pub from: Position,
    pub to: Position,
}

impl From<&Head> for Position {
    fn from(head: &Head) -> Self {
        let branch = Some(head.branch.clone()).filter(|name| !name.is_empty());
        Self { branch, commit: ObjectId::from_bytes(&head.commit), busy: false }
    }
}

impl Workspace {
    /// Those that have ever moved.
    pub(crate) fn base_heads(&self, notes: &Notes) -> Heads {
        let moved = self.start.repos.iter().filter(|repo| notes.moved.contains_key(&repo.folder));
        let moved = moved.filter_map(|repo| Some((repo, self.base_head(notes, repo)?)));
        let moved = moved.filter(|(repo, head)| self.first_head(repo) != Some(head));
        moved.map(|(repo, head)| (repo.folder.clone(), head)).collect()
    }

    pub(crate) fn set_base_heads(&self, update: &mut Update, heads: &Heads) {
        for repo in &self.start.repos {
            let Some(head) = heads.get(&repo.folder).or(self.first_head(repo)) else { continue };
            if self.base_head(update.notes, repo).as_ref() != Some(head) {
                update.add(&repo.folder, Event::Moved(head.commit.clone()));
                update.add(&repo.folder, Event::Switched(head.branch.clone()));
            }
            // What kept the job from a commit may be gone.
            if update.notes.refused.get(&repo.folder).is_some_and(|commit| !commit.is_empty()) {
                update.add(&repo.folder, Event::Refused(Vec::new()));
            }
        }
    }

    /// Moves git state that was rewound on to the commits that the job had followed since.
    pub(crate) fn follow_again(&self, tops: &[BorrowedFd], update: &mut Update, followed: &Heads) {
        let kept = self.start.git_layer(&self.job_dir).map(|layer| kept_objects(&layer));
        let hidden = self.all_hidden(update.notes);
        for repo in &self.start.repos {
            let heads = self.base_head(update.notes, repo).zip(followed.get(&repo.folder));
            let Some((from, to)) = heads.filter(|(from, to)| from != *to) else { continue };
            let take = || {
                let from = ObjectId::from_bytes(&from.commit);
                let step = Step::between(repo, kept.as_deref(), from, &to.into()).ok()?;
                step.take(&self.jobs_folders(tops, repo)?, &hidden).ok()
            };
            if from.branch == to.branch && (tops.is_empty() || take() == Some(Taken::Moved)) {
                update.add(&repo.folder, Event::Moved(to.commit.clone()));
            }
        }
    }

    /// Fails if git is in the middle of something, on either side.
    pub fn replays(&self, tops: &[BorrowedFd]) -> Result<Vec<Replay>, Error> {
        let mut replays = Vec::new();
        for moved in self.moved_repos(&*self.notes()?) {
            // The job has removed its git folder, so only its files can move.
            let job = self.jobs_folders(tops, moved.repo).and_then(|it| it.position().ok());
            if moved.to.busy || job.as_ref().is_some_and(|job| job.busy) {
                let side = if moved.to.busy { "project" } else { "job" };
                return Err(Error::new(format!("a rebase or merge is under way in the {side}"))
                    .with_help("finish or abort it, and sync again"));
            }
            let (folder, from) = (moved.repo.folder.clone(), (&moved.from).into());
            replays.extend(job.map(|_| Replay { folder, from, to: moved.to }));
        }
        Ok(replays)
    }

    /// Git would take a hidden file that a new commit brought for deleted.
    pub(crate) fn skip_all_hidden(&self, tops: &[BorrowedFd], notes: &Notes) {
        let mut hidden = self.all_hidden(notes);
        hidden.retain(|path| !self.is_own(notes, path));
        for repo in &self.start.repos {
            // What a job does to its own index must not stop a sync.
            let _ =
                self.jobs_folders(tops, repo).map(|job| index::skip_hidden(repo, &job, &hidden));
        }
    }
}
