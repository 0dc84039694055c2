//! What one host is to shape.

use serde::{Deserialize, Serialize};

use crate::{HostId, Link, LinkSchedule, LinkScheduleCursor, StageId};

/// Everything that one host shapes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Which packets are shaped.
    pub scope: Scope,
    /// The links to apply. Replacement links are listed in the same order.
    pub stages: Vec<Stage>,
    /// The stages' changes over time. Most paths share the same schedule, so each is stored once.
    pub schedules: Vec<LinkSchedule>,
    /// The hosts whose packets cross this host's downlink.
    pub senders: Vec<HostId>,
}

/// Which of the packets between this host and its peers are shaped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scope {
    /// Only packets that have either host's data port at that host's end.
    DataPorts,
    /// Everything except TCP with one of these ports at either end.
    AllBut(Vec<u16>),
}

impl Default for Scope {
    fn default() -> Self {
        Self::AllBut(Vec::new())
    }
}

/// One link that a host shapes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// Which part of a packet's route it is.
    pub id: StageId,
    /// Its settings.
    pub link: Link,
    /// The seed of its random loss and jitter.
    pub seed: u64,
    /// The position of its changes in [`Plan::schedules`].
    pub schedule: usize,
}

impl Plan {
    /// Appends a stage.
    pub fn push(&mut self, id: StageId, link: Link, schedule: &LinkSchedule, seed: u64) {
        let known = self.schedules.iter().position(|known| known == schedule);
        let position = known.unwrap_or(self.schedules.len());
        self.schedules.extend(known.is_none().then(|| schedule.clone()));
        self.stages.push(Stage { id, link, seed, schedule: position });
    }

    /// Each stage's link.
    pub fn links(&self) -> Vec<Link> {
        self.stages.iter().map(|stage| stage.link).collect()
    }

    /// Each path's position among the stages, and its receiver.
    pub fn paths(&self) -> impl Iterator<Item = (usize, HostId)> {
        self.stages.iter().enumerate().filter_map(|(at, stage)| match stage.id {
            StageId::Path(_, to) => Some((at, to)),
            _ => None,
        })
    }

    /// The uplink's position among the stages.
    pub fn uplink(&self) -> Option<usize> {
        self.stages.iter().position(|stage| matches!(stage.id, StageId::Up(_)))
    }

    /// The downlink's position among the stages.
    pub fn downlink(&self) -> Option<usize> {
        self.stages.iter().position(|stage| matches!(stage.id, StageId::Down(_)))
    }

    /// Whether any link changes over time.
    pub fn has_changes(&self) -> bool {
        self.schedules.iter().any(|schedule| !schedule.is_steady())
    }

    /// Whether any link can drop or queue packets at any time.
    pub fn can_drop(&self) -> bool {
        let later = self.schedules.iter().flat_map(|it| it.iter().map(|(_, link)| link));
        let mut links = self.stages.iter().map(|stage| &stage.link).chain(later);
        links.any(|it| !it.loss.is_zero() || it.bottleneck.is_some() || it.edits_packets())
    }

    /// A cursor at the start of a stage's schedule.
    pub fn cursor(&self, stage: &Stage) -> LinkScheduleCursor {
        LinkScheduleCursor::new(self.schedules[stage.schedule].clone(), stage.seed)
    }
}
