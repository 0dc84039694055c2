//! Turns a trial's records into its attempt's rows.

use std::io;

use paddlebench_model::{Series, Statistic};
use paddlebench_scenario::Trial;

use super::attempt::Files;
use super::samples::SampleFile;
use super::{Attempt, InvalidReason, TrialAggregator, TrialContext, games, summary};
use crate::folder::{Table, columns};
use crate::histograms::Histograms;
use crate::{Row, column};

/// A replay for every trial of a grid would be most of its results folder.
pub(super) const REPLAYS_OF_A_GRID: u32 = 8;

impl TrialAggregator {
    /// Computes the attempt's rows, and decides whether it is valid.
    pub fn finish(mut self, trial: &Trial, context: TrialContext) -> io::Result<Attempt> {
        let mut key = Row::default();
        key.set(column::TRIAL, u64::from(trial.number));
        key.set(column::ATTEMPT, u64::from(context.attempt));
        key.set_text(column::NETWORK, &trial.network.name);
        let mut summary = key.clone();
        columns::describe(
            &mut summary,
            (trial.network, trial.point),
            trial.scenario,
            &trial.scenario.swept_keys(),
        );
        summary.set(column::REPEAT, u64::from(trial.repeat));
        summary.set_text(column::BACKEND, &context.backend);
        summary.set_text(column::SHAPER, &context.shaper);
        if let Some(hub) = context.layout.hub {
            summary.set_text(column::HUB, trial.scenario.hosts.name(hub));
        }

        // An attempt that ended early gets no figures, since partial records would look complete.
        let mut files = Files::default();
        if context.failure.is_none() {
            files = self.add_figures(&key, &mut summary, trial, &context)?;
        } else {
            self.histograms = Histograms::default();
        }
        // The programs' packets say something only where no JSON lines are owed.
        let has_plain_program = trial.point.programs().iter().any(|program| program.is_plain());
        let has_samples = self.has_times(trial, &context)
            || !files.rows(Table::Custom).is_empty()
            || (has_plain_program && !files.rows(Table::Flows).is_empty());
        let links = context.check_links(
            &key,
            &trial.scenario.hosts,
            self.must_use_each_link(trial, &context),
        );
        let harness_is_ok = self.harness_faults(trial).is_empty();
        let program_fault =
            self.program_fault.take().filter(|_| harness_is_ok && context.failure.is_none());
        let reasons = match program_fault {
            Some(fault) => vec![InvalidReason::ProgramFailed(fault)],
            None => self.invalid_reasons(trial, &context, links.faults, has_samples),
        };
        summary.set(column::VALID, reasons.is_empty());
        summary
            .set(column::TOO_LARGE, reasons.iter().any(InvalidReason::is_hopeless).then_some(true));
        let has_returns = [Series::Own, Series::RoundTrip]
            .iter()
            .any(|it| summary.get(it.percentiles()[0]).is_some());
        let is_deaf = summary.get(column::EXPECTED) > Some(0)
            && summary.get(column::DELIVERED) == Some(0)
            && !has_returns;
        // A project that has no load and no budget yet is only being tried out.
        let is_tried_out = trial.scenario.budgets.is_empty()
            && trial.point.has_services()
            && trial.point.programs().iter().all(|it| it.is_service() && !it.mode.is_timed());
        summary.set(
            column::NOTHING_ARRIVED,
            reasons.is_empty().then_some((!has_samples && !is_tried_out) || is_deaf),
        );
        summary.set_text(
            column::INVALID_REASON,
            Vec::from_iter(reasons.iter().map(InvalidReason::to_string)).join("; "),
        );
        if trial.point.kind.is_programs() && !context.ended_before_launch {
            // Such a trial is not retried, so that the failure cannot be hidden.
            summary.set(
                column::PROGRAM_FAILED,
                matches!(reasons.first(), Some(InvalidReason::ProgramFailed(_))),
            );
        }
        files.tables.extend([
            (Table::Hosts, self.host_rows(&key, trial)),
            (Table::Links, links.paths),
            (Table::Access, links.access),
        ]);
        Ok(Attempt {
            reasons,
            summary,
            files,
            histograms: self.histograms,
            started: context.started,
            duration: trial.scenario.duration,
        })
    }

    /// Sets the summary's figures, and returns what the other files get.
    fn add_figures(
        &mut self,
        key: &Row,
        summary: &mut Row,
        trial: &Trial,
        context: &TrialContext,
    ) -> io::Result<Files> {
        let mut files = Files::default();
        let mut games = games::GameComparison::new(trial, &context.layout);
        let each_series = self
            .sent
            .keys()
            .flat_map(|host| [Series::Own, Series::RoundTrip].map(|series| (*host, series)));
        let returns =
            each_series.map(|it| (it, self.samples_per_send(it.0, it.1, trial, context))).collect();
        let (file, has_deliveries) = (&mut self.sample_file, !self.pairs.is_empty());
        let add_samples = |samples: &[_]| {
            file.as_mut().map_or(Ok(()), |file| {
                file.add_second(
                    samples,
                    has_deliveries.then_some(&context.layout.players[..]),
                    &returns,
                )
            })
        };
        let mut timeline = self.seconds.finish(key, trial, &mut games, add_samples, summary)?;
        let frames = games.finish(key, summary);
        if trial.network.coordinates.is_empty() || trial.number <= REPLAYS_OF_A_GRID {
            files.tables.insert(Table::Replay, frames);
        }
        if trial.point.kind.has_receive_queue() {
            files.arrivals =
                Some(self.seconds.pack_arrivals(tempfile::tempfile_in(&self.scratch)?)?);
        }
        self.packets.has_other_routes = self.has_shared_network;
        self.packets.check_coverage(&trial.scenario.hosts);
        if let Some((host, packets)) =
            self.packets.off_route().filter(|_| context.network.any_shaped())
        {
            let cause = format!(
                "{packets} packets bypassed the shaper, to or from another VM's private address"
            );
            self.other_faults.push(InvalidReason::HostFailed {
                host: trial.scenario.hosts.name(host).to_owned(),
                cause,
            });
        }
        summary.set(column::PACKET_NOTE, self.packets.note(trial));
        if trial.point.kind.is_programs() {
            let flows = self.packets.finish(key, trial, &context.network, summary);
            files.tables.insert(Table::Flows, flows);
            if self.packets.are_complete() {
                self.count_packets(summary, trial, context)?;
            }
            self.count_custom(summary, trial)?;
            self.set_program_metrics(summary, &mut timeline, trial);
        }
        self.count_usage(summary, trial, context)?;
        self.histograms.set_worst_player(summary);
        files.samples = self.sample_file.take().map(SampleFile::finish).transpose()?;
        self.set_host_metrics(summary, trial, context);
        summary.set(
            column::LATENCY_MAX_MS,
            self.histograms
                .series(Series::Latency)
                .and_then(|it| it.get(Statistic::PerMille(1000))),
        );
        summary::set_bound(summary, trial, context);
        self.set_missing(summary, trial, context);
        self.count_deliveries(summary, trial, context);
        self.set_event_metrics(summary, &mut timeline, trial);
        let [edges, custom] = self.finish_edges(key, summary, trial);
        files.steps = self.finish_timeline(trial, context)?;
        let mut counts = self.pairs.iter().map(|(pair, (_, delivered, _))| (*pair, *delivered));
        self.overdelivered = counts
            .find(|&((from, to), delivered)| delivered > self.expected(from, to))
            .map(|(pair, _)| pair);
        files.tables.extend([
            (Table::Pairs, self.pair_rows(key, trial)),
            (Table::Timeline, timeline),
            (Table::Edges, edges),
            (Table::Custom, custom),
        ]);
        Ok(files)
    }

    /// Whether any delivery was due. Programs need not send each other messages.
    pub(super) fn has_deliveries(&self, trial: &Trial) -> bool {
        !trial.point.kind.is_programs() || !self.pairs.is_empty()
    }

    fn has_times(&self, trial: &Trial, context: &TrialContext) -> bool {
        let has = |series| self.histograms.series(series).is_some_and(|it| it.count() > 0);
        if trial.point.kind.is_programs() {
            return [Series::Latency, Series::Own, Series::RoundTrip, Series::Response]
                .into_iter()
                .any(has)
                || self.histograms.series(Series::Call).is_some()
                || self.run_time.is_some();
        }
        // A player's own inputs may never cross a link, so they count only for a lone player.
        has(if context.layout.players.len() > 1 { Series::Latency } else { Series::Own })
    }

    /// Whether a shaped link that carried no packet makes the trial invalid. Users' programs need
    /// not use every link, but on a shared network they must use some, or they may be talking over
    /// other addresses.
    fn must_use_each_link(&self, trial: &Trial, context: &TrialContext) -> bool {
        let mut shaped =
            context.links.iter().filter(|link| context.network.needs_shaper(link.id()));
        !trial.point.kind.is_programs()
            || (self.has_shared_network && shaped.all(|link| context.is_unused(link)))
    }
}
