//! One task in one job, from the open job to its result.

use super::model::ModelArgs;
use crate::jobs::OpenJob;
use crate::lines::Line;
use crate::notices::{HostAlerts, Screen};
use crate::project::Project;
use pinion_agent::{Event, Outcome, Report, Run, Source};
use pinion_changes::{Change, Class};
use pinion_error::Error;
use pinion_gate::secrets::Masker;
use pinion_job::{Caller, Proposal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub struct Attempt {
    job: OpenJob,
    source: Source,
    masker: Masker,
    alerts: Option<HostAlerts>,
}

pub struct Finished {
    pub report: Report,
    pub changes: Vec<Change>,
    pub result: TaskResult,
}

/// What `--json` prints.
#[derive(Serialize, Deserialize)]
pub struct TaskResult {
    pub job: String,
    pub outcome: Outcome,
    pub reason: String,
    summary: Option<String>,
    pub steps: u64,
    pub tokens: u64,
    pub held: usize,
    changes: Vec<Value>,
}

impl TaskResult {
    pub fn without_a_run(job: &str, outcome: Outcome, reason: impl ToString) -> Self {
        let (job, reason, changes) = (job.into(), reason.to_string(), Vec::new());
        Self { job, outcome, reason, summary: None, steps: 0, tokens: 0, held: 0, changes }
    }

    pub fn is_success(&self) -> bool {
        self.outcome == Outcome::Done && self.held == 0
    }

    /// How many of the changes could land.
    pub fn changed(&self) -> usize {
        self.changes.iter().filter(|change| change["class"] != Class::Scratch.as_str()).count()
    }
}

impl Attempt {
    /// `script` is read only if the flags name no model.
    pub fn new(
        project: &Project,
        job: OpenJob,
        model: &ModelArgs,
        script: impl Iterator<Item = Result<Line, Error>> + Send + 'static,
    ) -> Result<Self, Error> {
        let (gate, endpoint) = (job.executor.gate(), model.endpoint()?);
        // A remote job's connections are logged on its runner.
        let alerts = (!job.record.is_remote())
            .then(|| HostAlerts::start(project.site(), job.record.name(), Screen::Shared));
        let secrets = Caller::of_this_process(gate.plan()).secrets;
        let secrets = secrets.into_iter().map(|(_, value)| value.into_encoded_bytes());
        let key = endpoint.as_ref().and_then(|endpoint| endpoint.key()).map(Vec::from);
        let masker = Masker::new(secrets.chain(key));
        let source =
            match endpoint {
                Some(endpoint) => model.source(endpoint, None, project, gate.plan())?,
                None => Source::script(script.map(|line| {
                    line.map(|line| proposal(&line)).map_err(|error| error.to_string())
                })),
            };
        Ok(Self { job, source, masker, alerts })
    }

    pub fn run(
        self,
        task: &str,
        mut observe: impl FnMut(Event<'_>, &Masker) -> Result<(), String>,
    ) -> Result<Finished, Error> {
        let Self { job, source, masker, alerts: _alerts } = self;
        let (gate, record) = (job.executor.gate(), job.record.clone());
        record.note_prompt(&masker.mask_str(task))?;
        let run = Run {
            executor: &*job.executor,
            record: &record,
            source,
            task: &masker.mask_str(task),
            interrupted: &crate::interrupt::is_interrupted,
            observe: &mut |event| observe(event, &masker),
        };
        let mut report = run.until_it_ends();
        drop(job);
        let changes = report.settle(&record, &gate);
        let result = TaskResult {
            job: record.name().into(),
            outcome: report.ending.outcome,
            reason: report.ending.reason.clone(),
            summary: report.summary.as_ref().map(|text| masker.mask_str(text).into()),
            steps: report.steps,
            tokens: report.tokens,
            held: changes.iter().filter(|change| change.held).count(),
            changes: changes.iter().map(|change| json!(change)).collect(),
        };
        Ok(Finished { report, changes, result })
    }
}

/// A line that is no call is blocked like any other, under a rule that says where it stands.
fn proposal(line: &Line) -> Proposal {
    let mut proposal = Proposal::read(&line.bytes).1;
    if let Proposal::Invalid { rule, .. } = &mut proposal {
        *rule = format!("line {} of the script: {rule}", line.number);
    }
    proposal
}
