//! The syntax trees of JavaScript, TypeScript and TSX, lowered. Types are dropped.

use super::{Syntax, Text, chain, children, draft, fields, group, joined, leaf, nil};
use crate::ir::{Draft, Kind};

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
        "lexical_declaration"
        | "variable_declaration"
        | "using_declaration"
        | "export_statement" => draft(Kind::Other, "declarations", node, flatten(kids())),
        "variable_declarator" => assign("let", node, field("name"), field("value")),
        "field_definition" | "public_field_definition" => {
            let name = [text.field(node, "name"), text.field(node, "property")].concat();
            let mut member = assign("let", node, leaf(Kind::Name, &name, node), field("value"));
            member.kids.push(annotation(text, node));
            member
        }
        "assignment_expression" => assign("=", node, field("left"), field("right")),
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
        "type_identifier" => leaf(Kind::Name, text.of(node), node),
        "import_statement" => imports(text, node),
        "empty_statement"
        | "type_annotation"
        | "type_arguments"
        | "interface_declaration"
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
    draft(Kind::Func, text.field(node, "name"), node, vec![parameters, body])
}

fn imports(text: Text, node: Syntax) -> Draft {
    let module = text.field(node, "source").trim_matches(['"', '\'']);
    let import = |local: &str, full: &str| {
        draft(Kind::Import, local, node, vec![leaf(Kind::Str, full, node)])
    };
    let mut found = Vec::new();
    for item in
        children(node).into_iter().filter(|c| c.kind() == "import_clause").flat_map(children)
    {
        match item.kind() {
            "identifier" => found.push(import(text.of(item), module)),
            "namespace_import" => {
                found.extend(item.named_child(0).map(|n| import(text.of(n), module)))
            }
            _ => found.extend(children(item).into_iter().map(|specifier| {
                let (name, alias) = (text.field(specifier, "name"), text.field(specifier, "alias"));
                import(if alias.is_empty() { name } else { alias }, &format!("{module}.{name}"))
            })),
        }
    }
    group(Kind::Other, node, found)
}
