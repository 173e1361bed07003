//! From source text to the shared representation.

mod data;
mod mend;
mod python;
mod script;
mod settings;
mod shell;

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tree_sitter::{Node as Syntax, ParseOptions, ParseState, Parser, Tree};

use crate::ir::{Draft, File, Kind};
use crate::language::Language;

/// Lowering, and every later walk, recurses no deeper than a small multiple of this.
const MAX_DEPTH: u32 = 1000;
/// A backstop for input that sends a grammar's error recovery quadratic.
const PARSE_TIME: Duration = Duration::from_secs(20);

/// The parser reports after every hundred steps, and each step adds to its tree, so this bounds memory.
const MAX_REPORTS: usize = 32_000;
const LARGE_BYTES: usize = 256 << 10;

pub(crate) fn lower(path: &str, language: Language, source: String) -> Result<File, String> {
    if is_far_too_deep(&source) {
        return Err(format!("nested more than {MAX_DEPTH} levels deep"));
    }
    if language.is_settings() {
        return settings::lower(path, language, source);
    }
    let mut text = Cow::Borrowed(source.as_bytes());
    static LARGE: Mutex<()> = Mutex::new(());
    let _one_at_a_time = (source.len() > LARGE_BYTES).then(|| {
        data::blank_long_literals(language, text.to_mut());
        LARGE.lock()
    });
    let mut tree = parse(language, &text)?;
    if tree.root_node().has_error() {
        // Flow annotations and the like read as TypeScript.
        let grammar = if language == Language::JavaScript { Language::Tsx } else { language };
        let mended = mend::mend(language, &source, text.to_vec());
        if grammar != language || mended != *text {
            tree = Some(parse(grammar, &mended)?)
                .filter(|t| !t.root_node().has_error())
                .unwrap_or(tree);
        }
    }
    let (comments, error_line) = survey(&tree, &source)?;
    let (text, root) = (Text(&source), tree.root_node());
    let body = match language {
        Language::Python => python::lower(text, root),
        Language::Shell => shell::lower(text, root),
        _ => script::lower(text, root),
    };
    let module = draft(Kind::Func, "", root, vec![nil(), body]);
    drop(tree);
    let mut file = File::new(path, language, source, module);
    (file.comments, file.error_line) = (comments, error_line);
    Ok(file)
}

/// Spares the parser the worst input. The margin allows for unmatched brackets in strings.
fn is_far_too_deep(source: &str) -> bool {
    let mut depth = 0u32;
    source.bytes().any(|byte| {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > 10 * MAX_DEPTH
    })
}

fn parse(language: Language, source: &[u8]) -> Result<Tree, String> {
    let grammar = match language {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        _ => tree_sitter_bash::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).map_err(|error| error.to_string())?;
    let (started, mut reports) = (Instant::now(), 0);
    let mut in_time = |_: &ParseState| {
        reports += 1;
        if reports <= MAX_REPORTS && started.elapsed() < PARSE_TIME {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    let mut read = |at: usize, _| source.get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(options));
    tree.ok_or_else(|| match reports > MAX_REPORTS {
        true => "too dense to parse within the memory limit".to_owned(),
        false => format!("parsing took more than {} seconds", PARSE_TIME.as_secs()),
    })
}

/// One pass without recursion: checks the depth, and finds comments and the first error.
fn survey(tree: &Tree, source: &str) -> Result<(Vec<Range<usize>>, Option<usize>), String> {
    let (mut comments, mut error_line) = (Vec::new(), None);
    let wanted = tree.root_node().has_error() || source.contains(crate::ir::MARKER);
    let (mut cursor, mut depth) = (tree.walk(), 0);
    loop {
        let node = cursor.node();
        if depth > MAX_DEPTH {
            let line = node.start_position().row + 1;
            return Err(format!("nested more than {MAX_DEPTH} levels deep at line {line}"));
        }
        if node.is_error() || node.is_missing() {
            error_line.get_or_insert(node.start_position().row + 1);
        } else if wanted && node.kind() == "comment" {
            comments.push(node.byte_range());
        }
        let may_be_deep = node.descendant_count() > (MAX_DEPTH - depth) as usize;
        if (wanted || may_be_deep) && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Ok((comments, error_line.or(tree.root_node().has_error().then_some(1))));
            }
            depth -= 1;
        }
    }
}

#[derive(Clone, Copy)]
struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    fn of(self, node: Syntax) -> &'a str {
        self.0.get(node.byte_range()).unwrap_or_default()
    }

    fn field(self, node: Syntax, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.of(child))
    }
}

fn draft(kind: Kind, text: &str, at: Syntax, kids: Vec<Draft>) -> Draft {
    Draft { kind, text: text.to_owned(), kids, span: at.byte_range() }
}

fn leaf(kind: Kind, text: &str, at: Syntax) -> Draft {
    draft(kind, text, at, Vec::new())
}

fn group(kind: Kind, at: Syntax, kids: Vec<Draft>) -> Draft {
    draft(kind, "", at, kids)
}

fn import(at: Syntax, local: &str, full: &str, module: &str, member: &str) -> Draft {
    let parts = vec![
        leaf(Kind::Str, full, at),
        leaf(Kind::Other, module, at),
        leaf(Kind::Other, member, at),
    ];
    draft(Kind::Import, local, at, parts)
}

fn nil() -> Draft {
    Draft { kind: Kind::Nil, text: String::new(), kids: Vec::new(), span: 0..0 }
}

/// Named children, without comments.
fn children(node: Syntax) -> Vec<Syntax> {
    let mut cursor = node.walk();
    node.named_children(&mut cursor).filter(|kid| !kid.is_extra() || kid.is_error()).collect()
}

fn fields<'t>(node: Syntax<'t>, name: &str) -> Vec<Syntax<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// A string if every part is one, else a template.
fn joined(at: Syntax, parts: Vec<Draft>) -> Draft {
    let mut merged: Vec<Draft> = Vec::new();
    let flat =
        parts.into_iter().flat_map(|p| if p.kind == Kind::Template { p.kids } else { vec![p] });
    for part in flat {
        match merged.last_mut() {
            Some(last) if last.kind == Kind::Str && part.kind == Kind::Str => {
                last.text.push_str(&part.text);
            }
            _ => merged.push(part),
        }
    }
    match merged.as_slice() {
        [] => leaf(Kind::Str, "", at),
        [only] if only.kind == Kind::Str => leaf(Kind::Str, &only.text, at),
        _ => group(Kind::Template, at, merged),
    }
}

/// Turns `(condition, body)` arms into nested `If`s. Halving keeps a long chain shallow.
fn chain(at: Syntax, mut arms: Vec<(Draft, Draft)>, otherwise: Draft) -> Draft {
    if arms.len() > 64 {
        let later = arms.split_off(arms.len() / 2);
        return group(Kind::Block, at, vec![chain(at, arms, nil()), chain(at, later, otherwise)]);
    }
    arms.into_iter().rev().fold(otherwise, |rest, (condition, body)| Draft {
        kind: Kind::If,
        text: String::new(),
        span: condition.span.start..at.end_byte(),
        kids: vec![condition, body, rest],
    })
}
