//! Sums over the top of a tilted law, from every point at once.

use super::law::Law;
use crate::bound::{Bound, Side};

/// For each point, in its own tilted units, two sums over the mass at a distance `x >= 0` above it:
/// `weight` of `decay^(x / step)`, and `excess` of a ramp that rises from 0 by `gain` times that.
pub struct Tails<S> {
    /// From the top down.
    sums: Vec<(f64, f64)>,
    points: usize,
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
        let [untilt, decay, gain] = [untilt, untilt * decay, untilt * gain].map(Bound::value);
        let (mut weight, mut excess) = (0.0, 0.0);
        let read = &law.mass[lowest.min(law.mass.len())..];
        let mut sums = vec![(0.0, 0.0); read.len()];
        for (sum, entry) in sums.iter_mut().zip(read.iter().rev()) {
            excess = untilt * excess + gain * weight;
            weight = decay * weight + entry;
            *sum = (weight, excess);
        }
        Self { sums, points: law.mass.len(), side: std::marker::PhantomData }
    }

    /// `None` past the top. Underflow is within the slack of the law.
    pub fn at(&self, offset: usize) -> Option<TailSums<S>> {
        let depth = (self.points - 1).checked_sub(offset)?;
        let (weight, excess) = self.sums[depth];
        // No term is negative, and each is rounded twice for every point that it passes.
        let roundings = 2.0 * (depth + 1) as f64;
        Some(TailSums {
            weight: Bound::counted(weight, roundings),
            excess: Bound::counted(excess, roundings),
        })
    }
}
