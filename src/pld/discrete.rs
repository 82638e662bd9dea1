//! A loss distribution on finitely many points, built from profile bounds.
//!
//! Claim: if the bounds hold at the nodes, the result dominates the mechanism at every real
//! epsilon. A profile is convex in `e^epsilon`, so it lies below any chord between two bounds,
//! and a chain of chords is the profile of atoms at the nodes (Doroshenko et al. 2022). Negative
//! losses come from the reverse direction. Slopes are rounded up and then taken as exact, so the
//! total mass is 1 within a few roundings, however many nodes there are.

use crate::numeric::{Strict, UNIT, defined, one_minus_exp_neg, up};

#[derive(Debug, Clone, Copy)]
pub struct Atom {
    pub loss: f64,
    pub ln_mass: f64,
}

/// The law of the loss under the first dataset. Atoms ascend, and there is at least one.
#[derive(Debug, Clone)]
pub struct Pld {
    pub atoms: Vec<Atom>,
    /// The mass at infinite loss.
    pub infinite: f64,
}

/// The log-mass, mean and variance of the finite losses, weighted by `exp(tilt * loss)`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    pub cumulant: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Pld {
    /// Both directions, from bounds at the same `losses`: at least two, starting at 0.
    pub fn from_profiles(losses: &[f64], forward: &[f64], reverse: &[f64]) -> [Self; 2] {
        // Both directions bound the same total variation distance.
        let mut distance = forward[0].strict_min(reverse[0]).strict_min(1.0);
        let mut hulls = [forward, reverse].map(|deltas| Hull::new(losses, deltas, distance));
        // A loose bound at 0 makes the two-sided curve concave there; a chord across is valid.
        for _ in 0..losses.len().min(100) {
            let across = hulls[0].chord_across(&hulls[1]);
            if across >= distance * (1.0 - 1e-13) {
                break;
            }
            distance = across;
            hulls = [forward, reverse].map(|deltas| Hull::new(losses, deltas, distance));
        }
        [hulls[0].join(&hulls[1]), hulls[1].join(&hulls[0])]
    }

    pub fn moments(&self, tilt: f64) -> Moments {
        let exponent = |atom: &Atom| atom.ln_mass + tilt * atom.loss;
        let peak = self.atoms.iter().max_by(|a, b| exponent(a).total_cmp(&exponent(b)));
        let peak = peak.expect("there is an atom");
        let (mut total, mut first, mut second) = (0.0, 0.0, 0.0);
        for atom in &self.atoms {
            let offset = atom.loss - peak.loss;
            let relative = atom.ln_mass - peak.ln_mass + tilt * offset;
            if defined(relative) > -80.0 {
                let weight = relative.exp();
                (total, first) = (total + weight, first + weight * offset);
                second += weight * offset * offset;
            }
        }
        let shift = first / total;
        Moments {
            cumulant: exponent(peak) + total.ln(),
            mean: peak.loss + shift,
            variance: (second / total - shift * shift).strict_max(0.0),
        }
    }

    /// An upper bound on `ln E[exp(tilt * loss); loss finite]`, rounding included.
    pub fn cumulant(&self, tilt: f64) -> f64 {
        let Moments { cumulant, mean, variance } = self.moments(tilt);
        let size = cumulant.abs() + tilt * (mean.abs() + variance.sqrt());
        cumulant + 8.0 * UNIT * (size + self.atoms.len() as f64 + 20.0)
    }

    pub fn span(&self) -> (f64, f64) {
        (self.atoms[0].loss, self.atoms[self.atoms.len() - 1].loss)
    }
}

/// A corner of the lower convex hull of a profile.
struct Corner {
    loss: f64,
    delta: f64,
    /// `e^loss` times the size of the slope just before the corner. This form cannot overflow.
    steepness: f64,
}

/// The corners after the one at loss 0. There is at least one.
struct Hull(Vec<Corner>);

impl Hull {
    fn new(losses: &[f64], deltas: &[f64], distance: f64) -> Self {
        let mut corners: Vec<Corner> = Vec::with_capacity(losses.len());
        let mut delta = distance;
        for (&loss, &bound) in losses.iter().zip(deltas).skip(1) {
            delta = delta.strict_min(bound);
            loop {
                let (from, above) = corners.last().map_or((0.0, distance), |c| (c.loss, c.delta));
                let steepness = (above - delta) / one_minus_exp_neg(loss - from);
                if corners
                    .last()
                    .is_some_and(|c| (c.steepness - steepness) + (above - delta) <= 0.0)
                {
                    corners.pop();
                } else {
                    corners.push(Corner { loss, delta, steepness });
                    break;
                }
            }
        }
        Self(corners)
    }

    /// The value at loss 0 of the chord between the first corners on either side.
    fn chord_across(&self, other: &Self) -> f64 {
        let (right, left) = (&self.0[0], &other.0[0]);
        let (a, b) = (1.0 / right.loss.exp_m1(), 1.0 / left.loss.exp_m1());
        up((1.0 + a * right.delta + b * left.delta) / (1.0 + a + b), 12.0)
    }

    /// The corners' masses, with every slope raised by `roundings`.
    fn masses(&self, roundings: f64) -> impl DoubleEndedIterator<Item = (f64, f64)> {
        self.0.iter().enumerate().filter_map(move |(index, corner)| {
            let next = self.0.get(index + 1);
            let (steepness, drop) =
                next.map_or((0.0, 0.0), |c| (c.steepness, corner.delta - c.delta));
            let bend = corner.steepness - steepness;
            let mass = up(bend + drop + 5.0 * UNIT * (bend.abs() + drop), roundings);
            (mass > 0.0).then(|| (corner.loss, mass.ln()))
        })
    }

    /// The forward side is raised more, so that its distance at 0 is at least the reverse's.
    fn join(&self, reverse: &Self) -> Pld {
        let (right, left) = (&self.0[0], &reverse.0[0]);
        let elsewhere = right.delta + right.steepness + left.steepness * (-left.loss).exp();
        let at_zero = (1.0 - elsewhere).strict_max(0.0) + 16.0 * UNIT;
        let negative = reverse.masses(6.0).rev().map(|(loss, ln)| (-loss, up(ln - loss, 1.0)));
        let atoms = negative.chain([(0.0, at_zero.ln())]).chain(self.masses(24.0));
        Pld {
            atoms: atoms.map(|(loss, ln_mass)| Atom { loss, ln_mass }).collect(),
            infinite: self.0[self.0.len() - 1].delta,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn hockey_stick(p: &[f64], q: &[f64], epsilon: f64) -> f64 {
        p.iter().zip(q).map(|(p, q)| (p - epsilon.exp() * q).strict_max(0.0)).sum()
    }

    fn law() -> impl Strategy<Value = Vec<f64>> {
        prop::collection::vec(prop_oneof![Just(0.0), 0.0..1.0], 5).prop_map(|mut weights| {
            weights[0] += 0.01;
            let total: f64 = weights.iter().sum();
            weights.iter().map(|weight| weight / total).collect()
        })
    }

    proptest! {
        #[test]
        fn dominates_at_every_epsilon_with_unit_mass(
            p in law(), q in law(), step in 0.01..1.0f64, loose in 0.0..0.3f64,
        ) {
            let losses: Vec<f64> = (0..30).map(|index| f64::from(index) * step).collect();
            let bounds = |p, q| -> Vec<f64> {
                let excess = |index| if index % 3 == 0 { loose } else { 0.0 };
                losses.iter().enumerate().map(|(i, &l)| hockey_stick(p, q, l) + excess(i)).collect()
            };
            let plds = Pld::from_profiles(&losses, &bounds(&p, &q), &bounds(&q, &p));
            for (pld, (p, q)) in plds.iter().zip([(&p, &q), (&q, &p)]) {
                let delta = |epsilon: f64| {
                    let part = |a: &Atom| a.ln_mass.exp() * one_minus_exp_neg(a.loss - epsilon).strict_max(0.0);
                    pld.infinite + pld.atoms.iter().map(part).sum::<f64>()
                };
                for epsilon in (-60..60).map(|index| f64::from(index) * 0.077) {
                    prop_assert!(delta(epsilon) >= hockey_stick(p, q, epsilon) - 1e-14);
                }
                prop_assert!((delta(-200.0) - 1.0).abs() < 1e-10);
            }
        }
    }
}
