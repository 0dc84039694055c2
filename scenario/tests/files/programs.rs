use paddlebench_scenario::{Scenario, Selector};

use crate::{assert_says, parse, refusal, with};

const ALL_KEYS: &str = r"hosts: [db, app, spare]
networks:
  n:
    schedule:
      - { at: 1s, kill: db }
      - { at: 2s, heal: true }
      - { at: 3s, restart: server }
      - { at: 4s, pause: [db, app], role: poll, for: 1s }
      - { at: 6s, kill: server, for: 1s }
      - { at: 8s, restart: app }
      - { at: 9s, kill: app }
workloads:
  protocol: command
  command: run
  ready: started
  extract: { ms: { regex: '(\d+) ms', unit: ms } }
  roles:
    server: { hosts: db, ready: { tcp: 1 } }
    cache: { hosts: db, after: server, ready: { command: check it }, extract: { hits: '\d+' } }
    load: { hosts: app, after: [server, cache], until: exit }
    poll: { hosts: [db, app], every: 100ms, timeout: 1s }
    rest: {}
budgets: [custom_ms_p99 < 1.5s]";

#[test]
fn plain_programs_and_faults_are_stored_and_read_back() {
    let scenario = parse(ALL_KEYS);
    let stored = Scenario::from_json("run.json", &scenario.to_json()).unwrap();
    assert_eq!((stored.to_json(), &stored.networks), (scenario.to_json(), &scenario.networks));
    assert_eq!(stored.points[0].programs(), scenario.points[0].programs());
    assert_eq!(stored.points[0].instances(&stored.hosts).len(), 6);
    assert_eq!(stored.budgets[0].requirement.offset, 1500.0);

    let limit =
        |scenario: &Scenario| scenario.trials(&Selector::default())[0].longest_window().as_secs();
    assert_eq!([limit(&stored), limit(&parse(format!("{ALL_KEYS}\nduration: 5s")))], [600, 5]);
}

#[test]
fn a_restart_ends_a_kill_and_heal_does_not() {
    let network = &parse(ALL_KEYS).networks[0];
    let spans = network.disturbances().into_iter().map(|it| (it.start.as_secs(), it.end.as_secs()));
    assert_eq!(Vec::from_iter(spans), [(1, 3), (4, 5), (6, 7), (8, 8)]);
    assert_eq!(
        Vec::from_iter(network.event_starts().iter().map(|it| it.as_secs())),
        [1, 4, 6, 8, 9]
    );
    let faults = network.faults().into_iter().map(|it| format!("{:?} {:?}", it.at, it.action));
    assert_eq!(
        Vec::from_iter(faults).join(", "),
        "1s Kill, 3s Restart, 4s Pause, 5s Resume, 6s Kill, 7s Restart, 8s Restart, 9s Kill"
    );
}

#[test]
fn a_restart_cancels_the_end_of_a_pause_only_if_it_covers_it() {
    for (restarted, faults) in [("server", 2), ("h1", 3)] {
        let schedule = format!(
            "schedule: [{{ at: 1s, pause: server, for: 3s }}, {{ at: 2s, restart: {restarted} }}]"
        );
        let scenario =
            parse(with(&schedule, "protocol: command, command: x, roles: { server: {} }"));
        assert_eq!(scenario.networks[0].faults().len(), faults);
    }
}

#[test]
fn a_mistake_in_a_role_or_a_fault_names_its_line_and_cause() {
    for (keys, part) in [
        ("ready: true", "`started`"),
        ("ready: { tcp: 1, udp: 1 }", "one condition"),
        ("ready: { tpc: 1 }", "`tcp`"),
        ("ready: { tcp: 70000 }", "65535"),
        ("ready: { log: '(' }", "unclosed group"),
        ("until: done", "`exit`"),
        ("until: exit, every: 1s", "only one of"),
        ("every: 100", "two ways"),
        ("every: 10us", "once a millisecond"),
        ("until: exit, timeout: 1s", "`duration` limits"),
        ("extract: { a b: x }", "letters"),
        ("extract: { a: [0-9] }", "single quotes"),
        ("roles: { a: { after: b } }", "unknown role `b`"),
        ("roles: { a: { after: a } }", "wait for each other"),
        ("roles: { a: { hosts: h1, every: 1s }, b: { after: a } }", "every other role is ready"),
        ("roles: { a: { hosts: h1 }, b: { hosts: h1 } }", "nobody to send to"),
        (
            "ready: started, roles: { a: { hosts: h1, image: x }, b: { hosts: h1, image: y } }",
            "two images",
        ),
    ] {
        assert_says(
            &refusal(with("", &format!("protocol: command, command: x, {keys}"))),
            &["s.yaml:5", part],
        );
    }
    for (event, part) in [
        ("kill: serve", "`server`"),
        ("kill: h1, role: client", "unknown role"),
        ("pause: h1", "`for` is missing"),
        ("restart: h1, for: 1s", "immediate"),
        ("kill: h1, delay: 1ms", "exactly one thing"),
        ("role: server", "exactly one thing"),
    ] {
        let workload = "protocol: command, command: x, roles: { server: {} }";
        assert_says(
            &refusal(with(&format!("schedule: [{{ at: 1s, {event} }}]"), workload)),
            &["s.yaml:3", part],
        );
    }
}
