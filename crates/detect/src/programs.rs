//! What a program loads: its interpreter, the program that it wraps, and its libraries.

use crate::files::{children, is_code, name};
use crate::mentions;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use elf::{ElfStream, endian::AnyEndian};
use rustix::fs::{CWD, OFlags};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// A wrapper is short.
const SCRIPT_BYTES: u64 = 4096;
/// A file's own tables say how much of it is read.
const MAX_ELF_BYTES: i64 = 1 << 30;

/// Files and folders that exist.
pub fn loads(program: &Path, home: &Path) -> Vec<PathBuf> {
    let Ok((mut file, stat)) = pinion_fs::open_file(CWD, program, OFlags::RDONLY) else {
        return Vec::new();
    };
    let mut start = Vec::new();
    let _ = (&mut file).take(SCRIPT_BYTES).read_to_end(&mut start);
    match &start[..] {
        [b'#', b'!', script @ ..] => started_by(&String::from_utf8_lossy(script), program, home),
        [0x7f, b'E', b'L', b'F', ..] if stat.st_size < MAX_ELF_BYTES => {
            libraries(file, program).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

fn started_by(script: &str, program: &Path, home: &Path) -> Vec<PathBuf> {
    let hands_over = |line: &&str| {
        !line.starts_with('#') && ["exec", "$@", "PYTHON="].iter().any(|it| line.contains(it))
    };
    let mut lines = script.lines();
    let lines = lines.next().into_iter().chain(lines.filter(hands_over));
    let folder = program.parent().unwrap_or(program);
    let is_program = |path: &PathBuf| {
        path.is_file()
            && (is_code(path) || rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok())
    };
    lines.flat_map(|line| mentions::paths(line, folder, home)).filter(is_program).collect()
}

/// The folders of the run path that hold libraries, and the libraries found there.
fn libraries(file: File, program: &Path) -> Option<Vec<PathBuf>> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let entries = elf.dynamic().ok()??.into_iter().take(1024);
    let entries: Vec<_> = entries.map(|entry| (entry.d_tag, entry.d_val() as usize)).collect();
    let section = *elf.section_header_by_name(".dynstr").ok()??;
    let strings = elf.section_data_as_strtab(&section).ok()?;
    let values = |tags: &[i64]| -> Vec<&str> {
        let wanted = entries.iter().filter(|(tag, _)| tags.contains(tag));
        wanted.filter_map(|(_, at)| strings.get(*at).ok()).collect()
    };
    let real = program.canonicalize().ok()?;
    let origin = real.parent()?.to_str()?;
    let folders = values(&[DT_RUNPATH, DT_RPATH]).into_iter().flat_map(|list| list.split(':'));
    let folders =
        folders.take(64).map(|it| it.replace("${ORIGIN}", origin).replace("$ORIGIN", origin));
    let mut found: Vec<_> = folders.map(|folder| crate::files::tidy(folder.as_ref())).collect();
    found.retain(|folder| {
        folder.is_absolute() && children(folder).any(|entry| name(&entry.path()).contains(".so"))
    });
    // A library that is named by its full path needs no folder.
    let folders = [&found[..], &["/".into()]].concat();
    for library in values(&[DT_NEEDED]) {
        found.extend(folders.iter().map(|folder| folder.join(library)).find(|it| it.is_file()));
    }
    Some(found)
}
