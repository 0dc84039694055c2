//! Each decoder as a function of any bytes, which must neither panic, hang nor eat the memory.
//! `just fuzz` drives them with libFuzzer, and the test here with seeded mutations.
//!
//! ```
//! for decoder in paddlebench_fuzz::DECODERS {
//!     (decoder.decode)(b"any bytes");
//! }
//! ```

mod files;
mod stored;
mod wire;

/// One target of the fuzzer.
pub struct Decoder {
    /// The name by which `scripts/fuzz` selects it.
    pub name: &'static str,
    /// Feeds it any bytes. It must not panic.
    pub decode: fn(&[u8]),
    /// Inputs that it takes, to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub static DECODERS: &[Decoder] = &[
    Decoder { name: "control", decode: wire::control, seeds: wire::control_seeds },
    Decoder { name: "protocols", decode: wire::protocols, seeds: wire::protocol_seeds },
    Decoder {
        name: "netlink",
        decode: paddlebench_netem::read_any_reply,
        seeds: wire::netlink_seeds,
    },
    Decoder { name: "results", decode: stored::folder, seeds: stored::seeds },
    Decoder { name: "files", decode: files::any_file, seeds: files::seeds },
    Decoder { name: "measurements", decode: files::measurement, seeds: files::measurement_seeds },
    Decoder { name: "programs", decode: files::program_output, seeds: files::output_seeds },
];

/// Also replays all that the fuzzer ever found, from `found/`.
#[test]
fn every_decoder_survives_its_findings_and_mutations_of_its_seeds() {
    use paddlebench_netcode::Seed;

    for Decoder { name, decode, seeds } in DECODERS {
        let found = std::fs::read_dir(format!("{}/found/{name}", env!("CARGO_MANIFEST_DIR")));
        for file in found.into_iter().flatten() {
            decode(&std::fs::read(file.unwrap().path()).unwrap());
        }
        let seeds = seeds();
        for round in 0..if *name == "results" { 150 } else { 1500 } {
            let draw = |what, below: usize| Seed(round).derive(what, 0).0 as usize % below.max(1);
            let mut bytes = seeds[draw("seed", seeds.len())].clone();
            let (at, other) = (draw("at", bytes.len()), draw("other", bytes.len()));
            match draw("how", 5) {
                0 => bytes.truncate(at),
                1 => bytes[at] = draw("byte", 256) as u8,
                2 => bytes[at] = bytes[other],
                3 => drop(bytes.splice(at..at, [0xff; 9])),
                _ => drop(bytes.splice(at..at, *b"99999999999")),
            }
            assert!(std::panic::catch_unwind(|| decode(&bytes)).is_ok(), "{name}, round {round}");
        }
    }
}
