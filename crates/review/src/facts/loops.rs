//! Loops that spend something on each turn, and what bounds each path round them.

use super::{Facts, effect};
use crate::ir::{Definition, Kind, Node};
use crate::words::{ends_in, has_word, one_of, starts_in};

/// From this many model calls on, a cap no longer stops anything in practice.
pub(crate) const HUGE: f64 = 500.0;

const LIMIT: &str = "max* limit* budget* deadline timeout remaining exceeded exhausted expired cap";
const CLOCK: &str = "time monotonic now elapsed perf seconds date deadline";

pub(crate) struct Loop<'a> {
    pub node: Node<'a>,
    /// The call that costs something.
    pub work: Node<'a>,
    /// It asks a model or runs tools, rather than only repeating a request.
    pub agent: bool,
    /// The tests that end it by count, cost or time.
    pub bounds: Vec<Node<'a>>,
}

impl<'a> Loop<'a> {
    pub(super) fn of(node: Node<'a>, facts: &Facts<'a>) -> Option<Self> {
        if !node.is_loop()
            || node.is(Kind::Each) && !one_of(counted(node).name(), "range count seq")
        {
            return None;
        }
        let repeated = |effects| {
            node.own().find(|call| {
                call.is(Kind::Call) && facts.effect(*call) & effects != 0 && !is_last(node, *call)
            })
        };
        let agent = repeated(effect::MODEL).or_else(|| repeated(effect::TOOL));
        let work = agent.or_else(|| {
            repeated(effect::HTTP).filter(|call| !facts.summaries.is_indirect(*call))
        })?;
        let mut found = Self { node, work, agent: agent.is_some(), bounds: Vec::new() };
        if node.is(Kind::Each) {
            found.bounds.extend((counted(node).name() != "count").then(|| counted(node)));
        } else if found.is_bound(node.kid(0), 2) || found.converges() {
            found.bounds.push(node.kid(0));
        }
        let tests = found.body().own().filter_map(|inner| match inner.kind() {
            Kind::If if found.exits(inner) || found.decides_exit(inner) => Some(inner.kid(0))
                .filter(|test| found.is_bound(*test, 2) || found.is_capped_answer(*test)),
            Kind::Call if enforces(inner, 3) => Some(inner),
            _ => None,
        });
        let tests: Vec<_> = tests.collect();
        found.bounds.extend(tests);
        // A count of errors does not bound the turns that succeed.
        let on_error =
            |bound: &Node| bound.ancestors().take_while(|a| *a != node).any(|a| a.is(Kind::Catch));
        if found.bounds.iter().all(on_error) && found.goes_round_without_error() {
            found.bounds.clear();
        }
        if found.bounds.is_empty() {
            found.bounds = found.counted_retries();
        }
        Some(found)
    }

    /// Whether an exit reads the answer of a helper that gives up at a cap of its own.
    fn is_capped_answer(&self, test: Node<'a>) -> bool {
        let gives_up = |branch: Node| {
            // Inside a loop or a handler it counts the helper's retries, and not these turns.
            let mut around = branch.ancestors().take_while(|outer| !outer.is(Kind::Func));
            around.all(|outer| !outer.is_loop() && !outer.is(Kind::Catch))
                && branch.kid(1).kids().any(|last| last.is(Kind::Return))
                && branch.kid(0).find(Kind::Binary).any(|order| {
                    one_of(order.text(), "> >=")
                        && has_word(order.kid(1).name(), "max*")
                        && ends_in(order.kid(1).name(), "attempts turns steps iterations rounds")
                })
        };
        let answers = test.find(Kind::Name).flat_map(Node::definitions);
        let mut helpers =
            answers.filter(|d| self.node.contains(d.site)).filter_map(|d| d.value.callee());
        // A callback that is told the count of turns is there to cap them.
        let counted = |d: Definition| {
            d.value.is(Kind::Call)
                && self.node.contains(d.site)
                && has_word(d.value.name(), "control* continue should stop")
                && d.value.args().any(|given| !self.steps(given).is_empty())
        };
        helpers.any(|helper| helper.find(Kind::If).any(gives_up))
            || test.find(Kind::Name).flat_map(Node::definitions).any(counted)
    }

    /// The tests of a loop that only goes round by `if attempt < cap: continue`.
    fn counted_retries(&self) -> Vec<Node<'a>> {
        let jumps = self.body().find(Kind::Continue).filter(|jump| self.owns(*jump));
        let counted = jumps.filter_map(|jump| {
            let mut around = jump.ancestors().take_while(|outer| *outer != self.node);
            let branch = around.find(|a| a.is(Kind::If) && self.is_bound(a.kid(0), 2))?;
            Some((jump, branch.kid(0)))
        });
        let (jumps, tests): (Vec<_>, Vec<_>) = counted.unzip();
        if self.skips(&jumps).is_none() { tests } else { Vec::new() }
    }

    /// The statements that set a flag which the head reads.
    pub fn finishes(&self) -> impl Iterator<Item = Node<'a>> {
        let head = self.node.kid(0);
        self.body().find(Kind::Assign).filter(move |set| {
            let ends = |read: Node| set.kid(1).is_bool(read.parent().is(Kind::Not));
            !set.kid(0).name().is_empty()
                && head.all().any(|read| read.name() == set.kid(0).name() && ends(read))
        })
    }

    pub fn body(&self) -> Node<'a> {
        self.node.kid(if self.node.is(Kind::Each) { 2 } else { 1 })
    }

    /// Whether the head orders two things, one of which the loop changes: `low < high`.
    fn converges(&self) -> bool {
        let test = self.node.kid(0);
        let changed = |name: Node| name.definitions().iter().any(|d| self.node.contains(d.site));
        one_of(test.text(), "< <= > >=")
            && test.kid(1).text() != "0"
            && test.find(Kind::Name).any(changed)
    }

    /// Whether a `break` or `continue` belongs to this loop.
    pub fn owns(&self, jump: Node) -> bool {
        let stops = |node: &Node| node.is_loop() || jump.is(Kind::Break) && node.is(Kind::Switch);
        if jump.text().is_empty() {
            jump.ancestors().find(stops).is_some_and(|n| n.id == self.node.id)
        } else {
            jump.text() == self.node.text()
        }
    }

    /// Whether a branch can end the loop, directly or by setting what its condition reads.
    pub fn exits(&self, branch: Node) -> bool {
        let flag = |set: Node| {
            self.node
                .kid(0)
                .all()
                .any(|read| !read.name().is_empty() && read.name() == set.kid(0).name())
        };
        branch.leaves()
            || branch
                .own()
                .any(|n| n.is(Kind::Break) && self.owns(n) || n.is(Kind::Assign) && flag(n))
    }

    /// Whether a branch sets a flag that a later exit tests.
    fn decides_exit(&self, branch: Node) -> bool {
        let mut flags =
            branch.kid(1).kids().filter(|set| set.is(Kind::Assign) && set.kid(1).is(Kind::Bool));
        flags.any(|set| {
            let reads = |later: &Node| {
                later.id > branch.id
                    && later.kid(0).all().any(|read| read.name() == set.kid(0).name())
            };
            self.body().find(Kind::If).filter(reads).any(|later| self.exits(later))
        })
    }

    /// The statements of this loop that step a variable on.
    pub fn steps(&self, variable: Node) -> Vec<Node<'a>> {
        let name = variable.name();
        let steps = |set: &Node| {
            let again =
                set.kid(1).is(Kind::Binary) && set.kid(1).all().any(|read| read.name() == name);
            set.kid(0).name() == name && (one_of(set.text(), "+= -= *=") || again)
        };
        if name.is_empty() {
            Vec::new()
        } else {
            self.node.find(Kind::Assign).filter(steps).collect()
        }
    }

    fn is_bound(&self, test: Node<'a>, depth: usize) -> bool {
        let moves = |side: Node<'a>| {
            side.mentions(LIMIT)
                || side.mentions(CLOCK)
                || side.all().any(|part| {
                    !self.steps(part).is_empty()
                        || self.node.is(Kind::Each)
                            && part.is(Kind::Name)
                            && part.text() == self.node.kid(0).text()
                })
        };
        test.all().any(|node| match node.kind() {
            Kind::Binary if one_of(node.text(), "< <= > >=") => {
                let grows = node.mentions("len length")
                    && node.kids().any(|side| side.number().is_some_and(|n| n > 1.0));
                let next = |side: Node| {
                    side.definitions()
                        .iter()
                        .any(|d| d.value.text() == "+=" && self.node.contains(d.site))
                };
                moves(node)
                    || next(node.kid(0))
                    || grows
                    || node.mentions("attempt* retries retry iteration* step* turn* count")
            }
            Kind::Binary if one_of(node.text(), "== !=") => {
                node.kids()
                    .flat_map(|side| self.steps(side))
                    .any(|step| step.find(Kind::Num).next().is_some())
                    || node.kid(1).mentions("max* limit")
                        && !node.kid(1).mentions("tokens rate error")
            }
            Kind::Call => {
                has_word(node.name(), LIMIT)
                    && !has_word(node.name(), "rate")
                    && !node.mentions("tokens context")
                    || node.args().any(|cap| {
                        has_word(cap.name(), "max*")
                            && has_word(cap.name(), "turns steps iter* retries")
                    })
                    || has_word(node.name(), "should can") && has_word(node.name(), "retry")
                    || node.receiver().mentions("iter* budget counter turns")
                        && node.helper().is_none()
                        && self.node.kid(0).contains(node)
                        && !one_of(node.name(), "get")
                    || depth > 0
                        && node.callee().is_some_and(|f| {
                            f.find(Kind::If)
                                .map(|b| b.kid(0))
                                .chain(f.results())
                                .any(|part| self.is_bound(part, depth - 1))
                        })
            }
            Kind::Name | Kind::Attr => {
                let alone = node == test
                    || node.parent().is(Kind::Not)
                    || one_of(node.parent().text(), "and or");
                let stored = || {
                    node.definitions().iter().any(|d| {
                        self.node.contains(d.site)
                            && matches!(d.value.kind(), Kind::Binary | Kind::Call)
                            && (d.value.helper().is_none()
                                || d.value.mentions("check* should max*"))
                            && self.is_bound(d.value, depth - 1)
                    })
                };
                alone
                    && (!self.steps(node).is_empty()
                        || has_word(node.text(), "exceeded exhausted expired remaining reached")
                        || depth > 0 && stored())
            }
            _ => false,
        })
    }

    /// Whether each turn waits for a person, a queue or a stream, or uses up a list.
    pub fn is_driven(&self, facts: &Facts<'a>) -> bool {
        let every_turn = |call: &Node| {
            call.ancestors().take_while(|a| *a != self.node).all(|a| {
                let sometimes = a.is_loop()
                    || a.is(Kind::Catch)
                    || a.text() == "and" && a.kid(1).contains(*call) && call.id > self.work.id;
                !sometimes
                    && (!a.is(Kind::If)
                        || a.kid(0).contains(*call)
                        || facts.doing(a.kid(2), effect::INPUT).is_some()
                        || a.kid(1).contains(self.work)
                            && a.kid(1).contains(*call)
                            && facts.effect(*call) == effect::INPUT
                        || call.id < self.work.id)
            })
        };
        let waits = self
            .node
            .own()
            .filter(|n| n.is(Kind::Call) && facts.effect(*n) & effect::INPUT != 0)
            .any(|call| every_turn(&call));
        let tested = |list: Node| {
            self.node.kid(0).all().any(|read| !read.name().is_empty() && read.name() == list.name())
        };
        let changed = |verbs| {
            self.node
                .find(Kind::Call)
                .any(|call| one_of(call.name(), verbs) && tested(call.receiver()))
        };
        // `reply = yield` hands control to the caller on each turn.
        let resumed = |node: Node| node.text() == "yield" && node.parent().is(Kind::Assign);
        // `while "\n" in buffer` takes a text apart.
        let splits = self.node.kid(0).all().any(|test| {
            test.text() == "in" && test.kid(0).is(Kind::Str) && test.kid(1).mentions("buf*")
                || test.is(Kind::Call)
                    && (one_of(test.name(), "indexOf includes") && test.mentions("buf*")
                        || test.name() == "exec" && test.parent().is(Kind::Assign))
        });
        let supervised = self.node.find(Kind::Call).any(|call| {
            has_word(call.name(), "hitl")
                || has_word(call.name(), "human") && has_word(call.name(), "loop")
        });
        let listens = self.node.own().any(|node| match node.kind() {
            Kind::Catch => {
                has_word(node.text(), "empty iteration")
                    && !has_word(node.text(), "response reply output")
            }
            Kind::Call => {
                node.id < self.work.id
                    && one_of(node.name(), "pop shift popleft get_nowait take poll")
                    && node.receiver().mentions("queue* pending inbox")
            }
            // `node = node.next` walks a finite structure.
            Kind::Assign => {
                node.kid(0).is(Kind::Name)
                    && starts_in(node.kid(1).name(), "next parent")
                    && node.kid(1).is(Kind::Attr)
                    && node.kid(1).kid(0).text() == node.kid(0).text()
            }
            _ => false,
        });
        waits
            || listens
            || supervised
            || splits
            || self.node.own().any(resumed)
            || self.node.kid(0).mentions("queue pending")
            || changed("pop shift popleft") && !(self.agent && changed("push append extend"))
    }

    fn goes_round_without_error(&self) -> bool {
        let handled: Vec<_> =
            self.body().find(Kind::Catch).map(|handler| handler.kid(0).kid(0)).collect();
        self.skips(&handled).is_some()
    }

    /// The `continue`, or the body's end, by which a turn can finish without meeting a checkpoint.
    pub fn skips(&self, checkpoints: &[Node<'a>]) -> Option<Node<'a>> {
        let mut walk = Walk { repeat: self, checkpoints, escape: None };
        let open = walk.through(self.body());
        walk.escape.or(open.then(|| self.body()))
    }
}

/// Whether a call is in a branch that goes on to leave the loop, and so is made only once.
fn is_last(repeat: Node, call: Node) -> bool {
    let around = || call.ancestors().take_while(|outer| *outer != repeat);
    let leaves = |block: Node| {
        block.is(Kind::Block)
            && block.parent().is(Kind::If)
            && block
                .kids()
                .last()
                .is_some_and(|end| matches!(end.kind(), Kind::Break | Kind::Return))
            && block.find(Kind::Continue).next().is_none()
    };
    around().all(|outer| !outer.is_loop() && !matches!(outer.kind(), Kind::Try | Kind::Switch))
        && around().any(leaves)
}

/// What a `for` loop counts over.
fn counted(each: Node<'_>) -> Node<'_> {
    let sequence = each.kid(1);
    if sequence.is(Kind::Capture) { sequence.kid(0) } else { sequence }
}

/// A call that raises once a limit is passed, itself or through its helpers.
fn enforces(call: Node, depth: usize) -> bool {
    let limits = |branch: Node| {
        let ordered = branch.kid(0).find(Kind::Binary).any(|test| one_of(test.text(), "< <= > >="));
        let counts =
            branch.kid(0).mentions("step* turn* iter* calls cost budget* deadline requests");
        ordered && counts && branch.kid(1).kids().any(|last| last.is(Kind::Throw))
    };
    let named = call.kid(0).mentions("limit* budget* deadline")
        && !call.kid(0).mentions("rate")
        && has_word(call.name(), "check enforce ensure assert consume charge raise");
    named
        || depth > 0
            && call.callee().is_some_and(|helper| {
                helper.find(Kind::If).any(limits)
                    || helper.find(Kind::Call).any(|inner| enforces(inner, depth - 1))
            })
}

struct Walk<'w, 'a> {
    repeat: &'w Loop<'a>,
    checkpoints: &'w [Node<'a>],
    escape: Option<Node<'a>>,
}

impl<'a> Walk<'_, 'a> {
    fn meets(&self, node: Node<'a>) -> bool {
        self.checkpoints.iter().any(|checkpoint| node.contains(*checkpoint))
    }

    /// Whether some path leaves the bottom of a statement without having met a checkpoint.
    fn through(&mut self, statement: Node<'a>) -> bool {
        match statement.kind() {
            Kind::Block | Kind::With => statement.kids().all(|inner| self.through(inner)),
            Kind::If => {
                // `if limit:` around the test only asks whether there is a limit.
                let optional = statement.kid(0).mentions(LIMIT) && self.meets(statement);
                // `if reply is None:` holds only until the loop has a reply.
                let test = statement.kid(0);
                let first_turn = test.text() == "=="
                    && test.kid(1).is(Kind::Null)
                    && self.meets(statement.kid(2))
                    && statement.id < self.repeat.work.id
                    && test.kid(0).definitions().iter().any(|d| self.repeat.node.contains(d.site));
                !self.meets(test)
                    && !optional
                    && ((!first_turn && self.through(statement.kid(1)))
                        | self.through(statement.kid(2)))
            }
            Kind::Try => {
                if self.meets(statement.kid(3)) {
                    return false;
                }
                let (body, early) = (statement.kid(0), self.meets(statement.kid(0).kid(0)));
                let open = self.through(body) && self.through(statement.kid(2));
                statement
                    .kid(1)
                    .kids()
                    .filter(|_| !early)
                    .fold(open, |open, handler| open | self.through(handler.kid(0)))
            }
            Kind::Continue if self.repeat.owns(statement) && !self.meets(statement) => {
                self.escape.get_or_insert(statement);
                false
            }
            Kind::Return | Kind::Throw | Kind::Break => false,
            _ => !statement.is_exit() && !self.meets(statement),
        }
    }
}
