//! Hashes the agent's source code into `AGENT_SOURCE_HASH`. `cargo run` rebuilds only one program,
//! so the agent beside the controller can be out of date, and would then measure old code.

#[path = "../control/source_hash.rs"]
mod source_hash;

fn main() -> std::io::Result<()> {
    let crates = [
        "src",
        "../control/src",
        "../model/src",
        "../netcode/src",
        "../netem/src",
        "../orphans/src",
    ];
    source_hash::export("AGENT_SOURCE_HASH", &[&crates[..], &["../Cargo.lock"]].concat())
}
