//! Single messages, for `--samples`. Senders and receivers each log their part, and the controller
//! joins them.

use paddlebench_model::Series;
use paddlebench_netcode::{HostId, InputId, Tick};
use serde::{Deserialize, Serialize};

/// One event of a message that was due in the window.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sample {
    /// This host made a message.
    Sent {
        /// Its position among this host's messages.
        tick: Tick,
        /// From the start of the window.
        due_ns: i64,
        /// A program's id for it, and its receivers. An input is for all other players.
        addressed: Option<(String, Vec<HostId>)>,
    },
    /// Another host's message took effect here.
    Delivered {
        /// Which message it is.
        id: InputId,
        /// A clock's error can make it negative.
        latency_ns: i64,
        /// How many such deliveries came before it.
        place: u64,
    },
    /// This host delivered one of its own messages, or had it confirmed.
    Returned {
        /// Which of the two.
        series: Series,
        /// The message's position among this host's.
        tick: Tick,
        /// The time since it was due.
        latency_ns: i64,
    },
    /// A delivery counts as reordered.
    Reordered(InputId),
}
