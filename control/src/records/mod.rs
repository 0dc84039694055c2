//! What an agent measures in a trial.

pub(crate) mod accounts;
pub(crate) mod arrivals;
pub(crate) mod distribution;
pub(crate) mod failover;
pub(crate) mod lateness;
pub(crate) mod order;
pub(crate) mod recovery;
pub(crate) mod samples;
pub(crate) mod steps;
pub(crate) mod trial;
