//! Converts a [`Distribution`] to and from HdrHistogram's own format.

use std::io::Read;
use std::time::Duration;

use flate2::read::ZlibDecoder;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use paddlebench_control::{Distribution, RESOLUTION_NS};

const SIGNIFICANT_DIGITS: u8 = 3;
/// The magic numbers of HdrHistogram's two encodings.
const PLAIN: u32 = 0x1c84_9313;
const COMPRESSED: u32 = 0x1c84_9314;
const MAX_ENCODED_BYTES: u64 = 1 << 20;
const HEADER_BYTES: usize = 40;

pub(super) fn to_hdr(distribution: &Distribution) -> Histogram<u32> {
    let mut histogram =
        Histogram::new_with_bounds(RESOLUTION_NS, 2 * RESOLUTION_NS, SIGNIFICANT_DIGITS)
            .expect("the bounds are constant");
    histogram.auto(true);
    for (nanos, count) in distribution.recorded() {
        histogram.record_n(nanos, count).expect("it resizes itself");
    }
    histogram
}

/// Reads HdrHistogram's plain or compressed encoding.
pub(super) fn decode(bytes: &[u8]) -> Option<Distribution> {
    let mut inflated = Vec::new();
    let mut bytes = if bytes.starts_with(&COMPRESSED.to_be_bytes()) {
        ZlibDecoder::new(bytes.get(8..)?)
            .take(MAX_ENCODED_BYTES)
            .read_to_end(&mut inflated)
            .ok()?;
        &inflated[..]
    } else {
        bytes
    };

    // The library allocates whatever a header asks for, so only our own header is accepted.
    let word = |at: usize| Some(u32::from_be_bytes(*bytes.get(4 * at..)?.first_chunk()?));
    let is_ours = [word(0)?, word(3)?, word(4)?, word(5)?]
        == [PLAIN, SIGNIFICANT_DIGITS.into(), 0, RESOLUTION_NS as u32];
    // A 32-bit count takes at most five bytes, and a longer one makes the library overflow.
    let is_overlong =
        bytes.get(HEADER_BYTES..)?.windows(5).any(|run| run.iter().all(|byte| byte & 0x80 != 0));
    if !is_ours || is_overlong || word(1)? as usize > bytes.len() {
        return None;
    }
    let histogram: Histogram<u32> = Deserializer::new().deserialize(&mut bytes).ok()?;
    let mut distribution = Distribution::default();
    for value in histogram.iter_recorded() {
        distribution
            .record_many(Duration::from_nanos(value.value_iterated_to()), value.count_at_value());
    }
    Some(distribution)
}

#[cfg(test)]
mod tests {
    use paddlebench_model::Statistic;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_is_an_hdr_histogram(samples in prop::collection::vec((0..4096u64, 0..45u32), 1..300)) {
            let (mut ours, mut theirs) = (Distribution::default(), to_hdr(&Distribution::default()));
            for nanos in samples.into_iter().map(|(digits, shift)| digits << shift) {
                ours.record(Duration::from_nanos(nanos));
                theirs.record(nanos).unwrap();
            }
            prop_assert_eq!(&to_hdr(&ours), &theirs);
            prop_assert_eq!(ours.get(Statistic::Min), Some(theirs.min() as f64 / 1e6));
            prop_assert_eq!(ours.get(Statistic::PerMille(500)), Some(theirs.value_at_quantile(0.5) as f64 / 1e6));
            prop_assert!((ours.get(Statistic::Mean).unwrap() * 1e6 / theirs.mean() - 1.0).abs() < 1e-9);
            prop_assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&ours).unwrap()), Ok(ours));
        }


        #[test]
        fn merged_percentiles_are_those_of_all_samples_to_three_digits(
            parts in prop::collection::vec(prop::collection::vec(20_000..900_000_000_000u64, 1..200), 1..4),
            share in 1..=1000u32,
        ) {
            let mut merged = Distribution::default();
            for samples in &parts {
                let mut part = Distribution::default();
                for nanos in samples.iter() { part.record(Duration::from_nanos(*nanos)); }
                merged.merge(&part);
            }
            let mut all = parts.concat();
            all.sort();
            let exact = all[(all.len() * share as usize).div_ceil(1000) - 1] as f64 / 1e6;
            let found = merged.get(Statistic::PerMille(share)).unwrap();
            prop_assert!((exact..=exact * 1.001).contains(&found), "{found} against {exact}");
        }
    }

    #[test]
    fn the_largest_count_is_read_and_a_header_that_asks_for_gigabytes_is_not() {
        use hdrhistogram::serialization::{Serializer, V2Serializer};

        let (mut stored, mut bytes) = (Distribution::default(), Vec::new());
        stored.record_many(Duration::MAX, u32::MAX);
        V2Serializer::new().serialize(&to_hdr(&stored), &mut bytes).unwrap();
        assert_eq!(decode(&bytes), Some(stored));
        bytes[4] = 0xff;
        assert_eq!(decode(&bytes), None);
    }

    #[test]
    fn no_samples_give_no_figure() {
        assert_eq!(Distribution::default().get(Statistic::PerMille(500)), None);
    }
}
