//! The back ends that are built in.

use crate::backend::Backend;
use crate::error::Error;

/// Every back end that `--backend` can name.
pub static BACKENDS: &[&Backend] = &[
    #[cfg(all(target_os = "linux", not(portable)))]
    &crate::netns::BACKEND,
    #[cfg(feature = "docker")]
    &crate::docker::BACKEND,
    &crate::ssh::BACKEND,
    #[cfg(feature = "k8s")]
    &crate::k8s::BACKEND,
];

impl Backend {
    /// Looks a back end up by its name.
    pub fn named(name: &str) -> Option<&'static Self> {
        BACKENDS.iter().copied().find(|backend| backend.name == name)
    }

    /// Chooses Docker if a local daemon answers, and network namespaces otherwise. With
    /// `needs_this_machine`, as for programs that name no image, it always chooses namespaces.
    /// It also returns the error of a broken daemon that it passed over.
    pub async fn auto(needs_this_machine: bool) -> (&'static Self, Option<Error>) {
        let mut reason = None;
        // Outside Linux the first is Docker, which then reports its own errors.
        for backend in BACKENDS[1..].iter().filter(|_| !needs_this_machine) {
            match (backend.is_auto_candidate)().await {
                Ok(true) => return (backend, None),
                Ok(false) => {}
                Err(error) => reason = Some(error),
            }
        }
        (BACKENDS[0], reason)
    }
}
