//! The share of delta that cutting tails may cost.
//!
//! It is split among the parts of a bound, and each part is spent on a window or on a [`Risk`].
//! Both report what they really cost, so no split can make a bound wrong.

use super::{Strict, Upper};

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Tail(f64);

/// Some concentration bounds, each of which fails with probability at most `e^-level`.
#[must_use = "the chance has to be added to delta"]
#[derive(Debug, Clone, Copy)]
pub struct Risk {
    pub level: f64,
    /// The chance that any of them fails.
    pub chance: Upper,
}

impl Tail {
    /// Smaller probabilities are too near underflow to keep their relative accuracy.
    pub const SMALLEST: Self = Self(1e-280);
    /// Parts of the smallest tail stop here.
    const SMALLEST_PART: f64 = 1e-295;
    /// However rare a case is, it keeps its shape.
    const LARGEST_IN_A_CASE: f64 = 1e-3;

    pub fn new(mass: f64) -> Self {
        Self(mass.strict_max(Self::SMALLEST.0))
    }

    pub fn mass(self) -> f64 {
        self.0
    }

    /// One of this many equal parts.
    pub fn part(self, parts: impl Into<f64>) -> Self {
        Self((self.0 / parts.into()).strict_max(Self::SMALLEST_PART))
    }

    pub fn split<const N: usize>(self) -> [Self; N] {
        [self.part(N as f64); N]
    }

    /// For a case with this chance, in which a cut costs that much less.
    pub fn given(self, chance: f64) -> Self {
        Self((self.0 / chance).strict_min(Self::LARGEST_IN_A_CASE).strict_max(self.0))
    }

    /// At most `most`, unless `least` is more than that.
    pub fn capped(self, most: f64, least: Self) -> Self {
        Self(self.0.strict_min(most).strict_max(least.0))
    }

    /// For a law whose mass counts `e^loss` times.
    pub fn discounted(self, loss: f64) -> Self {
        Self::new(self.0 * (-loss).exp())
    }

    /// Spends it all on this many concentration bounds.
    pub fn risk(self, bounds: u32) -> Risk {
        let level = (f64::from(bounds) / self.0).ln();
        Risk { level, chance: Upper::new(-level).exp() * f64::from(bounds) }
    }
}
