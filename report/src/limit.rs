//! A search for the breaking point, in words.

use std::collections::BTreeSet;

use crate::Table;
use crate::text::figure;
use paddlebench_model::Unit;
use paddlebench_results::{Boundary, Cell, Limit, Outcome, Row, Standing, Tried, column};
use paddlebench_scenario::SweepKey;

use crate::text::Describe;

/// A cell's standing as `limit.json` stores it, and whether more repeats could decide it.
pub fn tried(value: f64, cell: &Cell, standing: &Standing) -> (Tried, bool) {
    let reason = |row: &Row| row.cell(column::INVALID_REASON).to_owned();
    let (outcome, budget, seen, needs_repeats) = match standing {
        Standing::Crashed(row) => (Outcome::Failed, crate::verdict::NO_CRASH, reason(row), false),
        Standing::Silent(_) => (
            Outcome::Failed,
            crate::verdict::NO_SILENCE,
            crate::verdict::NOTHING_ARRIVED.to_owned(),
            false,
        ),
        Standing::Judged { budget, judgement, invalid } => (
            judgement.outcome,
            &budget.text[..],
            invalid.map_or(judgement.describe(), reason),
            judgement.needs_repeats,
        ),
    };
    (
        Tried {
            value,
            outcome,
            budget: budget.to_owned(),
            seen,
            repeats: cell.planned,
            cpu_cores: cell.servers_cpu(),
        },
        needs_repeats,
    )
}

/// For a search along a crowd's count: each that was tried, beside the servers' CPU.
pub fn capacity_table(Limit { key, tried, .. }: &Limit) -> Table {
    let (key, roles) =
        (SweepKey::new(key), BTreeSet::from_iter(tried.iter().flat_map(|it| it.cpu_cores.keys())));
    let titles = Vec::from_iter(roles.iter().map(|role| format!("CPU of {role}")));
    let mut table = Table::new(
        &Vec::from_iter(
            [key.name(), "budget", "seen"].into_iter().chain(titles.iter().map(String::as_str)),
        ),
        3,
    );
    for it in tried.iter().filter(|_| key.is_count()) {
        let seen = paddlebench_scenario::shorten(
            it.seen.split([';', '(']).next().unwrap_or_default().trim(),
            40,
        );
        let cores = roles.iter().map(|role| figure(it.cpu_cores.get(*role).copied(), Unit::Cores));
        let budget = format!("{} {}", crate::mark(it.outcome), it.budget);
        table.rows.push([key.show(it.value), budget, seen].into_iter().chain(cores).collect());
    }
    table
}

/// A phrase such as "passes up to rtt=119ms, and fails from 120ms, on `latency_p50 < 60ms`".
pub fn describe_boundary(boundary: &Boundary, key: SweepKey, tried: &[Tried]) -> String {
    let (name, budget) = (key.short_name(), boundary.budget.as_deref().unwrap_or_default());
    let span = |low: f64, high: f64| {
        if low == high {
            format!("at {name}={}", key.show(low))
        } else {
            format!("from {name}={} to {}", key.show(low), key.show(high))
        }
    };
    let with = |outcome| Vec::from_iter(tried.iter().filter(move |it| it.outcome == outcome));
    let all_with = |outcome| {
        let found = with(outcome);
        let whole = if found.len() == tried.len() && found.len() > 1 {
            "over the whole range, "
        } else {
            ""
        };
        format!("{whole}{}", span(found[0].value, found[found.len() - 1].value))
    };
    let main = match (boundary.passes, boundary.fails) {
        _ if !boundary.monotonic => {
            let stretches = tried
                .chunk_by(|a, b| a.outcome == b.outcome)
                .filter(|it| it[0].outcome != Outcome::NoVerdict);
            let parts = stretches.map(|it| {
                match (it[0].outcome, span(it[0].value, it[it.len() - 1].value)) {
                    (Outcome::Passed, span) => format!("passes {span}"),
                    (_, span) => format!("fails {span} on `{}`", it[0].budget),
                }
            });
            format!("is not monotonic: it {}", Vec::from_iter(parts).join(", "))
        }
        (Some(passes), Some(fails)) => format!(
            "passes {} to {name}={}, and fails from {}, on `{budget}`",
            if passes < fails { "up" } else { "down" },
            key.show(passes),
            key.show(fails),
        ),
        (Some(_), None) => format!("passes {}", all_with(Outcome::Passed)),
        (None, Some(_)) => format!("fails {}, on `{budget}`", all_with(Outcome::Failed)),
        (None, None) => "is undecided".to_owned(),
    };

    let Some([low, high]) = boundary.undecided else { return main };
    let why = tried.iter().find(|it| it.value == low).map(|it| &it.seen[..]).unwrap_or_default();
    // The value and the reason, without the advice that follows them.
    let why = Vec::from_iter(why.split(';').take(2)).join(";");
    let place = if low == high { String::new() } else { format!("at {}: ", key.show(low)) };
    format!("{main}; there is no verdict {} ({place}{why})", span(low, high))
}
