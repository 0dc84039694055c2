//! The units that programs print, and how they convert into each other.

/// What a unit measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// In seconds.
    Time,
    /// In bytes.
    Size,
    /// In bits a second.
    Bitrate,
    /// Things a second.
    Rate,
}

/// A known unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// What it measures.
    pub dimension: Dimension,
    /// Its size in that dimension's base unit.
    pub size: f64,
}

impl Scale {
    /// Reads a unit such as `µs`, `KiB`, `Mbits/sec` or `req/s`.
    pub fn of(unit: &str) -> Option<Self> {
        if let Some(size) = seconds(unit) {
            return Some(Self { dimension: Dimension::Time, size });
        }
        let (what, time) = match unit.split_once('/') {
            // A time for each thing, as in `ns/op`.
            Some((what, each)) if seconds(each).is_none() => {
                return seconds(what).map(|size| Self { dimension: Dimension::Time, size });
            }
            Some((what, time)) => (what, Some(seconds(time)?)),
            None => unit.strip_suffix("ps").map_or((unit, None), |what| (what, Some(1.0))),
        };
        let (dimension, size) = match (
            prefixed(what, &["B", "Byte", "Bytes", "byte", "bytes"]),
            prefixed(what, &["b", "bit", "bits"]),
            time,
        ) {
            (Some(bytes), _, None) => (Dimension::Size, bytes),
            (Some(bytes), _, Some(time)) => (Dimension::Bitrate, 8.0 * bytes / time),
            // A scenario writes a bandwidth as `10Mbit`.
            (_, Some(bits), time) if time.is_some() || what.contains("bit") => {
                (Dimension::Bitrate, bits / time.unwrap_or(1.0))
            }
            (.., Some(time)) if unit.contains('/') => {
                let things = prefixed(what, &["", "op", "ops", "req", "reqs", "msg", "msgs"]);
                (Dimension::Rate, things.unwrap_or(1.0) / time)
            }
            _ => return None,
        };
        Some(Self { dimension, size })
    }

    /// What a value in the first unit is multiplied by to be in the second. `None` if they measure
    /// different things.
    pub fn factor(from: &str, to: &str) -> Option<f64> {
        let scales =
            Self::of(from).zip(Self::of(to)).filter(|(from, to)| from.dimension == to.dimension);
        if from == to { Some(1.0) } else { scales.map(|(from, to)| from.size / to.size) }
    }

    /// The size of a prefix such as `k` or `Mi`.
    pub fn of_prefix(prefix: &str) -> Option<f64> {
        let (letter, base) =
            prefix.strip_suffix('i').map_or((prefix, 1000f64), |letter| (letter, 1024.0));
        let power = match letter {
            "k" | "K" => 1,
            "M" => 2,
            "G" => 3,
            "T" => 4,
            _ => return prefix.is_empty().then_some(1.0),
        };
        Some(base.powi(power))
    }
}

fn prefixed(unit: &str, bases: &[&str]) -> Option<f64> {
    bases.iter().find_map(|base| Scale::of_prefix(unit.strip_suffix(base)?))
}

fn seconds(unit: &str) -> Option<f64> {
    let is_word = unit.len() > 3;
    Some(
        match &(if is_word {
            unit.to_lowercase().trim_end_matches('s').to_owned()
        } else {
            unit.to_owned()
        })[..]
        {
            "ns" | "nsec" | "nano" | "nanosecond" => 1e-9,
            "us" | "µs" | "μs" | "usec" | "µsec" | "micro" | "microsecond" => 1e-6,
            "ms" | "msec" | "milli" | "millisecond" => 1e-3,
            "s" | "S" | "sec" | "second" => 1.0,
            "m" | "min" | "minute" => 60.0,
            "h" | "hr" | "hrs" | "hour" => 3600.0,
            _ => return None,
        },
    )
}

#[test]
fn units_convert_within_a_dimension_only() {
    for (from, to, factor) in [
        ("s", "ms", Some(1000.0)),
        ("Seconds", "s", Some(1.0)),
        ("Kbits/sec", "Mbit", Some(0.001)),
        ("MB/s", "Mbps", Some(8.0)),
        ("KiB", "B", Some(1024.0)),
        ("req/s", "req/min", Some(60.0)),
        ("s/it", "ms", Some(1000.0)),
        ("s/it", "/s", None),
        ("frames", "frames", Some(1.0)),
        ("ms", "MB", None),
        ("frames", "ms", None),
    ] {
        assert_eq!(Scale::factor(from, to), factor, "{from} to {to}");
    }
}
