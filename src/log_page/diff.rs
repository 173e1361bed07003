//! The page's changes, by class. What most needs a look comes first.

use super::html::Html;
use crate::changes::escaping::printable;
use crate::changes::rows::{Row, Weight, rows};
use pinion_changes::{Changes, Class, Detail, Shown};
use pinion_error::Error;
use pinion_gate::text::escape_bytes;
use pinion_job::StoredJob;
use pinion_store::Record;

/// Past this much diff, changes are listed without their content.
const DIFF_BYTES: usize = 8 << 20;
const FILE_BYTES: usize = 256 << 10;
const LEFT_OUT: &str = "The rest is left out here; `pinion diff` shows it.";
const LISTED_FILES: usize = 200;

/// One line for each file that could land, which leads to its diff.
pub fn files(page: &mut Html, changes: &Changes) {
    let rows = rows(changes);
    let mut listed: Vec<_> = rows.iter().enumerate().collect();
    listed.retain(|(_, row)| row.class() != Class::Scratch);
    listed.sort_by_key(|(_, row)| row.class());
    if listed.is_empty() {
        return;
    }
    page.raw("<h2>Files</h2>\n<ul class=\"files\">");
    for (number, row) in listed.iter().take(LISTED_FILES) {
        page.raw("<li><a href=\"#file-").text(number).raw("\">");
        heading(page, row);
        page.raw("</a></li>\n");
    }
    if listed.len() > LISTED_FILES {
        page.element("li", "dim", format_args!("and {} more", listed.len() - LISTED_FILES));
    }
    page.raw("</ul>\n");
}

pub fn section(page: &mut Html, job: &Record, changes: &Changes) -> Result<(), Error> {
    use Class::*;
    page.raw("<h2 id=\"changes\">Changes</h2>\n");
    if job.is_applied() {
        page.element("p", "dim", "The job is applied. This is only where the project differs now.");
    }
    if changes.all().next().is_none() {
        page.element("p", "dim", "There are no changes.");
        return Ok(());
    }
    page.raw("<p class=\"dim\">Digest ").element("code", "", changes.digest()).raw("</p>\n");
    let (limit, rows) = (page.size() + DIFF_BYTES, rows(changes));
    for class in [Sensitive, Deletion, Unexpected, Expected, Scratch] {
        let group: Vec<_> =
            rows.iter().enumerate().filter(|(_, row)| row.class() == class).collect();
        if !group.is_empty() {
            let aside = if class == Scratch { ", dropped unless accepted" } else { "" };
            page.raw("<h3>").raw(class.as_str()).raw(" ");
            page.element("small", "", format_args!("{}{aside}", group.len())).raw("</h3>\n");
        }
        for (number, row) in group {
            page.raw("<details class=\"file\" id=\"file-").text(number).raw("\" open><summary>");
            heading(page, row);
            for &call in &row.change.calls {
                super::calls::link(page.raw(" "), call);
            }
            page.raw("</summary>");
            if page.size() > limit {
                page.element("div", "note", LEFT_OUT);
            } else if !row.is_plain_move
                && let Some(detail) = changes.detail(row.change)?
            {
                body(page, &detail);
            }
            page.raw("</details>\n");
        }
    }
    Ok(())
}

fn heading(page: &mut Html, row: &Row) {
    page.element("span", "dim", row.kind()).raw(" ").element("code", "", row.paths());
    for (weight, text) in row.remarks() {
        let class = match weight {
            Weight::Conflict => "tag block",
            Weight::Held => "tag contain",
            Weight::Aside => "dim",
        };
        page.raw(" ").element("span", class, text);
    }
}

fn body(page: &mut Html, detail: &Detail) {
    match detail.modes {
        (Some(old), Some(new)) if old != new => {
            page.element("div", "note", format_args!("mode {old:03o} -> {new:03o}"));
        }
        (None, Some(new)) if new != 0o644 && new != 0o664 => {
            page.element("div", "note", format_args!("mode {new:03o}"));
        }
        _ => {}
    }
    for (class, sign, target) in [("old", '-', &detail.links.0), ("new", '+', &detail.links.1)] {
        if let Some(target) = target {
            page.element("div", class, format_args!("{sign}(a link to {})", escape_bytes(target)));
        }
    }
    let note = match &detail.content {
        Shown::Folder => "a folder".into(),
        Shown::Secret => "not shown, as it holds a secret".into(),
        Shown::Sizes(old, new) => format!("not shown as text: {old} -> {new} bytes"),
        Shown::Hunks(hunks) => {
            let limit = page.size() + FILE_BYTES;
            for hunk in hunks {
                page.element("div", "note", &hunk.header);
                for line in &hunk.lines {
                    if page.size() + line.text.len() > limit {
                        page.element("div", "note", LEFT_OUT);
                        return;
                    }
                    let class = match line.sign {
                        '+' => "new",
                        '-' => "old",
                        _ => "",
                    };
                    page.element(
                        "div",
                        class,
                        format_args!("{}{}", line.sign, printable(&line.text)),
                    );
                    if !line.text.ends_with(b"\n") {
                        page.element("div", "note", "\\ No newline at end of file");
                    }
                }
            }
            return;
        }
    };
    page.element("div", "note", note);
}
