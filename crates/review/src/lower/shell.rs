//! A shell's syntax tree, lowered: a command is a call, a redirection a keyword argument, and
//! `a && b` or `a || b` an `If` whose text is the operator.

use super::{Syntax, Text, chain, children, draft, fields, group, import, joined, leaf, nil};
use crate::ir::{Draft, Kind};

pub(super) fn lower(text: Text, node: Syntax) -> Draft {
    let field = |name| part(text, node, name);
    let kids = || all(text, children(node));
    let make = |kind, kids| group(kind, node, kids);
    let written = text.of(node);
    match node.kind() {
        "compound_statement" if written.starts_with("((") => single(node, kids()),
        "program" | "compound_statement" | "do_group" | "subshell" | "else_clause" => {
            make(Kind::Block, kids())
        }
        "command" => command(text, node),
        "word" | "string_content" | "heredoc_content" | "extglob_pattern" | "regex" => {
            leaf(Kind::Str, written, node)
        }
        "raw_string" | "ansi_c_string" => {
            leaf(Kind::Str, written.trim_start_matches('$').trim_matches('\''), node)
        }
        "number" => leaf(Kind::Num, written, node),
        "variable_name" | "special_variable_name" => leaf(Kind::Name, written, node),
        "string" | "heredoc_body" => interpolated(text, node),
        "concatenation" => joined(node, kids()),
        "simple_expansion"
        | "command_name"
        | "arithmetic_expansion"
        | "parenthesized_expression"
        | "test_command"
        | "declaration_command"
        | "variable_assignments" => single(node, kids()),
        "expansion" => {
            let mut kids = kids();
            if matches!(text.field(node, "operator"), ":-" | "-" | ":=" | "=") && !kids.is_empty() {
                let variable = kids.remove(0);
                return draft(Kind::Binary, "or", node, vec![variable, single(node, kids)]);
            }
            if kids.len() == 1 {
                kids.remove(0)
            } else {
                draft(Kind::Other, "expansion", node, kids)
            }
        }
        "subscript" => field("name"),
        "array" => make(Kind::List, kids()),
        "command_substitution" | "process_substitution" => make(Kind::Capture, kids()),
        "pipeline" => make(Kind::Pipe, kids()),
        "negated_command" => make(Kind::Not, kids()),
        "variable_assignment" => {
            let value = node.child_by_field_name("value");
            let value = value.map_or_else(|| leaf(Kind::Str, "", node), |value| lower(text, value));
            let operator =
                if node.child(1).is_some_and(|op| op.kind() == "+=") { "+=" } else { "=" };
            draft(Kind::Assign, operator, node, vec![field("name"), value])
        }
        "list" => {
            let mut sides = kids().into_iter();
            let (left, right) =
                (sides.next().unwrap_or_else(nil), sides.next().unwrap_or_else(nil));
            either(node, node.child(1).map_or("", |op| op.kind()), left, right)
        }
        "binary_expression" => binary(text, node),
        "postfix_expression" => step(text.field(node, "operator"), node, single(node, kids())),
        "unary_expression" => {
            let operand = children(node).pop().map_or_else(nil, |operand| lower(text, operand));
            match text.field(node, "operator") {
                "!" | "-z" => make(Kind::Not, vec![operand]),
                "-n" => operand,
                operator @ ("++" | "--") => step(operator, node, operand),
                operator => draft(Kind::Other, operator, node, vec![operand]),
            }
        }
        "redirected_statement" => redirected(text, node),
        "if_statement" => conditional(text, node),
        "case_statement" => {
            let items = children(node).into_iter().filter(|kid| kid.kind() == "case_item");
            let arm = |item: Syntax| {
                let patterns = fields(item, "value");
                let body = all(text, children(item).into_iter().skip(patterns.len()).collect());
                // Only a plain subject is repeated, so that nested cases cannot multiply.
                let plain =
                    node.child_by_field_name("value").is_some_and(|v| v.descendant_count() < 12);
                let mut sides = vec![if plain { field("value") } else { nil() }];
                sides.extend(patterns.iter().map(|p| leaf(Kind::Str, text.of(*p), *p)));
                (draft(Kind::Binary, "==", item, sides), group(Kind::Block, item, body))
            };
            make(Kind::Block, vec![field("value"), chain(node, items.map(arm).collect(), nil())])
        }
        "while_statement" => {
            let tests = fields(node, "condition").into_iter().filter(Syntax::is_named).collect();
            let mut condition = single(node, all(text, tests));
            if written.starts_with("until") {
                condition = make(Kind::Not, vec![condition]);
            }
            make(Kind::While, vec![condition, field("body")])
        }
        "c_style_for_statement" => {
            let repeat =
                make(Kind::While, vec![field("condition"), field("body"), field("update")]);
            make(Kind::Block, vec![field("initializer"), repeat])
        }
        "for_statement" => {
            let sequence = single(node, all(text, fields(node, "value")));
            make(Kind::Each, vec![field("variable"), sequence, field("body")])
        }
        "function_definition" => {
            let parameters = ["1", "2", "3", "4"].map(|name| leaf(Kind::Param, name, node));
            let kids = vec![make(Kind::List, parameters.into()), field("body")];
            draft(Kind::Func, text.field(node, "name"), node, kids)
        }
        other => draft(Kind::Other, other, node, kids()),
    }
}

fn part(text: Text, node: Syntax, name: &str) -> Draft {
    node.child_by_field_name(name).map_or_else(nil, |child| lower(text, child))
}

fn all(text: Text, nodes: Vec<Syntax>) -> Vec<Draft> {
    nodes.into_iter().map(|node| lower(text, node)).collect()
}

fn single(at: Syntax, mut kids: Vec<Draft>) -> Draft {
    if kids.len() == 1 { kids.remove(0) } else { group(Kind::List, at, kids) }
}

/// A quoted string or here-document: the text between its expansions is kept as written.
fn interpolated(text: Text, node: Syntax) -> Draft {
    let quote = usize::from(node.kind() == "string");
    let (mut at, mut parts) = (node.start_byte() + quote, Vec::new());
    let literal = |from: usize, to: usize| {
        text.0.get(from..to).filter(|t| !t.is_empty()).map(|t| leaf(Kind::Str, t, node))
    };
    for piece in children(node).into_iter().filter(|piece| !piece.kind().ends_with("_content")) {
        parts.extend(literal(at, piece.start_byte()));
        parts.push(lower(text, piece));
        at = piece.end_byte();
    }
    parts.extend(literal(at, node.end_byte().saturating_sub(quote)));
    if parts.len() == 1 { parts.remove(0) } else { joined(node, parts) }
}

fn either(at: Syntax, operator: &str, left: Draft, right: Draft) -> Draft {
    let condition = if operator == "||" { group(Kind::Not, at, vec![left]) } else { left };
    draft(Kind::If, operator, at, vec![condition, group(Kind::Block, at, vec![right])])
}

fn step(operator: &str, at: Syntax, target: Draft) -> Draft {
    let operator = if operator == "++" { "+=" } else { "-=" };
    draft(Kind::Assign, operator, at, vec![variable(target), leaf(Kind::Num, "1", at)])
}

/// In arithmetic, a bare word names a variable.
fn variable(mut operand: Draft) -> Draft {
    if operand.kind == Kind::Str && operand.text.starts_with(char::is_alphabetic) {
        operand.kind = Kind::Name;
    }
    operand
}

fn binary(text: Text, node: Syntax) -> Draft {
    let (left, right) = (part(text, node, "left"), single(node, all(text, fields(node, "right"))));
    let operator = match text.field(node, "operator") {
        "-lt" => "<",
        "-le" => "<=",
        "-gt" => ">",
        "-ge" => ">=",
        "-eq" | "=" => "==",
        "-ne" => "!=",
        "&&" | "-a" => "and",
        "||" | "-o" => "or",
        step @ ("+=" | "-=") => {
            return draft(Kind::Assign, step, node, vec![variable(left), right]);
        }
        other => other,
    };
    let numeric = operator.starts_with(['<', '>', '+', '-']);
    let sides = if numeric { vec![variable(left), variable(right)] } else { vec![left, right] };
    draft(Kind::Binary, operator, node, sides)
}

fn command(text: Text, node: Syntax) -> Draft {
    let mut name = part(text, node, "name");
    let arguments = all(text, fields(node, "argument"));
    if name.kind == Kind::Str {
        match name.text.as_str() {
            "true" | ":" if arguments.is_empty() => return leaf(Kind::Bool, "true", node),
            "break" => return leaf(Kind::Break, "", node),
            "continue" => return leaf(Kind::Continue, "", node),
            "return" => return group(Kind::Return, node, arguments),
            "source" | "." => {
                let path = arguments.first().map(|path| path.kids.last().unwrap_or(path));
                let path = path.map_or("", |end| end.text.trim_start_matches('/'));
                let everything = import(node, "*", path, path, "");
                return group(
                    Kind::Other,
                    node,
                    arguments.into_iter().chain([everything]).collect(),
                );
            }
            _ => name.kind = Kind::Name,
        }
    } else {
        // Marks a program that a variable names.
        name = group(Kind::Template, node, vec![name]);
    }
    let mut call = group(Kind::Call, node, vec![name]);
    call.kids.extend(arguments);
    for extra in children(node) {
        if extra.kind() == "variable_assignment" {
            let value = vec![part(text, extra, "value")];
            call.kids.push(draft(Kind::Pair, text.field(extra, "name"), extra, value));
        } else if extra.kind().ends_with("_redirect") {
            call = redirect(text, extra, call);
        }
    }
    call
}

fn redirected(text: Text, node: Syntax) -> Draft {
    let redirections = children(node).into_iter().filter(|kid| kid.kind().ends_with("_redirect"));
    // A here-document wraps the statement, so their number must not set the depth.
    redirections.take(16).fold(part(text, node, "body"), |body, r| redirect(text, r, body))
}

/// The grammar hangs a redirection on a whole list or pipeline; it belongs to the last command.
fn attach(statement: &mut Draft, extra: Draft) {
    let descend = matches!(statement.kind, Kind::Pipe | Kind::Not | Kind::Block)
        || statement.kind == Kind::If && !statement.text.is_empty();
    match statement.kids.last_mut() {
        Some(last) if descend => attach(last, extra),
        Some(_) if statement.kind == Kind::Call => statement.kids.push(extra),
        _ => {}
    }
}

fn redirect(text: Text, node: Syntax, mut statement: Draft) -> Draft {
    if node.kind() != "heredoc_redirect" {
        let operator = text.of(node).split(|c| !matches!(c, '<' | '>' | '&' | '0'..='9')).next();
        let targets = children(node).into_iter().filter(|kid| kid.kind() != "file_descriptor");
        let mut targets = all(text, targets.collect()).into_iter();
        let target = targets.next().into_iter().collect();
        attach(&mut statement, draft(Kind::Pair, operator.unwrap_or(""), node, target));
        targets.for_each(|argument| attach(&mut statement, argument));
        return statement;
    }
    for piece in children(node) {
        match piece.kind() {
            "heredoc_body" => {
                attach(&mut statement, draft(Kind::Pair, "<<", piece, vec![lower(text, piece)]))
            }
            "file_redirect" => statement = redirect(text, piece, statement),
            _ => {}
        }
    }
    if let Some(rest) = children(node).into_iter().find(|piece| piece.kind() == "pipeline") {
        statement = group(Kind::Pipe, node, vec![statement, lower(text, rest)]);
    }
    match text.field(node, "operator") {
        "" => statement,
        operator => either(node, operator, statement, part(text, node, "right")),
    }
}

fn conditional(text: Text, node: Syntax) -> Draft {
    let (mut arms, mut otherwise) = (Vec::new(), nil());
    let mut clauses = vec![node];
    clauses.extend(children(node).into_iter().filter(|kid| kid.kind() == "elif_clause"));
    for clause in clauses {
        let then = clause.children(&mut clause.walk()).find(|kid| kid.kind() == "then");
        let then = then.map_or(0, |then| then.start_byte());
        let (mut tests, mut body) = (Vec::new(), Vec::new());
        for kid in children(clause) {
            match kid.kind() {
                "elif_clause" => {}
                "else_clause" => otherwise = lower(text, kid),
                _ if kid.start_byte() < then => tests.push(lower(text, kid)),
                _ => body.push(lower(text, kid)),
            }
        }
        arms.push((single(clause, tests), group(Kind::Block, clause, body)));
    }
    chain(node, arms, otherwise)
}
