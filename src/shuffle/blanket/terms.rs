//! The variable `G` of one report, and Chernoff's bound on a sum of them.
//!
//! All that is wanted of a sum is `E (sum - t)+`, which is convex and increasing. So a value may be
//! raised, or spread out with its mean kept. It may also be lowered, if the mean that it loses is
//! added to the result.

use crate::bound::{Lower, Strict, UNDERFLOW, UNIT, Upper, bisect};
use crate::strategy::diligence;

/// Exponents are shifted to stay below this.
const LARGEST_EXPONENT: f64 = 600.0;
/// The range of `ln(tilt * largest value)` that is searched, and the width at which that stops.
const LN_TILTS: (f64, f64, f64) = (-30.0, 7.0, 1e-3);
/// If a kind's tilted sum lies this far out, lattices get long. A gentler tilt is then taken, if it
/// raises the exponent by at most the second.
const RUNAWAY: (f64, f64) = (100.0, 2.0);
const GENTLER: [f64; 3] = [0.5, 0.7, 0.85];
/// The rest of a sum is hardly ever further below 0 than this many times its mean, and then this many
/// standard deviations.
const DEEPEST: (f64, f64) = (2.0, 4.0);

#[derive(Debug, Clone)]
pub struct Terms {
    /// Values and their chances, which add up to at least 1.
    pub atoms: Vec<(f64, f64)>,
    /// The mean of what was taken off the top, as if it lay at infinity.
    pub beyond: Upper,
}

impl Terms {
    pub fn largest(&self) -> f64 {
        self.atoms.iter().map(|atom| atom.0).fold(0.0, f64::strict_max)
    }

    pub fn commonest(&self) -> f64 {
        self.atoms.iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is an atom").0
    }

    /// The value that weighs most under a tilt.
    pub fn heaviest(&self, tilt: f64) -> f64 {
        let each = self.atoms.iter().map(|&(value, chance)| (chance.ln() + tilt * value, value));
        each.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is an atom").1
    }

    pub fn mean_of(&self, function: impl Fn(f64) -> f64) -> f64 {
        self.atoms.iter().map(|&(value, chance)| chance * function(value)).sum()
    }

    /// Lowers values so large that a sum of `count` terms with one of them is nearly always positive.
    /// That costs next to nothing, and keeps a rare, huge value from capturing the tilt. The mean of
    /// the sum is about `-deficit`.
    pub fn capped(mut self, count: f64, deficit: f64, accuracy: f64) -> Self {
        let (largest, centre) = (self.largest(), self.commonest());
        let deviation = |cap: f64| {
            let variance = self.mean_of(|value| ((value - centre) / cap).powi(2).strict_min(1.0));
            cap * (count * variance).sqrt()
        };
        let suffices = |&cap: &f64| {
            cap >= largest
                || (cap >= DEEPEST.0 * deficit + DEEPEST.1 * diligence(accuracy) * deviation(cap)
                    && count * self.mean_of(|value| f64::from(value < -cap)) <= accuracy)
        };
        let first = DEEPEST.0 * deficit + self.mean_of(|value| value.strict_max(0.0)) + UNDERFLOW;
        let mut caps = std::iter::successors(Some(first), |cap| Some(2.0 * cap));
        let cap = caps.find(suffices).expect("the largest value suffices");
        for (value, chance) in self.atoms.iter_mut().filter(|atom| atom.0 > cap) {
            self.beyond += (Upper::new(*value) - cap) * *chance;
            *value = cap;
        }
        self
    }

    /// About `ln E exp(tilt G)`, and the tilted mean.
    pub fn moments(&self, tilt: f64) -> (f64, f64) {
        let shift = (tilt * self.largest() - LARGEST_EXPONENT).strict_max(0.0);
        // The start covers terms that underflow.
        let (total, first) =
            self.atoms.iter().fold((UNDERFLOW, 0.0), |(total, first), &(value, chance)| {
                let weight = chance * (tilt * value - shift).exp();
                (total + weight, first + weight * value)
            });
        (shift + total.ln(), first / total)
    }

    pub fn cumulant(&self, tilt: f64) -> Upper {
        // The sum is rounded for each atom. An exponent's rounding counts as often as its size, which is
        // below 750 unless its term underflows.
        let rounding = UNIT * (self.atoms.len() as f64 + 2000.0 + 4.0 * tilt * self.largest());
        Upper::within(self.moments(tilt).0, rounding)
    }
}

/// The tilt at which Chernoff's bound is least, for `count` terms of the worst of these kinds.
pub fn best_tilt(kinds: &[Terms], count: f64) -> f64 {
    // Counted from far below the range, so that a relative width is nearly an absolute one.
    const ORIGIN: f64 = -100.0;
    let largest = kinds.iter().map(Terms::largest).fold(0.0, f64::strict_max);
    if largest == 0.0 {
        return 1.0;
    }
    let tilt = |offset: f64| (ORIGIN + offset - largest.ln()).exp();
    let past = |offset: f64| {
        let each = kinds.iter().map(|kind| kind.moments(tilt(offset)));
        let (_, mean) = each.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a kind");
        count * mean * tilt(offset) >= 1.0
    };
    let best = tilt(bisect(LN_TILTS.0 - ORIGIN, LN_TILTS.1 - ORIGIN, LN_TILTS.2 / -ORIGIN, past));
    let exponent = |tilt: f64| {
        let cumulants = kinds.iter().map(|kind| kind.moments(tilt).0);
        count * cumulants.fold(f64::MIN, f64::strict_max) - tilt.ln()
    };
    if kinds.iter().all(|kind| count * kind.moments(best).1 * best < RUNAWAY.0) {
        return best;
    }
    let mut gentler = GENTLER.iter().map(|share| share * best);
    gentler.find(|&tilt| exponent(tilt) <= exponent(best) + RUNAWAY.1).unwrap_or(best)
}

/// `E (sum - threshold)+`, from the cumulant of the whole sum: `x+ <= exp(tilt x) / (e tilt)`.
pub fn chernoff(cumulant: Upper, tilt: f64, threshold: Lower) -> Upper {
    ((cumulant - threshold * tilt - 1.0).exp() + UNDERFLOW) / tilt
}
