//! Python's syntax tree, lowered.

use super::{Syntax, Text, chain, children, draft, fields, group, import, joined, leaf, nil};
use crate::ir::{Draft, Kind};

pub(super) fn lower(text: Text, node: Syntax) -> Draft {
    let field = |name| part(text, node, name);
    let kids = || children(node).into_iter().map(|kid| lower(text, kid)).collect::<Vec<_>>();
    let make = |kind, kids| group(kind, node, kids);
    match node.kind() {
        "identifier" => leaf(Kind::Name, text.of(node), node),
        "attribute" => {
            draft(Kind::Attr, text.field(node, "attribute"), node, vec![field("object")])
        }
        "call" => {
            let arguments = field("arguments");
            let mut kids = vec![field("function")];
            kids.extend(if arguments.kind == Kind::List {
                arguments.kids
            } else {
                vec![arguments]
            });
            make(Kind::Call, kids)
        }
        "string" => string(text, node),
        "concatenated_string" => joined(node, kids()),
        "integer" | "float" => leaf(Kind::Num, text.of(node), node),
        kind @ ("true" | "false") => leaf(Kind::Bool, kind, node),
        "none" => leaf(Kind::Null, "", node),
        "module" | "block" => make(Kind::Block, kids()),
        "expression_statement"
        | "parenthesized_expression"
        | "await"
        | "else_clause"
        | "finally_clause"
        | "decorator"
        | "as_pattern_target"
        | "with_item"
        | "case_pattern" => {
            let mut kids = kids();
            if kids.len() == 1 { kids.remove(0) } else { make(Kind::List, kids) }
        }
        "assignment" => {
            let declared =
                node.child_by_field_name("type").map_or_else(nil, |t| annotation(text, t));
            draft(Kind::Assign, "let", node, vec![field("left"), field("right"), declared])
        }
        "named_expression" => draft(Kind::Assign, "let", node, vec![field("name"), field("value")]),
        "as_pattern" => {
            let value = node.named_child(0).map_or_else(nil, |value| lower(text, value));
            draft(Kind::Assign, "let", node, vec![field("alias"), value])
        }
        "augmented_assignment" => draft(
            Kind::Assign,
            text.field(node, "operator"),
            node,
            vec![field("left"), field("right")],
        ),
        "binary_operator" | "boolean_operator" => draft(
            Kind::Binary,
            text.field(node, "operator"),
            node,
            vec![field("left"), field("right")],
        ),
        "comparison_operator" => {
            let operator = match node.child_by_field_name("operators").map_or("", |op| op.kind()) {
                "is" => "==",
                "is not" => "!=",
                other => other,
            };
            draft(Kind::Binary, operator, node, kids())
        }
        "unary_operator" => match field("argument") {
            number if number.kind == Kind::Num => leaf(Kind::Num, text.of(node), node),
            other => make(Kind::Other, vec![other]),
        },
        "not_operator" => make(Kind::Not, kids()),
        "conditional_expression" => {
            let mut kids = kids();
            if kids.len() == 3 {
                kids.swap(0, 1);
            }
            make(Kind::Choice, kids)
        }
        "subscript" => make(Kind::Index, kids()),
        "keyword_argument" => {
            draft(Kind::Pair, text.field(node, "name"), node, vec![field("value")])
        }
        "pair" => match field("key") {
            key if key.kind == Kind::Str => {
                draft(Kind::Pair, &key.text, node, vec![field("value")])
            }
            key => make(Kind::Pair, vec![field("value"), key]),
        },
        "list_splat" => draft(Kind::Spread, "*", node, kids()),
        "dictionary_splat" => draft(Kind::Spread, "**", node, kids()),
        "dictionary" => make(Kind::Dict, kids()),
        "list" | "tuple" | "set" | "expression_list" | "argument_list" | "pattern_list"
        | "tuple_pattern" | "list_pattern" => make(Kind::List, kids()),
        "list_comprehension"
        | "set_comprehension"
        | "dictionary_comprehension"
        | "generator_expression" => {
            let mut clauses = kids();
            let element = if clauses.is_empty() { nil() } else { clauses.remove(0) };
            make(Kind::Comprehension, vec![make(Kind::Block, clauses), element])
        }
        "for_in_clause" => make(Kind::Each, vec![field("left"), field("right")]),
        "if_clause" => make(Kind::If, kids()),
        "if_statement" => conditional(text, node),
        "match_statement" => {
            let cases = node.child_by_field_name("body").map(children).unwrap_or_default();
            let arm =
                |case: Syntax| (leaf(Kind::Other, "case", case), part(text, case, "consequence"));
            let arms = chain(node, cases.into_iter().map(arm).collect(), nil());
            make(Kind::Block, vec![field("subject"), arms])
        }
        "while_statement" => {
            make(Kind::While, vec![field("condition"), field("body"), nil(), field("alternative")])
        }
        "for_statement" => make(
            Kind::Each,
            vec![field("left"), field("right"), field("body"), field("alternative")],
        ),
        "try_statement" => attempt(text, node),
        "with_statement" => make(Kind::With, kids()),
        "return_statement" => make(Kind::Return, kids()),
        "raise_statement" => make(Kind::Throw, kids()),
        "assert_statement" => {
            let failed = make(Kind::Not, kids());
            make(Kind::If, vec![failed, make(Kind::Block, vec![leaf(Kind::Throw, "", node)])])
        }
        "break_statement" => leaf(Kind::Break, "", node),
        "continue_statement" => leaf(Kind::Continue, "", node),
        "function_definition" | "lambda" => function(text, node),
        "class_definition" => draft(
            Kind::Class,
            text.field(node, "name"),
            node,
            vec![field("superclasses"), field("body")],
        ),
        "decorated_definition" => {
            let mut decorators = kids();
            let mut definition = decorators.pop().unwrap_or_else(nil);
            definition.kids.push(make(Kind::List, decorators));
            definition
        }
        "import_statement" | "import_from_statement" => imports(text, node),
        "nonlocal_statement" => draft(Kind::Other, "global_statement", node, kids()),
        other => draft(Kind::Other, other, node, kids()),
    }
}

fn part(text: Text, node: Syntax, name: &str) -> Draft {
    node.child_by_field_name(name).map_or_else(nil, |child| lower(text, child))
}

fn annotation(text: Text, node: Syntax) -> Draft {
    leaf(Kind::Str, text.of(node), node)
}

fn string(text: Text, node: Syntax) -> Draft {
    let parts = children(node).into_iter().filter_map(|piece| match piece.kind() {
        "string_content" => Some(leaf(Kind::Str, text.of(piece), piece)),
        "interpolation" => Some(part(text, piece, "expression")),
        _ => None,
    });
    joined(node, parts.collect())
}

fn conditional(text: Text, node: Syntax) -> Draft {
    let arm = |at| (part(text, at, "condition"), part(text, at, "consequence"));
    let (mut arms, mut otherwise) = (vec![arm(node)], nil());
    for clause in fields(node, "alternative") {
        if clause.kind() == "elif_clause" {
            arms.push(arm(clause));
        } else {
            otherwise = lower(text, clause);
        }
    }
    chain(node, arms, otherwise)
}

fn attempt(text: Text, node: Syntax) -> Draft {
    let (mut handlers, mut otherwise, mut finally) = (Vec::new(), nil(), nil());
    for clause in children(node) {
        match clause.kind() {
            "except_clause" => {
                let body = children(clause).pop().map_or_else(nil, |body| lower(text, body));
                handlers.push(draft(Kind::Catch, text.field(clause, "value"), clause, vec![body]));
            }
            "else_clause" => otherwise = lower(text, clause),
            "finally_clause" => finally = lower(text, clause),
            _ => {}
        }
    }
    let handlers = group(Kind::List, node, handlers);
    group(Kind::Try, node, vec![part(text, node, "body"), handlers, otherwise, finally])
}

fn function(text: Text, node: Syntax) -> Draft {
    let declared = node.child_by_field_name("parameters").map(children).unwrap_or_default();
    let parameters = declared.into_iter().filter(|p| !p.kind().ends_with("separator")).map(|p| {
        let name = if p.kind() == "identifier" { p } else { p.named_child(0).unwrap_or(p) };
        let declared = p.child_by_field_name("type").map_or_else(nil, |t| annotation(text, t));
        let name = text.of(name).trim_start_matches('*');
        draft(Kind::Param, name, p, vec![part(text, p, "value"), declared])
    });
    let parameters = group(Kind::List, node, parameters.collect());
    let mut body = part(text, node, "body");
    if node.kind() == "lambda" {
        body = group(Kind::Block, node, vec![group(Kind::Return, node, vec![body])]);
    }
    draft(Kind::Func, text.field(node, "name"), node, vec![parameters, body])
}

fn imports(text: Text, node: Syntax) -> Draft {
    let module = text.field(node, "module_name");
    let named = |name: Syntax| {
        let (imported, local) = match name.kind() {
            "aliased_import" => (text.field(name, "name"), text.field(name, "alias")),
            // `import a.b` binds only `a`.
            _ => text.of(name).split('.').next().map_or(("", ""), |top| (top, top)),
        };
        let full = if module.is_empty() { imported.into() } else { format!("{module}.{imported}") };
        let (from, member) = if module.is_empty() { (imported, "") } else { (module, imported) };
        import(node, local, &full, from, member)
    };
    let star = children(node).into_iter().filter(|kid| kid.kind() == "wildcard_import");
    let star = star.map(|_| import(node, "*", module, module, ""));
    group(Kind::Other, node, fields(node, "name").into_iter().map(named).chain(star).collect())
}
