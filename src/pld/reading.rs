//! Reads delta, or epsilon, off a composed upper law.
//!
//! `delta(epsilon) = E (1 - exp(epsilon - loss))+` is summed from the top with non-negative terms
//! only. The slack could lie anywhere, so it is charged by Chernoff's bound.

use super::Query;
use super::chernoff::ln_constant;
use super::law::Law;
use crate::numeric::{Strict, bisect, down, one_minus_exp_neg, up};

pub struct Reading {
    law: Law,
    infinite: f64,
    /// The logarithm of the constant in Chernoff's bound.
    ln_constant: f64,
    /// For each point, in its own tilted units: delta there, and `e^loss Q(loss or more)`.
    sums: Vec<(f64, f64)>,
}

impl Reading {
    pub fn new(law: Law, infinite: f64) -> Self {
        let untilt = up((-law.kind.tilt * law.step).exp(), 2.0 * law.kind.tilt * law.step + 2.0);
        let (kept, lost) = ((-law.step).exp(), one_minus_exp_neg(law.step));
        let (mut delta, mut weight) = (0.0, 0.0);
        let mut sums = vec![(0.0, 0.0); law.mass.len()];
        for (sum, entry) in sums.iter_mut().zip(&law.mass).rev() {
            delta = untilt * delta + (untilt * lost) * weight;
            weight = (untilt * kept) * weight + entry;
            *sum = (delta, weight);
        }
        let ln_constant = if law.kind.tilt > 0.0 { ln_constant(law.kind.tilt) } else { 0.0 };
        Self { law, infinite, ln_constant, sums }
    }

    /// An upper bound on delta at `epsilon`.
    pub fn delta(&self, epsilon: f64) -> f64 {
        let law = &self.law;
        // Rounding down covers the rounding of the lattice's positions.
        let epsilon = down(epsilon, 4.0);
        let next = ((epsilon / law.step).floor() + 1.0 - law.first as f64).strict_max(0.0) as usize;
        let stored = self.sums.get(next).map_or(0.0, |&(delta, weight)| {
            let position = law.position(next);
            let tilted = delta + one_minus_exp_neg((position - epsilon).strict_max(0.0)) * weight;
            (tilted.ln() + law.ln_untilt(position)).exp()
        });
        let slack = (law.slack.ln() + self.ln_constant + law.ln_untilt(epsilon)).exp();
        let finite = up(stored + slack, 8.0 * self.sums.len() as f64 + 4000.0) + f64::MIN_POSITIVE;
        (finite + self.infinite).next_up().strict_min(1.0)
    }

    /// A certified epsilon or delta.
    pub fn answer(&self, query: Query) -> f64 {
        match query {
            Query::DeltaAt { epsilon } => self.delta(epsilon),
            Query::EpsilonAt { delta } if self.delta(0.0) <= delta => 0.0,
            Query::EpsilonAt { delta } => {
                let top = self.law.position(self.sums.len()).strict_max(self.law.step);
                let mut ends = (0..64).map(|doublings| top * f64::from(doublings).exp2());
                let meets = |epsilon| self.delta(epsilon) <= delta;
                ends.find(|&end| meets(end))
                    .map_or(f64::INFINITY, |end| bisect(0.0, end, 1e-13, meets))
            }
        }
    }

    /// About what share of `epsilon` is due to round-off and cuts, and not to the law.
    pub fn blur(&self, epsilon: f64) -> f64 {
        if epsilon.is_infinite() {
            return f64::INFINITY;
        }
        let (law, tilt) = (&self.law, self.law.kind.tilt);
        let finite = (self.delta(epsilon) - self.infinite).strict_max(1e-3 * self.infinite);
        // The allowance is spread evenly, and only the part just above `epsilon` counts.
        let nearby =
            (1.0 / (tilt * (tilt + 1.0) * law.step * law.mass.len() as f64)).strict_min(1.0);
        let tilted = law.noise * nearby + law.slack * self.ln_constant.exp();
        let share = (tilted.ln() + law.ln_untilt(epsilon) - finite.ln()).exp();
        // Once the blur is much of delta, the true epsilon could be anywhere below.
        if share > 0.1 { share } else { share / (0.25 * tilt * epsilon).clamp(1.0, 10.0) }
    }
}
