use console::{Alignment, measure_text_width, pad_str, style};
use paddlebench_report::{Align, Table};

const WIDTH: usize = 100;
const GUTTER: &str = "  ";

/// If the table is too wide, a long first cell gets a line of its own.
pub(crate) fn table(table: &Table) -> String {
    let table = table.without_empty_columns();
    let titles: Vec<String> = table.columns.iter().map(|(title, _)| title.clone()).collect();
    let cells = |column: usize| {
        table.rows.iter().chain([&titles]).map(move |row| measure_text_width(&row[column]))
    };
    let mut widths: Vec<usize> =
        (0..titles.len()).map(|column| cells(column).max().unwrap_or(0)).collect();
    let excess =
        (widths.iter().sum::<usize>() + GUTTER.len() * (widths.len() - 1)).saturating_sub(WIDTH);
    widths[0] = widths[0].saturating_sub(excess).max(measure_text_width(&titles[0]));

    let line = |row: &Vec<String>| {
        let apart = measure_text_width(&row[0]) > widths[0];
        let padded = row.iter().zip(&table.columns).zip(&widths).enumerate().map(
            |(at, ((cell, (_, align)), width))| {
                let align = if *align == Align::Left { Alignment::Left } else { Alignment::Right };
                pad_str(if apart && at == 0 { "" } else { cell }, *width, align, None)
            },
        );
        let line = padded.collect::<Vec<_>>().join(GUTTER).trim_end().to_owned();
        if apart { format!("{}\n{line}", row[0]) } else { line }
    };
    let lines =
        [style(line(&titles)).bold().to_string()].into_iter().chain(table.rows.iter().map(line));
    lines.collect::<Vec<_>>().join("\n")
}

/// Each on its own line, wrapped with a hanging indent.
pub(crate) fn paragraphs(paragraphs: &[String]) -> String {
    let options = textwrap::Options::new(WIDTH)
        .subsequent_indent("    ")
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    paragraphs.iter().map(|text| textwrap::fill(text, &options)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_line_up_and_a_long_label_gets_its_own_line() {
        let mut given = Table::new(&["name", "p50"], 1);
        given.rows.push(vec!["東京都".into(), "1".into()]);
        assert_eq!(console::strip_ansi_codes(&table(&given)), "name    p50\n東京都    1");
        given.rows.push(vec!["x".repeat(99), "2".into()]);
        assert!(table(&given).lines().all(|line| measure_text_width(line) <= WIDTH));
    }
}
