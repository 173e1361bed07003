//! Reads the literal subset of the shell's language. Anything else is `None`, and can then match
//! only byte for byte.

use std::iter::Peekable;
use std::str::Chars;

/// More commands than this in one line match only byte for byte.
const MAX_STEPS: usize = 64;

/// How a step follows the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Join {
    Then,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Redirect {
    ErrorsToOutput,
    DropOutput,
    DropErrors,
}

/// A final `| head` or `| tail`, with its count of lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    Head(u32),
    Tail(u32),
}

/// One simple command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub join: Join,
    /// After unquoting.
    pub words: Vec<String>,
    /// How many leading words are assignments, which a quote would turn into a program's name.
    pub assignments: usize,
    pub redirects: Vec<Redirect>,
    pub filter: Option<Filter>,
}

impl Step {
    /// The folder, if this is a plain `cd`.
    pub fn cd_target(&self) -> Option<&str> {
        match &self.words[..] {
            [cd, target] if cd == "cd" && self.filter.is_none() => {
                Some(target.as_str()).filter(|it| !it.is_empty() && !it.starts_with('-'))
            }
            _ => None,
        }
    }
}

enum Token {
    Word { text: String, assigns: bool, quoted: bool },
    Redirect(Redirect),
    Join(Join),
    Newline,
    Pipe,
}

pub(super) fn is_keyword(word: &str) -> bool {
    const KEYWORDS: &str =
        "]] case coproc do done elif else esac fi for function if in select then time until while";
    KEYWORDS.split(' ').any(|keyword| keyword == word)
}

/// The steps of a line that holds only literal words and glue.
pub fn parse(line: &str) -> Option<Vec<Step>> {
    let mut tokens = lex(line)?.into_iter().peekable();
    let mut steps = Vec::new();
    let mut join = Join::Then;
    loop {
        while tokens.next_if(|token| matches!(token, Token::Newline)).is_some() {}
        if tokens.peek().is_none() {
            return (join == Join::Then && !steps.is_empty()).then_some(steps);
        }
        if steps.len() == MAX_STEPS || steps.last().is_some_and(|last: &Step| last.filter.is_some())
        {
            return None;
        }
        let mut step = simple(&mut tokens, join)?;
        if tokens.next_if(|token| matches!(token, Token::Pipe)).is_some() {
            step.filter = Some(filter(&simple(&mut tokens, join)?)?);
        }
        steps.push(step);
        join = match tokens.next() {
            None | Some(Token::Newline) => Join::Then,
            Some(Token::Join(join)) => join,
            Some(_) => return None,
        };
    }
}

fn simple(tokens: &mut Peekable<impl Iterator<Item = Token>>, join: Join) -> Option<Step> {
    let mut step =
        Step { join, words: Vec::new(), assignments: 0, redirects: Vec::new(), filter: None };
    while let Some(token) = tokens.next_if(|t| matches!(t, Token::Word { .. } | Token::Redirect(_)))
    {
        match token {
            Token::Word { text, assigns, quoted } => {
                if step.words.is_empty() && !quoted && is_keyword(&text) {
                    return None;
                }
                if assigns && step.assignments == step.words.len() {
                    step.assignments += 1;
                }
                step.words.push(text);
            }
            Token::Redirect(redirect) => step.redirects.push(redirect),
            _ => return None,
        }
    }
    (!step.words.is_empty()).then_some(step)
}

fn filter(step: &Step) -> Option<Filter> {
    let words: Vec<&str> = step.words.iter().map(String::as_str).collect();
    let (program, digits) = match words[..] {
        [program] => (program, "10"),
        [program, "-n" | "--lines", count] => (program, count),
        [program, flag] => {
            (program, ["--lines=", "-n", "-"].iter().find_map(|name| flag.strip_prefix(name))?)
        }
        _ => return None,
    };
    if !step.redirects.is_empty() || !digits.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    match program {
        "head" => digits.parse().ok().map(Filter::Head),
        "tail" => digits.parse().ok().map(Filter::Tail),
        _ => None,
    }
}

/// The line's characters, with backslash-newline pairs dropped outside single quotes.
struct Source<'a>(Chars<'a>);

impl Source<'_> {
    fn peek(&mut self) -> Option<char> {
        while let Some(rest) = self.0.as_str().strip_prefix("\\\n") {
            self.0 = rest.chars();
        }
        self.0.clone().next()
    }

    fn next(&mut self) -> Option<char> {
        self.peek().and_then(|_| self.0.next())
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && self.0.next().is_some()
    }

    fn skip_blanks(&mut self) {
        while self.eat(' ') || self.eat('\t') {}
    }
}

fn lex(line: &str) -> Option<Vec<Token>> {
    let mut source = Source(line.chars());
    let mut tokens = Vec::new();
    loop {
        source.skip_blanks();
        let token = if source.peek().is_none() {
            return Some(tokens);
        } else if source.eat('\n') {
            Token::Newline
        } else if source.eat(';') {
            Token::Join(Join::Then)
        } else if source.eat('&') {
            source.eat('&').then_some(Token::Join(Join::And))?
        } else if source.eat('|') {
            if source.eat('|') { Token::Join(Join::Or) } else { Token::Pipe }
        } else if source.eat('>') {
            target_is(&mut source, "/dev/null").then_some(Token::Redirect(Redirect::DropOutput))?
        } else {
            match word(&mut source)? {
                // Digits just before `>` name a stream, and are no word.
                Token::Word { text, quoted: false, .. }
                    if text.bytes().all(|b| b.is_ascii_digit()) && source.eat('>') =>
                {
                    let (target, redirect) = match (text.as_str(), source.eat('&')) {
                        ("2", true) => ("1", Redirect::ErrorsToOutput),
                        ("2", false) => ("/dev/null", Redirect::DropErrors),
                        _ => return None,
                    };
                    target_is(&mut source, target).then_some(Token::Redirect(redirect))?
                }
                word => word,
            }
        };
        tokens.push(token);
    }
}

fn target_is(source: &mut Source<'_>, wanted: &str) -> bool {
    source.skip_blanks();
    matches!(word(source), Some(Token::Word { text, .. }) if text == wanted)
}

fn word(source: &mut Source<'_>) -> Option<Token> {
    let (mut text, mut quoted, mut assigns) = (String::new(), false, false);
    while source.peek().is_some_and(|c| !" \t\n;&|>".contains(c)) {
        match source.next()? {
            '\'' => {
                let (inside, rest) = source.0.as_str().split_once('\'')?;
                text.push_str(inside);
                (source.0, quoted) = (rest.chars(), true);
            }
            '"' => {
                double_quoted(source, &mut text)?;
                quoted = true;
            }
            '\\' => {
                text.push(source.0.next()?);
                quoted = true;
            }
            '$' | '`' | '*' | '?' | '[' | '{' | '}' | '(' | ')' | '<' | '!' => return None,
            '#' if text.is_empty() && !quoted => return None,
            '~' if text.is_empty() || text.ends_with(['=', ':']) => return None,
            c => {
                assigns |= c == '=' && !quoted && is_name(text.strip_suffix('+').unwrap_or(&text));
                text.push(c);
            }
        }
    }
    Some(Token::Word { text, assigns, quoted })
}

fn double_quoted(source: &mut Source<'_>, text: &mut String) -> Option<()> {
    loop {
        match source.next()? {
            '"' => return Some(()),
            '$' | '`' => return None,
            '\\' => match source.0.next()? {
                c @ ('$' | '`' | '"' | '\\') => text.push(c),
                c => text.extend(['\\', c]),
            },
            c => text.push(c),
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
