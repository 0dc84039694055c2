//! The protocols that a scenario can name: the built-in ones, and any that a program registers.

use std::sync::{PoisonError, RwLock};

use crate::{OptionSpec, Protocol, baselines};

/// The built-in protocols. [`Protocol::all`] also has the registered ones.
pub static PROTOCOLS: &[&Protocol] = &[
    &crate::probe::PROTOCOL,
    &crate::arrow::PROTOCOL,
    &crate::client_server::PROTOCOL,
    &baselines::sequencer::PROTOCOL,
    &baselines::flood::PROTOCOL,
    &baselines::lockstep::PROTOCOL,
];

static REGISTERED: RwLock<Vec<&Protocol>> = RwLock::new(Vec::new());

/// Keys that a workload or a selector already uses for something else.
const RESERVED_KEYS: [&str; 5] = ["name", "network", "point", "protocol", "workload"];

/// Why a protocol cannot be registered.
#[derive(Debug, thiserror::Error)]
#[error("cannot register the protocol `{protocol}`: {cause}")]
#[non_exhaustive]
pub struct RegisterError {
    /// The protocol's name.
    pub protocol: &'static str,
    /// What is wrong with it.
    pub cause: String,
}

impl RegisterError {
    /// Says why `protocol` is refused.
    pub fn new(protocol: &Protocol, cause: String) -> Self {
        Self { protocol: protocol.name, cause }
    }
}

impl Protocol {
    /// The built-in protocols, followed by the registered ones.
    pub fn all() -> Vec<&'static Self> {
        [PROTOCOLS, &REGISTERED.read().unwrap_or_else(PoisonError::into_inner)].concat()
    }

    /// Looks a protocol up by its name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().into_iter().find(|protocol| protocol.name == name)
    }

    /// Programs call `paddlebench::register`, which also checks the options' columns. `other` and its `options` are the kind of
    /// workload that is no protocol.
    pub fn register(
        &'static self,
        other: &'static str,
        options: &[&'static OptionSpec],
    ) -> Result<(), RegisterError> {
        let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
        if !registered.iter().any(|known| std::ptr::eq(*known, self)) {
            let protocols = PROTOCOLS
                .iter()
                .chain(&*registered)
                .map(|it| (it.name, Vec::from_iter(it.options())));
            let known = Vec::from_iter(protocols.chain([(other, options.to_vec())]));
            self.check_names(&known).map_err(|cause| RegisterError::new(self, cause))?;
            registered.push(self);
        }
        Ok(())
    }

    fn check_names(&self, known: &[(&str, Vec<&OptionSpec>)]) -> Result<(), String> {
        // Scenarios may spell a keyword with `-`, `_` or neither.
        let is_same = |a: &str, b: &str| a.replace(['-', '_'], "") == b.replace(['-', '_'], "");
        let is_keyword = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_lowercase())
                && name
                    .chars()
                    .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c))
        };
        if !is_keyword(self.name) {
            return Err("its name must be a lower-case word".to_owned());
        }
        if known.iter().any(|(name, _)| is_same(name, self.name)) {
            return Err("another protocol has that name".to_owned());
        }
        for (position, spec) in self.options().enumerate() {
            let key = spec.key;
            if !is_keyword(key) {
                return Err(format!("the option `{key}` must be a lower-case word"));
            }
            let earlier_keys = self.options().take(position).map(|earlier| earlier.key);
            if earlier_keys.chain(RESERVED_KEYS).any(|taken| is_same(taken, key)) {
                return Err(format!("a workload already has the key `{key}`"));
            }
            // An option has one column and one `--only` key across all protocols.
            for (other, options) in known {
                if options.iter().any(|theirs| {
                    is_same(theirs.key, key) && (theirs.key, theirs.kind) != (key, spec.kind)
                }) {
                    return Err(format!("`{other}` has an option `{key}` of another kind"));
                }
            }
        }
        Ok(())
    }
}
