//! A server that is downloaded anew runs whatever was published last.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::one_of;

pub(crate) const RULE: Rule = Rule {
    id: "mcp-unpinned",
    severity: Severity::Medium,
    summary: "An MCP server is started from a package or an image with no exact version",
    fix: "name an exact version, a commit or a digest",
    test: "a newer release of the server is not started until the settings name it",
    check,
};

/// Options whose value is the next word, and is not what runs.
const VALUED: &str = "-e --env -v --volume --mount --name --network --env-file -w --workdir -u --user --entrypoint --platform \
    --pull --add-host -l --label --python --with --index --index-url --registry --directory --prefix";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let loose = facts.servers().filter_map(unpinned);
    loose
        .map(|package| {
            Hit::new(package, "this starts whichever release of the server is newest", vec![])
        })
        .collect()
}

fn unpinned(server: Node<'_>) -> Option<Node<'_>> {
    let strings = server.at("command").find(Kind::Str).chain(server.at("args").find(Kind::Str));
    let words: Vec<_> =
        strings.flat_map(|at| at.text().split_whitespace().map(move |word| (word, at))).collect();
    let program =
        |word: &'_ str| word.rsplit('/').next().unwrap_or("").trim_end_matches(".cmd").to_owned();
    let start = words
        .iter()
        .position(|(word, _)| one_of(&program(word), "npx bunx pnpx dlx uvx pipx docker podman"))?;
    let ((runner, _), rest) = words.get(start..)?.split_first()?;
    let image = one_of(&program(runner), "docker podman");
    let mut rest = rest.iter().copied();
    if (image || program(runner) == "pipx") && rest.next()?.0 != "run" {
        return None;
    }
    let (package, at) = loop {
        match rest.next()? {
            ("--no-install" | "--no" | "--offline", _) => return None,
            (option, _) if one_of(option, VALUED) || image && option == "-p" => drop(rest.next()),
            (option, at) if option.starts_with("--package=") || option.starts_with("--from=") => {
                break (option.split_once('=')?.1, at);
            }
            (option, _) if option.starts_with('-') => {}
            package => break package,
        }
    };
    // These start a file of the project, or a package that it has installed and locked.
    let local = package.starts_with(['.', '/', '$', '~']) || one_of(package, "tsx ts-node");
    let version = package.get(1..)?.rsplit_once(if image {
        ":"
    } else if package.contains("==") {
        "=="
    } else {
        "@"
    });
    let exact = version.is_some_and(|(_, version)| {
        let numbered = version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
        let commit = version.len() >= 7 && version.chars().all(|c| c.is_ascii_hexdigit());
        commit || numbered && version.contains('.') && !version.ends_with(['x', '*'])
    });
    (!local && !exact).then_some(at)
}
