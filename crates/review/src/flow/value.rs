//! What an expression is: its possible values, its imported name, its options.

use crate::ir::{BindingKind, Definition, Kind, Node};
use crate::words::one_of;
use crate::work::spend;

/// How many steps are followed from a use to a value.
const DEPTH: usize = 8;
/// How many nodes are visited on the way.
const WIDTH: usize = 96;

/// What is known of one option of a call, or one key of a dictionary.
#[derive(Clone, Copy)]
pub(crate) enum Setting<'a> {
    Given(Node<'a>),
    Absent,
    /// The options come from somewhere that cannot be seen.
    Unknown,
}

impl<'a> Setting<'a> {
    pub fn given(self) -> Option<Node<'a>> {
        if let Self::Given(value) = self { Some(value) } else { None }
    }

    pub fn is_absent(self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Combines two places where the option may be set.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Given(_), _) | (Self::Unknown, Self::Absent) => self,
            _ => other,
        }
    }
}

impl<'a> Node<'a> {
    /// The expressions that this one may stand for. A parameter stands for itself, its default
    /// and whatever is passed for it.
    pub fn values(self) -> Vec<Self> {
        let mut found = Vec::new();
        self.resolve(DEPTH, &mut Vec::new(), &mut found);
        found
    }

    fn resolve(self, depth: usize, seen: &mut Vec<u32>, found: &mut Vec<Self>) {
        if !self.exists() || seen.contains(&self.id) {
            return;
        }
        seen.push(self.id);
        let mut next = Vec::new();
        match self.kind() {
            _ if depth == 0 || seen.len() > WIDTH || !spend(4) => {}
            Kind::Name | Kind::Attr | Kind::Index => {
                for definition in self.definitions() {
                    match definition.how {
                        BindingKind::Whole => next.push(definition.value),
                        BindingKind::Part if !found.contains(&self) => {
                            let entry = definition.target.parent();
                            next.extend(entry.is(Kind::Pair).then(|| entry.kid(1)));
                            if entry.is(Kind::Pair) && definition.value.callee().is_some() {
                                let mut owners = Vec::new();
                                definition.value.resolve(depth - 1, seen, &mut owners);
                                owners.iter().for_each(|o| o.entries(entry.text(), &mut next));
                            }
                            found.push(self);
                        }
                        _ => {}
                    }
                }
                if next.is_empty() && !self.is(Kind::Name) && !self.name().is_empty() {
                    let mut owners = Vec::new();
                    self.kid(0).resolve(depth - 1, seen, &mut owners);
                    owners.into_iter().for_each(|owner| owner.entries(self.name(), &mut next));
                }
            }
            Kind::Param => {
                found.push(self);
                next.push(self.kid(0));
                next.extend(self.passed().map(|(_, argument)| argument).take(WIDTH));
            }
            Kind::Assign => next.push(self.kid(1)),
            Kind::Choice => next.extend([self.kid(1), self.kid(2)]),
            Kind::Binary if self.text() == "or" => next.extend(self.kids()),
            Kind::Call => match self.callee() {
                Some(function) if !function.is_constructor() => {
                    next.extend(self.callees().flat_map(Node::results));
                }
                _ if one_of(self.name(), "int float str Number parseInt String freeze") => {
                    next.push(self.arg(0));
                }
                _ if one_of(self.name(), "Field field") => {
                    next.push(self.pair("default").unwrap_or(self.arg(0)));
                }
                _ if self.name() == "getenv"
                    || self.name() == "get" && self.arg(0).is(Kind::Str) =>
                {
                    found.push(self);
                    next.push(self.pair("default").unwrap_or(self.arg(1)));
                }
                _ => {}
            },
            _ => {}
        }
        next.retain(|node| node.exists());
        if next.is_empty() && !found.contains(&self) {
            found.push(self);
        }
        next.into_iter().for_each(|node| node.resolve(depth - 1, seen, found));
    }

    /// Adds what a dictionary, a class or a new instance holds under `key`.
    fn entries(self, key: &str, into: &mut Vec<Self>) {
        if self.is(Kind::Dict) {
            into.extend(self.kids().find(|kid| kid.is(Kind::Func) && kid.text() == key));
            return into.extend(self.pair(key));
        }
        if let Some(module) = self.module() {
            // `module.exports = { key() {} }`
            let objects = module.exported("default").into_iter().map(|d| d.value);
            return objects.filter(|o| o.is(Kind::Dict)).for_each(|o| o.entries(key, into));
        }
        let Some(class) = self.instance_of() else { return };
        match self.pair(key).filter(|_| self.is(Kind::Call) && self.callee().is_none()) {
            Some(given) => into.push(given),
            None => into.extend(
                class.members(key).iter().filter(|d| d.how == BindingKind::Whole).map(|d| d.value),
            ),
        }
    }

    /// The class of the tree that this value is, constructs, or is declared to be an instance of.
    pub fn instance_of(self) -> Option<Self> {
        let class =
            |found: Vec<Definition<'a>>| found.iter().map(|d| d.value).find(|v| v.is(Kind::Class));
        let declared = |annotation: Self| {
            let mut names = annotation.text().split(|c: char| !c.is_alphanumeric() && c != '_');
            let name = names.find(|name| {
                name.starts_with(char::is_uppercase) && !one_of(name, "Optional Union Annotated")
            })?;
            class(annotation.unit.root().exported(name))
        };
        match self.kind() {
            Kind::Class => Some(self),
            _ if self.is_self() => Some(self.class()).filter(|class| class.exists()),
            Kind::Call if self.kid(0).is_self() => self.kid(0).instance_of(),
            Kind::Call => class(self.kid(0).definitions()),
            Kind::Param => declared(self.kid(1)),
            Kind::Name | Kind::Attr => {
                let sites = self.definitions().into_iter().map(|d| d.site);
                sites.filter(|site| site.is(Kind::Assign)).find_map(|site| declared(site.kid(2)))
            }
            _ => None,
        }
    }

    /// The largest number that this may be.
    pub fn number(self) -> Option<f64> {
        self.number_within(3)
    }

    fn number_within(self, depth: usize) -> Option<f64> {
        let of = |value: Self| match value.kind() {
            Kind::Num | Kind::Str => value.text().replace('_', "").parse().ok(),
            Kind::Name | Kind::Attr => {
                let endless = "inf maxsize Infinity MAX_SAFE_INTEGER MAX_VALUE POSITIVE_INFINITY";
                one_of(value.text(), endless).then_some(f64::INFINITY)
            }
            Kind::Binary if depth > 0 => {
                let side = |index| value.kid(index).number_within(depth - 1);
                match value.text() {
                    "+" => Some(side(0)? + side(1)?),
                    "-" => Some(side(0)? - side(1)?),
                    "*" => Some(side(0)? * side(1)?),
                    "**" => Some(side(0)?.powf(side(1)?)),
                    _ => None,
                }
            }
            _ => None,
        };
        self.values().into_iter().filter_map(of).reduce(f64::max)
    }

    /// The strings that this may be, or may be an element of.
    pub fn strings(self) -> Vec<&'a str> {
        let mut values = self.values();
        if values.contains(&self) {
            let parts = self.definitions().into_iter().filter(|d| d.site.is(Kind::Each));
            values.extend(parts.flat_map(|d| d.value.elements()));
        }
        let walked = values.first().filter(|value| value.is(Kind::Param)).map(|p| p.walked());
        values.extend(walked.into_iter().flat_map(Node::elements));
        values.into_iter().filter(|value| value.is(Kind::Str)).map(Node::text).collect()
    }

    fn elements(self) -> impl Iterator<Item = Self> {
        let lists = self.values().into_iter().filter(|value| value.is(Kind::List));
        lists.flat_map(Node::kids)
    }

    /// Whether the function of this parameter is called, and only with text that the code wrote.
    pub fn is_given_literals(self) -> bool {
        let written =
            |value: &Self| matches!(value.kind(), Kind::Str | Kind::Template | Kind::List);
        self.passed().next().is_some()
            && self.passed().all(|(_, given)| given.values().iter().all(written))
    }

    /// The dotted name that this has in its library, with `()` for each call on the way:
    /// `requests.Session().get`.
    pub fn qualified(self) -> String {
        self.qualify(DEPTH + 4)
    }

    fn qualify(self, depth: usize) -> String {
        if depth == 0 {
            return String::new();
        }
        match self.kind() {
            Kind::Import => module(self.kid(0).text()),
            Kind::Assign => self.kid(1).qualify(depth - 1),
            Kind::Choice | Kind::Binary if self.is(Kind::Choice) || self.text() == "or" => {
                let last = self.kids().last().filter(|last| !last.is(Kind::Null));
                last.unwrap_or(self.kid(1)).qualify(depth - 1)
            }
            Kind::Param => match self.passed().next() {
                Some((_, argument)) if self.kid(1).text().is_empty() => argument.qualify(depth - 1),
                _ => instance(self.kid(1)),
            },
            Kind::Call => match (self.name(), self.callee()) {
                ("require" | "import" | "import_module", _) => module(self.arg(0).text()),
                ("promisify", _) => self.arg(0).qualify(depth - 1) + ".promised",
                (_, Some(function)) if function.text() == self.name() => {
                    function.results().last().map(|r| r.qualify(depth - 1)).unwrap_or_default()
                }
                _ => self.kid(0).qualify(depth - 1) + "()",
            },
            Kind::Name | Kind::Attr => {
                let definitions = self.definitions();
                let mut useful = definitions.iter().filter(|d| d.how != BindingKind::Added);
                match useful.rfind(|d| d.value.exists() && !d.value.is(Kind::Null)) {
                    Some(d) if d.how == BindingKind::Whole => d.value.qualify(depth - 1),
                    Some(d) => {
                        format!("{}.{}", d.value.qualify(depth - 1), d.target.parent().name())
                    }
                    None if !definitions.is_empty() => {
                        definitions.first().map(|d| instance(d.site.kid(2))).unwrap_or_default()
                    }
                    None if self.is(Kind::Name) => self.text().to_owned(),
                    None if self.text() == "default" => self.kid(0).qualify(depth - 1),
                    None => format!("{}.{}", self.kid(0).qualify(depth - 1), self.text()),
                }
            }
            _ => String::new(),
        }
    }

    /// A call's option: a keyword, an entry of `**options`, or in JavaScript a field of the
    /// object at position `object`.
    pub fn option(self, key: &str, object: usize) -> Setting<'a> {
        if self.unit.language.is_script() {
            self.arg(object).field(key)
        } else {
            self.keyed(key, 3)
        }
    }

    /// What a dictionary holds under `key`.
    pub fn field(self, key: &str) -> Setting<'a> {
        self.field_within(key, 3)
    }

    fn field_within(self, key: &str, depth: usize) -> Setting<'a> {
        for added in self.definitions().into_iter().filter(|d| d.how == BindingKind::Added) {
            let site = added.site;
            if site.kid(0).name() == key || site.is(Kind::Call) && site.source().contains(key) {
                return Setting::Given(added.value);
            }
        }
        self.values().into_iter().fold(Setting::Absent, |known, value| {
            known.or(match value.kind() {
                Kind::Dict => value.keyed(key, depth),
                Kind::Call if value.name() == "dict" => value.keyed(key, depth),
                Kind::Null | Kind::Func | Kind::Str | Kind::Template | Kind::List => {
                    Setting::Absent
                }
                Kind::Binary if value.text() == "and" && depth > 0 => {
                    value.kid(1).field_within(key, depth - 1)
                }
                _ => Setting::Unknown,
            })
        })
    }

    fn keyed(self, key: &str, depth: usize) -> Setting<'a> {
        if let Some(value) = self.pair(key) {
            return Setting::Given(value);
        }
        let spreads = self.kids().filter(|kid| kid.is(Kind::Spread) && kid.text() != "*");
        spreads.fold(Setting::Absent, |known, spread| {
            known.or(if depth == 0 {
                Setting::Unknown
            } else {
                spread.kid(0).field_within(key, depth - 1)
            })
        })
    }
}

fn module(name: &str) -> String {
    name.trim_start_matches("node:").trim_end_matches(".default").to_owned()
}

/// Reads an annotation such as `httpx.Client | None` as an instance of that class.
fn instance(annotation: Node) -> String {
    let written = annotation.text().trim_start_matches("Optional[").trim_start_matches('"');
    let class = written.split(|c: char| !c.is_alphanumeric() && c != '.' && c != '_').next();
    let class = class.unwrap_or_default();
    let (first, rest) = class.split_at(class.find('.').unwrap_or(class.len()));
    match annotation.unit.root().declared(first).first() {
        Some(import) if import.value.is(Kind::Import) => {
            format!("{}{rest}()", import.value.qualified())
        }
        _ => String::new(),
    }
}
