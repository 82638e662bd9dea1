//! The standard normal law, at exact points.
//!
//! Assumption: `libm::erfc` is within 4 units in the last place.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{Bound, Interval, Side, Strict, UNIT};

const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;
/// From here on, the tail is near underflow and the continued fraction is exact to a rounding.
const FAR: f64 = 30.0;
const FRACTION_TERMS: i32 = 8;
/// Past this, the tail and the density are below the least normal float.
pub const OUT_OF_RANGE: f64 = 37.0;

/// The relative error of a tail or a density, or the absolute error of its logarithm. Rounding the
/// argument of `erfc` or `exp` moves the result by up to `x^2 + 1` units each time.
pub(super) fn error(x: f64) -> f64 {
    (4.0 * x * x + 24.0) * UNIT
}

fn plain_tail(x: f64) -> f64 {
    0.5 * libm::erfc(x * FRAC_1_SQRT_2)
}

fn plain_density(x: f64) -> f64 {
    (-0.5 * x * x - LN_SQRT_TAU).exp()
}

fn far_mills(x: f64) -> f64 {
    1.0 / (1..=FRACTION_TERMS).rev().fold(x, |rest, term| x + f64::from(term) / rest)
}

fn relatively_within(value: f64, error: f64) -> Interval {
    Interval::around(value, value * error)
}

/// For `|x| <= OUT_OF_RANGE`.
pub fn density(x: f64) -> Interval {
    relatively_within(plain_density(x), error(x))
}

/// `Pr(X > x)`, for `x <= OUT_OF_RANGE`.
pub fn tail(x: f64) -> Interval {
    relatively_within(plain_tail(x), error(x.strict_max(0.0)))
}

/// Mills' ratio `tail(x) / density(x)`, for `x > -FAR`. It falls with `x`.
pub fn mills<S: Side>(x: Bound<S::Opposite>) -> Bound<S> {
    let x = x.value();
    let ratio = if x < FAR { plain_tail(x) / plain_density(x) } else { far_mills(x) };
    Bound::within(ratio, ratio * 2.0 * error(x.strict_min(FAR)))
}

fn plain_ln_tail(x: f64) -> f64 {
    if x < FAR { plain_tail(x).ln() } else { far_mills(x).ln() - 0.5 * x * x - LN_SQRT_TAU }
}

/// `ln Pr(X > x)`, which falls with `x`.
pub fn ln_tail<S: Side>(x: Bound<S::Opposite>) -> Bound<S> {
    Bound::within(plain_ln_tail(x.value()), error(x.value().strict_max(0.0)))
}

/// `ln Pr(low < X <= high)`. Each end may be off by one rounding, which [`error`] allows for.
pub fn ln_between(low: f64, high: f64) -> Interval {
    let (low, high) = if low + high < 0.0 { (-high, -low) } else { (low, high) };
    let [inner, outer] =
        [low, high].map(|x| Interval::around(plain_ln_tail(x), error(x.strict_max(-1.0))));
    inner + (inner - outer).one_minus_exp_neg().ln()
}

/// About a point past which the tail is at most `chance`.
pub fn beyond(chance: f64) -> f64 {
    (-2.0 * chance.strict_min(0.5).ln()).sqrt()
}
