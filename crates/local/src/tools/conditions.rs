//! The checks of the file tools, for a client that works on the view with tools of its own.

use super::Files;
use pinion_gate::{Access, Action, Permit, Reason, Refusal};
use pinion_job::Problem;

impl Files<'_> {
    pub fn check_for_client(&self, permit: &Permit) -> Result<(), Refusal> {
        self.check(permit.action()).map_err(|problem| match problem {
            Problem::Refused(refusal) => refusal,
            Problem::Failed(_, why) => Refusal::new(Reason::BadCall, why),
        })
    }

    fn check(&self, action: &Action) -> Result<(), Problem> {
        match action {
            Action::Read { path, .. } => {
                self.workspace.note_read(&self.follow(path, Access::Read)?)
            }
            Action::List { path } => drop(self.follow(path, Access::List)?),
            Action::Search { path, .. } => drop(self.follow(path, Access::Read)?),
            Action::Write { path, .. } => {
                self.workspace.note_overwrite(&self.follow(path, Access::Write)?);
            }
            Action::Edit { path, .. } => drop(self.follow(path, Access::Write)?),
            Action::Delete { path, only_if_new } => drop(self.deletable(path, *only_if_new)?),
            // The client's proxy checks the address.
            Action::Fetch { .. } | Action::ClientTool => {}
            Action::Run(_) | Action::ReadProcess(_) | Action::StopProcess(_) => {
                return Err(Refusal::new(Reason::BadCall, "only the job runs commands").into());
            }
        }
        Ok(())
    }
}
