//! Numbers that stay on one side of the truth. Nothing here knows about privacy.
//!
//! A scalar formula is written in [`Upper`], [`Lower`] or [`Interval`], whose operations round
//! outward. A loop over many entries works in plain floats, and states its roundings beside it.

pub mod concentration;
pub mod convolve;
pub mod count;
pub mod fft;
mod float;
mod interval;
pub mod ladder;
pub mod normal;
mod search;
mod side;
mod strict;
mod tail;
pub mod window;

pub use float::{ln_add, ln_total, one_minus_exp_neg, sum, trim_ends};
pub use interval::Interval;
pub use search::{bisect, minimise};
pub use side::{Above, Below, Bound, Lower, Side, Upper};
pub use strict::{Strict, catch_nan, check_defined, defined};
pub use tail::Tail;

/// The unit round-off of `f64`.
pub const UNIT: f64 = f64::EPSILON / 2.0;
/// At least what one operation on a whole law can lose to underflow.
pub const UNDERFLOW: f64 = 1e-300;

#[cfg(test)]
mod tests;
