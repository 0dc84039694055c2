//! Draws which hosts are connected: as a tree below its hub, or else as a ring.

use std::collections::BTreeMap;

use maud::{Markup, html};
use paddlebench_model::Unit;
use paddlebench_results::{Cell, Row, column};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{self, Canvas, Drawn};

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
    chart::figure(
        title,
        html! { (note) },
        chart::svg(chart::SIZE, |canvas| draw(canvas, &places, &edges, hub)),
    )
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

fn draw(canvas: &Canvas, places: &Places, edges: &[&Row], hub: &str) -> Drawn {
    let (width, height) = canvas.dim_in_pixel();
    let pixel = |host: &str| {
        let (x, y) = places.get(host).copied().unwrap_or_default();
        (40 + (x * f64::from(width - 120)) as i32, 16 + (y * f64::from(height - 32)) as i32)
    };
    let beside = chart::font().pos(Pos::new(HPos::Left, VPos::Center));
    for edge in edges {
        let (from, to) = (pixel(edge.cell(column::FROM)), pixel(edge.cell(column::TO)));
        canvas.draw(&PathElement::new([from, to], chart::colour(6).mix(0.6)))?;
        if edges.len() <= LABELLED_EDGES {
            let delay = edge
                .get(column::DELAY_MS)
                .filter(|delay| *delay > 0.0)
                .or(edge.get(column::PATH_DELAY_MS));
            let along = ((2 * from.0 + 3 * to.0) / 5 + 8, (2 * from.1 + 3 * to.1) / 5);
            canvas.draw_text(&crate::figure(delay, Unit::Millis), &beside, along)?;
        }
    }
    for host in places.keys() {
        let ((x, y), is_hub) = (pixel(host), *host == hub);
        let radius = if places.len() <= LABELLED_HOSTS { 7 } else { 3 };
        canvas.draw(&Circle::new((x, y), radius, chart::colour(is_hub.into()).filled()))?;
        if is_hub || places.len() <= LABELLED_HOSTS {
            canvas.draw_text(&short(host), &beside, (x + 11, y))?;
        }
    }
    Ok(())
}
