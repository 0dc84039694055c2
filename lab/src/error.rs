#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user asked for cannot be done, whatever the machines' state.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Environment(String),
    #[error("cannot start the agent on {host}: {cause}")]
    Start { host: String, cause: String },
    #[error("the agent on {host} died: {cause}")]
    Died { host: String, cause: String },
    #[error("on {host}: {cause}")]
    Refused { host: String, cause: String },
}

impl Error {
    /// For `map_err`: "cannot `action`: the error".
    pub(crate) fn cannot<E: std::fmt::Display>(action: &str) -> impl Fn(E) -> Self {
        move |error| Self::Environment(format!("cannot {action}: {error}"))
    }
}
