//! Standard output: lines, JSON Lines and tables. A closed pipe is an error, not a panic.

use std::{
    fmt::Display,
    io::{self, Write},
};

pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{text}")
}

pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    line(serde_json::to_string(value)?)
}

/// Rows in aligned columns, a line each.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let padded = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}  ", " ".repeat(width - cell.chars().count())));
        cells.collect::<String>().trim_end().replace(char::is_control, " ")
    };
    rows.iter().map(padded).collect::<Vec<_>>().join("\n")
}

pub fn row<const N: usize>(cells: [&dyn Display; N]) -> Vec<String> {
    cells.iter().map(ToString::to_string).collect()
}
