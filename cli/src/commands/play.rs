use std::io::{IsTerminal, stdin, stdout};
use std::time::Duration;

use paddlebench_netcode::{Controls, HostId, Keys};
use paddlebench_runner::{InteractiveTrial, Requirements};
use paddlebench_scenario::{Diagnostic, Scenario, Selector, Source, units};
use ratatui::crossterm::event::{KeyCode, KeyModifiers};
use tokio::signal::unix::SignalKind;

use super::host_args::HostArgs;
use super::interruption::Interruption;
use crate::commands::exit::Exit;
use crate::commands::terminal::GameScreen;

/// The delay here only makes the run install a shaper. `--delay` is applied when the game starts.
const SCENARIO: &str = "\
hosts: [you, bot, server]
networks: { link: { delay: 1ms } }
workloads: [{ protocol: client-server, server: server }]
warmup: 6s
duration: 24h";
const DELAY_STEP: Duration = Duration::from_millis(25);
const MAX_DELAY: Duration = Duration::from_secs(2);

/// Play against a bot over a shaped link, to feel what a given delay is like
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  paddlebench play\n  paddlebench play --delay 150ms")]
pub(crate) struct Play {
    /// The one-way delay between each player and the server
    #[arg(long, default_value = "50ms", value_parser = units::time, value_name = "TIME")]
    delay: Duration,
    #[command(flatten)]
    hosts: HostArgs,
}

impl Play {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        if !stdin().is_terminal() || !stdout().is_terminal() {
            return Err(Diagnostic::new(
                "`play` needs a terminal",
                "run it with nothing piped in or out",
            )
            .into());
        }
        let mut interruption = Interruption::listen(&[SignalKind::hangup(), SignalKind::quit()])?;
        let scenario = Scenario::parse(&Source::new("play", SCENARIO.as_bytes()))?;
        let requirements = Requirements::of_networks(&scenario, &scenario.networks);
        let mut runner = self
            .hosts
            .real_runner(&scenario, requirements, "`play` cannot run in the simulator")
            .await?;
        let trials = scenario.trials(&Selector::default());
        let game = async {
            play(
                InteractiveTrial::start(&mut runner, &trials[0], HostId(0)).await?,
                self.delay.min(MAX_DELAY),
            )
            .await
        };
        let outcome = interruption.run_until_signal(game).await;
        runner.close().await;
        outcome.unwrap_or(Ok(Exit::Interrupted))
    }
}

/// Terminals report no key releases, so a direction holds until another is pressed.
async fn play(mut game: InteractiveTrial<'_>, mut delay: Duration) -> anyhow::Result<Exit> {
    let mut controls = Controls { keys: Keys::Idle, prediction: true, interpolation: true };
    game.set_delay(delay).await?;
    game.steer(controls).await?;
    let mut game_screen = GameScreen::enter()?;
    loop {
        game_screen.draw(&game.next_frame().await?, controls, delay)?;
        let before = (controls, delay);
        while let Some(key) = game_screen.poll_key()? {
            match key.code {
                KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                    return Ok(Exit::Interrupted);
                }
                KeyCode::Char('q') | KeyCode::Esc => return Ok(Exit::Success),
                KeyCode::Left | KeyCode::Char('a') => controls.keys = Keys::Left,
                KeyCode::Right | KeyCode::Char('d') => controls.keys = Keys::Right,
                KeyCode::Down | KeyCode::Char('s' | ' ') => controls.keys = Keys::Idle,
                KeyCode::Char('p') => controls.prediction ^= true,
                KeyCode::Char('i') => controls.interpolation ^= true,
                KeyCode::Char('+' | '=') => delay = (delay + DELAY_STEP).min(MAX_DELAY),
                KeyCode::Char('-') => delay = delay.saturating_sub(DELAY_STEP),
                _ => {}
            }
        }
        if controls != before.0 {
            game.steer(controls).await?;
        }
        if delay != before.1 {
            game.set_delay(delay).await?;
        }
    }
}
