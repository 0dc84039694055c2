use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray};

/// Which implementation applies the links. The preferred one is first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum ShaperKind {
    /// The kernel's netem qdisc.
    Netem,
    /// Delay lines in the agent, behind a TAP device.
    Userspace,
}

impl ShaperKind {
    /// The name that `--shaper` takes.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
