//! Sums over the top of a tilted law, from every point at once.

use super::law::Law;
use crate::bound::{Bound, Side};

/// Sums are stored once for each block of this many points. Within one they vectorise.
const BLOCK: usize = 16;

/// For each point, in its own tilted units, two sums over the mass at a distance `x >= 0` above it:
/// `weight` of `decay^(x / step)`, and `excess` of a ramp that rises from 0 by `gain` times that.
pub struct Tails<S> {
    /// At the foot of each block, from the top down.
    sums: Vec<(f64, f64)>,
    /// For each distance: what a unit of mass there adds to the two sums, and a unit of excess.
    weights: [f64; BLOCK + 1],
    ramps: [f64; BLOCK + 1],
    untilts: [f64; BLOCK + 1],
    side: std::marker::PhantomData<S>,
}

pub struct TailSums<S> {
    pub weight: Bound<S>,
    pub excess: Bound<S>,
}

impl<S: Side> Tails<S> {
    /// With a decay of 1, the weight is the mass, and a gain of one step makes the excess `E x`.
    /// With `e^-step` and `1 - e^-step`, they are `E e^-x` and `E (1 - e^-x)`. Only offsets from
    /// `lowest` up can be read.
    pub fn new(law: &Law<S>, lowest: usize, decay: Bound<S>, gain: Bound<S>) -> Self {
        let untilt = (Bound::<S>::new(-law.step) * law.kind.tilt).exp();
        let mut unit = [[Bound::<S>::ONE, Bound::ZERO, Bound::ONE]; BLOCK + 1];
        for distance in 0..BLOCK {
            let [weight, ramp, kept] = unit[distance];
            unit[distance + 1] = [decay * weight, ramp + gain * weight, kept].map(|x| untilt * x);
        }
        let [weights, ramps, untilts] = [0, 1, 2].map(|part| unit.map(|each| each[part].value()));
        let side = std::marker::PhantomData;
        let mut tails = Self { sums: vec![(0.0, 0.0)], weights, ramps, untilts, side };
        let read = &law.mass[lowest.min(law.mass.len())..];
        for (above, block) in read.as_rchunks::<BLOCK>().1.iter().rev().enumerate() {
            tails.sums.push(tails.below(tails.sums[above], block));
        }
        tails
    }

    /// The sums at the first of some entries, from those just past the last.
    #[inline(always)]
    fn below(&self, (weight, excess): (f64, f64), entries: &[f64]) -> (f64, f64) {
        let dot = |factors: &[f64]| entries.iter().zip(factors).map(|(a, b)| a * b).sum::<f64>();
        let far = entries.len();
        (
            dot(&self.weights) + self.weights[far] * weight,
            dot(&self.ramps) + self.ramps[far] * weight + self.untilts[far] * excess,
        )
    }

    /// For the law that gave these sums. `None` past the top. Underflow is within its slack.
    pub fn at(&self, law: &Law<S>, offset: usize) -> Option<TailSums<S>> {
        let points = law.mass.len().checked_sub(offset).filter(|&points| points > 0)?;
        let (blocks, rest) = (points / BLOCK, points % BLOCK);
        let (weight, excess) = self.below(self.sums[blocks], &law.mass[offset..offset + rest]);
        // No term is negative. Each is rounded for the entries of its block, and then three times
        // for every block that it passes.
        let roundings = (BLOCK + 3 * (blocks + 1)) as f64;
        Some(TailSums {
            weight: Bound::counted(weight, roundings),
            excess: Bound::counted(excess, roundings),
        })
    }
}
