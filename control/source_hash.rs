//! Hashes source code, for build scripts.

use std::{fs, io};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Gives the crate a hash of these files and folders in the environment variable `name`. Agents for
/// other architectures are built elsewhere, so it does not depend on the compiler.
pub(crate) fn export(name: &str, sources: &[&str]) -> io::Result<()> {
    let mut hasher = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION"));
    for source in sources {
        println!("cargo::rerun-if-changed={source}");
        for entry in WalkDir::new(source).sort_by_file_name() {
            let path = entry?.into_path();
            // Editors and file managers leave other files among the source.
            if path.extension().is_some_and(|extension| extension == "rs" || extension == "lock") {
                hasher.update(fs::read(path)?);
            }
        }
    }
    let hash: String = hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env={name}={hash}");
    Ok(())
}
