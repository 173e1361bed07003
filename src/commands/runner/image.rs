//! `pinion runner image`

use crate::exit::{Outcome, YES};
use crate::print;
use pinion_error::Context;
use pinion_gate::text::escape_line;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    pinion runner image --from tools.tar --tag example.com/pinion-runner:1 --output runner.tar")]
pub struct Args {
    /// An archive of the image with your tools, as `docker save` writes it
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// The new image's name
    #[arg(long, value_name = "NAME")]
    tag: String,
    /// The archive to write, for `docker load` or `crane push`
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The Pinion to add; this one by default
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

pub fn run(args: &Args) -> Outcome {
    pinion_gate::plan::check_image(&args.tag).map_err(|error| error.within("--tag"))?;
    let has_version = args.tag.rsplit('/').next().is_some_and(|name| name.contains(':'));
    let tag = if has_version { args.tag.clone() } else { format!("{}:latest", args.tag) };
    let binary = args.binary.as_deref().unwrap_or(Path::new("/proc/self/exe"));
    let binary = std::fs::read(binary).context(format_args!("read {}", binary.display()))?;

    let (output, step) =
        (std::path::absolute(&args.output)?, format!("write {}", args.output.display()));
    let draft = tempfile::Builder::new()
        .permissions(std::fs::Permissions::from_mode(0o666))
        .tempfile_in(output.parent().unwrap_or(&output))
        .context(&step)?;
    pinion_remote::add_pinion(&args.from, &binary, &tag, draft.as_file())?;
    draft.persist(&output).context(&step)?;
    print::note(format_args!(
        "pinion: wrote {tag} to {}",
        escape_line(&args.output.to_string_lossy())
    ));
    Ok(YES)
}
