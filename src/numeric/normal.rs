//! The standard normal law.
//!
//! Assumption: `libm::erfc` is within 4 units in the last place. Rounding an argument `x` moves a
//! tail by up to `x^2 + 1` roundings, which [`error`] includes.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{Strict, UNIT};

const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;
/// From here on, the tail is near underflow and the continued fraction is exact to a rounding.
const FAR: f64 = 30.0;

/// The relative error of the functions here, or the absolute error of their logarithms.
pub fn error(x: f64) -> f64 {
    (4.0 * x * x + 24.0) * UNIT
}

pub fn density(x: f64) -> f64 {
    (-0.5 * x * x - LN_SQRT_TAU).exp()
}

/// `Pr(X > x)`.
pub fn tail(x: f64) -> f64 {
    0.5 * libm::erfc(x * FRAC_1_SQRT_2)
}

/// Mills' ratio `tail(x) / density(x)`, for `x > -FAR`. Its error is `2 * error(min(x, 30))`.
pub fn mills(x: f64) -> f64 {
    if x < FAR {
        tail(x) / density(x)
    } else {
        1.0 / (1..=8).rev().fold(x, |rest, term| x + f64::from(term) / rest)
    }
}

pub fn ln_tail(x: f64) -> f64 {
    if x < FAR { tail(x).ln() } else { mills(x).ln() - 0.5 * x * x - LN_SQRT_TAU }
}

/// `ln Pr(low < X <= high)`, and its absolute error.
pub fn ln_between(low: f64, high: f64) -> (f64, f64) {
    let (low, high) = if low + high < 0.0 { (-high, -low) } else { (low, high) };
    let (outer, inner) = (ln_tail(high), ln_tail(low));
    let kept = -(outer - inner).exp_m1();
    let outer_error = if kept < 1.0 { error(high) * (1.0 - kept) } else { 0.0 };
    (inner + kept.ln(), 1.1 * (error(low.strict_max(-1.0)) + outer_error) / kept)
}

/// A point past which the tail is at most `chance`.
pub fn beyond(chance: f64) -> f64 {
    (-2.0 * chance.strict_min(0.5).ln()).sqrt()
}
