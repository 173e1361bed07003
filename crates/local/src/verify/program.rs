//! A verifier's words, and where its code comes from. The cell is what keeps the project's code
//! out; these checks give the reason in place of a puzzling "not found".

use super::ending::{Ending, TREE};
use pinion_fs::passes_through;
use std::path::{Path, PathBuf};

pub const HELP: &str = "a verifier finds programs on the system's PATH and in files.outside: \
                        install it, or list its folder there";
const MOVE_IT: &str = "the project could rewrite its own judge: keep the verifier in a folder \
                       outside, list that in files.outside, and name it by its full path";
const INTERPRETERS: [&str; 9] =
    ["python", "node", "ruby", "perl", "php", "sh", "bash", "dash", "zsh"];

/// There is no shell, so `~` at the start of a word is replaced here, and `$PINION_TREE` there or
/// after a flag's name.
pub fn expand(words: &[String], home: &Path) -> Vec<String> {
    let home = home.to_string_lossy();
    let expand = |word: &String| {
        let (first, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
        let variable = first.trim_start_matches(|c: char| c.is_alphanumeric() || "-_=".contains(c));
        match variable {
            "~" if first == "~" && !rest.is_empty() => format!("{home}{rest}"),
            "$PINION_TREE" | "${PINION_TREE}" => first.replace(variable, TREE) + rest,
            _ => word.clone(),
        }
    };
    words.iter().map(expand).collect()
}

/// The kernel takes the CR for part of the interpreter's name, and says only "no such file".
pub fn saved_with_crlf(args: &[String]) -> Option<Ending> {
    let program = args.first().filter(|word| word.starts_with('/'))?;
    let text = super::small_file(Path::new(program))?;
    let first = text.split(|&byte| byte == b'\n').next()?;
    let cause = format!("is {program}, whose `#!` line ends in a carriage return");
    (first.starts_with(b"#!") && first.ends_with(b"\r"))
        .then(|| Ending::unable(cause, "save it with LF line ends"))
}

pub fn from_project(args: &[String], root: &Path) -> Option<Ending> {
    let program = args.first().map(String::as_str).filter(|word| word.contains('/'));
    program.into_iter().chain(script(args)).find_map(|word| {
        let path = Path::new(word);
        let inside = if path.is_absolute() {
            path.starts_with(TREE) || passes_through(path, root)
        } else {
            root.join(path).is_file()
        };
        inside.then(|| Ending::unable(format!("is {word}, which lies inside the project"), MOVE_IT))
    })
}

/// An interpreter that cannot open its script exits just as a script that says no.
pub fn missing_script(args: &[String], shown: &[PathBuf]) -> Option<Ending> {
    let path = Path::new(script(args)?);
    let seen = |path: &Path| shown.iter().any(|folder| path.starts_with(folder));
    let found = seen(path) && path.canonicalize().is_ok_and(|real| seen(&real));
    let help = "name the script by its full path, and list its folder in files.outside";
    (!found).then(|| Ending::unable(format!("cannot see {}", path.display()), help))
}

/// The file that an interpreter is to run, where that is plain from the words.
fn script(args: &[String]) -> Option<&str> {
    let (program, rest) = args.split_first()?;
    let name =
        program.rsplit('/').next()?.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    let plain_flags: &[&str] = match name {
        "python" => &["-I", "-E", "-s", "-S", "-P", "-B", "-u"],
        "sh" | "bash" | "dash" | "zsh" => &["-e", "-u", "-eu", "-x"],
        _ => &[],
    };
    let word = rest.iter().find(|word| !plain_flags.contains(&word.as_str()))?;
    (INTERPRETERS.contains(&name) && !word.starts_with(['-', '+'])).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn only_a_whole_first_part_is_expanded() {
        assert_eq!(
            expand(
                &words("~/a ~ ~b/c $PINION_TREE ${PINION_TREE}/d $PINION_TREES"),
                Path::new("/h")
            ),
            words("/h/a ~ ~b/c /run/pinion/tree /run/pinion/tree/d $PINION_TREES")
        );
    }

    #[test]
    fn the_tree_may_be_a_flags_value_but_inline_code_stays() {
        let given = words("--root=$PINION_TREE/a -C${PINION_TREE} \"$PINION_TREE\"");
        let wanted = words("--root=/run/pinion/tree/a -C/run/pinion/tree \"$PINION_TREE\"");
        assert_eq!(expand(&given, Path::new("/h")), wanted);
    }

    #[test]
    fn data_and_inline_code_are_not_scripts() {
        assert_eq!(script(&words("/usr/bin/python3.11 -I a.py b")), Some("a.py"));
        for line in ["python3 -m a", "node -e a", "bash -e -c a", "grep a b", "python3"] {
            assert_eq!(script(&words(line)), None, "{line}");
        }
    }
}
