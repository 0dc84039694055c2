//! The runner's decisions, against in-memory hosts in paused time.

mod in_memory;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use paddlebench_lab::LabSpec;
use paddlebench_results::{Folder, Row, Writer, column};
use paddlebench_scenario::{Scenario, Selector};

use self::in_memory::Behaviour::{self, *};
use self::in_memory::{InMemory, Script, WARMUP, WINDOW};
use crate::{Error, Requirements, RunTarget, Runner, pending_trials};

const DRAIN_LIMIT: Duration = Duration::from_secs(30);
const NO_LIMIT: Duration = Duration::from_secs(86_400);

/// A run of three trials between two hosts, 20 ms apart.
struct TestRun {
    scenario: Scenario,
    script: Rc<RefCell<Script>>,
    folder: tempfile::TempDir,
}

impl TestRun {
    fn new(behaviours: &[Behaviour]) -> Self {
        Self::of("{ protocol: flood }", behaviours)
    }

    fn of(workload: &str, behaviours: &[Behaviour]) -> Self {
        let text = format!(
            "hosts: 2\nnetworks: {{ wan: {{ delay: 20ms }} }}\nworkloads: [{workload}]\nrepeats: 3
warmup: {WARMUP:?}\nduration: {WINDOW:?}\ndrain: {DRAIN_LIMIT:?}"
        );
        let script =
            Script { behaviours: behaviours.iter().copied().collect(), ..Script::default() };
        Self {
            scenario: Scenario::from_yaml(&text).unwrap(),
            script: Rc::new(script.into()),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// Runs or resumes it, and interrupts it after `limit`.
    async fn run(&self, limit: Duration) -> Result<(), Error> {
        let spec = LabSpec {
            services: Default::default(),
            hosts: vec!["h1".into(), "h2".into()],
            shaped: true,
            runs_programs: false,
            images: Default::default(),
            ports: 1..=1,
            agent_binary: None,
            inventory: None,
            ssh_config: None,
            cluster: Default::default(),
            lifetime: NO_LIMIT,
        };
        let provider = Box::new(InMemory(self.script.clone()));
        let mut runner = Runner::new(RunTarget {
            hosts_per_agent: None,
            provider,
            fallback: None,
            spec,
            shaper: None,
            requirements: Requirements::default(),
            notify: |_| {},
        });

        let trials = self.scenario.trials(&Selector::default());
        let info = runner.set_up(&Selector::default(), &trials[0]).await?;
        let (mut writer, earlier) = match Writer::resume(self.folder.path()) {
            Ok((writer, earlier)) => (writer, Some(earlier)),
            Err(_) => (Writer::create(self.folder.path(), info)?, None),
        };
        let pending = pending_trials(&trials, earlier.as_ref());
        let outcome = tokio::time::timeout(limit, runner.run(&pending, &mut writer, &mut ())).await;
        runner.close().await;
        outcome.unwrap_or(Ok(()))
    }

    fn summary(&self) -> Vec<Row> {
        Folder::open(self.folder.path()).unwrap().summary
    }

    /// Each stored attempt as its trial, its number and whether it is valid.
    fn attempts(&self) -> Vec<(u64, u64, bool)> {
        let describe = |row: &Row| {
            Some((row.get(column::TRIAL)?, row.get(column::ATTEMPT)?, row.get(column::VALID)?))
        };
        self.summary().iter().map(|row| describe(row).unwrap()).collect()
    }

    fn first_reason(&self) -> String {
        self.summary()[0].get(column::INVALID_REASON).unwrap()
    }

    fn hosts_opened_and_closed(&self) -> (usize, usize) {
        (self.script.borrow().opened, self.script.borrow().closed)
    }
}

#[tokio::test(start_paused = true)]
async fn healthy_trials_run_once_each_on_the_same_hosts() {
    let run = TestRun::new(&[]);
    run.run(NO_LIMIT).await.unwrap();
    assert_eq!(run.attempts(), [(1, 1, true), (2, 1, true), (3, 1, true)]);
    assert_eq!(run.summary()[0].get(column::LATENCY_P50_MS).map(f64::round), Some(20.0));
    assert_eq!(run.hosts_opened_and_closed(), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_invalid_trial_is_retried_exactly_once() {
    let run = TestRun::new(&[Stalls, Healthy, Stalls, Stalls]);
    run.run(NO_LIMIT).await.unwrap();
    assert_eq!(
        run.attempts(),
        [(1, 1, false), (1, 2, true), (2, 1, false), (2, 2, false), (3, 1, true)]
    );
    assert!(run.first_reason().starts_with("h2 stalled for 1000 ms"));
}

#[tokio::test(start_paused = true)]
async fn a_link_without_its_delay_makes_the_trial_invalid() {
    let run = TestRun::new(&[IgnoresShaping]);
    run.run(NO_LIMIT).await.unwrap();
    assert!(run.first_reason().starts_with("the link from h2 to h1 added 0.00 ms, not 20.00"));
}

#[tokio::test(start_paused = true)]
async fn the_drain_ends_with_the_last_delivery_or_at_its_limit_or_when_a_host_gives_up() {
    let run = TestRun::new(&[DrainsAfter(Duration::from_secs(7)), NeverDrains, Stalls]);
    run.run(NO_LIMIT).await.unwrap();
    let seconds: Vec<u64> = run.script.borrow().drains.iter().map(Duration::as_secs).collect();
    assert_eq!(seconds, [7, DRAIN_LIMIT.as_secs(), 0, 0]);
    let undelivered: Vec<_> =
        run.summary()[..2].iter().map(|row| row.get(column::UNDELIVERED)).collect();
    assert_eq!(undelivered, [Some(0), Some(1)]);
}

#[tokio::test(start_paused = true)]
async fn after_an_agent_dies_the_trial_has_no_figures_and_is_retried_on_new_hosts() {
    let run = TestRun::new(&[DiesInWindow]);
    run.run(NO_LIMIT).await.unwrap();
    assert_eq!(run.attempts()[..2], [(1, 1, false), (1, 2, true)]);
    assert_eq!(run.first_reason(), "the agent on h2 died: killed by signal 9");
    assert_eq!(run.summary()[0].get(column::LATENCY_P50_MS), None);
    assert_eq!(run.hosts_opened_and_closed(), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_refused_request_ends_the_run_and_keeps_the_finished_trials() {
    let run = TestRun::new(&[Healthy, RefusesShaping]);
    let error = run.run(NO_LIMIT).await.unwrap_err();
    assert_eq!((error.to_string().as_str(), error.is_input()), ("on h2: no netem", false));
    assert_eq!(run.attempts(), [(1, 1, true)]);
}

#[tokio::test(start_paused = true)]
async fn a_program_that_crashes_is_not_retried() {
    let run = TestRun::of("{ protocol: command, command: game }", &[ProgramCrashes; 3]);
    run.run(NO_LIMIT).await.unwrap();
    assert_eq!(run.attempts(), [(1, 1, false), (2, 1, false), (3, 1, false)]);
    assert!(run.first_reason().starts_with("the program on h2 failed: it exited with code 7"));
}

#[tokio::test(start_paused = true)]
async fn resuming_skips_finished_trials_and_gives_an_invalid_one_its_second_attempt() {
    let run = TestRun::new(&[Healthy, Stalls]);
    run.run((WARMUP + WINDOW) * 5 / 2).await.unwrap();
    assert_eq!(run.attempts(), [(1, 1, true), (2, 1, false)]);
    run.run(NO_LIMIT).await.unwrap();
    assert_eq!(run.attempts(), [(1, 1, true), (2, 1, false), (2, 2, true), (3, 1, true)]);
}
