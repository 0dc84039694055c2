//! Hashes the source code of the messages, and of all that they hold, into `MESSAGES_HASH`.

mod source_hash;

fn main() -> std::io::Result<()> {
    source_hash::export("MESSAGES_HASH", &["src", "../model/src", "../netcode/src"])
}
