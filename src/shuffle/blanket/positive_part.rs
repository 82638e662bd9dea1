//! An upper bound on `E (G_1 + ... + G_n)+` for independent copies of a finite variable.
//!
//! The positive part is convex and increasing. So values may be raised, and split between two
//! lattice points with their mean kept. The sum is then taken by [`Law`], tilted to peak at 0.

use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{Side, Strict, UNIT, bisect, defined, up};
use crate::pld::compose::Composer;
use crate::pld::law::{Kind, Law, Rounding};

/// The widest lattice for one term, and the tilted mass that may be cut.
const MOST_POINTS: f64 = (1 << 19) as f64;
const CUT: f64 = 1e-9;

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
        let shift = (tilt * self.largest() - 600.0).strict_max(0.0);
        let (total, first) =
            self.atoms.iter().fold((0.0, 0.0), |(total, first), &(value, chance)| {
                let weight = chance * (tilt * value - shift).exp();
                (total + weight, first + weight * value)
            });
        (shift + total.ln(), first / total)
    }

    /// The tilt that minimises [`Self::chernoff`].
    pub fn tilt(&self) -> f64 {
        let scale = -self.largest().ln();
        let past = |offset: f64| {
            let tilt = (scale + offset - 100.0).exp();
            self.count as f64 * self.moments(tilt).1 * tilt >= 1.0
        };
        (scale + bisect(70.0, 107.0, 1e-5, past) - 100.0).exp()
    }

    /// `x+ <= exp(tilt x) / (e tilt)`.
    pub fn chernoff(&self, tilt: f64) -> f64 {
        let rounding = UNIT * (self.atoms.len() as f64 + 2000.0 + 4.0 * tilt * self.largest());
        up((self.count as f64 * (self.moments(tilt).0 + rounding) - 1.0).exp() / tilt, 2000.0)
            + 1e-300 / tilt
    }

    /// The coarsest of some steps whose added variance costs a share `accuracy` of epsilon.
    fn step(&self, tilt: f64, accuracy: f64) -> f64 {
        let (cumulant, count) = (self.moments(tilt).0, self.count as f64);
        let allowed =
            0.5 * accuracy * (1.0 - 2.0 * count * cumulant).strict_max(1.0) / (count * tilt * tilt);
        let weighted =
            |&(value, chance): &(f64, f64)| (value, (chance.ln() + tilt * value - cumulant).exp());
        let weights: Vec<(f64, f64)> = self
            .atoms
            .iter()
            .map(weighted)
            .filter(|atom| atom.1 > CUT / count / self.atoms.len() as f64)
            .collect();
        let reach = weights.iter().map(|atom| atom.0.abs()).fold(self.largest(), f64::strict_max);
        let added = |step: f64| {
            let spread = |&(value, weight): &(f64, f64)| {
                weight * value.rem_euclid(step) * (step - value.rem_euclid(step))
            };
            weights.iter().map(spread).sum::<f64>()
        };
        let first = (accuracy.sqrt() / tilt).strict_min(reach);
        let steps = std::iter::successors(Some(first), |step| Some(0.87 * step));
        steps
            .take_while(|&step| step * MOST_POINTS > reach)
            .find(|&step| added(step) <= allowed)
            .unwrap_or(reach / MOST_POINTS)
    }

    pub fn positive_part(&self, tilt: f64, accuracy: f64, cancel: &Cancel) -> Result<f64> {
        let step = self.step(tilt, accuracy);
        let mut atoms = Vec::with_capacity(2 * self.atoms.len());
        for &(value, chance) in self.atoms.iter().filter(|atom| defined(atom.1) > 0.0) {
            let position = up(value / step, 1.0).strict_max(-4.0 * MOST_POINTS);
            let (below, above) = (position - position.floor(), (position.floor() + 1.0) - position);
            let parts = [(position.floor() as i64, above), (position.floor() as i64 + 1, below)];
            atoms.extend(
                parts
                    .into_iter()
                    .filter(|part| part.1 > 0.0)
                    .map(|(index, share)| (index, up(chance * share, 3.0).ln())),
            );
        }
        atoms.sort_by_key(|atom| atom.0);
        let kind = Kind { tilt, side: Side::Upper, rounding: Rounding::Linear };
        let one = Law::from_atoms(kind, step, &atoms, CUT / self.count as f64);
        let composer = Composer {
            cut: CUT,
            coarsest: f64::MAX,
            grain: 2.0 * accuracy.sqrt(),
            variance: 0.0,
            exact: false,
            cancel,
        };
        let [sum] = composer.repeat([one], self.count)?;
        // Horner's rule gives the sums of `mass * ratio^j` and `j * mass * ratio^j` above 0.
        let start = ((1 - sum.first).max(0) as usize).min(sum.mass.len());
        let ratio = up((-tilt * sum.step).exp(), 2.0 + 2.0 * tilt * sum.step);
        let (plain, weighted) = (sum.mass[start..].iter().rev())
            .fold((0.0, 0.0), |(plain, weighted), mass| {
                (mass + ratio * plain, ratio * (weighted + plain))
            });
        let lowest = sum.position(start).strict_max(0.0);
        let stored = ((lowest * plain + sum.step * weighted).ln() + sum.ln_untilt(lowest)).exp();
        let slack = (sum.slack.ln() + sum.ln_untilt(0.0) - 1.0).exp() / tilt;
        Ok(up(stored + slack, 6.0 * sum.mass.len() as f64 + 4000.0) + 1e-300 / tilt)
    }
}
