//! JSON, TOML and YAML, lowered to dictionaries, lists and values. Prose becomes its lines that are
//! not plain ASCII.

use std::collections::HashMap;
use std::ops::Range;

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;
use saphyr_parser::{Event, Parser};
use toml::de::{DeTable, DeValue};

use crate::ir::{Draft, File, Kind, MARKER};
use crate::language::Language;
use crate::secret;

const MAX_YAML_DEPTH: usize = 100;
const MAX_NODES: usize = 200_000;

pub(super) fn lower(path: &str, language: Language, source: String) -> Result<File, String> {
    if source.bytes().filter(|byte| b",:=\n".contains(byte)).count() > MAX_NODES {
        return Err(format!("more than {MAX_NODES} lines and values"));
    }
    let line = |byte: usize| source.bytes().take(byte).filter(|byte| *byte == b'\n').count() + 1;
    let body = match language {
        Language::Json => {
            jsonc_parser::parse_to_ast(&source, &Default::default(), &Default::default())
                .map(|parsed| parsed.value.iter().map(json).collect())
                .map_err(|error| error.line_display())
        }
        Language::Toml => DeTable::parse(&source)
            .map(|top| vec![table(top.get_ref(), top.span())])
            .map_err(|error| line(error.span().map_or(0, |span| span.start))),
        Language::Yaml => yaml(&source),
        _ => Ok(prose(&source)),
    };
    let body = body.map_err(|line| format!("cannot be parsed at line {line}"))?;
    let whole = 0..source.len();
    let kids = vec![node(Kind::Nil, "", 0..0, vec![]), node(Kind::Block, "", whole.clone(), body)];
    let comments = if language == Language::Prose { Vec::new() } else { comments(&source) };
    let mut file = File::new(path, language, source, node(Kind::Func, "", whole, kids));
    file.comments = comments;
    secret::mask(&mut file);
    Ok(file)
}

fn node(kind: Kind, text: &str, span: Range<usize>, kids: Vec<Draft>) -> Draft {
    Draft { kind, text: text.to_owned(), kids, span }
}

fn scalar(kind: Kind, text: &str, span: Range<usize>) -> Draft {
    node(kind, text, span, Vec::new())
}

fn pair(key: &str, start: usize, value: Draft) -> Draft {
    node(Kind::Pair, key, start..value.span.end.max(start), vec![value])
}

fn json(value: &Json) -> Draft {
    let span = value.start()..value.end();
    match value {
        Json::StringLit(text) => scalar(Kind::Str, &text.value, span),
        Json::NumberLit(number) => scalar(Kind::Num, number.value, span),
        Json::BooleanLit(flag) => scalar(Kind::Bool, &flag.value.to_string(), span),
        Json::NullKeyword(_) => scalar(Kind::Null, "", span),
        Json::Array(list) => node(Kind::List, "", span, list.elements.iter().map(json).collect()),
        Json::Object(object) => {
            let entries =
                object.properties.iter().map(|p| pair(p.name.as_str(), p.start(), json(&p.value)));
            node(Kind::Dict, "", span, entries.collect())
        }
    }
}

fn table(entries: &DeTable, span: Range<usize>) -> Draft {
    let entries =
        entries.iter().map(|(key, value)| pair(key.get_ref(), key.span().start, toml(value)));
    node(Kind::Dict, "", span, entries.collect())
}

fn toml(value: &toml::Spanned<DeValue>) -> Draft {
    match value.get_ref() {
        DeValue::String(text) => scalar(Kind::Str, text, value.span()),
        DeValue::Boolean(flag) => scalar(Kind::Bool, &flag.to_string(), value.span()),
        DeValue::Array(list) => node(Kind::List, "", value.span(), list.iter().map(toml).collect()),
        DeValue::Table(entries) => table(entries, value.span()),
        _ => scalar(Kind::Num, "", value.span()),
    }
}

/// The documents, or the line of an error. Aliases may together copy no more than the file holds.
fn yaml(source: &str) -> Result<Vec<Draft>, usize> {
    // The parser counts characters.
    let starts: Vec<_> = source.char_indices().map(|(at, _)| at).collect();
    let byte = |index| starts.get(index).copied().unwrap_or(source.len());
    let (mut open, mut documents) = (Vec::<(Draft, usize)>::new(), Vec::new());
    let (mut anchors, mut room) = (HashMap::<usize, Draft>::new(), MAX_NODES);
    for event in Parser::new_from_str(source) {
        let (event, at) = event.map_err(|error| error.marker().line())?;
        let (span, line) = (byte(at.start.index())..byte(at.end.index()), at.start.line());
        let mut copy = |draft: &Draft| {
            room = room.checked_sub(size(draft)).ok_or(line)?;
            Ok::<_, usize>(draft.clone())
        };
        let (finished, anchor) = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                let kind =
                    if matches!(event, Event::MappingStart(..)) { Kind::Dict } else { Kind::List };
                open.push((scalar(kind, "", span), anchor));
                if open.len() > MAX_YAML_DEPTH { return Err(line) } else { continue }
            }
            Event::SequenceEnd | Event::MappingEnd => {
                open.pop().map(|(draft, anchor)| (close(draft), anchor)).ok_or(line)?
            }
            Event::Scalar(text, _, anchor, _) => {
                let kind = if matches!(&*text, "true" | "false") { Kind::Bool } else { Kind::Str };
                (scalar(kind, &text, span), anchor)
            }
            Event::Alias(anchor) => (copy(anchors.get(&anchor).ok_or(line)?)?, 0),
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, copy(&finished)?);
        }
        open.last_mut().map_or(&mut documents, |(holder, _)| &mut holder.kids).push(finished);
    }
    Ok(documents)
}

fn size(draft: &Draft) -> usize {
    1 + draft.text.len() / 64 + draft.kids.iter().map(size).sum::<usize>()
}

/// Ends a list or a mapping, whose keys and values came in turn.
fn close(mut draft: Draft) -> Draft {
    draft.span.end = draft.kids.iter().map(|kid| kid.span.end).fold(draft.span.end, usize::max);
    if draft.kind == Kind::Dict {
        let mut items = std::mem::take(&mut draft.kids).into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            draft.kids.push(pair(&key.text, key.span.start, value));
        }
    }
    draft
}

fn lines(source: &str) -> impl Iterator<Item = (usize, &str)> {
    source.split('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len() + 1), line)))
}

fn prose(source: &str) -> Vec<Draft> {
    let odd = lines(source).filter_map(|(at, line)| {
        Some((at + line.find(|c: char| !c.is_ascii())?, at + line.len(), line))
    });
    odd.map(|(start, end, line)| scalar(Kind::Str, line, start..end)).collect()
}

/// The comments that are for Pinion.
fn comments(source: &str) -> Vec<Range<usize>> {
    let openings = [format!("# {MARKER}"), format!("// {MARKER}")];
    let found = lines(source).filter_map(|(at, line)| {
        Some(at + openings.iter().find_map(|opening| line.find(opening))?..at + line.len())
    });
    found.collect()
}
