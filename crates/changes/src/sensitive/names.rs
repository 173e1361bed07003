//! Paths that can make something run on the person's machine, or in CI, without being called.

use pinion_gate::ProjectPath;

const LOCKFILE: &str = "a lockfile";
const CI: &str = "CI configuration";
const TOOL: &str = "agent or editor configuration that can run code";
const SHELL: &str = "runs when a shell enters the folder";
const HOOK: &str = "a git hook";
const INSTRUCTIONS: &str = "instructions that an agent follows";
const LOADED: &str = "a tool loads it when it starts in this folder";

/// By its name alone.
pub fn is_sensitive(path: &ProjectPath) -> bool {
    by_path(path).is_some()
}

/// Names count at any depth, as a subfolder can be opened as a project of its own, and in any
/// letter case, as some file systems ignore it.
pub(crate) fn by_path(path: &ProjectPath) -> Option<&'static str> {
    let parts: Vec<String> =
        path.parts().map(|part| String::from_utf8_lossy(part).to_lowercase()).collect();
    let (name, _) = parts.split_last()?;
    let in_folder = |pair: &[String]| match pair {
        [above, part] => below(above, part),
        _ => None,
    };
    file(name)
        .or_else(|| is_instructions(path, name).then_some(INSTRUCTIONS))
        .or_else(|| parts.iter().find_map(|part| folder(part)))
        .or_else(|| parts.windows(2).find_map(in_folder))
}

/// Agents look for the name in capitals. Some take any case in the folder where they start, but
/// `docs/agents.md` is a page like any other.
fn is_instructions(path: &ProjectPath, name: &str) -> bool {
    let Some(stem) = name.strip_suffix(".md") else { return false };
    let stem = stem.trim_end_matches(".local").trim_end_matches(".override");
    let known = "agent agents claude codebuddy crush gemini iflow opencode qwen warp";
    known.split(' ').any(|known| known == stem)
        && (path.name().starts_with(stem.to_uppercase().as_bytes()) || path.parts().count() == 1)
}

fn file(name: &str) -> Option<&'static str> {
    let stem = name.strip_suffix(".yml").or(name.strip_suffix(".yaml"));
    Some(match (name, stem.unwrap_or_default().trim_start_matches('.')) {
        ("package-lock.json" | "npm-shrinkwrap.json" | "packages.lock.json" | "bun.lockb", _)
        | ("go.sum" | "go.work.sum" | "package.resolved" | "cartfile.resolved", _)
        | (".terraform.lock.hcl" | "manifest.toml" | "cabal.project.freeze", _)
        | (_, "pnpm-lock" | "conda-lock" | "shrinkwrap") => LOCKFILE,
        _ if name.ends_with(".lock") || name.ends_with(".lockfile") => LOCKFILE,
        _ if name.starts_with("pylock.") && name.ends_with(".toml") => LOCKFILE,
        // A link under this name brings workflows with it.
        (".github" | "jenkinsfile" | ".cirrus.star" | ".drone.star", _)
        | (_, "travis" | "appveyor" | "drone" | "cirrus" | "woodpecker" | "cloudbuild")
        | (_, "bitbucket-pipelines" | "azure-pipelines" | "buildspec" | "codemagic" | "bitrise")
        | (_, "readthedocs") => CI,
        (_, stem) if stem.ends_with("gitlab-ci") || name.starts_with("jenkinsfile.") => CI,
        (".mcp.json" | ".claude.json" | "opencode.json" | "opencode.jsonc", _)
        | (".devcontainer.json" | ".dir-locals.el" | ".dir-locals-2.el", _)
        | (".exrc" | ".vimrc" | ".lvimrc" | ".nvimrc" | ".nvim.lua" | ".lazy.lua", _)
        | (".gdbinit" | ".lldbinit" | ".replit" | ".ripgreprc", _)
        | ("crush.json" | ".crush.json" | ".crushrc" | "kilo.json" | "kilo.jsonc", _)
        | (".roomodes" | ".kilocodemodes" | ".neoconf.json" | ".ycm_extra_conf.py", _)
        | (".cursorignore" | ".geminiignore" | ".qwenignore" | ".aiderignore" | ".aiexclude", _)
        | (".crushignore" | ".clineignore" | ".rooignore" | ".codeiumignore", _)
        | (_, "aider.conf" | "aider.model.settings" | "gitpod") => TOOL,
        (".cursorrules" | ".windsurfrules" | ".roorules" | ".rules" | ".goosehints", _)
        | (".augment-guidelines", _) => INSTRUCTIONS,
        (".pnpmfile.cjs" | ".pnpmfile.mjs" | "pnpmfile.js" | ".pnp.cjs" | ".pnp.loader.mjs", _)
        | ("sitecustomize.py" | "usercustomize.py" | ".pdbrc" | ".pdbrc.py", _)
        | (".irbrc" | ".pryrc" | ".rprofile" | ".ghci" | ".ocamlinit" | ".iex.exs", _)
        | ("gradle-wrapper.jar" | "maven-wrapper.jar" | ".bazeliskrc" | "nuget.config", _) => {
            LOADED
        }
        _ if name.ends_with(".code-workspace") || name.ends_with(".sublime-project") => TOOL,
        (".envrc" | ".rtx.toml" | ".rvmrc" | ".autoenv" | ".autoenv.zsh", _) => SHELL,
        _ if name.trim_start_matches('.').starts_with("mise.") && name.ends_with(".toml") => SHELL,
        (".bashrc" | ".bash_profile" | ".profile" | ".zshrc" | ".zshenv" | ".zprofile", _) => {
            "runs when a shell starts"
        }
        (_, "pre-commit-config" | "overcommit") | ("prek.toml", _) => HOOK,
        _ if is_hook_settings(name) => HOOK,
        (".gitmodules" | ".gitconfig" | ".lfsconfig", _) => "tells git what to fetch or run",
        _ => return None,
    })
}

/// These tools take their settings in several languages.
fn is_hook_settings(name: &str) -> bool {
    let name = name.trim_start_matches('.');
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let stems = "huskyrc husky.config lefthook lefthook-local lintstagedrc lint-staged.config \
        simple-git-hooks";
    stems.split(' ').any(|known| known == stem) && ending != "md"
}

fn folder(name: &str) -> Option<&'static str> {
    Some(match name {
        ".circleci" | ".buildkite" | ".woodpecker" | ".gitlab" | ".gitea" | ".forgejo" | ".ci"
        | ".semaphore" | ".teamcity" | ".tekton" | ".builds" | ".azure-pipelines" => CI,
        ".claude" | ".codex" | ".gemini" | ".cursor" | ".windsurf" | ".continue" | ".roo"
        | ".kiro" | ".opencode" | ".amazonq" | ".agents" | ".vscode" | ".idea" | ".zed"
        | ".helix" | ".devcontainer" | ".amp" | ".crush" | ".pi" | ".qwen" | ".copilot"
        | ".cline" | ".clinerules" | ".kilo" | ".kilocode" | ".junie" | ".goose" | ".trae"
        | ".augment" | ".factory" | ".openhands" | ".devin" | ".rovodev" | ".vibe" | ".kimi"
        | ".codebuddy" | ".qoder" | ".iflow" | ".agent" | ".aiassistant" | ".claude-plugin"
        | ".ruler" | ".rulesync" | ".fleet" | ".theia" | ".run" => TOOL,
        ".hg" | ".jj" | ".sl" => "a repository's own folder, whose settings can run code",
        ".husky" | ".githooks" | ".git-hooks" | ".lefthook" => HOOK,
        ".direnv" | ".mise" => SHELL,
        _ => return None,
    })
}

/// The rest of these folders is harmless, or is judged by its content.
fn below(folder: &str, name: &str) -> Option<&'static str> {
    Some(match (folder, name) {
        (".github", "workflows" | "actions" | "scripts" | "dependabot.yml" | "codeowners") => CI,
        (".github", "hooks" | "copilot" | "extensions" | "mcp.json" | "lsp.json") => TOOL,
        (".github", "copilot-instructions.md" | "instructions" | "prompts" | "agents")
        | (".github", "chatmodes" | "skills") => INSTRUCTIONS,
        (".config", "mise") | ("mise", "config.toml" | "config.local.toml" | "conf.d") => SHELL,
        (".yarn", "releases" | "plugins" | "sdks")
        | (".mvn", "extensions.xml" | "jvm.config" | "maven.config" | "settings.xml")
        | (".bundle", "plugin") => LOADED,
        _ => return None,
    })
}

/// A link under such a name brings settings with it, from files that are not judged as such.
pub(super) fn is_settings_folder(name: &str) -> bool {
    [".cargo", ".config", ".bundle", ".yarn", ".mvn", "mise", "gradle"].contains(&name)
}

/// Whether a build or a test run of the person's would run this file without being told to.
pub(super) fn is_build_script(name: &str) -> bool {
    const NAMES: &str = "makefile gnumakefile makefile.am cmakelists.txt cmakepresets.json configure \
        configure.ac meson.build build.bazel module.bazel .bazelrc justfile .justfile \
        taskfile.yml taskfile.yaml build.rs build.zig setup.py hatch_build.py pdm_build.py \
        conftest.py noxfile.py tox.ini pytest.ini binding.gyp rakefile extconf.rb .rspec \
        spec_helper.rb rails_helper.rb test_helper.rb gradlew mvnw build.sbt mix.exs magefile.go \
        flake.nix shell.nix devenv.nix devbox.json dockerfile vagrantfile deno.json deno.jsonc";
    const SCRIPT_STEMS: &str = "gulpfile gruntfile preinstall postinstall setuptests .eslintrc \
        .prettierrc .mocharc .babelrc";
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_script = ["js", "cjs", "mjs", "ts", "cts", "mts", "sh"].contains(&ending);
    let configures = [".config", ".conf", ".setup"].iter().any(|end| stem.ends_with(end));
    NAMES.split(' ').any(|known| known == name)
        || ["mk", "cmake", "gemspec", "rake"].contains(&ending)
        || is_script && (configures || SCRIPT_STEMS.split(' ').any(|known| known == stem))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> ProjectPath {
        ProjectPath::new(text).unwrap()
    }

    #[test]
    fn names_count_at_any_depth_and_in_any_case() {
        for (name, why) in [
            ("web/package-lock.json", LOCKFILE),
            ("Cargo.lock", LOCKFILE),
            ("pnpm-lock.yaml", LOCKFILE),
            (".GitHub/Workflows/ci.yml", CI),
            (".gitlab-ci.yml", CI),
            ("sub/.vscode/tasks.json", TOOL),
            (".claude", TOOL),
            ("a/.envrc", SHELL),
            (".pre-commit-config.yaml", HOOK),
        ] {
            assert_eq!(by_path(&path(name)), Some(why), "{name}");
        }
        for name in ["src/lock.rs", ".github/ISSUE_TEMPLATE/bug.md", "docs/workflows/a", "travis"] {
            assert_eq!(by_path(&path(name)), None, "{name}");
        }
    }
}
