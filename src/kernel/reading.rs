//! Reads expectations off the upper law of a sum. Each is summed from the top, with no negative
//! term. The slack could lie anywhere, so it is charged by Chernoff's bound.

use super::law::{Rounding, UpperLaw};
use super::tails::Tails;
use super::{Query, chernoff};
use crate::bound::{Above, Lower, Strict, UNDERFLOW, Upper, bisect};

/// The relative width at which the search for epsilon stops.
const RESOLUTION: f64 = 1e-13;
/// How often the search for epsilon doubles its range past the top of the law.
const MOST_DOUBLINGS: i32 = 64;

/// `delta(epsilon) = E (1 - exp(epsilon - loss))+`.
pub struct Reading {
    pub law: UpperLaw,
    /// The chance of an infinite loss.
    pub infinite: Upper,
    ln_constant: Upper,
    tails: Tails<Above>,
}

/// The offset of the first point above `position`, give or take a rounding.
fn offset_above(law: &UpperLaw, position: f64) -> usize {
    let index = (Lower::new(position) / law.step).value().floor() + 1.0;
    (index - law.first as f64).strict_max(0.0) as usize
}

impl Reading {
    pub fn new(law: UpperLaw, infinite: Upper) -> Self {
        assert_eq!(law.kind.rounding, Rounding::Chord);
        let step = Upper::new(law.step);
        let tails = Tails::new(
            &law,
            offset_above(&law, 0.0),
            Upper::new(-law.step).exp(),
            step.one_minus_exp_neg(),
        );
        Self { ln_constant: chernoff::ln_constant(law.kind.tilt), law, infinite, tails }
    }

    /// For `epsilon >= 0`.
    pub fn delta(&self, epsilon: f64) -> Upper {
        let (law, next) = (&self.law, offset_above(&self.law, epsilon));
        let stored = self.tails.at(law, next).map_or(Upper::ZERO, |sums| {
            let gap = law.position::<Above>(next) - epsilon;
            let tilted = sums.excess + gap.one_minus_exp_neg() * sums.weight;
            (tilted.ln() + law.ln_untilt(law.position(next))).exp()
        });
        let slack = law.slack_above(Lower::new(epsilon), self.ln_constant);
        (stored + slack + self.infinite).at_least(f64::MIN_POSITIVE).at_most(1.0)
    }

    /// An epsilon is always a point at which the bound on delta was evaluated.
    pub fn answer(&self, query: Query) -> Upper {
        let delta = match query {
            Query::DeltaAt { epsilon } => return self.delta(epsilon),
            Query::EpsilonAt { delta } => delta,
        };
        let meets = |epsilon| self.delta(epsilon).value() <= delta;
        if meets(0.0) {
            return Upper::ZERO;
        }
        let top = self.law.position::<Above>(self.law.mass.len()).at_least(self.law.step);
        let mut ends = (0..MOST_DOUBLINGS).map(|doublings| top.value() * 2f64.powi(doublings));
        let end = ends.find(|&end| meets(end));
        end.map_or(Upper::INFINITY, |end| Upper::new(bisect(0.0, end, RESOLUTION, meets)))
    }
}

/// `E (x - threshold)+`, for a law with a positive tilt.
pub struct PositivePart {
    law: UpperLaw,
    tails: Tails<Above>,
}

impl PositivePart {
    pub fn new(law: UpperLaw) -> Self {
        assert_eq!(law.kind.rounding, Rounding::Linear);
        Self { tails: Tails::new(&law, 0, Upper::ONE, Upper::new(law.step)), law }
    }

    pub fn above(&self, threshold: Lower) -> Upper {
        let (law, next) = (&self.law, offset_above(&self.law, threshold.value()));
        let stored = self.tails.at(law, next).map_or(Upper::ZERO, |sums| {
            let tilted = sums.excess + (law.position::<Above>(next) - threshold) * sums.weight;
            (tilted.ln() + law.ln_untilt(law.position(next))).exp()
        });
        // `x+ <= exp(tilt x) / (e tilt)`.
        stored + (law.slack_above(threshold, Upper::new(-1.0)) + UNDERFLOW) / law.kind.tilt
    }
}
