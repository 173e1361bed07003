//! Commands that get a cell of their own: those with a grant, and dry runs. The job's other
//! processes are paused meanwhile, so they can neither use the grant nor change what was checked.

use super::egress::Egress;
use super::unanswered::Unanswered;
use super::{LocalBackend, Permitted, Work, ports};
use crate::cells::{self, Parts, Scratch, Throwaway};
use crate::command::{Input, Joined, Output, Running};
use pinion_changes::{Changes, Selection};
use pinion_error::Error;
use pinion_gate::{Grant, Keep, Reason, Refusal};
use pinion_job::Caller;
use pinion_job::Problem;
use pinion_job::{Order, Stream, descriptors};
use pinion_net::Proxy;
use pinion_sandbox::Spec;
use pinion_store::Answer;
use pinion_store::ReasonCode;
use serde_json::json;
use std::ffi::OsString;

/// Which project such a command sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View<'a> {
    Job,
    /// Without the job's scratch and held changes, and without those to these paths.
    AsLanded(&'a [Vec<u8>]),
}

impl LocalBackend {
    /// For the [`Spec`] of another cell that writes to the job's view.
    pub fn share_lock(&self) -> Result<std::os::fd::OwnedFd, Error> {
        self.work()?.lock.share()
    }

    /// Such a command is never in the background: the job would stay paused.
    pub(super) fn run_in_own_cell(
        &self,
        permitted: Permitted<'_>,
        view: View<'_>,
        order: &Order<'_>,
    ) -> Result<Answer, Problem> {
        let (command, attachment) = (permitted.command(), order.attachment);
        let grant = command.grant.clone().unwrap_or_default();
        cells::level::check_grant(self.record().level(), &grant)?;
        let secrets = secrets_for(&grant, order.caller)?;
        let alone = self.await_turn(std::sync::RwLock::try_write, attachment)?;
        let work = self.work()?;
        let starting = cells::begin(self.record().level())?;
        let paused: Result<Vec<_>, _> = self.live_cells().iter().map(|cell| cell.pause()).collect();
        let paused = paused?;

        let mut program = self.prepare(&work, command, order)?;
        let touched = pinion_changes::first_touched(
            &work.workspace,
            &self.record().site().root,
            &grant.unchanged,
        );
        if let Some(path) = touched? {
            return Err(Refusal::new(
                Reason::ChangedInput,
                format!("unchanged: the job touched {path}"),
            )
            .into());
        }
        program.env.extend(secrets);

        let mut scratch = Scratch::new(self.record())?;
        let (mut spec, throwaway) =
            self.own_cell_spec(&work, view, command.keep, &grant, &mut scratch)?;
        let unanswered = Unanswered::default();
        let sockets = (command.keep == Keep::InJob)
            .then(|| ports::prepare(&self.state, &mut spec, &mut scratch, &unanswered));
        let (sockets, gate) = (sockets.transpose()?, self.state.gate());
        let egress = Egress::prepare(&self.route, gate.plan(), command, &mut spec, &mut program)?;

        let mut cell = cells::finish(starting, spec)?;
        let mut listeners = cell.take_listeners();
        let cell = self.adopt(cell)?;
        let proxy = egress.map(|egress| egress.open(&mut listeners, &self.state, order.call));
        let (proxy, reach) = (proxy.transpose()?, ports::reach(listeners, &unanswered));

        let (mark, output) = (self.breaches.mark(), Output::for_order(self.output_bytes(), order));
        // A caller in the job is paused with it, so it gets the output afterwards.
        let stdio = descriptors::stdio(attachment).filter(|_| !attachment.is_in_the_job());
        let joined = stdio.map(|stdio| Joined { stdio, input: Input::Passed });
        let mut running =
            Running::start(&cell, &program, joined, Some(&self.state.masker()), &output)?;
        let finished = self.await_end(&mut running, &cell, command, &output, order)?;
        cell.kill();
        cell.wait_until_gone();
        let denied_hosts = proxy.map(Proxy::finish).filter(|denied| !denied.is_empty());
        let mut would_change = None;
        if let Some(throwaway) = throwaway {
            let view = work.cell.tree(&self.record().site().root)?;
            let changes = throwaway.changes(&cell, &self.state.gate(), &work.workspace, view)?;
            let mut entries: Vec<_> = changes.iter().map(|change| json!(change)).collect();
            // Nothing was kept, so no checkpoint names a call.
            for entry in entries.iter_mut().filter_map(|entry| entry.as_object_mut()) {
                entry.shift_remove("calls");
            }
            would_change = Some(entries);
        }
        drop((reach, sockets, cell, scratch, paused, work, alone));
        let answer = self.conclude(running, finished, command, mark, &output, order);
        if attachment.is_in_the_job() {
            answer.stdout.iter().for_each(|text| order.emit(Stream::Stdout, text.as_bytes()));
            answer.stderr.iter().for_each(|text| order.emit(Stream::Stderr, text.as_bytes()));
            order.ended_in(program.cwd.as_ref());
        }
        Ok(unanswered.explain(Answer { denied_hosts, would_change, ..answer }))
    }

    /// The cell, and for a dry run the layer that takes its changes.
    pub(super) fn own_cell_spec(
        &self,
        work: &Work,
        view: View<'_>,
        keep: Keep,
        grant: &Grant,
        scratch: &mut Scratch,
    ) -> Result<(Spec, Option<Throwaway>), Error> {
        let gate = self.state.gate_for_cells();
        let parts = Parts::new(self.record(), gate.plan());
        let trees = work.workspace.trees();
        // Earlier commands could have left a program or a setting there that would get the secret.
        let fresh = view != View::Job || keep == Keep::Nothing || !grant.secrets.is_empty();
        let mut own = if fresh {
            parts.fresh_home(scratch)?.into_iter().chain(parts.fresh_caches(scratch)?).collect()
        } else {
            parts
                .shared_home()?
                .into_iter()
                .chain(parts.borrowed_caches(&work.cell)?)
                .collect::<Vec<_>>()
        };
        let (view, throwaway) = match (view, keep) {
            (View::AsLanded(left_out), _) => {
                let mut selection = Selection::default();
                left_out
                    .iter()
                    .cloned()
                    .filter_map(pinion_gate::ProjectPath::new)
                    .for_each(|path| selection.skip(path));
                let changes = Changes::compute(&gate, &work.workspace, &self.record().detector()?)?;
                let landing = parts.landing(&work.workspace, &changes, &selection, scratch)?;
                (landing.throwaway(scratch)?, None)
            }
            (_, Keep::InJob) => (work.lend_view()?, None),
            (_, Keep::Nothing) => {
                parts.throwaway_view(&trees, scratch).map(|(view, upper)| (view, Some(upper)))?
            }
        };
        own.extend(view);
        let mut spec = parts.spec(own, scratch)?;
        spec.lock = Some(work.lock.share()?);
        if !fresh {
            parts.anchor_in_tmp(&mut spec)?;
        }
        Ok((spec, throwaway))
    }
}

fn secrets_for(grant: &Grant, caller: &Caller) -> Result<Vec<(OsString, OsString)>, Problem> {
    let value = |name: &str| {
        caller.secrets.iter().find(|(set, _)| set == name).cloned().ok_or_else(|| {
            Problem::Failed(ReasonCode::SecretUnset, format!("The plan gives this command the secret {name}, which is not set where Pinion runs."))
        })
    };
    grant.secrets.iter().map(|name| value(name)).collect()
}
