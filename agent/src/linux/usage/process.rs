//! What one process has used, as `/proc` shows it.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_control::Usage;
use procfs::process::{Process, Task};

pub(super) struct ProcessMeter {
    id: i32,
    /// The only threads to read, if not all.
    chosen_threads: Option<Vec<i32>>,
    /// How many nanoseconds each thread had run, and waited.
    threads: BTreeMap<i32, [u64; 2]>,
    /// Its CPU time so far.
    cpu: Duration,
    /// That of the children that it has waited for.
    children_cpu: Duration,
    peak_memory: u64,
}

/// What has happened since the previous reading.
#[derive(Default)]
pub(super) struct Reading {
    /// The CPU time and the waiting.
    pub(super) usage: Usage,
    /// All the CPU time of the children that it has waited for.
    pub(super) children_cpu: Duration,
    /// The bytes that it has now, of its own and in files or shared memory.
    pub(super) private_memory: u64,
    pub(super) shared_memory: u64,
    /// How far a new peak of its memory was above that.
    pub(super) spike: u64,
    /// Its running children. `None` if the kernel does not list them.
    pub(super) children: Option<Vec<i32>>,
}

impl ProcessMeter {
    pub(super) fn new(id: i32) -> Self {
        let (chosen_threads, threads, cpu, children_cpu, peak_memory) = Default::default();
        Self { id, chosen_threads, threads, cpu, children_cpu, peak_memory }
    }

    /// For the agent. Its CPU time is still that of all its threads.
    pub(super) fn of_own_threads_named(name: &str) -> Self {
        let tasks = Process::myself().and_then(|own| own.tasks()).into_iter().flatten().flatten();
        let chosen = tasks.filter(|task| task.stat().is_ok_and(|stat| stat.comm == name));
        let chosen_threads = Some(chosen.map(|task| task.tid).collect());
        Self { chosen_threads, ..Self::new(std::process::id() as i32) }
    }

    /// All the CPU time that its readings have given.
    pub(super) fn total_cpu(&self) -> Duration {
        self.cpu + self.children_cpu
    }

    /// `None` once the process is gone.
    pub(super) fn read(&mut self) -> Option<Reading> {
        let process = Process::new(self.id).ok()?;
        let stat = process.stat().ok()?;
        let tasks: Vec<Task> = match &self.chosen_threads {
            Some(ids) => ids.iter().flat_map(|id| process.task_from_tid(*id)).collect(),
            None => process.tasks().ok()?.flatten().collect(),
        };
        let (mut reading, before) = (Reading::default(), std::mem::take(&mut self.threads));
        for task in tasks {
            if let Ok(children) = task.children() {
                reading
                    .children
                    .get_or_insert_default()
                    .extend(children.iter().map(|id| *id as i32));
            }
            let Ok(now) = task.schedstat() else { continue };
            let [ran, waited] = before.get(&task.tid).copied().unwrap_or_default();
            reading.usage.seen_cpu +=
                Duration::from_nanos(now.sum_exec_runtime.saturating_sub(ran));
            reading.usage.wait += Duration::from_nanos(now.run_delay.saturating_sub(waited));
            self.threads.insert(task.tid, [now.sum_exec_runtime, now.run_delay]);
        }
        // The threads' times are exact. The process's are in hundredths of a second, rounded down, but
        // include the threads that have ended.
        let time = |ticks: u64| Duration::from_secs(ticks) / procfs::ticks_per_second() as u32;
        reading.usage.cpu =
            reading.usage.seen_cpu.max(time(stat.utime + stat.stime).saturating_sub(self.cpu));
        reading.children_cpu =
            time((stat.cutime + stat.cstime) as u64).saturating_sub(self.children_cpu);
        self.cpu += reading.usage.cpu;
        self.children_cpu += reading.children_cpu;
        let [resident, private, peak] = memory(self.id);
        (reading.private_memory, reading.shared_memory) =
            (private, resident.saturating_sub(private));
        if peak > std::mem::replace(&mut self.peak_memory, peak) {
            reading.spike = peak.saturating_sub(resident);
        }
        Some(reading)
    }
}

/// A process's resident bytes, those of them that are its own, and the most that it has had.
pub(super) fn memory(id: i32) -> [u64; 3] {
    let status = Process::new(id).and_then(|process| process.status()).ok();
    let kibibytes = status.map(|it| [it.vmrss, it.rssanon, it.vmhwm]).unwrap_or_default();
    kibibytes.map(|count| 1024 * count.unwrap_or(0))
}
