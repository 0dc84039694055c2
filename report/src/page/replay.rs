//! Recorded frames as a looping SVG animation, which needs no script.

use maud::{Markup, html};
use paddlebench_netcode::Frame;
use paddlebench_results::folder::columns::PADDLES;
use paddlebench_results::{Cell, Row, column};

use super::chart;

/// More animations than this would only distract.
const MAX_POINTS: usize = 4;
const MAX_NETWORKS: usize = 4;

/// For each point, its title and one animation per network.
pub(super) fn replays(cells: &[Cell]) -> Vec<(String, Vec<Markup>)> {
    let points = cells.chunk_by(|a, b| a.point.name == b.point.name);
    let screens = |group: &[Cell]| {
        let spread = group.len().div_ceil(MAX_NETWORKS);
        (
            group[0].point.label.clone(),
            group.iter().step_by(spread).filter_map(screen).collect::<Vec<_>>(),
        )
    };
    points.map(screens).filter(|(_, screens)| !screens.is_empty()).take(MAX_POINTS).collect()
}

fn screen(cell: &Cell) -> Option<Markup> {
    let trial = cell.valid.first()?.cell(column::TRIAL);
    let frames: Vec<&Row> =
        cell.folder.replay.iter().filter(|frame| frame.cell(column::TRIAL) == trial).collect();
    let first = frames.first()?;
    let seconds = frames.len() as f64 / cell.folder.scenario.tick_rate_of(cell.point).hertz();
    let animate = |attribute: &str, column: column::Column<f64>, shift: f64| {
        let values: Vec<String> = frames
            .iter()
            .map(|frame| (frame.get(column).unwrap_or(0.0) + shift).to_string())
            .collect();
        html! { animate attributeName=(attribute) values=(values.join(";")) dur={ (seconds) "s" } calcMode="discrete" repeatCount="indefinite" {} }
    };
    let [width, depth] = Frame::PADDLE;
    let picture = html! {
        svg role="img" viewBox={ "0 0 " (Frame::STAGE) " " (Frame::STAGE) } {
            @for (seat, column) in PADDLES.into_iter().enumerate().rev() {
                @if first.get(column).is_some() {
                    rect y=((seat % 2) as f64 * (Frame::STAGE - depth)) width=(width) height=(depth)
                        fill=(if seat == 0 { "var(--c1)" } else { "var(--c0)" }) { (animate("x", column, -width / 2.0)) }
                }
            }
            circle r=(Frame::BALL_RADIUS) fill="var(--ink)" { (animate("cx", column::BALL_X, 0.0)) (animate("cy", column::BALL_Y, 0.0)) }
        }
    };
    Some(chart::figure(
        &cell.network.label(),
        html! { "The player's own paddle is orange." },
        picture,
    ))
}
