//! Floating-point building blocks, each with a stated error. Nothing here knows about privacy.

pub mod convolve;
pub mod count;
pub mod fft;
pub mod normal;
mod strict;
pub mod tails;
pub mod window;

pub use strict::{Strict, catch_nan, check_defined, defined};

/// The unit round-off of `f64`.
pub const UNIT: f64 = f64::EPSILON / 2.0;

/// Which way a computed value may differ from the true one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Upper,
    Lower,
}

impl Side {
    /// Moves `value` outward by `error`.
    pub fn shift(self, value: f64, error: f64) -> f64 {
        match self {
            Self::Upper => value + error,
            Self::Lower => value - error,
        }
    }

    /// Moves `value` outward by a share of its size.
    #[track_caller]
    pub fn pad(self, value: f64, relative: f64) -> f64 {
        defined(value * self.shift(1.0, relative.copysign(value)))
    }
}

/// At least the true value of a formula that took up to `roundings` roundings to give `value`.
/// The padding itself rounds twice, and one more unit covers the second-order terms.
#[track_caller]
pub fn up(value: f64, roundings: f64) -> f64 {
    Side::Upper.pad(value, (roundings + 3.0) * UNIT)
}

/// At most the true value of a formula that took up to `roundings` roundings to give `value`.
#[track_caller]
pub fn down(value: f64, roundings: f64) -> f64 {
    Side::Lower.pad(value, (roundings + 3.0) * UNIT)
}

/// `a * b` for non-negative numbers, rounded up only if it is inexact. Zero times infinity is 0.
pub fn product_up(a: f64, b: f64) -> f64 {
    let product = if defined(a) == 0.0 || defined(b) == 0.0 { return 0.0 } else { a * b };
    if a.mul_add(b, -product) > 0.0 || product < 1e-290 { product.next_up() } else { product }
}

/// `a + b` for non-negative numbers, rounded up only if it is inexact.
pub fn sum_up(a: f64, b: f64) -> f64 {
    let sum = a + b;
    if sum - a.strict_max(b) < a.strict_min(b) { sum.next_up() } else { sum }
}

/// `1 - e^-x`, accurate for small `x`.
pub fn one_minus_exp_neg(x: f64) -> f64 {
    -(-x).exp_m1()
}

/// `ln(e^a + e^b)`.
pub fn ln_add(a: f64, b: f64) -> f64 {
    let (small, large) = (a.strict_min(b), a.strict_max(b));
    if large.is_infinite() { large } else { large + (small - large).exp().ln_1p() }
}

/// `ln(1 + share (e^loss - 1))`: the loss that is left when a record is there only by chance.
pub fn amplified_loss(loss: f64, share: f64) -> f64 {
    if loss < 700.0 {
        (share * loss.exp_m1()).ln_1p()
    } else {
        ln_add(loss + share.ln(), (-share).ln_1p())
    }
}

/// At least [`amplified_loss`], and positive whenever `loss` is.
pub fn outer_loss(loss: f64, share: f64) -> f64 {
    up(amplified_loss(loss, share), 12.0).strict_max(f64::MIN_POSITIVE).strict_min(loss)
}

/// At most the inverse of [`amplified_loss`], for a positive `share`.
pub fn inner_loss(loss: f64, share: f64) -> f64 {
    let ratio = loss.exp_m1() / share;
    let inner = if ratio < 1e300 {
        ratio.ln_1p()
    } else {
        loss + one_minus_exp_neg(loss).ln() - share.ln()
    };
    down(inner, 8.0).strict_max(loss)
}

/// A sum in several lanes, which vectorises.
pub fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, value)| *lane += value);
    }
    lanes.iter().chain(rest).sum()
}

/// The range left after taking at most `allowed` mass off each end, and the mass taken.
/// One entry always stays.
pub fn trim_ends(mass: &[f64], allowed: f64) -> (std::ops::Range<usize>, f64) {
    let take = |values: &mut dyn Iterator<Item = &f64>| {
        let (mut count, mut taken) = (0, 0.0);
        while let Some(value) = values.next().filter(|&value| taken + value <= allowed) {
            (count, taken) = (count + 1, taken + value);
        }
        (count, taken)
    };
    let (start, low) = take(&mut mass[..mass.len() - 1].iter());
    let (trailing, high) = take(&mut mass[start + 1..].iter().rev());
    (start..mass.len() - trailing, up(low + high, mass.len() as f64))
}

/// Narrows `(fails, holds)` to a relative `tolerance`, and returns an end where `test` held or was
/// assumed to.
pub fn bisect(mut fails: f64, mut holds: f64, tolerance: f64, test: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..200 {
        if (holds - fails).abs() <= tolerance * holds.abs() {
            break;
        }
        let middle = 0.5 * (fails + holds);
        if test(middle) { holds = middle } else { fails = middle }
    }
    holds
}

/// The least value that golden-section search finds of `f` on `[low, high]`, and where.
pub fn minimise(mut low: f64, mut high: f64, steps: u32, f: impl Fn(f64) -> f64) -> (f64, f64) {
    const SHRINK: f64 = 0.381_966_011_250_105;
    let at = |x| (f(x), x);
    let (mut left, mut right) = (at(low + SHRINK * (high - low)), at(high - SHRINK * (high - low)));
    for _ in 0..steps {
        if left.0 <= right.0 {
            (high, right) = (right.1, left);
            left = at(low + SHRINK * (high - low));
        } else {
            (low, left) = (left.1, right);
            right = at(high - SHRINK * (high - low));
        }
    }
    if left.0 <= right.0 { left } else { right }
}

#[cfg(test)]
mod tests;
