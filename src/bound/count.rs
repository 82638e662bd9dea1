//! Binomial and Poisson counts, and the difference of two of them.
//!
//! The law `w` of a difference obeys a three-term recurrence, which follows from the logarithmic
//! derivative of its generating function `(1 + o1 z)^a (1 + o2 / z)^b`:
//!
//! ```text
//! o2 (b + d + 1) w(d + 1) = (o1 o2 (a - b) - d (1 + o1 o2)) w(d) + o1 (a - d + 1) w(d - 1)
//! ```
//!
//! It is run upward where the middle coefficient is positive and downward elsewhere, so that it
//! only ever adds non-negative terms. Checked against direct convolution below.

use multiversion::multiversion;

use super::concentration::bernstein_deviation;
use super::window::Window;
use super::{Strict, Tail, Upper};

/// `Binomial(trials, odds / (1 + odds))`, or `Poisson(rate)`.
#[derive(Debug, Clone, Copy)]
pub struct Count {
    rate: f64,
    trials: f64,
    odds: f64,
}

impl Count {
    /// The odds must be finite.
    pub fn binomial(trials: u64, odds: f64) -> Self {
        Self { rate: 0.0, trials: trials as f64, odds }
    }

    /// The chance must be below 1. Its odds are rounded twice, which a window's error allows for.
    pub fn of_successes(trials: u64, chance: f64) -> Self {
        Self::binomial(trials, chance / (1.0 - chance))
    }

    pub fn poisson(rate: f64) -> Self {
        Self { rate, trials: 0.0, odds: 0.0 }
    }

    /// The failures of a binomial. If the odds are too small to invert, a count of zero, which is
    /// less noise.
    pub fn complement(self) -> Self {
        if self.odds > 1e-100 { Self { odds: 1.0 / self.odds, ..self } } else { Self::poisson(0.0) }
    }

    /// `(k + 1) Pr(k + 1) / Pr(k)`.
    #[inline(always)]
    fn intensity(self, k: f64) -> f64 {
        self.rate + (self.trials - k) * self.odds
    }

    fn largest(self) -> f64 {
        if self.rate > 0.0 { f64::INFINITY } else { self.trials }
    }

    pub fn mean(self) -> f64 {
        self.intensity(0.0) / (1.0 + self.odds)
    }

    pub fn variance(self) -> f64 {
        self.mean() / (1.0 + self.odds)
    }

    pub fn window(self, tail: Tail) -> Window {
        let mode = (self.intensity(-1.0) / (1.0 + self.odds)).strict_min(self.largest());
        Window::from_ratios(mode as i64, tail, |k| (self.intensity(k), k + 1.0))
    }

    /// The law of `self - other`.
    pub fn minus(self, other: Self, tail: Tail) -> Window {
        let both_ends = tail.risk(2);
        let level = both_ends.level;
        // With little variance the direct sum is as fast, and the recurrence could overflow.
        if self.variance().strict_min(other.variance())
            < (0.5 * level).strict_max(0.01 * level * level)
        {
            let quarter = tail.part(4);
            return self.window(quarter).plus(&other.window(quarter).subtracted_from(0), quarter);
        }
        let mean = self.mean() - other.mean();
        // Five roundings give each variance. The first value left out is a whole step past the
        // reach, which covers the rounding of the mean.
        let variance = Upper::counted(self.variance() + other.variance(), 6.0);
        let reach = bernstein_deviation(variance, Upper::ONE, level).value();
        let low = (mean - reach).floor().strict_max(-other.largest());
        let high = (mean + reach).ceil().strict_min(self.largest());
        let rising = Recurrence::new(self, other);
        let turn = (rising.offset / rising.slope).floor().clamp(low, high);
        let mut mass = rising.run(low, turn);
        let falling = Recurrence::new(other, self).run(-high, -turn);
        // Both runs end at `turn`. Scaling them to 1 there could overflow; scaling the lower
        // one up to the higher cannot.
        let (joint, falling) = falling.split_last().expect("a run is never empty");
        let rising_joint = mass[mass.len() - 1];
        let (rising_scale, falling_scale) = if rising_joint >= *joint {
            (1.0, rising_joint / joint)
        } else {
            (joint / rising_joint, 1.0)
        };
        mass.iter_mut().for_each(|entry| *entry *= rising_scale);
        mass.extend(falling.iter().rev().map(|entry| entry * falling_scale));
        Window::scaled(low as i64, mass, both_ends.chance)
    }
}

/// The recurrence for the law of `added - taken`, solved for its highest term.
#[derive(Clone, Copy)]
struct Recurrence {
    added: Count,
    taken: Count,
    /// The middle coefficient is `offset - d * slope`.
    offset: f64,
    slope: f64,
}

impl Recurrence {
    fn new(added: Count, taken: Count) -> Self {
        let both = added.odds * taken.odds;
        let mixed = added.rate * taken.odds - taken.rate * added.odds;
        Self {
            added,
            taken,
            offset: both * (added.trials - taken.trials) + mixed,
            slope: 1.0 + both,
        }
    }

    /// `w(d + 1) = own * w(d) + carried * w(d - 1)`.
    #[inline(always)]
    fn coefficients(self, d: f64) -> (f64, f64) {
        let scale = 1.0 / self.taken.intensity(-d - 1.0);
        ((self.offset - d * self.slope) * scale, self.added.intensity(d - 1.0) * scale)
    }

    /// `w(d + 1) / w(d)`, from the recurrence read as a continued fraction. Its terms are positive,
    /// so the truth lies between any two successive convergents.
    fn ratio(self, mut d: f64) -> f64 {
        // The latest convergent is `ratio / 1`, and the one before is `earlier.0 / earlier.1`.
        let ((mut ratio, mut link), mut earlier) = (self.coefficients(d), (1.0, 0.0));
        while d > -self.taken.largest() && (ratio * earlier.1 - earlier.0).abs() > 1e-14 * earlier.0
        {
            d -= 1.0;
            let (own, carried) = self.coefficients(d);
            let scale = 1.0 / (own + link * earlier.1);
            (ratio, earlier, link) =
                ((own * ratio + link * earlier.0) * scale, (ratio * scale, scale), carried);
        }
        ratio
    }

    /// Values proportional to the law from `low` to `high`.
    fn run(self, low: f64, high: f64) -> Vec<f64> {
        const START: f64 = 1e-200;
        let len = (high - low) as usize + 1;
        let mut mass = Vec::with_capacity(len + BLOCK);
        mass.push(START);
        if len > 1 {
            mass.push(START * self.ratio(low));
            extend(self, low, len, &mut mass);
        }
        mass
    }
}

const BLOCK: usize = 32;

/// Continues `mass` to `len` entries. The coefficients of a block vectorise, and taking two steps
/// at once halves the chain of dependent operations.
#[multiversion(targets("x86_64+avx2"))]
fn extend(recurrence: Recurrence, low: f64, len: usize, mass: &mut Vec<f64>) {
    let (mut before, mut current) = (mass[0], mass[1]);
    let offsets: [f64; BLOCK / 2] = std::array::from_fn(|pair| 2.0 * pair as f64);
    let mut steps = [[0.0; BLOCK / 2]; 4];
    while mass.len() < len {
        let start = low + (mass.len() - 1) as f64;
        for pair in 0..BLOCK / 2 {
            let (own, carried) = recurrence.coefficients(start + offsets[pair]);
            let (next_own, next_carried) = recurrence.coefficients(start + offsets[pair] + 1.0);
            (steps[0][pair], steps[1][pair]) = (own, carried);
            (steps[2][pair], steps[3][pair]) = (next_own * own + next_carried, next_own * carried);
        }
        let mut block = [0.0; BLOCK];
        for pair in 0..BLOCK / 2 {
            (before, current) = (
                steps[0][pair] * current + steps[1][pair] * before,
                steps[2][pair] * current + steps[3][pair] * before,
            );
            (block[2 * pair], block[2 * pair + 1]) = (before, current);
        }
        mass.extend_from_slice(&block);
    }
    mass.truncate(len);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn counts() -> impl Strategy<Value = Count> {
        prop_oneof![
            (0..3000u64, -8.0..3.0f64).prop_map(|(n, ln)| Count::binomial(n, ln.exp())),
            (50..200u64, -1.0..1.0f64).prop_map(|(n, ln)| Count::binomial(n, ln.exp())),
            (0.0..800.0).prop_map(Count::poisson),
        ]
    }

    proptest! {
        #[test]
        fn a_difference_keeps_its_claim(a in counts(), b in counts(), digits in 2..60i32) {
            let (tail, finest) = (Tail::new(0.1f64.powi(digits)), Tail::new(1e-200));
            let exact = a.window(finest).plus(&b.window(finest).subtracted_from(0), Tail::SMALLEST);
            let window = a.minus(b, tail);
            let values = exact.first..=exact.last();
            let slack = 1.0 + window.error + exact.error;
            let rest: f64 = values.map(|d| (exact.at(d) - slack * window.at(d)).strict_max(0.0)).sum();
            prop_assert!(rest <= window.cut.value() && window.cut.value() <= 2.0 * tail.mass());
            for d in window.first..=window.last() {
                prop_assert!(window.at(d) * (2.0 - slack - window.cut.value()) <= exact.at(d) + 1e-199);
            }
        }
    }

    #[test]
    fn small_laws_match_their_formulas() {
        let close = |window: Window, expected: &[f64]| {
            assert_eq!(window.mass.len(), expected.len());
            assert!(window.mass.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-15));
        };
        close(
            Count::binomial(2, 3.0).window(Tail::new(1e-30)),
            &[1.0 / 16.0, 6.0 / 16.0, 9.0 / 16.0],
        );
        close(Window::hypergeometric(5, 3, 3, Tail::new(1e-30)), &[0.3, 0.6, 0.1]);
        assert!(
            (Count::poisson(2.0).window(Tail::new(1e-30)).at(1) - 2.0 * (-2.0f64).exp()).abs()
                < 1e-15
        );
    }
}
