//! `pinion hook`

use crate::exit::{BLOCKED, COULD_NOT_RUN, COULD_NOT_TELL, Outcome, TIMED_OUT, YES};
use crate::print;
use crate::project::{PlanArgs, Project};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pinion_clients::{
    Client, MAX_PAYLOAD_BYTES, Payload, Reply, copilot_shell, install, judge_unwrapped, shell,
    uninstall, wrap,
};
use pinion_error::Error;
use pinion_fs::sha256;
use pinion_gate::text::escape_line;
use pinion_store::{Level, NewJob, Status};
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion hook claude --install")]
pub struct Args {
    /// The agent that calls this hook
    #[arg(value_parser = parser_of(|client| client.hook_format().is_some()))]
    client: Client,
    /// Add the hook to your own settings of that client
    #[arg(long, conflicts_with = "uninstall")]
    install: bool,
    /// Take it out again
    #[arg(long)]
    uninstall: bool,
    /// Log to this job, and judge by its frozen plan; without it, each session gets a job
    #[arg(long, value_name = "NAME", conflicts_with_all = ["install", "uninstall"])]
    job: Option<String>,
    #[command(flatten)]
    plan: PlanArgs,
}

pub fn client_parser() -> impl TypedValueParser<Value = Client> {
    parser_of(|_| true)
}

fn parser_of(is_offered: fn(&Client) -> bool) -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(Client::ALL.iter().copied().filter(is_offered).map(|it| it.name()))
        .try_map(|name| Client::named(&name).ok_or("no such client"))
}

/// Serves the lines that clients run for every call, sooner than the argument parser is built.
pub fn shortcut() -> Option<u8> {
    let mut words = std::env::args_os();
    let program = words.next()?;
    if program == copilot_shell::SHELL {
        return Some(match copilot_shell::command(&words.collect::<Vec<_>>()) {
            Ok(command) => redeem(wrap::Ticket::Text(command)),
            Err(error) => {
                print::error(error.to_string());
                COULD_NOT_TELL
            }
        });
    }
    if program == shell::SHELL {
        let words: Option<Vec<_>> = words.map(|word| word.into_string().ok()).collect();
        print::error(shell::run(&words.unwrap_or_default(), wrap::ask).to_string());
        return Some(COULD_NOT_RUN);
    }
    words.next().filter(|command| command == "hook")?;
    let words: Vec<_> = words.map(|word| word.into_string().ok()).collect::<Option<_>>()?;
    match &words[..] {
        // These three work only in the cell of a wrapped client, whose settings Pinion writes.
        [flag] if flag == "--wrapped" => {
            Some(read_input().and_then(wrap::ask).map_or_else(unheard, |verdict| say(&verdict)))
        }
        [flag, ticket, ..] if flag == "--ticket" => {
            Some(redeem(wrap::Ticket::Number(ticket.parse().ok()?)))
        }
        [flag, words @ ..] if flag == "--repository" => {
            Some(wrap::ask_for_repository(words).unwrap_or_else(unheard))
        }
        [client] if !std::io::stdin().is_terminal() => {
            let client = Client::named(client).filter(|it| it.hook_format().is_some())?;
            Some(serve(client, None, &PlanArgs::default()))
        }
        _ => None,
    }
}

fn redeem(ticket: wrap::Ticket) -> u8 {
    wrap::redeem(ticket).map_or_else(unheard, |answer| match answer.status {
        Status::Ok => answer.exit_code.map_or(COULD_NOT_RUN, |code| code as u8),
        Status::Blocked => BLOCKED,
        Status::Timeout => TIMED_OUT,
        Status::Error => COULD_NOT_RUN,
    })
}

fn unheard(error: std::io::Error) -> u8 {
    print::error(format!("the job did not answer: {error}"));
    COULD_NOT_RUN
}

pub fn run(args: Args) -> Outcome {
    if args.install || args.uninstall {
        return edit_settings(&args);
    }
    if std::io::stdin().is_terminal() {
        return Err(Error::new("a hook reads its client's JSON from standard input").with_help(
            format!("to set it up, run `pinion hook {} --install`", args.client.name()),
        ));
    }
    Ok(serve(args.client, args.job.as_deref(), &args.plan))
}

/// Whatever goes wrong is a refusal, in the client's own dialect.
fn serve(client: Client, job: Option<&str>, plan: &PlanArgs) -> u8 {
    let reply = judge(client, job, plan).unwrap_or_else(|error| {
        print::error(&error);
        Reply::failure(&error)
    });
    say(&client.render(&reply))
}

fn say(verdict: &str) -> u8 {
    match std::io::stdout().write_all(verdict.as_bytes()) {
        Ok(()) => YES,
        Err(error) => {
            print::error(format!("could not give the verdict: {error}"));
            COULD_NOT_TELL
        }
    }
}

fn read_input() -> std::io::Result<Vec<u8>> {
    let mut input = Vec::with_capacity(16 << 10);
    std::io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut input)?;
    Ok(input)
}

fn judge(client: Client, job: Option<&str>, args: &PlanArgs) -> Result<Reply, Error> {
    let input = read_input()?;
    let payload = client.parse(&input);
    let project = find_project(client, payload.as_ref().ok(), args)?;
    let site = project.site();
    let new =
        |text, gate| NewJob { plan_text: text, gate, level: Level::default(), entrance: "hook" };
    let record = match job {
        Some(name) => pinion_local::open_or_create(&site, name, || {
            project.plan(args).map(|plan| new(plan.text, plan.gate))
        })?,
        // No process holds a hook's job open, so the pin is asked each time.
        None => {
            let plan = project.plan(args)?;
            let session = payload.as_ref().map_or("", |payload| &payload.session_id);
            let digest = sha256([session, &plan.text].join("\0").as_bytes());
            let name = format!("hook-{}", &digest[..12]);
            pinion_local::open_or_create(&site, &name, || {
                Ok::<_, Error>(new(plan.text, plan.gate))
            })?
        }
    };
    judge_unwrapped(client, &input, &payload, record)
}

/// The project that the session began in. The agent chooses a call's folder, so that comes last.
fn find_project(
    client: Client,
    payload: Option<&Payload>,
    args: &PlanArgs,
) -> Result<Project, Error> {
    let began = client.project_variable().and_then(std::env::var_os);
    if let Some(began) = began.and_then(|folder| Path::new(&folder).canonicalize().ok()) {
        return Project::find_from(&began, args);
    }
    let here = Project::find(args);
    if args.plan.is_some() || here.as_ref().is_ok_and(Project::has_plan) {
        return here;
    }
    match payload.and_then(|payload| Path::new(&payload.cwd).canonicalize().ok()) {
        Some(folder) => Project::find_from(&folder, args),
        None => here,
    }
}

fn edit_settings(args: &Args) -> Outcome {
    let home = std::env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
        Error::new("cannot tell your home folder").with_help("set HOME to an absolute path")
    })?;
    let name = args.client.name();
    let spell = |path: PathBuf| {
        path.into_os_string().into_string().map_err(|path| {
            Error::new(format!("{} is not UTF-8", path.display()))
                .with_help("move it to a plainer path")
        })
    };
    let edited = if args.install {
        let mut words = vec![spell(std::env::current_exe()?)?, "hook".into(), name.into()];
        if let Some(plan) = &args.plan.plan {
            words.extend(["--plan".into(), spell(std::path::absolute(plan)?)?]);
        }
        install(args.client, &home, &words.iter().map(String::as_str).collect::<Vec<_>>())?
    } else {
        uninstall(args.client, &home)?
    };
    let file = escape_line(&edited.file.to_string_lossy());
    print::out(match (args.install, edited.changed) {
        (true, true) => format!("Added the hook to {file}."),
        (true, false) => format!("The hook is in {file} already."),
        (false, true) => format!("Removed the hook from {file}."),
        (false, false) => format!("There is no hook of Pinion's in {file}."),
    });
    if args.install {
        args.client.install_note().into_iter().for_each(print::out);
        if args.plan.plan.is_none() {
            print::out("It blocks every call in a project without a pinned plan.");
        }
        print::out(format_args!(
            "A hook confines nothing. For a sandbox, use `pinion wrap {name}`."
        ));
    }
    Ok(YES)
}
