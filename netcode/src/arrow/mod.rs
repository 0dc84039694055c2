//! Arrow ordered multicast (Herlihy and Mohan, ICDCS 2003).

mod peer;
mod receive_queue;
mod tree;
mod tree_search;

use std::time::Duration;

use crate::protocol::every_host;
use crate::{OptionKind, OptionSpec, Protocol, Value, options};

pub(crate) static PROTOCOL: Protocol = Protocol {
    name: "arrow",
    has_receive_queue: true,
    echoes: false,
    repairs_loss: false,
    needs_order: Some("one lost or overtaken FIND splits the order for good"),
    options: &[
        options::players(every_host),
        OptionSpec {
            key: "flush_timeout",
            kind: OptionKind::Time,
            default: |_, _, _| Some(Value::Time(Duration::from_millis(150))),
        },
        OptionSpec {
            key: "flush",
            kind: OptionKind::Word(&["all", "stale"]),
            default: |_, _, _| Some(Value::word("all")),
        },
        OptionSpec {
            key: "queue_limit",
            kind: OptionKind::Count { min: 1, max: 1_000_000 },
            default: |_, _, _| Some(Value::Count(10_000)),
        },
        OptionSpec {
            key: "tree",
            kind: OptionKind::Tree(&["auto", "line", "star"]),
            default: |_, _, _| Some(Value::word("auto")),
        },
        OptionSpec {
            key: "max_degree",
            kind: OptionKind::Count { min: 2, max: 65_535 },
            // Whoever asks for a star asks for its degree too.
            default: |options, hosts, _| match options.word("tree") {
                "star" => Some(Value::Count(3.max(hosts as u64 - 1))),
                _ => Some(Value::Count(3)),
            },
        },
    ],
    check: |options, hosts, _| tree::check(options, hosts),
    layout: tree::layout,
    build: |setup| Box::new(peer::ArrowPeer::new(setup)),
};
