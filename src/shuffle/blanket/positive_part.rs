//! An upper bound on `E (G_1 + ... + G_n)+` for independent copies of a finite variable.
//!
//! The positive part is convex and increasing. So values may be raised, and split between two
//! lattice points with their mean kept. The sum is then taken by [`Law`], tilted to peak at 0.

use crate::bound::{Strict, UNDERFLOW, UNIT, Upper, bisect, defined};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::law::{Kind, Law, Rounding};
use crate::kernel::reading::positive_part;
use crate::kernel::sum::Sum;
use crate::strategy::schedule::Schedule;

/// The widest lattice for one term. Values are raised to this many times as far below 0.
const MOST_POINTS: f64 = (1 << 19) as f64;
const LOWEST_POINT: f64 = -4.0 * MOST_POINTS;
/// Exponents are shifted to stay below this.
const LARGEST_EXPONENT: f64 = 600.0;
/// The range of `ln(tilt * largest value)` that is searched, and the width at which that stops.
const LN_TILTS: (f64, f64, f64) = (-30.0, 7.0, 1e-3);
/// The share of the accuracy that splitting values may take.
const SPLITTING_SHARE: f64 = 0.5;
/// Each step that is tried is this share of the one before.
const NEXT_STEP: f64 = 0.87;
/// Stages of the sum treat a step as at most this many standard deviations, times the root of the accuracy.
const GRAIN: f64 = 2.0;

/// Values and their chances. The chances add up to at least 1, and some value is positive.
pub struct Terms {
    pub atoms: Vec<(f64, f64)>,
    pub count: u64,
}

impl Terms {
    fn largest(&self) -> f64 {
        self.atoms.iter().map(|atom| atom.0).fold(0.0, f64::strict_max)
    }

    /// `ln E exp(tilt G)`, and the tilted mean.
    fn moments(&self, tilt: f64) -> (f64, f64) {
        let shift = (tilt * self.largest() - LARGEST_EXPONENT).strict_max(0.0);
        let (total, first) =
            self.atoms.iter().fold((0.0, 0.0), |(total, first), &(value, chance)| {
                let weight = chance * (tilt * value - shift).exp();
                (total + weight, first + weight * value)
            });
        (shift + total.ln(), first / total)
    }

    /// The tilt that minimises [`Self::chernoff`].
    pub fn tilt(&self) -> f64 {
        // Counted from far below the range, so that a relative width is nearly an absolute one.
        const ORIGIN: f64 = -100.0;
        let tilt = |offset: f64| (ORIGIN + offset - self.largest().ln()).exp();
        let past =
            |offset: f64| self.count as f64 * self.moments(tilt(offset)).1 * tilt(offset) >= 1.0;
        tilt(bisect(LN_TILTS.0 - ORIGIN, LN_TILTS.1 - ORIGIN, LN_TILTS.2 / -ORIGIN, past))
    }

    /// `x+ <= exp(tilt x) / (e tilt)`.
    pub fn chernoff(&self, tilt: f64) -> Upper {
        // The sum is rounded for each atom. An exponent's rounding counts as often as its size, which is
        // below 750 unless its term underflows.
        let rounding = UNIT * (self.atoms.len() as f64 + 2000.0 + 4.0 * tilt * self.largest());
        let cumulant = Upper::within(self.moments(tilt).0, rounding);
        ((cumulant * self.count as f64 - 1.0).exp() + UNDERFLOW) / tilt
    }

    /// The coarsest of some steps whose added variance costs a share `accuracy` of epsilon.
    fn step(&self, tilt: f64, accuracy: f64) -> f64 {
        let (cumulant, count) = (self.moments(tilt).0, self.count as f64);
        let allowed = SPLITTING_SHARE * accuracy * (1.0 - 2.0 * count * cumulant).strict_max(1.0)
            / (count * tilt * tilt);
        let weighted =
            |&(value, chance): &(f64, f64)| (value, (chance.ln() + tilt * value - cumulant).exp());
        let weights: Vec<(f64, f64)> = self
            .atoms
            .iter()
            .map(weighted)
            .filter(|atom| atom.1 > Schedule::CUT / count / self.atoms.len() as f64)
            .collect();
        let reach = weights.iter().map(|atom| atom.0.abs()).fold(self.largest(), f64::strict_max);
        let added = |step: f64| {
            let spread = |&(value, weight): &(f64, f64)| {
                weight * value.rem_euclid(step) * (step - value.rem_euclid(step))
            };
            weights.iter().map(spread).sum::<f64>()
        };
        let first = (accuracy.sqrt() / tilt).strict_min(reach);
        let steps = std::iter::successors(Some(first), |step| Some(NEXT_STEP * step));
        steps
            .take_while(|&step| step * MOST_POINTS > reach)
            .find(|&step| added(step) <= allowed)
            .unwrap_or(reach / MOST_POINTS)
    }

    pub fn positive_part(&self, tilt: f64, accuracy: f64, cancel: &Cancel) -> Result<Upper> {
        let step = self.step(tilt, accuracy);
        let mut atoms = Vec::with_capacity(2 * self.atoms.len());
        for &(value, chance) in self.atoms.iter().filter(|atom| defined(atom.1) > 0.0) {
            let position = (Upper::new(value) / step).at_least(LOWEST_POINT).value();
            let below = position.floor();
            let parts = [
                (below, Upper::new(below + 1.0) - position),
                (below + 1.0, Upper::new(position) - below),
            ];
            let possible = parts.into_iter().filter(|part| part.1 > Upper::ZERO);
            atoms.extend(possible.map(|(index, share)| (index as i64, (share * chance).ln())));
        }
        atoms.sort_by_key(|atom| atom.0);
        let kind = Kind { tilt, rounding: Rounding::Linear };
        let one =
            Sum::one_run(0, Law::from_atoms(kind, step, &atoms, Schedule::CUT / self.count as f64));
        let schedule = Schedule {
            grain: GRAIN * accuracy.sqrt(),
            rounded_above: f64::INFINITY,
            ..Schedule::new(cancel)
        };
        Ok(positive_part(&schedule.repeat(one, self.count)?.complete(0, [self.count])))
    }
}
