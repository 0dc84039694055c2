//! Missing samples as phrases and marks.

use paddlebench_model::{Series, Unit};
use paddlebench_results::{Cell, Shortfall};

use super::figure;

pub(crate) trait ShortfallText {
    /// Such as `4 of 200 undelivered (2.00%)`; `None` if nothing is missing.
    fn describe_with_counts(&self) -> Option<String>;

    /// Such as `, 2.00% undelivered`, to follow a latency; empty if nothing is missing.
    fn as_suffix(&self) -> String;
}

impl ShortfallText for Shortfall {
    fn describe_with_counts(&self) -> Option<String> {
        let (word, share) = (word(self.series), figure(Some(self.share()), Unit::Share));
        (self.missing > 0.0)
            .then(|| format!("{} of {} {word} ({share})", self.missing, self.expected))
    }

    fn as_suffix(&self) -> String {
        let (word, share) = (word(self.series), figure(Some(self.share()), Unit::Share));
        if self.missing > 0.0 { format!(", {share} {word}") } else { String::new() }
    }
}

/// What a missing sample is called.
pub(crate) fn word(series: Series) -> &'static str {
    match series {
        Series::Latency => "undelivered",
        Series::Own => "undelivered to their sender",
        Series::RoundTrip => "unconfirmed",
        Series::Response => "failed or unanswered",
        Series::Call => "failed",
        Series::PacketDelay | Series::PacketGap => "dropped",
    }
}

/// `†` if anything is missing, for a grid that has no room to say more.
pub(crate) fn shortfall_mark(cell: &Cell) -> &'static str {
    if cell.leading_shortfall().is_some() { "†" } else { "" }
}

/// Explains the marks of these cells; empty if none has one.
pub(crate) fn shortfall_footnote(cells: &[&Cell]) -> String {
    let footnote =
        |worst: Shortfall| format!(" († some are missing; at worst{})", worst.as_suffix());
    Cell::worst_shortfall(cells).map(footnote).unwrap_or_default()
}
