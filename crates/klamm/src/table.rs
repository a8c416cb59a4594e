//! Tables for people to read.

use std::io::Write;

/// Writes a table to standard output, with its columns padded. An empty `header` gives no header line.
///
/// Cells may hold text from a cluster, so control characters are written as escapes.
pub fn print(header: &[&str], rows: &[Vec<String>]) {
    // A reader such as `head` may have closed the pipe, which is no failure.
    let _ = std::io::stdout().write_all(render(header, rows).as_bytes());
}

/// Writes one line to standard output, as `print` writes a cell.
pub fn line(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", harmless(text));
}

pub fn render(header: &[&str], rows: &[Vec<String>]) -> String {
    let header: Vec<String> = header.iter().map(|name| (*name).to_owned()).collect();
    let lines: Vec<Vec<String>> = (!header.is_empty())
        .then_some(&header)
        .into_iter()
        .chain(rows)
        .map(|row| row.iter().map(|cell| harmless(cell)).collect())
        .collect();
    let mut widths = vec![0; lines.iter().map(Vec::len).max().unwrap_or(0)];
    for cells in &lines {
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for cells in &lines {
        let mut line = String::new();
        for (cell, width) in cells.iter().zip(&widths) {
            line.push_str(cell);
            line.push_str(&" ".repeat(width - cell.chars().count() + 2));
        }
        text.push_str(line.trim_end());
        text.push('\n');
    }
    text
}

/// Escapes what could move a terminal's cursor, or turn the direction of its text.
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let turns = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || turns {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(cells: &[&str]) -> Vec<String> {
        cells.iter().map(|cell| (*cell).to_owned()).collect()
    }

    #[test]
    fn columns_line_up_and_lines_end_without_padding() {
        let rows = [row(&["größe", "1"]), row(&["a", "22", "more"]), row(&["b"])];
        assert_eq!(
            render(&["NAME", "N"], &rows),
            "NAME   N\ngröße  1\na      22  more\nb\n"
        );
    }

    #[test]
    fn control_characters_become_escapes() {
        assert_eq!(
            render(&[], &[row(&["a\nb\u{1b}[2J\u{202e}"])]),
            "a\\nb\\u{1b}[2J\\u{202e}\n"
        );
    }
}
