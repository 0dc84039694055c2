//! A studio's own game: the reporting kit, crowds of bots, and playing through a lab.

mod by_hand;
mod crowds;
mod kit;

use crate::programs::EXAMPLES;
use crate::rig::TestDir;

/// With `actor.py`, and the kit's example built as far as `targets`.
fn dir(scenario: &[&str], targets: &str) -> TestDir {
    let dir = TestDir::new(scenario);
    dir.write("actor.py", include_str!("actor.py"));
    dir.sh(&format!(
        "for file in Makefile game.c game.py Game.cs games.yaml capacity.yaml; do cp {EXAMPLES}/kit/$file .; done
        make PADDLEBENCH=$PB paddlebench.py {targets}"
    ));
    dir
}
