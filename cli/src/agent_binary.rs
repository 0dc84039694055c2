//! Choosing the program that the hosts run as their agent.

use std::path::{Path, PathBuf};

use paddlebench_agent::BUILD_ID;
use paddlebench_lab::is_build;
use paddlebench_netcode::{PROTOCOLS, Protocol};

pub(crate) fn has_registered_protocols() -> bool {
    Protocol::all().len() > PROTOCOLS.len()
}

/// The small agent beside this program. `None` means that this program has to be the agent itself,
/// because there is none of the same build, or because only it knows its registered protocols.
pub(crate) fn small_agent() -> Option<PathBuf> {
    if has_registered_protocols() {
        return None;
    }
    find_in(std::env::current_exe().ok()?.canonicalize().ok()?.parent()?)
}

fn find_in(folder: &Path) -> Option<PathBuf> {
    // As the packages `paddlebench` and `paddlebench-agent` install it, and as an archive has it.
    for suffix in ["-native", "", &format!("-{}", std::env::consts::ARCH)] {
        let path = folder.join(format!("paddlebench-agent{suffix}"));
        if !path.exists() {
            continue;
        }
        if is_build(&path, BUILD_ID) {
            return Some(path);
        }
        tracing::info!(?path, "ignoring an agent that was built from other source code");
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_of_another_build_is_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let [stale, fresh] =
            ["paddlebench-agent-native", "paddlebench-agent"].map(|name| folder.path().join(name));
        std::fs::write(stale, "\0paddlebench-agent-build-0000000000000000\0").unwrap();
        assert_eq!(find_in(folder.path()), None);
        std::fs::write(&fresh, format!("\0{BUILD_ID}\0")).unwrap();
        assert_eq!(find_in(folder.path()), Some(fresh));
    }
}
