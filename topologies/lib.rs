//! The scenarios in this folder, built into the binary so that they work outside a checkout.

macro_rules! scenarios {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!($name, ".yaml")))),*]
    };
}

/// Each scenario's name and text. The first is the default.
pub const BUILT_IN: &[(&str, &str)] = scenarios![
    "lan-vs-wan",
    "ci",
    "cloud",
    "regions",
    "arrow-timeout",
    "arrow-flush",
    "arrow-peers",
    "baselines",
    "ping-modem",
    "ping-lag"
];
