//! The arguments that name a job, its plan and its sandbox.

use crate::project::PlanArgs;
use pinion_store::Level;

/// For commands that run something.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct JobArgs {
    /// Make or continue this job; without it, a new one starts
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    #[command(flatten)]
    pub plan: PlanArgs,
    /// How a new job is confined
    #[arg(long, env = "PINION_SANDBOX", value_name = "LEVEL")]
    pub sandbox: Option<Sandbox>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    /// Namespaces, an overlay, seccomp and Landlock (the default)
    Namespaces,
    /// Landlock, seccomp and a copy at another path, for hosts that refuse namespaces
    Landlock,
}

impl From<Sandbox> for Level {
    fn from(sandbox: Sandbox) -> Self {
        match sandbox {
            Sandbox::Namespaces => Self::Namespaces,
            Sandbox::Landlock => Self::Landlock,
        }
    }
}

impl JobArgs {
    pub fn level(&self) -> Level {
        self.sandbox.map(Level::from).unwrap_or_default()
    }
}

/// For commands whose calls may run here or on a runner.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct ExecutorArgs {
    #[command(flatten)]
    pub job: JobArgs,
    /// Run the job on the plan's [remote] runner, and never on this machine
    #[arg(long)]
    pub remote: bool,
}

/// For commands that work on a job that exists.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct PickArgs {
    /// The job, as `pinion jobs` names it
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// The plan that the job was started with; it makes the current folder the root
    #[arg(long, value_name = "FILE")]
    pub plan: Option<std::path::PathBuf>,
}
