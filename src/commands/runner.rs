//! `pinion runner`

mod image;

use crate::exit::{Outcome, YES};
use crate::{print, project};
use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_remote::SigningKey;
use pinion_remote::runner::{self, Ceiling, Runner, Settings};
use pinion_sandbox::Signals;
use pinion_store::Level;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;
use serde_json::json;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const TOKEN: &str = "PINION_RUNNER_TOKEN";
const MAX_FILE_BYTES: u64 = 2 << 20;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion runner keygen --key runner.key")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make the runner's signing key, and print the public key as a plan spells it
    Keygen(Keygen),
    /// Serve remote jobs over HTTPS
    Serve(Box<Serve>),
    /// Write an image archive that adds Pinion to a given one
    Image(image::Args),
}

#[derive(clap::Args)]
struct KeyArgs {
    /// The signing key's file; by default `runner.key` in the state folder
    #[arg(long, env = "PINION_RUNNER_KEY", value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = "A key that exists is kept, and its public key is printed again.\n\n\
    Example:\n  pinion runner keygen --key runner.key")]
struct Keygen {
    #[command(flatten)]
    key: KeyArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "The token comes from PINION_RUNNER_TOKEN or --token-file.\n\n\
    Example:\n  pinion runner serve --key runner.key --tls-cert tls.crt --tls-key tls.key")]
struct Serve {
    #[command(flatten)]
    key: KeyArgs,
    /// The address to serve on; port 0 takes a free one
    #[arg(
        long,
        env = "PINION_RUNNER_LISTEN",
        default_value = "127.0.0.1:8443",
        value_name = "IP:PORT"
    )]
    listen: SocketAddr,
    /// The server's certificate chain, as PEM
    #[arg(long, env = "PINION_RUNNER_TLS_CERT", value_name = "FILE")]
    tls_cert: PathBuf,
    /// The certificate's private key, as PEM
    #[arg(long, env = "PINION_RUNNER_TLS_KEY", value_name = "FILE")]
    tls_key: PathBuf,
    /// A file that holds the clients' token
    #[arg(long, env = "PINION_RUNNER_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A plan that caps every client's; without it, any command runs, with no network
    #[arg(long, env = "PINION_RUNNER_CEILING", value_name = "FILE")]
    ceiling: Option<PathBuf>,
    /// Serve without a ceiling if that file does not exist
    #[arg(long, env = "PINION_RUNNER_CEILING_OPTIONAL", value_parser = clap::builder::BoolishValueParser::new())]
    ceiling_optional: bool,
    /// The folder for jobs and uploads; by default `runner` in the state folder
    #[arg(long, env = "PINION_RUNNER_DIR", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The PATH of jobs' commands
    #[arg(
        long,
        env = "PINION_RUNNER_JOB_PATH",
        default_value = "/usr/local/bin:/usr/bin:/bin",
        value_name = "PATH"
    )]
    job_path: String,
    /// How many jobs may run at once
    #[arg(long, env = "PINION_RUNNER_MAX_JOBS", default_value_t = 64, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_jobs: u16,
    /// End a job whose client has been silent this long
    #[arg(long, env = "PINION_RUNNER_IDLE_SECONDS", default_value_t = 60, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=3600))]
    idle_seconds: u64,
    /// How much uploaded content is kept for later jobs
    #[arg(long, env = "PINION_RUNNER_STORE_MB", default_value_t = 4096, value_name = "N")]
    store_mb: u32,
    /// Serve one job, then exit
    #[arg(long, env = "PINION_RUNNER_ONCE", value_parser = clap::builder::BoolishValueParser::new())]
    once: bool,
    /// Print the address and the key as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    match args.command {
        Command::Keygen(args) => keygen(&args),
        Command::Serve(args) => serve(&args),
        Command::Image(args) => image::run(&args),
    }
}

impl KeyArgs {
    fn path(&self) -> Result<PathBuf, Error> {
        self.key.clone().map_or_else(|| Ok(project::own_folder(None)?.join("runner.key")), Ok)
    }
}

fn read(path: &Path, help: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| {
        Error::new(format!("cannot read {}: {error}", path.display())).with_help(help)
    })?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).into())
}

fn read_key(path: &Path) -> Result<SigningKey, Error> {
    let help = "make one with `pinion runner keygen`";
    SigningKey::from_pem(&read(path, help)?).ok_or_else(|| {
        Error::new(format!("{} is not an Ed25519 key in PEM", path.display()))
            .with_help(format!("{help}, in a new file"))
    })
}

fn keygen(args: &Keygen) -> Outcome {
    let (path, pem) = (args.key.path()?, SigningKey::generate()?);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    let created =
        match file.and_then(|mut it| it.write_all(pem.as_bytes()).and_then(|()| it.sync_all())) {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            Err(error) => {
                let help = "name a new file in a folder of your own, with --key";
                return Err(
                    Error::new(format!("cannot write {}: {error}", path.display())).with_help(help)
                );
            }
        };
    let (key, file) = (read_key(&path)?.public().to_string(), path.to_string_lossy());
    if args.json {
        print::json(&json!({ "key": key, "file": file, "created": created }));
    } else {
        let verb = if created { "wrote the private key to" } else { "kept the private key in" };
        print::note(format_args!("pinion: {verb} {}", escape_line(&file)));
        print::out(key);
    }
    Ok(YES)
}

fn serve(args: &Serve) -> Outcome {
    // Jobs take git's settings from there, and the operator's are none of a client's business.
    if std::env::var_os("XDG_CONFIG_HOME").is_some() {
        let mut again = std::process::Command::new(std::env::current_exe()?);
        return Err(again
            .args(std::env::args_os().skip(1))
            .env_remove("XDG_CONFIG_HOME")
            .exec()
            .into());
    }
    let signals = Signals::catch(&[Signal::TERM, Signal::INT])?;
    let settings = settings(args)?;
    let key = settings.key.public().to_string();
    let listener = TcpListener::bind(args.listen).map_err(|error| {
        Error::new(format!("cannot listen on {}: {error}", args.listen))
            .with_help("choose another address with --listen")
    })?;
    let (runner, url) = (Runner::new(settings)?, format!("https://{}", listener.local_addr()?));
    if args.json {
        print::json(&json!({ "url": url, "key": key }));
    } else {
        print::out(format_args!("Serving {url} with the key {key}"));
    }
    let wait = move || {
        let _ =
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&signals, PollFlags::IN)], None));
    };
    runner.serve(listener, wait)?;
    Ok(YES)
}

fn settings(args: &Serve) -> Result<Settings, Error> {
    let text =
        |path, help| read(path, help).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let token = match &args.token_file {
        Some(path) => text(path, "check --token-file")?,
        None => std::env::var(TOKEN).unwrap_or_default(),
    };
    if !runner::is_token(token.trim()) {
        return Err(Error::new("a runner does not start without a token").with_help(format!("put one line of ASCII in {TOKEN} or --token-file, such as the output of `openssl rand -hex 32`")));
    }
    let plan = args
        .ceiling
        .as_ref()
        .filter(|path| !(args.ceiling_optional && matches!(path.try_exists(), Ok(false))))
        .map(|path| project::parse(&path.to_string_lossy(), &text(path, "check --ceiling")?));
    let ceiling = Ceiling::new(plan.transpose()?, &std::env::home_dir().unwrap_or_default())?;
    let dir = match &args.dir {
        Some(dir) => project::own_folder(Some(dir))?,
        None => project::own_folder(Some(&project::own_folder(None)?.join("runner")))?,
    };
    let (key, shown) = (args.key.path()?, ceiling.shown());
    for private in [&key, &args.tls_key, &dir].into_iter().chain(&args.token_file) {
        let real = private.canonicalize().unwrap_or_default();
        if let Some(folder) = shown.iter().find(|folder| real.starts_with(folder)) {
            return Err(Error::new(format!(
                "{} lies in {}, which every job can read",
                private.display(),
                folder.display()
            ))
            .with_help("move it to a folder such as /var/lib/pinion or /run/secrets"));
        }
    }
    Ok(Settings {
        key: read_key(&key)?,
        tls: runner::tls(
            &read(&args.tls_cert, "check --tls-cert")?,
            &read(&args.tls_key, "check --tls-key")?,
        )?,
        token: token.trim().into(),
        ceiling,
        dir,
        path: args.job_path.clone(),
        level: Level::Namespaces,
        max_jobs: args.max_jobs.into(),
        idle: Duration::from_secs(args.idle_seconds),
        store_bytes: u64::from(args.store_mb) << 20,
        once: args.once,
        report: |line| print::note(format_args!("pinion: {}", escape_line(line))),
    })
}
