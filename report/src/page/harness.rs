//! The evidence that the figures can be trusted: the links, and the harness's own timing.

use std::collections::{BTreeMap, BTreeSet};

use maud::Markup;
use paddlebench_model::Unit;
use paddlebench_results::{Folder, Row, column};
use paddlebench_scenario::units;

use super::chart::{Plot, Stroke, Trace};
use crate::{Table, figure};

/// Links with the same settings share a row.
pub(super) fn links_table(folder: &Folder) -> Table {
    let mut alike: BTreeMap<[&str; 3], Vec<&Row>> = BTreeMap::new();
    for link in folder.links.iter() {
        alike
            .entry([
                link.cell(column::NETWORK),
                link.cell(column::DELAY_MS),
                link.cell(column::LOSS),
            ])
            .or_default()
            .push(link);
    }
    let titles = [
        "network",
        "between",
        "delay configured",
        "delay measured",
        "delay before shaping",
        "loss configured",
        "loss measured",
        "as configured",
    ];
    let mut table = Table::new(&titles, 2);
    for links in alike.values() {
        let range = |column| {
            crate::text::range(links.iter().filter_map(move |link| link.get(column)), Unit::Millis)
        };
        let total = |column| links.iter().filter_map(|link| link.float(column)).sum::<f64>();
        let [packets, lost, queue_drops] =
            [column::PACKETS, column::PACKETS_LOST, column::QUEUE_DROPS].map(total);
        table.rows.push(vec![
            links[0].cell(column::NETWORK).to_owned(),
            name_hosts(links),
            range(column::DELAY_MS),
            range(column::MEASURED_DELAY_MS),
            range(column::PATH_DELAY_MS),
            figure(links[0].get(column::LOSS), Unit::Share)
                + if total(column::CHANGES) > 0.0 { " at first" } else { "" },
            figure((packets > 0.0).then(|| (lost - queue_drops) / packets), Unit::Share),
            format!(
                "{} of {}",
                links.iter().filter(|link| link.is_true(column::OK)).count(),
                links.len()
            ),
        ]);
    }
    table
}

/// Such as `a ↔ b, a → c`, or for many links only their hosts.
fn name_hosts(links: &[&Row]) -> String {
    const LISTED: usize = 4;
    let directions =
        BTreeSet::from_iter(links.iter().map(|it| (it.cell(column::FROM), it.cell(column::TO))));
    let mut pairs = Vec::new();
    for &(from, to) in &directions {
        match directions.contains(&(to, from)) {
            true if from > to => {}
            true => pairs.push(format!("{from} ↔ {to}")),
            false => pairs.push(format!("{from} → {to}")),
        }
    }
    if pairs.len() <= LISTED {
        return pairs.join(", ");
    }
    let hosts =
        Vec::from_iter(BTreeSet::from_iter(directions.iter().flat_map(|(from, to)| [*from, *to])));
    let more = if hosts.len() > LISTED {
        format!(" and {} more", hosts.len() - LISTED)
    } else {
        String::new()
    };
    format!("{} pairs of {}{more}", pairs.len(), hosts[..hosts.len().min(LISTED)].join(", "))
}

/// Each access link, over all trials.
pub(super) fn access_table(folder: &Folder) -> Table {
    let mut alike: BTreeMap<[&str; 3], Vec<&Row>> = BTreeMap::new();
    for row in folder.access.iter() {
        alike
            .entry([column::NETWORK, column::HOST, column::WAY].map(|column| row.cell(column)))
            .or_default()
            .push(row);
    }
    let titles = [
        "network",
        "host",
        "access",
        "delay",
        "bandwidth",
        "loss configured",
        "loss measured",
        "queue drops",
    ];
    let mut table = Table::new(&titles, 3);
    for (names, rows) in alike {
        let [packets, lost, queue_drops] =
            [column::PACKETS, column::PACKETS_LOST, column::QUEUE_DROPS]
                .map(|column| rows.iter().filter_map(|row| row.float(column)).sum::<f64>());
        let figures = [
            (rows[0].get(column::DELAY_MS), Unit::Millis),
            (rows[0].get(column::BANDWIDTH_KBPS), Unit::Kbps),
            (rows[0].get(column::LOSS), Unit::Share),
            ((packets > 0.0).then(|| (lost - queue_drops) / packets), Unit::Share),
            (Some(queue_drops), Unit::Count),
        ];
        table.rows.push(
            names
                .map(str::to_owned)
                .into_iter()
                .chain(figures.map(|(it, unit)| figure(it, unit)))
                .collect(),
        );
    }
    table
}

pub(super) fn links_charts(folder: &Folder) -> Vec<Markup> {
    let plot = |title: &str,
                [x, y]: [&str; 2],
                [asked, measured]: [column::Column<f64>; 2],
                scale: f64| {
        // A link whose loss changes has no single configured value.
        let is_steady = |link: &Row| {
            asked.name != column::LOSS.name || link.float(column::CHANGES).unwrap_or(0.0) == 0.0
        };
        let both = |link: &Row| {
            Some((scale * link.get(asked)?, scale * link.get(measured)?))
                .filter(|_| is_steady(link))
        };
        let top = folder.links.iter().filter_map(both).fold(0.0, |top, point| point.0.max(top));
        // Dots that would fall on one another are drawn once.
        let spot =
            |(x, y): (f64, f64)| (((200.0 * x / top) as i64, (200.0 * y / top) as i64), (x, y));
        let dots: BTreeMap<_, _> = folder.links.iter().filter_map(both).map(spot).collect();
        let traces = vec![
            Trace {
                name: "as configured".into(),
                colour: 6,
                stroke: Stroke::Limit,
                points: vec![(0.0, 0.0), (top, top)],
            },
            Trace {
                name: "one link in one trial".into(),
                colour: 0,
                stroke: Stroke::Dots,
                points: dots.into_values().collect(),
            },
        ];
        Plot { title: title.to_owned(), x, y, steps: Vec::new(), traces }
            .render()
            .filter(|_| top > 0.0)
    };
    let plots = [
        plot(
            "Delay",
            ["configured (ms)", "measured (ms)"],
            [column::DELAY_MS, column::MEASURED_DELAY_MS],
            1.0,
        ),
        plot(
            "Loss",
            ["configured (%)", "measured (%)"],
            [column::LOSS, column::MEASURED_LOSS],
            100.0,
        ),
    ];
    plots.into_iter().flatten().collect()
}

pub(super) fn lateness_chart(folder: &Folder) -> Option<Markup> {
    let dots = |name: &str, column, colour| {
        let points = folder
            .summary
            .iter()
            .filter_map(|row| Some((row.float(column::TRIAL)?, row.get(column)?)))
            .collect();
        Trace { name: name.to_owned(), colour, stroke: Stroke::Dots, points }
    };
    let limit = units::millis(folder.scenario.validity.late_p99);
    let ends = vec![(0.0, limit), (folder.planned_trials() as f64, limit)];
    let traces = vec![
        dots("ticks", column::TICK_LATE_P99_MS, 0),
        dots("shaper", column::SHAPER_LATE_P99_MS, 2),
        Trace { name: "limit".into(), colour: 1, stroke: Stroke::Limit, points: ends },
    ];
    Plot {
        title: "Lateness on the worst host".into(),
        x: "trial",
        y: "p99 lateness (ms)",
        steps: Vec::new(),
        traces,
    }
    .render()
}

pub(super) fn invalid_attempts(folder: &Folder) -> Table {
    let columns = [
        column::TRIAL.name,
        column::ATTEMPT.name,
        column::POINT.name,
        column::NETWORK.name,
        column::INVALID_REASON.name,
    ];
    let mut table =
        Table::new(&["trial", "attempt", "workload", "network", "why it is invalid"], 5);
    let invalid = folder.summary.iter().filter(|row| !row.is_true(column::VALID));
    table
        .rows
        .extend(invalid.map(|row| columns.map(|column| row.text(column).to_owned()).to_vec()));
    table
}

pub(super) fn hosts(folder: &Folder) -> Table {
    let mut table = Table::new(&["host", "address", "kernel", "shaper", "CPUs"], 4);
    table.rows.extend(folder.run.hosts.iter().map(|host| {
        let mut address = host.address.clone();
        address.extend(host.node.iter().map(|node| format!(" on {node}")));
        if !host.placement.is_empty() {
            address += &format!(" ({})", host.placement.join("; "));
        }
        vec![
            host.name.clone(),
            address,
            host.kernel.clone(),
            host.shaper.clone(),
            host.cpus.to_string(),
        ]
    }));
    table
}
