//! Starting a plain command without the shell, whose own start costs as much as the whole gate.

use crate::cells;
use pinion_gate::shell;
use pinion_sandbox::Program;

/// The shell runs these itself. `true` and `false` are missing, as their programs do the same.
const BUILTINS: &str = ". : [ alias bg bind break builtin caller cd command compgen complete \
    compopt continue declare dirs disown echo enable eval exec exit export fc fg getopts hash help \
    history jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return \
    set shift shopt source suspend test times trap type typeset ulimit umask unalias unset wait";

/// What `through_shell` would start, if its line is only literal words. Where that cannot be
/// started, the shell still gets the line, and reports it in its own way.
pub fn without_shell(through_shell: &Program) -> Option<Program> {
    let line = match &through_shell.args[..] {
        [program, c, end, line] if c == "-c" && end == "--" && program == cells::shell() => line,
        _ => return None,
    };
    let [step] = &shell::parse(line.to_str()?)?[..] else { return None };
    let name = step.words.first()?;
    let plain = step.assignments == 0 && step.redirects.is_empty() && step.filter.is_none();
    let steers_the_shell = |name: &std::ffi::OsString| {
        name.as_encoded_bytes().starts_with(b"BASH") || name == "SHELLOPTS"
    };
    if !plain
        || name.starts_with('%')
        || BUILTINS.split(' ').any(|builtin| builtin == name)
        || through_shell.env.iter().any(|(name, _)| steers_the_shell(name))
    {
        return None;
    }
    let mut program =
        Program { args: step.words.iter().map(Into::into).collect(), ..through_shell.clone() };
    program.env.retain(|(name, _)| name != "PWD");
    program.env.push(("PWD".into(), program.cwd.clone()));
    Some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(line: &str) -> Option<Vec<std::ffi::OsString>> {
        let args = [cells::shell(), "-c", "--", line].map(Into::into).into();
        without_shell(&Program { args, ..Program::default() }).map(|program| program.args)
    }

    #[test]
    fn only_literal_words_that_name_a_program_skip_the_shell() {
        assert_eq!(args("pytest -k 'a b'").unwrap(), ["pytest", "-k", "a b"]);
        for line in ["ls *", "a; b", "X=1 a", "a 2>&1", "a | tail", "time a", "echo $x", "cd src"] {
            assert_eq!(args(line), None, "{line}");
        }
    }

    #[test]
    fn every_builtin_of_this_bash_is_known() {
        let listed =
            std::process::Command::new("bash").args(["-c", "compgen -b"]).output().unwrap();
        let listed = String::from_utf8(listed.stdout).unwrap();
        let direct = listed.lines().filter(|name| args(name).is_some());
        assert_eq!(direct.collect::<Vec<_>>(), ["false", "true"]);
    }
}
