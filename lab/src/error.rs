#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user asked for cannot be done, whatever the machines' state.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Environment(String),
    #[error("cannot start the agent on {host}: {cause}")]
    Start { host: String, cause: String },
    #[error(
        "shaping needs root on {host}, and `sudo -n` was refused ({refusal}). Log in as root, allow sudo \
         with no password, or keep to unshaped networks"
    )]
    NoRoot { host: String, refusal: String },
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
