//! Reads a lab's links while it runs.

use paddlebench_control::{Reply, Request};
use paddlebench_model::{Link, StageCounters};
use paddlebench_netcode::Time;
use paddlebench_results::stage_name;
use serde::{Deserialize, Serialize};

use super::LabSession;
use crate::Error;

/// Of more links than this, only those that have carried a packet are read.
const ALL_UP_TO: usize = 24;

/// One link at one moment.
#[derive(Serialize, Deserialize)]
pub struct LinkReading {
    /// Such as `h1 → h2`.
    pub name: String,
    /// That moment, on its host's clock.
    pub time: Time,
    /// Its settings then.
    pub link: Link,
    /// What its shaper has counted so far.
    pub counters: StageCounters,
}

impl LabSession<'_> {
    /// The counts come from the shapers, so a lab that has none gets them.
    pub async fn read_links(&mut self) -> Result<Vec<LinkReading>, Error> {
        self.shape_every_pair().await?;
        let (hosts, mut all) = (Vec::from_iter(self.shaped.shaping_hosts()), Vec::new());
        for (host, reply) in self.testbed.hosts.ask_each(&hosts, Request::Glance).await? {
            let Reply::Counters(time, stages) = reply else { continue };
            for (id, counters) in stages {
                let link = self.shaped.spec.stage(id).at(time.since(self.opened[&host]));
                all.push(LinkReading {
                    name: stage_name(id, &self.scenario.hosts),
                    time,
                    link,
                    counters,
                });
            }
        }
        let are_few = all.len() <= ALL_UP_TO;
        all.retain(|it| are_few || it.counters.offered > 0);
        Ok(all)
    }
}
