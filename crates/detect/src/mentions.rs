//! The paths that a text names, whatever its format. Most are noise, so callers judge each.

use crate::files::tidy;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const HOMES: [&str; 4] = ["~/", "$HOME/", "${HOME}/", "${user.home}/"];
const SCHEMES: [&str; 7] = ["file://", "file:", "link:", "portal:", "path:", "-I", "-L"];
const QUOTES: [char; 4] = ['"', '\'', '<', '>'];

/// Relative paths count from `folder`.
pub fn paths(text: &str, folder: &Path, home: &Path) -> BTreeSet<PathBuf> {
    let lines = text.lines().map(str::trim).filter(|line| line.contains('/'));
    // A path with a space in it fills a line, or stands in quotes, or follows `=`.
    let pieces = lines.flat_map(|line| line.split(QUOTES)).filter(|piece| piece.contains('/'));
    let pieces = pieces.flat_map(|piece| {
        let whole = [piece, piece.split_once('=').map_or("", |(_, value)| value)];
        whole.into_iter().chain(piece.split([' ', '\t', '=', ',', ';', '(', ')', '[', ']']))
    });
    pieces.filter_map(|piece| path(piece.trim(), folder, home)).collect()
}

pub fn absolute(text: &str, home: &Path) -> Option<PathBuf> {
    let below_home = HOMES.iter().find_map(|start| text.strip_prefix(start));
    let path = below_home.map_or(text.into(), |rest| home.join(rest));
    path.is_absolute().then(|| tidy(&path))
}

fn path(piece: &str, folder: &Path, home: &Path) -> Option<PathBuf> {
    let text = SCHEMES.iter().find_map(|scheme| piece.strip_prefix(scheme)).unwrap_or(piece);
    let text = text.split(['*', '#']).next()?;
    // In `${CMAKE_SOURCE_DIR}/../lib` and `$(CURDIR)/../lib`, the variable is the folder.
    let after_variable = text.rsplit_once('}').map_or(text, |(_, rest)| rest);
    let relative = after_variable.strip_prefix('/').filter(|rest| rest.starts_with("../"));
    match relative.or(Some(text).filter(|it| it.starts_with("../") || it.starts_with("./"))) {
        Some(relative) => Some(tidy(&folder.join(relative))),
        None => absolute(text, home),
    }
}
