use std::cell::RefCell;
use std::fs;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

thread_local! {
    /// All that this test's ended processes have printed.
    pub(super) static PRINTED: RefCell<String> = const { RefCell::new(String::new()) };
}

/// A process of ours, which is killed if the test ends first.
pub(crate) struct Running {
    child: Child,
    streams: [fs::File; 2],
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Running {
    pub(crate) fn start(mut command: Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let [stdout, stderr] = streams.each_ref().map(|file| file.try_clone().unwrap());
        Self {
            child: command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap(),
            streams,
        }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits until stdout or stderr holds `text`.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) -> &mut Self {
        let has_said = |running: &Self| running.output().concat().contains(text);
        eventually(180, text, || has_said(self) || self.child.try_wait().unwrap().is_some());
        assert!(has_said(self), "it ended without saying {text:?}: {}", self.output().concat());
        self
    }

    /// Every process below this one, with its command line.
    pub(crate) fn descendants(&self) -> Vec<(u32, String)> {
        let pids = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let parent = |pid: &u32| status(*pid, 1)?.parse().ok();
        let is_below =
            |pid: &u32| std::iter::successors(parent(pid), parent).any(|above| above == self.pid());
        let line = |pid| {
            fs::read_to_string(format!("/proc/{pid}/cmdline"))
                .unwrap_or_default()
                .replace('\0', " ")
        };
        pids.filter(is_below).map(|pid| (pid, line(pid))).collect()
    }

    pub(crate) fn agent(&self, host: &str) -> u32 {
        let wanted = format!(" agent --host={host} ");
        self.descendants().into_iter().rfind(|(_, line)| line.ends_with(&wanted)).unwrap().0
    }

    #[track_caller]
    pub(crate) fn finish(mut self) -> Outcome {
        eventually(1700, "its end", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = self.output();
        Outcome { code: self.child.wait().unwrap().code(), stdout, stderr }
    }

    fn output(&self) -> [String; 2] {
        self.streams.each_ref().map(|file| {
            let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
            file.read_exact_at(&mut bytes, 0).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        PRINTED.with_borrow_mut(|printed| printed.extend(self.output()));
    }
}

impl Outcome {
    #[track_caller]
    pub(crate) fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// The round trips that `ping` printed, in milliseconds; at least one.
    #[track_caller]
    pub(crate) fn ping_times(&self) -> Vec<f64> {
        let times = self.stdout.split_whitespace().filter_map(|word| word.strip_prefix("time="));
        let times: Vec<f64> = times.map(|ms| ms.parse().unwrap()).collect();
        assert!(!times.is_empty(), "{self:?}");
        times
    }

    /// The least of [`Self::ping_times`], which a busy machine does not move.
    #[track_caller]
    pub(crate) fn least_ping_time(&self) -> f64 {
        self.ping_times().into_iter().fold(f64::INFINITY, f64::min)
    }

    /// On either stream, however it was wrapped. A number at either end must be whole there, so
    /// that `exit 1` does not match `exit 130`.
    #[track_caller]
    pub(crate) fn assert_output_contains(self, text: &str) -> Self {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let all = format!("{}\n{}", self.stdout, self.stderr);
        let (output, wanted) = (flat(&all), flat(text));
        let joins = |left: &str, right: &str| {
            left.ends_with(|c: char| c.is_ascii_digit())
                && right.starts_with(|c: char| c.is_ascii_digit())
        };
        let is_whole = |(at, _)| {
            !joins(&output[..at], &wanted) && !joins(&wanted, &output[at + wanted.len()..])
        };
        assert!(output.match_indices(&wanted).any(is_whole), "{text:?} is not in:\n{all}");
        self
    }
}

pub(crate) fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// Stops a process for this long.
pub(crate) fn pause(pid: u32, ms: u64) {
    signal(pid, Signal::STOP);
    super::sleep_ms(ms);
    signal(pid, Signal::CONT);
}

pub(crate) fn is_alive(pid: u32) -> bool {
    status(pid, 0).is_some_and(|state| state != "Z")
}

/// A field of /proc/PID/stat, counted from the state.
fn status(pid: u32, field: usize) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(field).map(str::to_owned)
}
