//! The trials' timelines in the Chrome trace format, which Perfetto opens. Each trial is a process.

use std::io::{self, Write};

use paddlebench_results::{Folder, Track, column};
use serde_json::{Value, json};

/// How such a file starts.
pub const TRACE_START: &str = "{\"traceEvents\":[";

/// Writes the timeline of each trial that has one.
pub fn write_trace(folder: &Folder, out: &mut impl Write) -> io::Result<()> {
    out.write_all(TRACE_START.as_bytes())?;
    let mut separator = "\n";
    for trial in folder.finished() {
        let timeline = folder.timeline_of(trial).map_err(io::Error::other)?;
        let pid = trial.get(column::TRIAL);
        let mut write = |mut event: Value| {
            event["pid"] = json!(pid);
            write!(out, "{}{event}", std::mem::replace(&mut separator, ",\n"))
        };
        let [number, point, network] = [
            trial.cell(column::TRIAL),
            trial.cell(column::POINT),
            trial.cell(column::NETWORK_POINT),
        ];
        let validity = if trial.is_true(column::VALID) { "" } else { " (invalid)" };
        let name = format!("trial {number}: {point} on {network}{validity}");
        write(json!({ "ph": "M", "name": "process_name", "tid": 0, "args": { "name": name } }))?;
        for (tid, ((track, subject), entries)) in (1..).zip(&timeline.lines) {
            let name = format!("{} {subject}", track.name()).trim().to_owned();
            let event = |phase: &str, name: &str, ms: f64, mut rest: Value| {
                (rest["ph"], rest["name"], rest["tid"], rest["ts"]) =
                    (json!(phase), json!(name), json!(tid), json!((1e3 * ms).round() as i64));
                rest
            };
            if track.is_of_moments() {
                write(
                    json!({ "ph": "M", "name": "thread_name", "tid": tid, "args": { "name": name } }),
                )?;
            }
            for (position, entry) in entries.iter().enumerate() {
                let counter = |ms, value: f64, max: f64| {
                    let args = match track {
                        Track::Time(_) => json!({ "mean_ms": value, "max_ms": max }),
                        Track::Custom(_) => json!({ "mean": value, "max": max }),
                        Track::Queue => json!({ "ms": value }),
                        Track::Cpu | Track::CpuWait => json!({ "cores": value }),
                        Track::Memory => json!({ "MB": value }),
                        _ => json!({ "count": value }),
                    };
                    event("C", &name, ms, json!({ "args": args }))
                };
                let host = entry.hosts[0].map(|host| folder.scenario.hosts.name(host));
                write(match track {
                    Track::Silence => {
                        let rest = json!({ "dur": (1e3 * entry.value).round() as i64, "args": { "host": host } });
                        event("X", format!("silent {}", entry.text).trim(), entry.time_ms, rest)
                    }
                    Track::Event | Track::Log => event(
                        "i",
                        &entry.text,
                        entry.time_ms,
                        json!({ "s": "t", "args": { "host": host } }),
                    ),
                    _ => counter(entry.time_ms, entry.value, entry.max),
                })?;
                // A counter keeps its value until the next, and a step with no drops has no entry.
                let end_ms = entry.time_ms + paddlebench_results::Timeline::step_ms();
                let is_last = entries.get(position + 1).is_none_or(|next| next.time_ms > end_ms);
                if is_last && matches!(track, Track::Drops | Track::Queue | Track::Failed(_)) {
                    write(counter(end_ms, 0.0, 0.0))?;
                }
            }
        }
    }
    out.write_all(b"\n],\"displayTimeUnit\":\"ms\"}\n")
}
