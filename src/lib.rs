//! Certified privacy accounting for reports that are randomized, sampled, and shuffled or summed.
//!
//! Data flows one way: events, a flat plan, one loss distribution for each distinct step, their
//! composition, a certificate. See docs/architecture.md.

mod account;
#[cfg(feature = "python")]
mod bindings;
mod central;
mod error;
mod event;
mod exec;
mod numeric;
mod params;
mod plan;
mod pld;
mod shuffle;

pub use account::{Accountant, Batch, Certificate, Charge, Envelope, Filter, NO_ATTACK, Sweep};
pub use central::Central;
pub use error::{Error, Result};
pub use event::Event;
pub use exec::{Cancel, Workers};
pub use params::Relation;
pub use shuffle::participation::{participation_logpmf, poisson_binomial_logpmf};
pub use shuffle::population::{Labels, Listing};
pub use shuffle::randomizer::Randomizer;
pub use shuffle::round::Round;
