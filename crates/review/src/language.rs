//! Which files are reviewed, and as what.

use crate::words::one_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Shell,
    /// An agent's settings.
    Json,
    Toml,
    /// A workflow, or an agent's settings.
    Yaml,
    /// Instructions that an agent reads.
    Prose,
}

/// The folders in which agents keep their settings, skills and rules.
const AGENT_FOLDERS: &str = ".claude .claude-plugin .codex .gemini .cursor .windsurf .opencode .agents .roo .kiro .qwen .amazonq .continue .clinerules";

impl Language {
    pub(crate) fn of_path(path: &str) -> Option<Self> {
        match extension(path).unwrap_or("").to_ascii_lowercase().as_str() {
            "py" | "pyw" => Some(Self::Python),
            "js" | "mjs" | "cjs" | "jsx" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "sh" | "bash" => Some(Self::Shell),
            extension => Self::of_settings(path, extension),
        }
    }

    fn of_settings(path: &str, extension: &str) -> Option<Self> {
        let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
        let within = |list| folders.split('/').any(|folder| one_of(folder, list));
        let directly = |list| one_of(folders.rsplit('/').next().unwrap_or(""), list);
        let stem = file.trim_start_matches('.').split('.').next().unwrap_or("");
        let (language, known) = match extension {
            "json" | "jsonc" => (
                Self::Json,
                one_of(
                    stem,
                    "mcp mcp_config mcp_settings cline_mcp_settings claude_desktop_config opencode gemini-extension",
                ) || within(AGENT_FOLDERS) && one_of(stem, "settings hooks cli plugin")
                    || directly(".vscode") && stem == "settings"
                    || directly("hooks") && (stem == "hooks" || within(".github")),
            ),
            "toml" => (Self::Toml, directly(".codex")),
            "yml" | "yaml" => (
                Self::Yaml,
                folders.ends_with(".github/workflows") || file.starts_with(".aider.conf"),
            ),
            "md" | "mdc" => (
                Self::Prose,
                one_of(stem, "AGENTS AGENT CLAUDE GEMINI QWEN SKILL copilot-instructions")
                    || [".mdc", ".instructions.md", ".prompt.md", ".agent.md"]
                        .iter()
                        .any(|end| file.ends_with(end))
                    || within(AGENT_FOLDERS)
                    || within("skills"),
            ),
            _ => (Self::Prose, one_of(file, ".cursorrules .windsurfrules .clinerules .goosehints")),
        };
        (known && !file.split('.').skip(1).any(|part| one_of(part, "example sample template")))
            .then_some(language)
    }

    pub(crate) fn is_settings(self) -> bool {
        matches!(self, Self::Json | Self::Toml | Self::Yaml | Self::Prose)
    }

    pub(crate) fn of_shebang(content: &[u8]) -> Option<Self> {
        let content = content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content);
        let line = content.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
        String::from_utf8_lossy(line).split(['/', ' ', '\t', '\r']).find_map(|word| match word {
            _ if word.starts_with("python") || word == "uv" => Some(Self::Python),
            _ if one_of(word, "node nodejs") => Some(Self::JavaScript),
            _ if one_of(word, "deno bun tsx ts-node") => Some(Self::TypeScript),
            _ if one_of(word, "sh bash dash ksh") => Some(Self::Shell),
            _ => None,
        })
    }

    pub(crate) fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}

fn extension(path: &str) -> Option<&str> {
    let (stem, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    (!stem.is_empty()).then_some(extension)
}

/// Whether a file of this name may hold source: a known extension, or none and perhaps a `#!`.
pub(crate) fn may_be_source(path: &str) -> bool {
    extension(path).is_none() || Language::of_path(path).is_some()
}
