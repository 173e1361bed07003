//! A terminal's cells as a picture, for people to look at.

use std::fmt::Write;
use std::path::PathBuf;

const CELL: (usize, usize) = (9, 19);
const MARGIN: usize = 12;
/// Each has its background, its text, and the colours 1 to 6.
const THEMES: [(&str, [&str; 8]); 2] = [
    (
        "dark",
        ["#1b1e24", "#d8dce2", "#f47a80", "#8fcb7c", "#e8c36f", "#6cb0f0", "#c88ae0", "#5fc4d0"],
    ),
    (
        "light",
        ["#ffffff", "#22262b", "#c4262e", "#1a7f37", "#946500", "#0b5cc4", "#8839b8", "#0b7285"],
    ),
];

/// Writes `NAME-dark.svg` and `NAME-light.svg` into `PINION_TEST_PICTURES`, if that is set.
pub fn take(name: &str, shown: &vt100::Screen) {
    let Some(folder) = std::env::var_os("PINION_TEST_PICTURES").map(PathBuf::from) else { return };
    for (theme, colours) in THEMES {
        std::fs::write(folder.join(format!("{name}-{theme}.svg")), svg(shown, colours)).unwrap();
    }
}

fn svg(shown: &vt100::Screen, colours: [&str; 8]) -> String {
    let (rows, columns) = shown.size();
    let (width, height) =
        (usize::from(columns) * CELL.0 + 2 * MARGIN, usize::from(rows) * CELL.1 + 2 * MARGIN);
    let mut out = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' viewBox='0 0 {width} {height}' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' font-size='15'>\n\
         <rect width='100%' height='100%' rx='6' fill='{}'/>\n",
        colours[0]
    );
    let look = |cell: &vt100::Cell| (cell.fgcolor(), cell.bold(), cell.dim(), cell.inverse());
    for row in 0..rows {
        let cells =
            (0..columns).filter_map(|column| Some((usize::from(column), shown.cell(row, column)?)));
        let cells: Vec<_> = cells.filter(|(_, cell)| !cell.is_wide_continuation()).collect();
        for run in cells.chunk_by(|(_, one), (_, next)| look(one) == look(next)) {
            let ((first, cell), (last, last_cell)) = (run[0], run[run.len() - 1]);
            let (left, top) = (MARGIN + first * CELL.0, MARGIN + usize::from(row) * CELL.1);
            let mut ink = match cell.fgcolor() {
                vt100::Color::Idx(number @ 1..=6) => colours[usize::from(number) + 1],
                _ => colours[1],
            };
            if cell.inverse() {
                let width = (last + 1 + usize::from(last_cell.is_wide()) - first) * CELL.0;
                writeln!(
                    out,
                    "<rect x='{left}' y='{top}' width='{width}' height='{}' fill='{ink}'/>",
                    CELL.1
                )
                .unwrap();
                ink = colours[0];
            }
            out += &letters(run, top + 14, ink);
        }
    }
    out + "</svg>\n"
}

/// Each is placed by itself, so the reader's font cannot shift a column.
fn letters(run: &[(usize, &vt100::Cell)], baseline: usize, ink: &str) -> String {
    let (mut places, mut text) = (Vec::new(), String::new());
    for (column, cell) in run.iter().filter(|(_, cell)| !cell.contents().trim().is_empty()) {
        places.extend(cell.contents().chars().map(|_| (MARGIN + column * CELL.0).to_string()));
        text += &cell.contents().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    let weight = if run[0].1.bold() { " font-weight='bold'" } else { "" };
    let faint = if run[0].1.dim() { " opacity='.62'" } else { "" };
    match places.join(" ") {
        places if places.is_empty() => String::new(),
        places => {
            format!("<text x='{places}' y='{baseline}' fill='{ink}'{weight}{faint}>{text}</text>\n")
        }
    }
}
