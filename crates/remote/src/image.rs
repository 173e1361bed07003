//! An image archive, as `docker save` writes it, with one more layer that holds Pinion.

use pinion_error::{Context, Error};
use pinion_fs::sha256;
use serde::Deserialize;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path};
use tar::{Archive, Builder, Header};

const FOLDER: &str = "/usr/local/bin";
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const MANIFEST: &str = "manifest.json";
/// They describe the image that was given, and a loader would prefer them to the new manifest.
const REPLACED: [&str; 4] = [MANIFEST, "index.json", "oci-layout", "repositories"];
const MAX_JSON_BYTES: u64 = 8 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Image {
    config: String,
    layers: Vec<String>,
}

/// Writes the one image in `base`, with `binary` added, under the name `tag`. Nothing is unpacked or run.
pub fn add_pinion(base: &Path, binary: &[u8], tag: &str, output: &File) -> Result<(), Error> {
    let unfit = |cause: String| {
        Error::new(format!("{} cannot be used: {cause}", base.display())).with_help(
            "give an uncompressed archive of one image, from `docker save`, `podman save` or `crane pull`",
        )
    };
    let open =
        || File::open(base).map(Archive::new).context(format_args!("read {}", base.display()));
    let read = |name: &str| read_json(open()?, name).map_err(|error| unfit(error.to_string()));
    let Ok([Image { config, mut layers }]) = serde_json::from_value::<[_; 1]>(read(MANIFEST)?)
    else {
        return Err(unfit("its manifest does not list exactly one image".into()));
    };
    let mut config = read(&config)?;
    let (theirs, ours) =
        (config["architecture"].as_str().unwrap_or("unknown"), architecture(binary)?);
    if theirs != ours {
        return Err(Error::new(format!("the image is for {theirs}, and this Pinion for {ours}"))
            .with_help("name a binary for the image's processor with --binary"));
    }

    let mut layer = Builder::new(Vec::new());
    append(&mut layer, &format!("{}/pinion", &FOLDER[1..]), 0o755, binary)?;
    let layer = layer.into_inner()?;
    let digest = sha256(&layer);
    extend_config(&mut config, &digest).ok_or_else(|| unfit("its config is damaged".into()))?;
    let config = config.to_string();
    let (layer_name, config_name) = (format!("{digest}.tar"), sha256(config.as_bytes()) + ".json");

    let mut archive = Builder::new(BufWriter::new(output));
    let copied = copy_entries(open()?, &mut archive).context("copy the image")?;
    if let Some(lost) = layers.iter().find(|layer| !copied.iter().any(|it| is_named(it, layer))) {
        return Err(unfit(format!("it lacks the layer {lost}")));
    }
    layers.push(layer_name.clone());
    let manifest = json!([{ "Config": config_name, "RepoTags": [tag], "Layers": layers }]);
    let finish = || {
        append(&mut archive, &layer_name, 0o644, &layer)?;
        append(&mut archive, &config_name, 0o644, config.as_bytes())?;
        append(&mut archive, MANIFEST, 0o644, manifest.to_string().as_bytes())?;
        archive.into_inner()?.flush()
    };
    finish().context("write the image")
}

/// As images spell it, from the ELF header.
fn architecture(binary: &[u8]) -> Result<&'static str, Error> {
    match binary.strip_prefix(b"\x7fELF").and_then(|header| header.get(14..16)) {
        Some([62, 0]) => Ok("amd64"),
        Some([183, 0]) => Ok("arm64"),
        _ => Err(Error::new("the binary is not a Linux program for x86-64 or AArch64")
            .with_help("check --binary")),
    }
}

/// Jobs get the image's `PATH`, which is where its tools are.
fn extend_config(image: &mut Value, layer: &str) -> Option<()> {
    image.pointer_mut("/rootfs/diff_ids")?.as_array_mut()?.push(format!("sha256:{layer}").into());
    if let Some(history) = image.get_mut("history").and_then(Value::as_array_mut) {
        history.push(json!({ "created_by": "pinion runner image" }));
    }
    let config = Some(&mut image["config"]).filter(|it| it.is_object() || it.is_null())?;
    let mut env = serde_json::from_value::<Option<Vec<String>>>(config["Env"].take())
        .ok()?
        .unwrap_or_default();
    let mut path =
        env.iter().find_map(|it| it.strip_prefix("PATH=")).unwrap_or(DEFAULT_PATH).to_owned();
    if !path.split(':').any(|folder| folder == FOLDER) {
        path = format!("{path}:{FOLDER}");
    }
    for name in ["PATH=", "PINION_RUNNER_JOB_PATH="] {
        env.retain(|it| !it.starts_with(name));
        env.push(format!("{name}{path}"));
    }
    config["Env"] = env.into();
    Some(())
}

fn is_named(path: &Path, name: &str) -> bool {
    let plain = |part: &Component<'_>| *part != Component::CurDir;
    path.components().filter(plain).eq(Path::new(name).components().filter(plain))
}

fn read_json(mut archive: Archive<File>, name: &str) -> io::Result<Value> {
    let not_tar = |_| io::Error::other("it is not a whole tar archive");
    for entry in archive.entries_with_seek()? {
        let entry = entry.map_err(not_tar)?;
        if is_named(&entry.path()?, name) {
            return Ok(serde_json::from_reader(io::BufReader::new(io::Read::take(
                entry,
                MAX_JSON_BYTES,
            )))?);
        }
    }
    Err(io::Error::other(format!("it has no {name}")))
}

/// The names of what was copied.
fn copy_entries(
    mut from: Archive<File>,
    to: &mut Builder<impl Write>,
) -> io::Result<Vec<std::path::PathBuf>> {
    let mut copied = Vec::new();
    for entry in from.entries()? {
        let entry = entry?;
        let (path, mut header) = (entry.path()?.into_owned(), entry.header().clone());
        if REPLACED.iter().any(|name| is_named(&path, name)) {
            continue;
        }
        match entry.link_name()?.map(|target| target.into_owned()) {
            Some(target) => to.append_link(&mut header, &path, target)?,
            None => {
                header.set_size(entry.size());
                to.append_data(&mut header, &path, entry)?;
            }
        }
        copied.push(path);
    }
    Ok(copied)
}

/// With no time or owner, so that the same input gives the same image.
fn append(
    archive: &mut Builder<impl Write>,
    path: &str,
    mode: u32,
    bytes: &[u8],
) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_size(bytes.len() as u64);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_entry_type(tar::EntryType::Regular);
    archive.append_data(&mut header, path, bytes)
}
