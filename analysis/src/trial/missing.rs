//! What a trial's series lack, and how much of that the links' own losses account for.

use paddlebench_model::{Doubt, Kind, Series};
use paddlebench_netcode::HostId;
use paddlebench_scenario::Trial;

use super::drops::Drops;
use super::{TrialAggregator, TrialContext};
use crate::{EdgeKey, Row, column};

impl TrialAggregator {
    /// The summary must already hold the counts of deliveries.
    pub(super) fn set_missing(&mut self, row: &mut Row, trial: &Trial, context: &TrialContext) {
        let names = |hosts: Vec<HostId>| {
            Vec::from_iter(
                hosts.iter().map(|host| trial.scenario.hosts.name(self.roles.host(*host))),
            )
            .join(", ")
        };
        for series in [Series::Own, Series::RoundTrip] {
            let (mut expected, mut missing, mut with_none) = (0, 0, Vec::new());
            for (&host, &sent) in &self.sent {
                let due = sent * self.samples_per_send(host, series, trial, context);
                let seen = self.samples.get(&(host, series)).copied().unwrap_or(0);
                (expected, missing) = (expected + due, missing + due.saturating_sub(seen));
                with_none.extend((due > 0 && seen == 0).then_some(host));
                self.edges
                    .get(EdgeKey::of_role(Kind::Time(series), self.roles.reporter(host)))
                    .with_preset(self.roles.preset([Some(host), None]), |it| {
                        it.tally.failed += due.saturating_sub(seen)
                    });
            }
            if expected > 0 {
                let columns = series.counts();
                row.set(columns.expected, expected);
                row.set(columns.missing, missing);
            }
            if series == Series::RoundTrip {
                row.set_text(column::UNCONFIRMED_SENDERS, names(with_none));
            }
        }
        let unfinished = self
            .programs
            .iter()
            .filter(|(_, program)| matches!(program.owed, Some((Doubt::StoppedEarly, _))));
        row.set_text(
            column::UNFINISHED_SENDERS,
            names(unfinished.map(|(host, _)| *host).collect()),
        );

        if !trial.point.delivers_everything()
            && (!trial.point.is_plain() || self.sent.values().any(|it| *it > 0))
        {
            self.set_explained(row, trial, context);
        }
    }

    fn set_explained(&self, row: &mut Row, trial: &Trial, context: &TrialContext) {
        let drops = Drops::of(trial, context, row.get(column::LATENCY_MAX_MS).unwrap_or(0.0));
        let mut explained = 0;
        for (&(from, to), (_, delivered, _)) in &self.pairs {
            let expected = self.expected(from, to);
            explained += drops
                .between(self.roles.host(from), self.roles.host(to), expected)
                .min(expected.saturating_sub(*delivered));
        }
        row.set(column::EXPLAINED_BY_LOSS, explained);
        let most = |columns: [column::Column<u64>; 2]| {
            columns.into_iter().filter_map(|column| row.get(column)).max()
        };
        let expected = most([column::SELF_EXPECTED, column::ROUND_TRIP_EXPECTED]);
        if let Some((expected, missing)) =
            expected.zip(most([column::SELF_UNDELIVERED, column::UNCONFIRMED]))
        {
            row.set(column::RETURNS_EXPLAINED_BY_LOSS, drops.on_any_way(expected).min(missing));
        }
    }

    /// How many deliveries of one sender's messages are due at one receiver.
    pub(super) fn expected(&self, from: HostId, to: HostId) -> u64 {
        let own_count = self.pairs.get(&(from, to)).and_then(|(expected, ..)| *expected);
        own_count.or(self.sent.get(&from).copied()).unwrap_or(0)
    }

    pub(super) fn samples_per_send(
        &self,
        host: HostId,
        series: Series,
        trial: &Trial,
        context: &TrialContext,
    ) -> u64 {
        let echoes = trial.point.kind.protocol().is_some_and(|protocol| protocol.echoes);
        match (self.programs.get(&host), series) {
            (Some(program), _) => program.series.contains(&series).into(),
            (None, Series::RoundTrip) if echoes => context.layout.players.len() as u64 - 1,
            (None, Series::Own) if echoes => 0,
            // Other built-in protocols have a series for every player or for none.
            (None, _) => self.histograms.series(series).is_some_and(|it| it.count() > 0).into(),
        }
    }
}
