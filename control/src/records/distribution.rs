use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_model::Statistic;
use serde::de::Error as _;

/// The width of the narrowest bucket. It gives three significant digits from 16 µs up.
pub const RESOLUTION_NS: u64 = 16;

/// Each doubling of the value is divided into 2^PRECISION buckets.
const PRECISION: u32 = 10;
/// 36 years.
const MAX_NS: u64 = 1 << 60;
/// Buckets in a page.
const PAGE: usize = 16;

/// An HDR histogram of durations, which grows to hold any of them.
///
/// Its buckets are HdrHistogram's, but only the pages that are used exist. A host keeps one for
/// each sender, and at 50 kB apiece their page faults and cache misses made a large trial late.
#[derive(Clone, Debug, Default)]
pub struct Distribution {
    first_page: usize,
    /// For each page from `first_page` on: its index in `pages` plus one, or 0 if it has no
    /// samples.
    directory: Vec<u16>,
    /// A byte for each bucket, which is 0 only if it has no samples. `carried` has the rest of its count.
    pages: Vec<[u8; PAGE]>,
    carried: BTreeMap<usize, u32>,
    count: u64,
}

impl Distribution {
    /// Adds one sample.
    #[inline]
    pub fn record(&mut self, time: Duration) {
        self.record_many(time, 1);
    }

    /// Adds several equal samples.
    #[inline]
    pub fn record_many(&mut self, time: Duration, count: u32) {
        self.add(bucket_of(time.as_nanos().min(MAX_NS.into()) as u64), count);
    }

    /// Takes and touches the memory for a usual spread of samples, so that recording them later
    /// causes no page fault.
    pub(crate) fn reserve(&mut self) {
        let (pages, entries) = (self.pages.len(), self.directory.len());
        self.pages.resize(pages.max(16), [u8::MAX; PAGE]);
        self.pages.truncate(pages);
        self.directory.resize(entries.max(80), u16::MAX);
        self.directory.truncate(entries);
    }

    /// Adds all samples of another.
    pub fn merge(&mut self, other: &Self) {
        for (bucket, count) in other.buckets() {
            self.add(bucket, count);
        }
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// A statistic in milliseconds, or `None` if there are no samples.
    pub fn get(&self, statistic: Statistic) -> Option<f64> {
        match statistic {
            Statistic::Min => {
                self.buckets().next().map(|(bucket, _)| span_of(bucket).0 as f64 / 1e6)
            }
            Statistic::Mean => {
                let middle = |(lowest, width): (u64, u64)| (lowest + width / 2) as f64;
                let total: f64 = self
                    .buckets()
                    .map(|(bucket, count)| middle(span_of(bucket)) * f64::from(count))
                    .sum();
                (self.count > 0).then(|| total / self.count as f64 / 1e6)
            }
            Statistic::PerMille(share) => {
                self.at_rank((self.count * u64::from(share)).div_ceil(1000))
            }
        }
    }

    /// The `rank`-th smallest sample, from 1. Ranks are found in integers, because a share times
    /// a count in floating point can land one sample too high.
    pub fn at_rank(&self, rank: u64) -> Option<f64> {
        let mut left = rank.checked_sub(1)?;
        let mut is_within =
            |count: u64| left.checked_sub(count).inspect(|rest| left = *rest).is_none();
        let (first, page) = self.used_pages().find(|(first, page)| {
            let carried =
                self.carried.range(*first..first + PAGE).map(|(_, rest)| u64::from(*rest));
            is_within(
                u64::from(page.iter().map(|held| u16::from(*held)).sum::<u16>())
                    + carried.sum::<u64>(),
            )
        })?;
        let (bucket, _) = (first..)
            .zip(*page)
            .find(|(bucket, held)| is_within(self.count_of(*bucket, *held).into()))?;
        let (lowest, width) = span_of(bucket);
        Some((lowest + width - 1) as f64 / 1e6)
    }

    /// The highest value, in milliseconds, and the count of each bucket that has samples.
    pub fn tops_ms(&self) -> impl Iterator<Item = (f64, u64)> {
        let top = |(lowest, width)| (lowest + width - 1) as f64 / 1e6;
        self.buckets().map(move |(bucket, count)| (top(span_of(bucket)), count.into()))
    }

    /// The lowest value, in nanoseconds, and the count of each bucket that has samples.
    pub fn recorded(&self) -> impl Iterator<Item = (u64, u32)> {
        self.buckets().map(|(bucket, count)| (span_of(bucket).0, count))
    }

    #[inline]
    fn add(&mut self, bucket: usize, count: u32) {
        let page = bucket / PAGE;
        let slot = match self.directory.get(page.wrapping_sub(self.first_page)) {
            Some(&slot) if slot > 0 => slot,
            _ => self.add_page(page),
        };
        let held = &mut self.pages[usize::from(slot) - 1][bucket % PAGE];
        match u8::try_from(count.saturating_add((*held).into())) {
            Ok(sum) => (*held, self.count) = (sum, self.count + u64::from(count)),
            Err(_) => {
                let (before, carried) = (
                    u32::from(std::mem::replace(held, 1)),
                    self.carried.entry(bucket).or_default(),
                );
                let added = count.min((u32::MAX - *carried).saturating_sub(before));
                (*carried, self.count) =
                    (carried.saturating_add(before + added - 1), self.count + u64::from(added));
            }
        }
    }

    #[cold]
    fn add_page(&mut self, page: usize) -> u16 {
        let first = if self.directory.is_empty() { page } else { self.first_page.min(page) };
        let before = if self.directory.is_empty() { 0 } else { self.first_page - first };
        self.directory.splice(..0, std::iter::repeat_n(0, before));
        self.directory.resize(self.directory.len().max(page - first + 1), 0);
        self.pages.push([0; PAGE]);
        (self.first_page, self.directory[page - first]) = (first, self.pages.len() as u16);
        self.pages.len() as u16
    }

    /// The index and the count of each bucket that has samples, lowest first.
    fn buckets(&self) -> impl Iterator<Item = (usize, u32)> {
        let buckets = self.used_pages().flat_map(|(first, page)| {
            let mut used = page
                .iter()
                .enumerate()
                .fold(0u16, |bits, (at, held)| bits | u16::from(*held > 0) << at);
            std::iter::from_fn(move || {
                let at = used.trailing_zeros() as usize;
                used &= used.wrapping_sub(1);
                Some((first + at, *page.get(at)?))
            })
        });
        buckets.map(|(bucket, held)| (bucket, self.count_of(bucket, held)))
    }

    /// Each with its first bucket, lowest first.
    fn used_pages(&self) -> impl Iterator<Item = (usize, &[u8; PAGE])> {
        let used = (self.first_page..).zip(&self.directory).filter(|(_, slot)| **slot > 0);
        used.map(|(page, slot)| (page * PAGE, &self.pages[usize::from(*slot) - 1]))
    }

    fn count_of(&self, bucket: usize, held: u8) -> u32 {
        self.carried.get(&bucket).map_or(0, |rest| *rest).saturating_add(held.into())
    }
}

fn bucket_of(nanos: u64) -> usize {
    let units = nanos / RESOLUTION_NS;
    let doublings = (units | 1).ilog2().saturating_sub(PRECISION);
    ((u64::from(doublings) << PRECISION) + (units >> doublings)) as usize
}

/// A bucket's lowest value and its width.
fn span_of(bucket: usize) -> (u64, u64) {
    let doublings = (bucket >> PRECISION).saturating_sub(1);
    let width = RESOLUTION_NS << doublings;
    ((bucket - (doublings << PRECISION)) as u64 * width, width)
}

impl PartialEq for Distribution {
    fn eq(&self, other: &Self) -> bool {
        self.buckets().eq(other.buckets())
    }
}

/// Each bucket is written as its distance from the previous one, and its count.
impl serde::Serialize for Distribution {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut last = 0;
        let step =
            |(bucket, count)| ((bucket - std::mem::replace(&mut last, bucket)) as u16, count);
        self.buckets().map(step).collect::<Vec<(u16, u32)>>().serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Distribution {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut distribution, mut bucket) = (Self::default(), 0);
        for (step, count) in Vec::<(u16, u32)>::deserialize(deserializer)? {
            bucket += usize::from(step);
            if bucket > bucket_of(MAX_NS) {
                return Err(D::Error::custom("bad histogram"));
            }
            distribution.add(bucket, count);
        }
        Ok(distribution)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        /// These values have a bucket each, and their counts outgrow a byte.
        #[test]
        fn every_rank_is_that_of_the_sorted_samples(adds in prop::collection::vec((0..40u64, 1..400u32), 1..30)) {
            let (mut halves, mut sorted) = ([Distribution::default(), Distribution::default()], Vec::new());
            for (position, (bucket, count)) in adds.into_iter().enumerate() {
                halves[position % 2].record_many(Duration::from_nanos(bucket * RESOLUTION_NS), count);
                sorted.extend(vec![((bucket + 1) * RESOLUTION_NS - 1) as f64 / 1e6; count as usize]);
            }
            sorted.sort_by(f64::total_cmp);
            let [mut all, sent] = halves;
            all.merge(&postcard::from_bytes(&postcard::to_stdvec(&sent).unwrap()).unwrap());
            prop_assert_eq!(all.count(), sorted.len() as u64);
            prop_assert_eq!(Vec::from_iter((0..=all.count() + 1).filter_map(|rank| all.at_rank(rank))), sorted);
        }
    }
}
