#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user asked for cannot be done, whatever the machines' state.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Environment(String),
    #[error("cannot start the agent on {host}: {cause}")]
    Start { host: String, cause: String },
    /// The hosts can be had, but not the privileges for shaping.
    #[error("{0}")]
    NoRoot(String),
    #[error("the agent on {host} died: {cause}")]
    Died { host: String, cause: String },
    #[error("on {host}: {cause}")]
    Refused { host: String, cause: String },
}

impl Error {
    /// For `map_err`: "cannot `action`: the error".
    pub(crate) fn cannot<E: std::fmt::Display>(action: &str) -> impl Fn(E) -> Self + use<E> {
        let action = action.to_owned();
        move |error| Self::Environment(format!("cannot {action}: {error}"))
    }
}

/// An HTTP client's own message rarely says what went wrong.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let root = std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string();
    let whole = error.to_string();
    if whole.contains(&root) { whole } else { format!("{whole}: {root}") }
}
