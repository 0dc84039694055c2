//! A results folder's edges, and their samples.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_model::Kind;
use paddlebench_scenario::EdgeSelector;

use super::{Folder, upgrade};
use crate::custom::Values;
use crate::edge::{Edge, EdgeKey, Samples};
use crate::histograms::HistogramId;
use crate::{Row, column};

#[derive(Debug, Default)]
pub(super) struct EdgeIndex {
    /// The whole edges, and then the parts that access presets have of them.
    by_trial: BTreeMap<String, [Vec<Edge>; 2]>,
    /// By point, each edge that any valid trial has.
    by_point: BTreeMap<String, BTreeSet<EdgeKey>>,
}

impl EdgeIndex {
    pub(super) fn of(folder: &Folder) -> Self {
        let mut index = Self::default();
        for trial in folder.summary.iter().filter(|row| row.is_true(column::VALID)) {
            let stored = Vec::from_iter(folder.edges.of(&[trial]).into_iter().cloned());
            let rows = if stored.is_empty() { upgrade::edges(folder, trial) } else { stored };
            let edges = Vec::from_iter(rows.into_iter().filter_map(Edge::of));
            index
                .by_point
                .entry(trial.cell(column::POINT).to_owned())
                .or_default()
                .extend(edges.iter().map(|it| it.key.clone()));
            let both: (Vec<_>, Vec<_>) = edges.into_iter().partition(|it| it.key.preset.is_none());
            index.by_trial.insert(trial.cell(column::TRIAL).to_owned(), both.into());
        }
        index
    }
}

impl Folder {
    /// The edges of a valid row of `summary.csv`.
    pub fn edges_of(&self, trial: &Row) -> &[Edge] {
        self.edges_for(trial, &EdgeSelector::default())
    }

    /// The same, or their presets' parts if the selector is of those.
    pub(crate) fn edges_for(&self, trial: &Row, selector: &EdgeSelector) -> &[Edge] {
        let both = self.edge_index.by_trial.get(trial.cell(column::TRIAL));
        both.map_or(&[], |it| &it[usize::from(selector.is_of_presets())])
    }

    /// The edges of an invalid row of `summary.csv`, and their presets' parts.
    pub(crate) fn edges_of_invalid(&self, attempt: &Row) -> Vec<Edge> {
        let table = if attempt.is_final() { &self.edges } else { &self.retried };
        table.of(&[attempt]).into_iter().cloned().filter_map(Edge::of).collect()
    }

    /// Each edge that the point with this name has on any network.
    pub(crate) fn edges_of_point(&self, name: &str) -> impl Iterator<Item = &EdgeKey> + use<'_> {
        self.edge_index.by_point.get(name).into_iter().flatten()
    }

    pub(crate) fn samples_of<'a>(&self, edge: &'a Edge) -> &'a Samples {
        edge.samples.get_or_init(|| self.unpack(edge).unwrap_or_default())
    }

    fn unpack(&self, Edge { key, row, .. }: &Edge) -> Option<Samples> {
        let times = |id| {
            self.histograms_where(&[row], |it| it == id)
                .0
                .remove(&id)
                .map(|it| Samples::of_times(&it))
        };
        let own = HistogramId::Edge(row.get(column::EDGE).unwrap_or(0));
        match &key.kind {
            // A series' only edge has no histogram of its own.
            Kind::Time(series) => times(own).or_else(|| {
                times(HistogramId::All(*series)).filter(|_| row.get(column::DONE) != Some(0))
            }),
            Kind::Stage(_) => times(own),
            Kind::Custom(name) => {
                let is_it = |it: &&Row| {
                    it.cell(column::NAME) == name
                        && it.get(column::PRESET) == key.preset
                        && it.get(column::ROLE).is_none_or(|role| role == key.from)
                };
                let [min, mean, max] =
                    [column::MIN, column::MEAN, column::MAX].map(|it| row.get(it));
                let exact = [min?, mean?, max?];
                // The oldest folders have only these three figures.
                let counts =
                    self.custom.of(&[row]).into_iter().find(is_it).and_then(Values::counts_in);
                Some(counts.map_or_else(
                    || Samples::of_extremes(row.get(column::DONE).unwrap_or(0), exact),
                    |counts| Samples::of_values(counts, exact),
                ))
            }
            Kind::Traffic | Kind::Resources => None,
        }
    }
}
