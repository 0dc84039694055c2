//! What one process has used, as `/proc` shows it.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_control::Usage;
use procfs::process::{Process, StatFlags, Task};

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
    /// The page faults so far: its own, and those of the children that it has waited for.
    faults: [u64; 2],
}

/// Below this, it does not matter how much of a forked process's memory is still its parent's.
const NOTABLE_BYTES: u64 = 4 << 20;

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
    /// The page faults of the children that it has waited for.
    pub(super) children_faults: u64,
    /// Its running children. `None` if the kernel does not list them.
    pub(super) children: Option<Vec<i32>>,
}

impl ProcessMeter {
    pub(super) fn new(id: i32) -> Self {
        let (chosen_threads, threads, cpu, children_cpu, peak_memory, faults) = Default::default();
        Self { id, chosen_threads, threads, cpu, children_cpu, peak_memory, faults }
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

    /// All the page faults that its readings have seen.
    pub(super) fn total_faults(&self) -> u64 {
        self.faults.iter().sum()
    }

    /// Has the kernel forget its peak so far, which would hide any lower one. Returns that peak if it
    /// may not.
    pub(super) fn forget_peak(&mut self) -> Option<u64> {
        let is_forgotten =
            std::fs::write(format!("/proc/{}/clear_refs", self.live_thread()), "5").is_ok();
        let peak = self.peak_memory;
        self.peak_memory = if is_forgotten { 0 } else { peak };
        (!is_forgotten).then_some(peak)
    }

    /// The first thread shows no memory once it has ended.
    fn live_thread(&self) -> i32 {
        self.threads.keys().copied().find(|id| *id != self.id).unwrap_or(self.id)
    }

    /// `None` once the process is gone. `is_counted` says whether another process's memory is counted too.
    pub(super) fn read(&mut self, is_counted: impl Fn(i32) -> bool) -> Option<Reading> {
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
        reading.children_faults = stat.cminflt.saturating_sub(self.faults[1]);
        self.faults = [stat.minflt, stat.cminflt];
        let [resident, private, peak] =
            memory(if stat.state == 'Z' { self.live_thread() } else { self.id });
        (reading.private_memory, reading.shared_memory) =
            (private, resident.saturating_sub(private));
        let is_fork = stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0;
        if is_fork && private > NOTABLE_BYTES && is_counted(stat.ppid) {
            reading.private_memory = private.min(unshared_memory(&process).unwrap_or(private));
        }
        if peak > std::mem::replace(&mut self.peak_memory, peak) {
            reading.spike = peak.saturating_sub(resident);
        }
        Some(reading)
    }
}

/// The bytes that it has written since its fork. The kernel walks all its pages for that.
fn unshared_memory(process: &Process) -> Option<u64> {
    let maps = process.smaps_rollup().ok()?.memory_map_rollup;
    maps.iter().next()?.extension.map.get("Private_Dirty").copied()
}

/// A process's resident bytes, those of them that are its own, and the most that it has had.
pub(super) fn memory(id: i32) -> [u64; 3] {
    let status = Process::new(id).and_then(|process| process.status()).ok();
    let kibibytes = status.map(|it| [it.vmrss, it.rssanon, it.vmhwm]).unwrap_or_default();
    kibibytes.map(|count| 1024 * count.unwrap_or(0))
}
