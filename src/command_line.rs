//! What follows `--`: one word is a shell line, and several words are an argument list.

use pinion_error::Error;
use pinion_gate::{Call, ProjectPath, shell};

/// The shell line that the words stand for.
pub fn line(words: &[String]) -> String {
    match words {
        [line] => line.clone(),
        words => shell::join(words),
    }
}

/// The call that proposes the words in the folder where the person stands.
pub fn call(words: &[String], cwd: &ProjectPath) -> Result<Call, Error> {
    let folder = std::str::from_utf8(cwd.as_bytes()).map_err(|_| {
        Error::new(format!("a call cannot name the folder {cwd}, as its name is not UTF-8"))
            .with_help("run this from the project's root")
    })?;
    // Bare, a folder named `~` would be read as the home.
    let folder = if folder.starts_with('~') { format!("./{folder}") } else { folder.into() };
    Ok(Call::shell_in(line(words), (!cwd.is_root()).then_some(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_single_word_is_read_by_the_shell() {
        assert_eq!(line(&["a; b".into()]), "a; b");
        assert_eq!(line(&["echo".into(), "a; b".into(), String::new()]), "echo 'a; b' ''");
    }
}
