use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_model::Unit;
use paddlebench_report::{Table, figure};
use paddlebench_runner::LinkReading;
use paddlebench_scenario::units;

use super::exit::Exit;
use super::{lab_socket, terminal};
use crate::lab::server::{Answer, Call};

/// Show each link of a running `lab`: its delay, loss, queue and rate
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  paddlebench watch\n  paddlebench watch --every 5s --count 1")]
pub(crate) struct Watch {
    /// The time that each table covers
    #[arg(long, value_parser = units::positive_time, default_value = "1s", value_name = "TIME")]
    every: Duration,
    /// Stop after so many tables [default: when the lab ends]
    #[arg(long, value_name = "N")]
    count: Option<u64>,
}

impl Watch {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let (mut answers, calls) = lab_socket::connect("watch").await?;
        let (screen, mut before) = (console::Term::stdout(), BTreeMap::new());
        for round in 0..=self.count.unwrap_or(u64::MAX) {
            if round > 0 {
                tokio::time::sleep(self.every).await;
            }
            let _ = calls.send(Call::ReadLinks);
            let readings = match answers.receive().await {
                Ok(Ok(Answer::Links(readings))) => readings,
                Ok(Err(refusal)) => return Ok(lab_socket::report(refusal)),
                _ => break,
            };
            if round > 0 {
                if screen.is_term() {
                    screen.clear_screen()?;
                }
                // A reader that has gone away, such as `head`, has seen enough.
                if screen
                    .write_line(&(terminal::table(&self.table(&readings, &before)) + "\n"))
                    .is_err()
                {
                    break;
                }
            }
            before = readings.into_iter().map(|it| (it.name.clone(), it)).collect();
        }
        Ok(Exit::Success)
    }

    fn table(&self, readings: &[LinkReading], before: &BTreeMap<String, LinkReading>) -> Table {
        let mut table = Table::new(
            &["link", "delay", "jitter", "loss", "dropped", "queue", "packets/s", "rate"],
            1,
        );
        for LinkReading { name, time, link, counters } in readings {
            // A shaper that was made anew counts from nothing.
            let earlier = before.get(name).filter(|it| it.counters.offered <= counters.offered);
            let counts = counters.since(earlier.map(|it| it.counters).unwrap_or_default());
            let seconds = earlier.map_or(self.every, |it| time.since(it.time)).as_secs_f64();
            let ms = |time| figure(Some(units::millis(time)), Unit::Millis);
            table.rows.push(vec![
                name.clone(),
                ms(link.delay),
                ms(link.jitter),
                figure(Some(link.loss.fraction()), Unit::Share),
                figure(
                    (counts.offered > 0)
                        .then(|| (counts.dropped() as f64 / counts.offered as f64).min(1.0)),
                    Unit::Share,
                ),
                ms(counts.queue_wait),
                figure(Some(counts.offered as f64 / seconds), Unit::Number),
                figure(Some(8.0 * counts.bytes as f64 / 1e3 / seconds), Unit::Kbps),
            ]);
        }
        table
    }
}
