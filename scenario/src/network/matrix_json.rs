//! A matrix of delays in JSON, as a table.

use std::collections::BTreeSet;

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
    let rows = records.iter().map(|record| cells(record, &header)).collect();
    (header.len() > 2).then_some(Table { titles: Vec::new(), header, rows })
}

/// `None` unless every value is a map of single values.
fn of_map(node: &Node) -> Option<Table> {
    let entries = node.entries("").ok().filter(|_| depth(node) == 2)?;
    let (mut header, mut seen) = (
        vec![Node { place: node.place, content: Content::Text("from".to_owned()) }],
        BTreeSet::new(),
    );
    for (_, row) in entries {
        header.extend(
            row.entries("")
                .ok()?
                .iter()
                .map(|(to, _)| to)
                .filter(|to| seen.insert(to.text().ok()))
                .cloned(),
        );
    }
    let row = |(from, row): &(Node, Node)| {
        [from.clone()].into_iter().chain(cells(row, &header[1..])).collect()
    };
    Some(Table { titles: Vec::new(), rows: entries.iter().map(row).collect(), header })
}

/// A map's value for each of these keys, which is empty if it has none.
fn cells(map: &Node, keys: &[Node]) -> Vec<Node> {
    let empty = Node { place: map.place, content: Content::Empty };
    keys.iter()
        .map(|key| key.text().ok().and_then(|key| map.get(key)).unwrap_or(&empty).clone())
        .collect()
}
