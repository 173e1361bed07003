//! Finds the project, the state folder and the plan that counts.
//!
//! A hook does this for every call, so the usual path makes few system calls.

use pinion_error::Error;
use pinion_store::plan_file::Source;
pub use pinion_store::plan_file::parse;
use pinion_store::{Site, pins, state_folder};

use crate::print;
use pinion_gate::{Gate, PLAN_FILE, ProjectPath};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct PlanArgs {
    /// Use this plan, which needs no pin, and make the current folder the root
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Project {
    /// Free of links.
    pub root: PathBuf,
    /// Where the person stands.
    pub cwd: ProjectPath,
    /// Absolute, as `$HOME` spells it.
    pub home: PathBuf,
    /// Free of links, outside the project, and private to the user.
    pub state: PathBuf,
}

impl From<&Project> for pinion_detect::Project {
    fn from(project: &Project) -> Self {
        let Project { root, cwd, home, state } = project.clone();
        Self::new(root, cwd, home, state)
    }
}

/// A plan that counts: pinned, or named by the operator.
#[derive(Clone)]
pub struct LoadedPlan {
    pub text: String,
    pub gate: Gate,
}

impl Project {
    /// The project around the current folder. It needs no valid plan.
    pub fn find(args: &PlanArgs) -> Result<Self, Error> {
        let here = std::env::current_dir().map_err(|error| {
            Error::new(format!("cannot tell the current folder: {error}"))
                .with_help("change to a folder that exists")
        })?;
        Self::find_from(&here, args)
    }

    /// Like [`find`](Self::find), for someone who stands in `here`, which is free of links.
    pub fn find_from(here: &Path, args: &PlanArgs) -> Result<Self, Error> {
        let home = home()?;
        let state = state_folder::named(here, &home);
        let root = if args.plan.is_some() { here } else { root_above(here, &home, &state) };
        let state = state_folder::open(&state, root)?;
        // No command may read a plan, or anything else, from a half-applied project.
        if let Some(recovery) = pinion_changes::recover(&state, root)? {
            print::warning(recovery);
        }
        let cwd = below(root, here).unwrap_or_default();
        Ok(Self { root: root.into(), cwd, home, state })
    }

    /// Whether the project has a plan, pinned or not, or the pin of one that is gone.
    pub fn has_plan(&self) -> bool {
        is_marked(&self.root, &self.state)
    }

    pub fn is_in_a_repository(&self) -> bool {
        repository_above(&self.root, &self.home).is_some()
    }

    /// The plan for a new job.
    pub fn plan(&self, args: &PlanArgs) -> Result<LoadedPlan, Error> {
        let source = self.source(args)?;
        let plan = parse(&source.name, &source.text)?;
        if args.plan.is_none() {
            self.site().require_pin(&source.text)?;
        } else if source.inside.is_some() {
            print::warning(
                Error::new(format!(
                    "{} lies inside the project, so whoever can change the project wrote the plan",
                    source.name
                ))
                .with_help("keep it outside the checkout, or use `pinion pin`"),
            );
        }
        let gate = Gate::new(plan, &self.root).with_plan_file(source.inside);
        Ok(LoadedPlan { text: source.text, gate })
    }

    /// Refuses a path for Pinion's own output that a job could read or an apply could commit.
    pub fn refuse_inside(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        if state_folder::resolve(&self.root.join(self.cwd.as_path()).join(path))
            .starts_with(&self.root)
        {
            return Err(Error::new(format!(
                "{} is inside the project, where a job could read it",
                path.display()
            ))
            .with_help(format!("choose a path outside {}", self.root.display())));
        }
        Ok(())
    }

    pub fn site(&self) -> Site {
        Site { root: self.root.clone(), home: self.home.clone(), state: self.state.clone() }
    }

    /// The plan's text, whether or not it counts yet.
    pub fn source(&self, args: &PlanArgs) -> Result<Source, Error> {
        self.site().plan_source(args.plan.as_deref(), &self.cwd)
    }
}

pub fn home() -> Result<PathBuf, Error> {
    std::env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
        Error::new("cannot tell your home folder").with_help("set HOME to an absolute path")
    })
}

fn root_above<'a>(here: &'a Path, home: &Path, state: &Path) -> &'a Path {
    let marked = here.ancestors().find(|folder| is_marked(folder, state));
    marked.or_else(|| repository_above(here, home)).unwrap_or(here)
}

fn repository_above<'a>(here: &'a Path, home: &Path) -> Option<&'a Path> {
    // A repository of dotfiles does not make the whole home one project.
    let home = state_folder::resolve(home);
    here.ancestors()
        .take_while(|folder| !home.starts_with(folder))
        .find(|folder| folder.join(".git/HEAD").exists() || folder.join(".git").is_file())
}

fn is_marked(folder: &Path, state: &Path) -> bool {
    folder.join(PLAN_FILE).symlink_metadata().is_ok() || pins::path(state, folder).exists()
}

fn below(root: &Path, path: &Path) -> Option<ProjectPath> {
    ProjectPath::new(path.strip_prefix(root).ok()?.as_os_str().as_bytes())
}

/// For a command that needs no project, but should not find one half applied.
pub fn recover_if_in_a_project() {
    let _ = Project::find(&PlanArgs::default());
}

/// A private folder for a command that has no project: `named`, or else the state folder.
pub fn own_folder(named: Option<&Path>) -> Result<PathBuf, Error> {
    let here = std::env::current_dir()?;
    let home = std::env::home_dir().unwrap_or_default();
    let named = named.map_or_else(|| state_folder::named(&here, &home), Path::to_owned);
    // No folder lies below this root.
    state_folder::open(&here.join(named), Path::new("/dev/null"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn output_is_refused_wherever_its_path_leads_into_the_project() {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let root = base.join("app");
        std::fs::create_dir_all(root.join("src")).unwrap();
        symlink("app/src", base.join("folder")).unwrap();
        symlink("app/not-yet", base.join("dangling")).unwrap();
        let cwd = ProjectPath::new("src").unwrap();
        let project = Project { root, cwd, home: base.clone(), state: base.join("state") };
        for path in [
            "a",
            "../a",
            "new/a",
            "../../folder/a",
            "../../folder/../a",
            "../../dangling",
            "../../new/../app/a",
        ] {
            assert!(project.refuse_inside(path).is_err(), "{path}");
        }
        assert!(project.refuse_inside(base.join("app/a")).is_err());
        for path in ["../../a", "../../app-log/a", "/dev/null"] {
            assert!(project.refuse_inside(path).is_ok(), "{path}");
        }
    }
}
