//! Git attributes that hide a file's content from review, or pass it through a program.

use super::Effect;
use std::collections::BTreeSet;

pub(super) const FILE: &str = ".gitattributes";

/// Nobody reads a diff of these, so calling them binary hides nothing.
const BINARY_ENDINGS: &str = "png jpg jpeg gif ico icns webp avif bmp tif tiff psd pdf eot otf ttf \
    woff woff2 mp3 mp4 mov avi ogg wav flac webm zip gz tgz bz2 xz zst 7z tar jar bin dat db \
    sqlite parquet npy npz h5 onnx safetensors doc docx xls xlsx ppt pptx";
/// These only choose the heading of a hunk.
const BUILT_IN_DIFFS: &str = "ada bash bibtex cpp csharp css dts elixir fortran fountain golang \
    html ini java kotlin markdown matlab objc pascal perl php python r ruby rust scheme tex";

pub(super) fn judge(old: &str, new: &str) -> Option<Effect> {
    let (old, new) = (pairs(old), pairs(new));
    if new.difference(&old).any(|&(pattern, attribute)| hides_or_filters(pattern, attribute)) {
        return Some(Effect::Held("a git attribute that hides or filters content"));
    }
    // The filter may be the one that encrypts these files.
    let mut removed = old.difference(&new);
    removed
        .any(|(_, attribute)| attribute.starts_with("filter=") && *attribute != "filter=lfs")
        .then_some(Effect::Held("takes a git filter off some files"))
}

/// Each pattern with each of its attributes.
fn pairs(text: &str) -> BTreeSet<(&str, &str)> {
    let lines = text.lines().map(|line| line.trim_start_matches([' ', '\t']));
    let of_line = |line| {
        let mut words = str::split_ascii_whitespace(line);
        let pattern = words.next().unwrap_or_default();
        words.map(move |attribute| (pattern, attribute))
    };
    lines.filter(|line| !line.starts_with('#')).flat_map(of_line).collect()
}

fn hides_or_filters(pattern: &str, attribute: &str) -> bool {
    let among = |list: &str, word: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    let is_binary = !pattern.starts_with(['[', '"'])
        && pattern.rsplit_once('.').is_some_and(|(_, ending)| among(BINARY_ENDINGS, ending));
    match attribute.split_once('=').unwrap_or((attribute, "")) {
        ("binary" | "-diff", _) | ("filter" | "diff" | "merge", "lfs") => !is_binary,
        ("diff", driver) => !driver.is_empty() && !among(BUILT_IN_DIFFS, driver),
        ("merge", driver) => !["", "text", "binary", "union"].contains(&driver),
        ("linguist-generated" | "gitlab-generated", value) => value != "false",
        ("filter" | "-filter" | "!filter" | "working-tree-encoding" | "ident", _) => true,
        // A macro may stand for any of these.
        (name, _) => {
            let name = name.trim_start_matches(['-', '!']);
            let plain = "text eol crlf diff merge binary ident whitespace encoding delta lockable \
                export-ignore export-subst conflict-marker-size";
            !among(plain, name) && !name.starts_with("linguist-") && !name.starts_with("gitlab-")
        }
    }
}
