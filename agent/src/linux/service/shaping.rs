use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_model::{Link, Plan, StageCounters, StageId, TrialCounters};
use paddlebench_netcode::Time;
use paddlebench_netem::{Error, Shaper};

use crate::clock;

use crate::stage_watch::StageWatch;
use paddlebench_control::Reply;

type Reading = BTreeMap<StageId, StageCounters>;

/// A trial's shaper and the readings of its counters: before connecting, at both ends of the
/// window, and after the drain.
pub(super) struct Shaping {
    pub(super) shaper: Shaper,
    /// The longest delay with which a scheduled change reached the kernel.
    pub(super) lateness: Duration,
    /// Why a scheduled change was not made.
    failed_change: Option<Error>,
    readings: Vec<Result<Reading, Error>>,
    /// When the readings that are still to come are due.
    reading_times: Vec<Time>,
    /// Whether a timeline has anything to show of these links.
    can_drop: bool,
    watch: Option<StageWatch>,
}

impl Shaping {
    pub(super) fn new(shaper: Shaper, plan: &Plan) -> Self {
        Self {
            shaper,
            lateness: Duration::ZERO,
            failed_change: None,
            readings: Vec::new(),
            reading_times: Vec::new(),
            can_drop: plan.can_drop(),
            watch: None,
        }
    }

    /// An empty window is one whose end is not known yet. It lasts until [`Self::conclude`].
    pub(super) fn read_at(&mut self, window: [Time; 2]) {
        self.reading_times = window.to_vec();
        self.reading_times.dedup();
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        let change = self.shaper.poll_timeout().map(|due| Time(0) + due);
        let step = self.watch.as_ref().map(|watch| watch.due);
        [self.reading_times.first().copied(), change, step].into_iter().flatten().min()
    }

    /// Follows the drops and the queues from the start of the window until [`Self::stop_watching`].
    pub(super) fn watch(&mut self, window_start: Time, stagger: Duration) {
        self.watch = self.can_drop.then(|| StageWatch::new(window_start, stagger));
    }

    /// Returns the last record.
    pub(super) fn stop_watching(&mut self) -> Option<Reply> {
        self.watch.take()?.take_unsent()
    }

    /// Takes a reading for the timeline if one is due. Now and then it returns a record.
    pub(super) async fn poll_watch(&mut self) -> Option<Reply> {
        let now = clock::now();
        let watch = self.watch.as_mut().filter(|watch| watch.due <= now)?;
        let record = watch.add(now, self.shaper.glance().await.unwrap_or_default());
        // Hundreds of netems take long to read, and this thread also has to change them on time.
        watch.postpone_past(now + 10 * clock::now().since(now));
        record
    }

    pub(super) async fn handle_timeout(&mut self) {
        let now = clock::now();
        if let Some(due) =
            self.shaper.poll_timeout().map(|due| Time(0) + due).filter(|due| *due <= now)
        {
            if let Err(error) = self.shaper.handle_timeout(clock::as_span(now)).await {
                self.failed_change.get_or_insert(error);
            }
            self.lateness = self.lateness.max(clock::now().since(due));
        }
        if self.reading_times.first().is_some_and(|due| *due <= now) {
            self.reading_times.remove(0);
            self.readings.push(self.shaper.count().await);
        }
    }

    pub(super) async fn start_schedules(&mut self, start: Time) -> Result<(), Error> {
        self.shaper.start_schedules(clock::as_span(start));
        self.catch_up().await
    }

    pub(super) async fn change(&mut self, links: &[Link]) -> Result<(), Error> {
        self.shaper.change(links).await?;
        self.catch_up().await
    }

    pub(super) async fn reschedule(&mut self, plan: &Plan, start: Time) -> Result<(), Error> {
        self.shaper.reschedule(plan, clock::as_span(start), clock::as_span(clock::now())).await?;
        self.catch_up().await
    }

    /// Changes that are due are made at once, and do not count as late.
    async fn catch_up(&mut self) -> Result<(), Error> {
        self.shaper.handle_timeout(clock::as_span(clock::now())).await
    }

    pub(super) async fn read(&mut self) {
        self.reading_times.clear();
        self.readings.push(self.shaper.read().await);
    }

    /// Fails unless the shaping is as it was set, and every packet has passed through it.
    pub(super) async fn verify(&mut self) -> Result<(), String> {
        if let Some(error) = &self.failed_change {
            return Err(format!("a scheduled change of a link failed: {error}"));
        }
        self.shaper.read().await.map_err(|error| error.to_string())?;
        match self.shaper.count_bypassed().await.map_err(|error| error.to_string())? {
            0 => Ok(()),
            1 => Err("1 packet between hosts bypassed the shaper".to_owned()),
            packets => Err(format!("{packets} packets between hosts bypassed the shaper")),
        }
    }

    /// The counts since the first reading.
    pub(super) async fn counts_so_far(&mut self) -> Result<Reading, String> {
        self.verify().await?;
        let now = self.shaper.read().await.map_err(|error| error.to_string())?;
        let first = self
            .readings
            .first()
            .ok_or("the shaper was never read")?
            .as_ref()
            .map_err(|error| error.to_string())?;
        Ok(now.into_iter().map(|(id, counters)| (id, counters.since(first[&id]))).collect())
    }

    pub(super) async fn conclude(&mut self) -> Result<BTreeMap<StageId, TrialCounters>, String> {
        self.verify().await?;
        while self.readings.len() < 4 {
            self.read().await;
        }
        let readings: Result<Vec<Reading>, Error> = self.readings.drain(..).collect();
        let readings = readings.map_err(|error| error.to_string())?;
        let between = |stage: &StageId, from: usize, to: usize| {
            readings[to][stage].since(readings[from][stage])
        };
        let counters =
            |stage| TrialCounters { window: between(stage, 1, 2), whole: between(stage, 0, 3) };
        Ok(readings[0].keys().map(|id| (*id, counters(id))).collect())
    }
}
