//! Privacy loss distributions: from one step's profile to a composed epsilon.
//!
//! This module knows no mechanism. Anything that implements [`Mechanism`] composes.

pub mod chernoff;
pub mod combine;
pub mod compose;
pub mod composite;
pub mod cumulants;
pub mod diluted;
pub mod discrete;
pub mod envelope;
pub mod export;
mod grid;
pub mod group;
pub mod law;
pub mod leave_one_out;
pub mod lower;
mod mechanism;
mod reading;
pub mod sampled;
mod setup;
mod single;
pub mod solve;
pub mod target;
pub mod trace;

pub use mechanism::{
    Ceiling, Cell, Direction, Goal, Mechanism, Profile, Query, Request, Settings, Term, Witness,
    WitnessRequest,
};

/// Smaller probabilities are too near underflow to keep their relative accuracy.
pub const SMALLEST_TAIL: f64 = 1e-280;

#[cfg(test)]
mod tests;
