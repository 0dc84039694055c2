//! What each group of programs has used, with all the processes that it started.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_control::{Owner, Usage};
use procfs::process::{Process, StatFlags};

use super::process::{self, ProcessMeter};
use crate::linux::programs::children::{self, Reaped};
use crate::linux::programs::group_of_orphan;

pub(super) struct ProgramMeter {
    /// By process id.
    running: BTreeMap<i32, (Owner, ProcessMeter)>,
    /// The owners of the processes that the previous reading found gone.
    just_ended: BTreeMap<i32, Owner>,
    /// By owner, the CPU time that was counted for those, and that no parent has reported yet.
    counted: BTreeMap<Owner, Duration>,
    /// The same for their page faults.
    counted_faults: BTreeMap<Owner, u64>,
    /// How many readings there have been. The second is at the start of the window.
    readings: u64,
    /// The agent's children that are no programs, such as a job that a login script left running.
    foreign: Vec<u32>,
}

/// One owner's part of a reading.
#[derive(Default)]
struct Account {
    usage: Usage,
    /// The whole CPU time of the processes that have ended, as their parents got it.
    reported: Duration,
    /// What readings had counted of the processes that are gone.
    counted: Duration,
    /// Files and shared memory are much the same in all processes, so they count once.
    shared_memory: u64,
    ended_peak: u64,
    /// The same two for page faults, which show the memory of children that no reading saw.
    reported_faults: u64,
    counted_faults: u64,
}

impl ProgramMeter {
    pub(super) fn new(foreign: Vec<u32>) -> Self {
        let (running, just_ended, counted, counted_faults) = Default::default();
        Self { running, just_ended, counted, counted_faults, readings: 0, foreign }
    }

    /// `None` if the kernel does not list a process's children.
    pub(super) fn read(&mut self) -> Option<Vec<(Owner, Usage)>> {
        let mut accounts: BTreeMap<Owner, Account> = BTreeMap::new();
        // These come first, so that no process is both running and reaped.
        for reaped in children::take_reaped(true) {
            self.add_reaped(&reaped, &mut accounts);
        }
        let mut waiting = self.own_children()?;
        let mut before = std::mem::take(&mut self.running);
        // The list of a process's children can skip some while others end. Parents are read first, so
        // that none reports a child which was just counted as running.
        waiting.splice(..0, before.iter().rev().map(|(id, (owner, _))| (*id, *owner)));
        self.just_ended.clear();
        self.readings += 1;
        let known = BTreeSet::from_iter(before.keys().copied());
        let mut pacer = crate::linux::priority::Pacer::start();
        while let Some((id, owner)) = waiting.pop() {
            pacer.rest_if_due();
            if self.running.contains_key(&id) {
                continue;
            }
            let (owner, mut meter) = before.remove(&id).unwrap_or((owner, ProcessMeter::new(id)));
            let account = accounts.entry(owner).or_default();
            let Some(reading) =
                meter.read(|id| known.contains(&id) || self.running.contains_key(&id))
            else {
                account.counted_faults += meter.total_faults();
                account.counted += meter.total_cpu();
                self.just_ended.insert(id, owner);
                continue;
            };
            account.usage.cpu += reading.usage.cpu;
            account.usage.seen_cpu += reading.usage.seen_cpu;
            account.usage.wait += reading.usage.wait;
            account.usage.memory += reading.private_memory + reading.spike;
            account.shared_memory = account.shared_memory.max(reading.shared_memory);
            account.reported += reading.children_cpu;
            account.reported_faults += reading.children_faults;
            if self.readings == 2 && known.contains(&id) {
                account.usage.unseen_memory += meter.forget_peak().unwrap_or(0);
            }
            waiting.extend(reading.children.into_iter().flatten().map(|child| (child, owner)));
            self.running.insert(id, (owner, meter));
        }
        let earlier = std::mem::take(&mut self.counted);
        let close = |(owner, account): (Owner, Account)| {
            let Account { mut usage, reported, counted, shared_memory, ended_peak, .. } = account;
            let seen = account.counted_faults
                + self.counted_faults.insert(owner, account.counted_faults).unwrap_or(0);
            let unseen = account.reported_faults.saturating_sub(seen) * procfs::page_size();
            usage.unseen_memory = usage.unseen_memory.max(unseen);
            // A parent may report a child one reading after it was found gone, or never.
            let reported =
                reported.saturating_sub(earlier.get(&owner).copied().unwrap_or_default());
            self.counted.insert(owner, counted.saturating_sub(reported));
            usage.cpu += reported.saturating_sub(counted);
            usage.memory = ended_peak.max(usage.memory + shared_memory);
            (owner, usage)
        };
        Some(accounts.into_iter().map(close).collect())
    }

    fn add_reaped(&self, reaped: &Reaped, accounts: &mut BTreeMap<Owner, Account>) {
        if self.foreign.contains(&(reaped.id as u32)) {
            return;
        }
        let seen = self.running.get(&reaped.id).map(|(owner, _)| owner);
        let seen = seen.or(self.just_ended.get(&reaped.id)).copied();
        let owner = seen.or(reaped.group.map(Owner::Group)).unwrap_or(Owner::Unknown);
        let account = accounts.entry(owner).or_default();
        account.reported += reaped.cpu;
        let [.., own_peak] = process::memory(std::process::id() as i32);
        // The kernel's counts are approximate, and the agent's can even fall as its files are reclaimed.
        let peak = if reaped.peak_memory > own_peak + own_peak / 4 {
            &mut account.ended_peak
        } else {
            &mut account.usage.unseen_memory
        };
        *peak = reaped.peak_memory.max(*peak);
    }

    /// The agent is a subreaper, so every process of a program descends from one of these.
    fn own_children(&self) -> Option<Vec<(i32, Owner)>> {
        let of_main_thread = Process::myself().ok()?.task_main_thread().ok()?.children().ok()?;
        let mut all =
            BTreeMap::from_iter(children::groups().into_iter().map(|(id, it)| (id, Some(it))));
        for id in of_main_thread.into_iter().filter(|id| !self.foreign.contains(id)) {
            if !all.contains_key(&(id as i32)) && !is_being_started(id as i32) {
                all.insert(id as i32, None);
            }
        }
        let owner = |(id, group): (i32, Option<u32>)| {
            (
                id,
                group
                    .or_else(|| group_of_orphan(id))
                    .or_else(|| children::only_group_beside(id))
                    .map_or(Owner::Unknown, Owner::Group),
            )
        };
        Some(all.into_iter().filter(|(id, _)| !self.running.contains_key(id)).map(owner).collect())
    }
}

/// Until its `exec`, a child shows the agent's memory.
fn is_being_started(id: i32) -> bool {
    let Ok(process) = Process::new(id) else { return false };
    let is_fork =
        process.stat().is_ok_and(|stat| stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0);
    is_fork && process.exe().ok() == std::env::current_exe().ok()
}

impl Drop for ProgramMeter {
    fn drop(&mut self) {
        children::take_reaped(false);
    }
}
