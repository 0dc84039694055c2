//! Helpers for the tests: temporary folders, processes, CSV rows, sandboxes and guests.

mod csv_rows;
pub(crate) mod guest;
mod idle;
mod process;
mod timed;

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

pub(crate) use self::csv_rows::Row;
pub(crate) use self::process::{Outcome, Running, is_alive, pause, signal};
use self::timed::Timed;
pub(crate) use self::timed::{LAB_LIMITS, limits};

/// The checkout.
pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_paddlebench");

/// For tests that run side by side and are never tried again, and so must not fail on a busy machine.
pub(crate) const WIDE_LIMITS: &str =
    "validity: { late_p99: 500ms, late_max: 2s, link_tolerance: 10ms }\n";

/// 30 ms one way and 10 ms back.
pub(crate) const ASYMMETRIC: &str = "hosts: 2
networks: { wan: { delay: 30ms, links: [{ from: h2, to: h1, delay: 10ms }] } }
warmup: 0.2s
duration: 1s
";

/// A temporary folder for one test.
pub(crate) struct TestDir {
    folder: tempfile::TempDir,
    timed: Option<Timed>,
}

impl Drop for TestDir {
    fn drop(&mut self) {
        if let Some(timed) = self.timed.as_ref().filter(|_| std::thread::panicking()) {
            timed.note_failure(&process::PRINTED.take(), self.folder.path());
        }
    }
}

impl TestDir {
    /// With `scenario` as s.yaml.
    pub(crate) fn new(scenario: &[&str]) -> Self {
        let dir = Self { folder: tempfile::tempdir().unwrap(), timed: Timed::start() };
        dir.write("s.yaml", &scenario.join("\n"));
        dir
    }

    /// With a results folder of format 1 as `old`: lan-vs-wan, with three repeats of 1 s.
    pub(crate) fn with_fixture() -> Self {
        let dir = Self::new(&[]);
        dir.shell(concat!("cp -r ", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1 old"))
            .finish()
            .assert_exit_code(0);
        dir
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub(crate) fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The rows of a CSV file. It fails on an empty file, so that a loop over the rows checks
    /// something.
    #[track_caller]
    pub(crate) fn rows(&self, name: &str) -> Vec<Row> {
        let rows = csv_rows::parse(&self.read(name));
        assert!(!rows.is_empty(), "{name} has no rows");
        rows
    }

    /// The outcome of each check in a folder's verdict: by budget, then point, then network.
    pub(crate) fn outcomes(&self, folder: &str) -> Vec<String> {
        let verdict = self.json(&format!("{folder}/verdict.json"));
        let checks = verdict["checks"].as_array().unwrap();
        checks.iter().map(|check| check["outcome"].as_str().unwrap().to_owned()).collect()
    }

    /// The last attempt at each trial.
    #[track_caller]
    pub(crate) fn trials(&self, folder: &str) -> Vec<Row> {
        let mut rows = self.rows(&format!("{folder}/summary.csv"));
        rows.retain(|row| {
            row.text("valid") == "true"
                || row.text("attempt") == "2"
                || row.text("program_failed") == "true"
                || row.text("too_large") == "true"
        });
        assert!(!rows.is_empty(), "{folder} has no finished trial");
        rows
    }

    /// Like [`Self::rows`], but it fails unless there are exactly `N`.
    #[track_caller]
    pub(crate) fn n_rows<const N: usize>(&self, name: &str) -> [Row; N] {
        exactly(self.rows(name))
    }

    /// Like [`Self::trials`], but it fails unless there are exactly `N`.
    #[track_caller]
    pub(crate) fn n_trials<const N: usize>(&self, folder: &str) -> [Row; N] {
        exactly(self.trials(folder))
    }

    /// `arguments` are split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command
    }

    pub(crate) fn start(&self, arguments: &str) -> Running {
        Running::start(self.command(arguments))
    }

    pub(crate) fn run(&self, arguments: &str) -> Outcome {
        self.start(arguments).finish()
    }

    /// Runs a script in this folder, with `$PB` as the binary.
    pub(crate) fn shell(&self, script: &str) -> Running {
        let mut command = Command::new("sh");
        command.args(["-ec", script]);
        self.start_script(command)
    }

    fn start_script(&self, mut command: Command) -> Running {
        command.env("PB", BINARY).current_dir(self.folder.path());
        command.env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        Running::start(command)
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        self.shell(script).finish().assert_exit_code(0).stdout
    }

    /// Runs a command as nobody, who is given this folder, the binary as `./pb`, and a TUN node in a
    /// private mount namespace.
    pub(crate) fn as_ordinary_user(&self, command: &str) -> Outcome {
        let script = format!(
            "cp $PB pb; chown -R 65534:65534 .
            exec unshare --mount sh -ec 'mount -t tmpfs none /dev/net; mknod -m 666 /dev/net/tun c 10 200
                HOME=$PWD exec setpriv --reuid 65534 --regid 65534 --clear-groups {command}'"
        );
        self.shell(&script).finish()
    }

    /// Runs a script in a sandbox of private namespaces, with the functions of sandbox.sh at hand.
    /// All that it starts ends with it.
    pub(crate) fn in_sandbox(&self, script: &str) -> Outcome {
        self.in_sandbox_after("", script)
    }

    /// `first` runs in the namespaces before the sandbox is set up.
    pub(crate) fn in_sandbox_after(&self, first: &str, script: &str) -> Outcome {
        self.write(".sandbox.sh", &[first, include_str!("sandbox.sh"), script].join("\n"));
        let sandbox =
            "exec unshare --net --mount --pid --fork --kill-child --mount-proc bash .sandbox.sh";
        self.shell(sandbox).finish().assert_exit_code(0)
    }
}

#[track_caller]
pub(crate) fn exactly<T: Debug, const N: usize>(items: Vec<T>) -> [T; N] {
    assert_eq!(items.len(), N, "{items:?}");
    items.try_into().unwrap()
}

/// Unlike `Iterator::zip`, it cannot leave items out.
pub(crate) fn zip<A, B, const N: usize>(a: [A; N], b: [B; N]) -> impl Iterator<Item = (A, B)> {
    a.into_iter().zip(b)
}

/// Every scenario and inventory that the manual shows or the repository holds.
pub(crate) fn shipped_yaml() -> Vec<String> {
    let root = PathBuf::from(ROOT);
    let folders = ["", "docs", "topologies", "examples", "cli/src/commands"];
    let mut texts = Vec::new();
    for entry in folders.iter().flat_map(|folder| {
        let depth = if *folder == "docs" { usize::MAX } else { 1 };
        walkdir::WalkDir::new(root.join(folder)).max_depth(depth)
    }) {
        let path = entry.unwrap().into_path();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") => texts.push(fs::read_to_string(path).unwrap()),
            Some("md") => {
                let page = fs::read_to_string(path).unwrap();
                texts.extend(
                    page.split("```yaml")
                        .skip(1)
                        .map(|rest| rest.split("```").next().unwrap().to_owned()),
                );
            }
            _ => {}
        }
    }
    // These need their project, and Compose. The tests of that part run the example.
    texts.retain(|text| !text.contains("- compose:"));
    assert!(texts.len() > 20);
    texts
}

#[track_caller]
pub(crate) fn eventually(seconds: u64, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while !holds() {
        assert!(Instant::now() < deadline, "not within {seconds} s: {what}");
        sleep_ms(20);
    }
}

pub(crate) fn sleep_ms(ms: u64) {
    std::thread::sleep(Duration::from_millis(ms));
}

/// The arguments with which a copy of this test program runs the library's lab example.
pub(crate) const LAB_EXAMPLE: &str = "--ignored shaped_lab::";

/// Copies this test program into the folder as `tests`.
pub(crate) fn copy_test_program(dir: &TestDir) {
    fs::copy(std::env::current_exe().unwrap(), dir.path("tests")).unwrap();
}

/// The most that a host may be sent as its agent in the release profile. The controller is far larger.
pub(crate) const MAX_AGENT_BYTES: u64 = 16_000_000;
