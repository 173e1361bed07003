//! The syntax trees of JavaScript, TypeScript and TSX, lowered. Types are dropped.

use super::{Syntax, Text, chain, children, draft, fields, group, import, joined, leaf, nil};
use crate::ir::{Draft, Kind};
use crate::words::one_of;

pub(super) fn lower(text: Text, node: Syntax) -> Draft {
    let field = |name| part(text, node, name);
    let kids = || children(node).into_iter().map(|kid| lower(text, kid)).collect::<Vec<_>>();
    let make = |kind, kids| group(kind, node, kids);
    let body = |name| block(field(name));
    match node.kind() {
        "identifier" if text.of(node) == "undefined" => leaf(Kind::Null, "", node),
        "identifier" | "this" | "super" | "import" => leaf(Kind::Name, text.of(node), node),
        "member_expression" => {
            draft(Kind::Attr, text.field(node, "property"), node, vec![field("object")])
        }
        "subscript_expression" => make(Kind::Index, vec![field("object"), field("index")]),
        kind @ ("call_expression" | "new_expression") => {
            let callee = field(if kind == "new_expression" { "constructor" } else { "function" });
            let (mut kids, arguments) = (vec![callee], field("arguments"));
            kids.extend(if arguments.kind == Kind::List {
                arguments.kids
            } else {
                vec![arguments]
            });
            make(Kind::Call, kids)
        }
        "string" | "template_string" => joined(node, kids()),
        "string_fragment" | "escape_sequence" => leaf(Kind::Str, text.of(node), node),
        "regex" => draft(Kind::Other, "regex", node, vec![]),
        "number" => leaf(Kind::Num, text.of(node), node),
        kind @ ("true" | "false") => leaf(Kind::Bool, kind, node),
        "null" | "undefined" => leaf(Kind::Null, "", node),
        "program" | "statement_block" | "class_body" => make(Kind::Block, flatten(kids())),
        "expression_statement"
        | "parenthesized_expression"
        | "await_expression"
        | "else_clause"
        | "as_expression"
        | "satisfies_expression"
        | "non_null_expression"
        | "finally_clause"
        | "template_substitution"
        | "decorator"
        | "computed_property_name"
        | "rest_pattern" => children(node).first().map_or_else(nil, |inner| lower(text, *inner)),
        "type_assertion" => children(node).last().map_or_else(nil, |inner| lower(text, *inner)),
        "lexical_declaration" | "variable_declaration" | "using_declaration" => {
            draft(Kind::Other, "declarations", node, flatten(kids()))
        }
        "export_statement" if node.child_by_field_name("source").is_some() => imports(text, node),
        "export_statement" => exports(text, node),
        "variable_declarator" => assign("let", node, field("name"), field("value")),
        "field_definition" | "public_field_definition" => {
            let name = [text.field(node, "name"), text.field(node, "property")].concat();
            let mut member = assign("let", node, leaf(Kind::Name, &name, node), field("value"));
            member.kids.push(annotation(text, node));
            member
        }
        "assignment_expression" => assignment(text, node),
        "augmented_assignment_expression" => {
            assign(text.field(node, "operator"), node, field("left"), field("right"))
        }
        "update_expression" => {
            let operator = if text.field(node, "operator") == "++" { "+=" } else { "-=" };
            assign(operator, node, field("argument"), leaf(Kind::Num, "1", node))
        }
        "binary_expression" => {
            let operator = match text.field(node, "operator") {
                "&&" => "and",
                "||" | "??" => "or",
                "===" => "==",
                "!==" => "!=",
                other => other,
            };
            draft(Kind::Binary, operator, node, vec![field("left"), field("right")])
        }
        "unary_expression" => match (text.field(node, "operator"), field("argument")) {
            ("!", operand) => make(Kind::Not, vec![operand]),
            ("-", operand) if operand.kind == Kind::Num => leaf(Kind::Num, text.of(node), node),
            ("delete", operand) => draft(Kind::Other, "delete_statement", node, vec![operand]),
            (_, operand) => make(Kind::Other, vec![operand]),
        },
        "ternary_expression" => {
            make(Kind::Choice, vec![field("condition"), field("consequence"), field("alternative")])
        }
        "array" | "arguments" | "array_pattern" => make(Kind::List, kids()),
        "object" | "object_pattern" => make(Kind::Dict, kids()),
        "pair" | "pair_pattern" => {
            let key = text.field(node, "key").trim_matches(['"', '\'']);
            draft(Kind::Pair, key, node, vec![named(field("value"), key)])
        }
        "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
            draft(Kind::Pair, text.of(node), node, vec![leaf(Kind::Name, text.of(node), node)])
        }
        "object_assignment_pattern" | "assignment_pattern" => {
            // The default rides along as the entry's second child.
            let mut target = field("left");
            if target.kind == Kind::Pair {
                target.kids.push(field("right"));
            }
            target
        }
        "spread_element" => make(Kind::Spread, kids()),
        "if_statement" => {
            make(Kind::If, vec![field("condition"), body("consequence"), body("alternative")])
        }
        "switch_statement" => switch(text, node),
        "while_statement" | "do_statement" => {
            make(Kind::While, vec![field("condition"), body("body")])
        }
        "for_statement" => {
            let condition = match field("condition") {
                none if none.kind == Kind::Nil => leaf(Kind::Bool, "true", node),
                condition => condition,
            };
            let repeat = make(Kind::While, vec![condition, body("body"), field("increment")]);
            make(Kind::Block, flatten(vec![field("initializer"), repeat]))
        }
        "for_in_statement" => make(Kind::Each, vec![field("left"), field("right"), body("body")]),
        "labeled_statement" => {
            let mut inner = field("body");
            let labelled =
                if inner.kind == Kind::Block { inner.kids.last_mut() } else { Some(&mut inner) };
            if let Some(repeat) = labelled.filter(|d| matches!(d.kind, Kind::While | Kind::Each)) {
                repeat.text = text.field(node, "label").to_owned();
            }
            inner
        }
        "try_statement" => {
            let handlers = make(Kind::List, vec![field("handler")]);
            make(Kind::Try, vec![field("body"), handlers, nil(), field("finalizer")])
        }
        "catch_clause" => make(Kind::Catch, vec![field("body")]),
        "return_statement" => make(Kind::Return, kids()),
        "throw_statement" => make(Kind::Throw, kids()),
        "break_statement" => leaf(Kind::Break, text.field(node, "label"), node),
        "continue_statement" => leaf(Kind::Continue, text.field(node, "label"), node),
        "function_declaration"
        | "function_expression"
        | "arrow_function"
        | "method_definition"
        | "generator_function"
        | "generator_function_declaration" => function(text, node),
        "class_declaration" | "abstract_class_declaration" | "class" => {
            let heritage = children(node).into_iter().find(|kid| kid.kind() == "class_heritage");
            let bases = heritage.map_or_else(nil, |bases| lower(text, bases));
            draft(Kind::Class, text.field(node, "name"), node, vec![bases, field("body")])
        }
        // A call on an interface reaches the classes that implement it.
        "interface_declaration" => leaf(Kind::Class, text.field(node, "name"), node),
        "type_identifier" => leaf(Kind::Name, text.of(node), node),
        "import_statement" => imports(text, node),
        "empty_statement"
        | "type_annotation"
        | "type_arguments"
        | "type_alias_declaration"
        | "ambient_declaration"
        | "jsx_text" => nil(),
        "yield_expression" => draft(Kind::Other, "yield", node, kids()),
        other => draft(Kind::Other, other, node, kids()),
    }
}

fn part(text: Text, node: Syntax, name: &str) -> Draft {
    node.child_by_field_name(name).map_or_else(nil, |child| lower(text, child))
}

fn annotation(text: Text, node: Syntax) -> Draft {
    leaf(Kind::Str, text.field(node, "type").trim_start_matches([':', ' ']), node)
}

fn block(inner: Draft) -> Draft {
    if matches!(inner.kind, Kind::Block | Kind::Nil) {
        return inner;
    }
    Draft { kind: Kind::Block, text: String::new(), span: inner.span.clone(), kids: vec![inner] }
}

/// Makes each declaration a statement of the enclosing block.
fn flatten(statements: Vec<Draft>) -> Vec<Draft> {
    let grouped = |d: &Draft| d.kind == Kind::Other && d.text == "declarations";
    statements.into_iter().flat_map(|d| if grouped(&d) { d.kids } else { vec![d] }).collect()
}

/// An anonymous function takes the name that it is stored under.
fn named(mut value: Draft, name: &str) -> Draft {
    if value.kind == Kind::Func && value.text.is_empty() {
        name.clone_into(&mut value.text);
    }
    value
}

fn assign(operator: &str, at: Syntax, target: Draft, value: Draft) -> Draft {
    let value = named(value, &target.text);
    draft(Kind::Assign, operator, at, vec![target, value])
}

fn switch(text: Text, node: Syntax) -> Draft {
    let (mut arms, mut otherwise) = (Vec::new(), nil());
    for case in node.child_by_field_name("body").map(children).unwrap_or_default() {
        let statements = fields(case, "body").into_iter().map(|s| lower(text, s)).collect();
        let body = group(Kind::Block, case, flatten(statements));
        if case.kind() == "switch_default" {
            otherwise = body;
        } else {
            arms.push((draft(Kind::Other, "case", case, vec![part(text, case, "value")]), body));
        }
    }
    group(Kind::Switch, node, vec![part(text, node, "value"), chain(node, arms, otherwise)])
}

fn function(text: Text, node: Syntax) -> Draft {
    let mut declared = node.child_by_field_name("parameters").map(children).unwrap_or_default();
    declared.extend(node.child_by_field_name("parameter"));
    // `constructor(private shell: Shell)` sets a field.
    let is_field = |p: &&Syntax| {
        one_of(text.of(**p).split(' ').next().unwrap_or(""), "private protected public readonly")
    };
    let sets = declared.iter().filter(is_field).map(|p| {
        let (name, this) = (text.field(*p, "pattern"), leaf(Kind::Name, "this", *p));
        assign("=", *p, draft(Kind::Attr, name, *p, vec![this]), leaf(Kind::Name, name, *p))
    });
    let sets: Vec<_> = sets.collect();
    let parameters = declared.into_iter().map(|p| {
        let pattern =
            p.child_by_field_name("pattern").or(p.child_by_field_name("left")).unwrap_or(p);
        let default =
            part(text, p, if p.kind() == "assignment_pattern" { "right" } else { "value" });
        match lower(text, pattern) {
            name if name.kind == Kind::Name => {
                draft(Kind::Param, &name.text, p, vec![default, annotation(text, p)])
            }
            pattern => group(Kind::Param, p, vec![default, annotation(text, p), pattern]),
        }
    });
    let parameters = group(Kind::List, node, parameters.collect());
    let mut body = part(text, node, "body");
    if body.kind != Kind::Block {
        let span = body.span.clone();
        body = block(Draft { kind: Kind::Return, text: String::new(), span, kids: vec![body] });
    }
    body.kids.splice(..0, sets);
    draft(Kind::Func, text.field(node, "name"), node, vec![parameters, body])
}

/// The imports of a statement, or what an `export ... from` passes on.
fn imports(text: Text, node: Syntax) -> Draft {
    let module = text.field(node, "source").trim_matches(['"', '\'']);
    let clauses = children(node).into_iter().filter(|kid| kid.kind() != "string");
    let items =
        clauses.flat_map(|c| if c.kind() == "import_clause" { children(c) } else { vec![c] });
    let mut found = Vec::new();
    for item in items {
        match item.kind() {
            "identifier" => found.push(import(node, text.of(item), module, module, "default")),
            "namespace_import" | "namespace_export" => found
                .extend(item.named_child(0).map(|n| import(node, text.of(n), module, module, ""))),
            "named_imports" | "export_clause" => {
                found.extend(children(item).into_iter().map(|specifier| {
                    let (name, alias) =
                        (text.field(specifier, "name"), text.field(specifier, "alias"));
                    let local = if alias.is_empty() { name } else { alias };
                    import(node, local, &format!("{module}.{name}"), module, name)
                }))
            }
            _ => {}
        }
    }
    if found.is_empty() && node.kind() == "export_statement" {
        found.push(import(node, "*", module, module, ""));
    }
    group(Kind::Other, node, found)
}

/// Whatever is exported becomes a variable of the file, the default export one named `default`.
fn exports(text: Text, node: Syntax) -> Draft {
    let variable = |name: &str, value| {
        draft(Kind::Assign, "let", node, vec![leaf(Kind::Name, name, node), value])
    };
    let is_default = node.children(&mut node.walk()).any(|kid| kid.kind() == "default");
    let mut statements = Vec::new();
    for kid in children(node) {
        if kid.kind() == "export_clause" {
            let renamed = children(kid).into_iter().filter(|s| !text.field(*s, "alias").is_empty());
            statements
                .extend(renamed.map(|s| variable(text.field(s, "alias"), part(text, s, "name"))));
        } else if node.child_by_field_name("value") == Some(kid) {
            statements.push(variable("default", lower(text, kid)));
        } else {
            let name = text.field(kid, "name");
            statements.push(lower(text, kid));
            statements.extend(
                (is_default && !name.is_empty())
                    .then(|| variable("default", leaf(Kind::Name, name, node))),
            );
        }
    }
    draft(Kind::Other, "declarations", node, flatten(statements))
}

/// An assignment. One to CommonJS's `exports` is read as the matching `export`.
fn assignment(text: Text, node: Syntax) -> Draft {
    let (written, value) = (text.field(node, "left"), part(text, node, "right"));
    let exported = match written.strip_prefix("module.").unwrap_or(written) {
        "exports" if written != "exports" => {
            return draft(
                Kind::Assign,
                "let",
                node,
                vec![leaf(Kind::Name, "default", node), value],
            );
        }
        other => other.strip_prefix("exports.").filter(|name| {
            !name.contains(['.', '[']) && (value.kind != Kind::Name || value.text != *name)
        }),
    };
    match exported {
        Some(name) => assign("let", node, leaf(Kind::Name, name, node), value),
        None => assign("=", node, part(text, node, "left"), value),
    }
}
