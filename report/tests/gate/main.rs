//! Verdicts and reports on folders whose figures are made up, and so known.
#![allow(clippy::unwrap_used)]

mod outputs;
mod programs;
mod synthetic;
mod verdicts;
mod worsening;
