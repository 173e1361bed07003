//! Keeps a chat within the model's context, by dropping the oldest output.

use pinion_net::model::{Chat, Message, ToolResult};

/// Source code takes three to four, so this errs towards shortening early.
const BYTES_A_TOKEN: usize = 3;
const DROPPED: &str =
    "[Pinion removed this output to save room. If you need it, call again for a smaller part.]";
/// Shorter results are often all that says what a call did.
const LEAST_DROPPED: usize = 400;

pub(crate) struct Context {
    max_bytes: usize,
}

impl Context {
    pub fn of_tokens(tokens: usize) -> Self {
        Self { max_bytes: tokens.saturating_mul(BYTES_A_TOKEN) }
    }

    /// Frees a third at once, since each edit costs the server's cache. The last turn stays whole.
    pub fn make_room(&self, chat: &mut Chat) {
        if size(chat) > self.max_bytes {
            drop_output(chat, self.max_bytes / 3 * 2, last_turn(chat));
        }
    }

    /// The server has refused `chat` as too long. False if there is nothing left to drop.
    pub fn shrink(&mut self, chat: &mut Chat) -> bool {
        self.max_bytes = self.max_bytes.min(size(chat) / 4 * 3);
        let goal = self.max_bytes / 3 * 2;
        drop_output(chat, goal, last_turn(chat)) || drop_output(chat, goal, chat.messages.len())
    }
}

fn last_turn(chat: &Chat) -> usize {
    chat.messages.iter().rposition(|it| matches!(it, Message::Turn { .. })).unwrap_or(0)
}

fn size(chat: &Chat) -> usize {
    let of_message = |message: &Message| match message {
        Message::User(text) => text.len(),
        Message::Turn { words, calls } => {
            let calls = calls.iter().map(|(call, result)| call.arguments.len() + result.text.len());
            words.text.len() + calls.sum::<usize>()
        }
    };
    let tools = chat.tools.iter().map(|it| it.description.len() + it.schema.to_string().len());
    chat.system.len() + tools.chain(chat.messages.iter().map(of_message)).sum::<usize>()
}

/// Works on the messages before `end`, and says whether it dropped anything.
fn drop_output(chat: &mut Chat, goal: usize, end: usize) -> bool {
    let (mut size, mut edited) = (size(chat), false);
    for (at, message) in chat.messages.iter_mut().enumerate() {
        let Message::Turn { words, calls } = message else { continue };
        words.follows_an_edit |= edited;
        for (_, result) in calls.iter_mut().filter(|_| at < end) {
            let freed = if size > goal { shorten(result) } else { 0 };
            (size, edited) = (size - freed, edited || freed > 0);
        }
    }
    edited
}

/// Keeps only Pinion's own first words: a cut elsewhere could leave output outside its fence.
fn shorten(result: &mut ToolResult) -> usize {
    let own = result.text.find("<untrusted").unwrap_or(result.text.len());
    let output = result.text.len() - own;
    if output < LEAST_DROPPED {
        return 0;
    }
    result.text.replace_range(own.., DROPPED);
    output - DROPPED.len()
}
