//! Draws which hosts are connected: as a tree below its hub, or else as a ring.

use std::collections::BTreeMap;

use maud::{Markup, html};
use paddlebench_model::Unit;
use paddlebench_results::{Cell, Row, column};

use super::chart::{self, percent};

const LABELLED_EDGES: usize = 10;
const LABELLED_HOSTS: usize = 20;
/// A larger mesh is a solid disc, so only its first host's links are drawn.
const MAX_EDGES: usize = 200;

/// Where each host is, from 0 to 1 on both axes.
type Places<'a> = BTreeMap<&'a str, (f64, f64)>;

pub(super) fn figure(cell: &Cell, trial: &Row, links: &[Row]) -> Markup {
    let position = |name| cell.folder.scenario.hosts.find(name).ok();
    let mut edges: Vec<&Row> = links
        .iter()
        .filter(|link| position(link.cell(column::FROM)) < position(link.cell(column::TO)))
        .collect();
    let (hub, mut places) = (trial.cell(column::HUB), Places::new());
    let (title, mut note) = if hub.is_empty() {
        let mut hosts: Vec<&str> = links.iter().map(|link| link.cell(column::FROM)).collect();
        hosts.dedup();
        let angle = |index| std::f64::consts::TAU * (index as f64 + 0.5) / hosts.len() as f64;
        places.extend(
            hosts.iter().enumerate().map(|(at, host)| {
                (*host, (0.5 - angle(at).sin() / 2.0, 0.5 - angle(at).cos() / 2.0))
            }),
        );
        let verb = if cell.point.kind.is_programs() { "can send" } else { "sends" };
        ("Topology", format!("Every host {verb} straight to every other."))
    } else {
        let mut leaves = 0.0;
        lay_out_subtree(hub, 0.0, links, &mut leaves, &mut places);
        let depth = places.values().fold(1.0, |deepest, place| place.1.max(deepest));
        for place in places.values_mut() {
            *place = ((place.0 + 0.5) / leaves, place.1 / depth);
        }
        match trial.get(column::TMAX_MS) {
            Some(tmax) => (
                "Arrow's tree",
                format!("The root is {hub}; Tmax is {}.", crate::figure(Some(tmax), Unit::Millis)),
            ),
            None => ("Topology", format!("The server is {hub}.")),
        }
    };
    if hub.is_empty() && edges.len() > MAX_EDGES {
        edges.truncate(places.len() - 1);
        note += " Only one host's links are drawn.";
    }
    chart::figure(title, html! { (note) }, draw(&places, &edges, hub))
}

pub(super) fn short(name: &str) -> String {
    if name.chars().count() > 10 {
        name.chars().take(9).chain(['…']).collect()
    } else {
        name.to_owned()
    }
}

/// Places a subtree. Each leaf takes the next free column, and a parent is centred above its
/// leaves.
fn lay_out_subtree<'a>(
    host: &'a str,
    depth: f64,
    links: &'a [Row],
    leaves: &mut f64,
    places: &mut Places<'a>,
) {
    let first = *leaves;
    places.insert(host, (first, depth));
    for link in links.iter().filter(|link| link.cell(column::FROM) == host) {
        if !places.contains_key(link.cell(column::TO)) {
            lay_out_subtree(link.cell(column::TO), depth + 1.0, links, leaves, places);
        }
    }
    *leaves = leaves.max(first + 1.0);
    places.insert(host, (first.midpoint(*leaves - 1.0), depth));
}

fn draw(places: &Places, edges: &[&Row], hub: &str) -> Markup {
    let place = |host: &str| places.get(host).copied().unwrap_or_default();
    let is_sparse = places.len() <= LABELLED_HOSTS;
    let label = |(x, y): (f64, f64), text: String| {
        html! {
            text x=(percent(x)) y=(percent(y)) dx="11" dy="4" { (text) }
        }
    };
    html! {
        div.plot.topology { svg role="img" {
            @for edge in edges {
                @let [from, to] = [column::FROM, column::TO].map(|end| place(edge.cell(end)));
                line x1=(percent(from.0)) y1=(percent(from.1)) x2=(percent(to.0)) y2=(percent(to.1)) stroke="var(--c6)" {}
                @if edges.len() <= LABELLED_EDGES {
                    @let delay = edge.get(column::DELAY_MS).filter(|ms| *ms > 0.0).or(edge.get(column::PATH_DELAY_MS));
                    (label((0.4 * from.0 + 0.6 * to.0, 0.4 * from.1 + 0.6 * to.1), crate::figure(delay, Unit::Millis)))
                }
            }
            @for (&host, &(x, y)) in places {
                circle cx=(percent(x)) cy=(percent(y)) r=(if is_sparse { 7 } else { 3 }) fill=(chart::colour((host == hub).into())) {}
                @if host == hub || is_sparse { (label((x, y), short(host))) }
            }
        } }
    }
}
