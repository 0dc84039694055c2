//! A matrix of delays in JSON, as a table with a row for each pair.

use crate::problem::Problem;
use crate::table::Table;
use crate::units;
use crate::yaml::{Content, Node};

/// The delays are a map of maps or a list of records, at any depth. The keys on the way there, and the
/// text beside them, are the table's titles.
pub(super) fn table(root: &Node) -> Result<Table, Problem> {
    let (mut node, mut titles, mut unit) = (root, Vec::new(), None);
    let mut table = loop {
        if let Some(table) = of_records(node).or_else(|| of_map(node)) {
            break table;
        }
        let entries = node.entries("").unwrap_or_default();
        let (inner, beside): (Vec<_>, Vec<_>) =
            entries.iter().partition(|(_, value)| depth(value) > 1);
        let [(key, next)] = inner[..] else {
            let help = r#"keep one, as in `{ "paris": { "tokyo": 220 } }` or `[{ "from": "paris", "to": "tokyo", "rtt_ms": 220 }]`"#;
            return Err(node.error("there is no single matrix of delays here", help));
        };
        let nested = beside.iter().flat_map(|(_, value)| value.entries("").unwrap_or_default());
        for (key, value) in beside.iter().copied().chain(nested) {
            titles.extend(value.text().map(str::to_owned));
            unit = key
                .text()
                .is_ok_and(|it| it.to_lowercase().contains("unit"))
                .then_some(value)
                .or(unit);
        }
        titles.extend(key.text().map(str::to_owned));
        node = next;
    };
    if let Some(unit) = unit {
        let unit = unit.value(|unit| units::time(&format!("1{unit}")).map(|_| unit.to_owned()))?;
        for cell in table.rows.iter_mut().flatten() {
            if let Content::Text(text) = &mut cell.content
                && text.parse::<f64>().is_ok()
            {
                *text += &unit;
            }
        }
    }
    table.titles = titles;
    Ok(table)
}

/// How many maps or lists lie within each other.
fn depth(node: &Node) -> usize {
    match &node.content {
        Content::Map(entries) => 1 + entries.iter().map(|(_, it)| depth(it)).max().unwrap_or(0),
        Content::List(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn of_records(node: &Node) -> Option<Table> {
    let Content::List(records) = &node.content else { return None };
    let header =
        Vec::from_iter(records.first()?.entries("").ok()?.iter().map(|(key, _)| key.clone()));
    let row = |record: &Node| {
        let cell = |key: &Node| record.get(key.text().ok()?).cloned();
        let empty = Node { place: record.place, content: Content::Empty };
        header.iter().map(|key| cell(key).unwrap_or(empty.clone())).collect()
    };
    let rows = records.iter().map(row).collect();
    (header.len() > 2).then_some(Table { titles: Vec::new(), header, rows })
}

/// `None` unless every value is a map of single values.
fn of_map(node: &Node) -> Option<Table> {
    let title = |text: &str| Node { place: node.place, content: Content::Text(text.to_owned()) };
    let mut rows = Vec::new();
    for (from, row) in node.entries("").ok().filter(|_| depth(node) == 2)? {
        let cells = row.entries("").ok()?.iter();
        rows.extend(cells.map(|(to, cell)| vec![from.clone(), to.clone(), cell.clone()]));
    }
    Some(Table { titles: Vec::new(), header: ["from", "to", "time"].map(title).into(), rows })
}
