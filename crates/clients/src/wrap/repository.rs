//! Running what the repository's set-up asks for. The client's cell only ever passes the request on.

use super::staged;
use crate::reply::explain;
use crate::repository::skill_commands::{self, SkillCommands};
use crate::repository::{Kind, Program, Repository, hook_output, scripts};
use crate::rules::Rules;
use pinion_error::{Context, Error};
use pinion_fs::{Tree, Unreadable};
use pinion_gate::{Call, Tool};
use pinion_job::descriptors::{self, Stdio};
use pinion_job::{Caller, Pipeline, Proposal};
use pinion_local::{LocalBackend, cells};
use pinion_sandbox::{Cell, Channel};
use pinion_store::{Answer, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// A trusted hook or server, which comes with the asker's three streams.
    Program(usize),
    /// A slash command's own command.
    Command(String),
    /// A hook's payload that names a skill.
    Skill(String),
}

/// What the asker prints, and how it exits.
#[derive(Default, Serialize, Deserialize)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

/// What the person's and the repository's set-up mean for the calls of one run.
pub struct SetUp {
    pub rules: Rules,
    pub programs: Vec<Program>,
    pub skill_commands: SkillCommands,
    /// Where the client started, and the variable that tells its hooks so.
    pub cwd: PathBuf,
    pub project_variable: Option<&'static str>,
    pub home: PathBuf,
}

impl SetUp {
    /// A command's way to the gate, past the client's deny rules.
    pub fn proposal(&self, call: Call) -> Proposal {
        let Tool::RunShell { command, cwd, .. } = &call.0 else { return Proposal::Call(call) };
        let cwd = self.cwd.join(cwd.as_deref().unwrap_or_default());
        match self.rules.forbidding(command, &cwd, &self.home) {
            Some(rule) => Proposal::Denied { call, rule: rule.into() },
            None => Proposal::Call(call),
        }
    }

    pub fn serve(
        &self,
        ask: Ask,
        pipeline: &Pipeline<LocalBackend>,
        caller: &Caller,
        (channel, streams): (&Channel, &[OwnedFd]),
    ) -> io::Result<()> {
        let run = |command: String| {
            let call = Call::shell_in(&command, Some(self.cwd.to_string_lossy().into()));
            let attachment = descriptors::attach(Some(channel), None);
            Printed::of(pipeline.submit(caller, &self.proposal(call), attachment))
        };
        let printed = match ask {
            Ask::Program(number) => self
                .run_program(number, pipeline, caller, (channel, streams))
                .unwrap_or_else(|error| Printed {
                    stderr: format!("Pinion: {error}\n"),
                    code: 1,
                    ..Printed::default()
                }),
            Ask::Command(command) => run(command),
            Ask::Skill(payload) => {
                let payload: Value = serde_json::from_str(&payload).unwrap_or_default();
                let outputs = skill_commands::of_payload(&self.skill_commands, &payload)
                    .into_iter()
                    .map(|command| {
                        let Printed { stdout, stderr, .. } = run(command.clone());
                        format!("The output of `{command}`:\n{stdout}{stderr}\n")
                    });
                let text: String = outputs.collect();
                let context = json!({ "hookEventName": payload["hook_event_name"], "additionalContext": text });
                let reply = (!text.is_empty())
                    .then(|| json!({ "hookSpecificOutput": context }).to_string());
                Printed { stdout: reply.unwrap_or_default(), ..Printed::default() }
            }
        };
        channel.send(&printed, &[])
    }

    fn run_program(
        &self,
        number: usize,
        pipeline: &Pipeline<LocalBackend>,
        caller: &Caller,
        (channel, streams): (&Channel, &[OwnedFd]),
    ) -> Result<Printed, Error> {
        let (Some(program), [input, output, errors]) = (self.programs.get(number), streams) else {
            return Err(Error::new("this run has no such hook or server"));
        };
        let (script, copies) = self.with_the_bases_scripts(&program.script, pipeline)?;
        let root = &pipeline.state().record().site().root;
        let cwd =
            self.cwd.strip_prefix(root).unwrap_or(Path::new("")).as_os_str().as_bytes().into();
        let is_server = program.kind == Kind::Server;
        let mut caller = caller.clone();
        caller.env.extend(self.project_variable.map(|name| (name.into(), self.cwd.clone().into())));

        // A hook's output is taken from the answer. One sink for both streams would merge them.
        let sink =
            |path| File::options().write(true).open(path).context(format_args!("open {path}"));
        let sinks = (sink("/dev/null")?, sink("/dev/zero")?);
        let (output, errors) = match is_server {
            true => (output.as_fd(), errors.as_fd()),
            false => (sinks.0.as_fd(), sinks.1.as_fd()),
        };
        let stdio = Stdio { input: input.as_fd(), output, errors };
        let proposal = Proposal::Repository { script, cwd, is_server };
        let mut answer = pipeline.submit(
            &caller,
            &proposal,
            descriptors::attach(Some(channel), Some(stdio)).in_the_job(),
        );
        copies.iter().for_each(|folder| drop(pinion_fs::remove_tree(folder)));
        for text in [&mut answer.stdout, &mut answer.stderr] {
            *text = text.take().filter(|_| !is_server).map(|text| hook_output::confine(&text));
        }
        Ok(Printed::of(answer))
    }

    /// The line to run, and the folder of copies that it needs.
    fn with_the_bases_scripts(
        &self,
        line: &str,
        pipeline: &Pipeline<LocalBackend>,
    ) -> Result<(String, Option<PathBuf>), Error> {
        let (record, gate) = (pipeline.state().record(), pipeline.state().gate());
        let (root, work) = (&record.site().root, pipeline.backend().work()?);
        let repository =
            Repository::empty(root, &self.cwd, &gate.plan().files).in_base(&work.workspace);
        let name = format!("pinion-base-{}", pinion_fs::random_hex(8)?);
        let (line, files) = scripts::as_in_base(
            line,
            &repository,
            &view(&work.cell, root)?,
            &Path::new("/tmp").join(&name),
        );
        if files.is_empty() {
            return Ok((line, None));
        }
        // In the job's /tmp, a command could put a link in the way of the writing.
        let mut scratch = cells::Scratch::new(record)?;
        let (made, copies) = (scratch.folder()?, cells::shared_tmp(record).join(name));
        staged::write(&made, files.iter().map(|(path, file)| (path.as_path(), file)))?;
        std::fs::rename(&made, &copies).context("give the job the base's scripts")?;
        Ok((line, Some(copies)))
    }
}

/// The job's files as they are now.
pub fn view(work: &Cell, root: &Path) -> Result<Tree, Error> {
    let top = work.tree(root)?.try_clone_to_owned().context("open the job's view")?;
    Ok(Tree::below(top, Unreadable::Leave))
}

impl Printed {
    fn of(answer: Answer) -> Self {
        let why = (answer.status != Status::Ok).then(|| explain(&answer) + "\n");
        Self {
            stdout: answer.stdout.unwrap_or_default(),
            stderr: answer.stderr.into_iter().chain(why).collect(),
            code: answer.exit_code.map_or(1, |code| code as u8),
        }
    }
}
