//! Chooses lattices from a query and the accuracy asked for.
//!
//! Splitting mass between points `h` apart adds a variance of about `h^2 / 6` to a step's loss.
//! An added variance `v` raises epsilon by about `(tilt + 1) v / 2`. A loss that is a few atoms
//! suffers a first-order error too, so no step exceeds a fraction of `accuracy * epsilon`.

use super::aim::Aim;
use super::schedule::Schedule;
use crate::bound::Strict;
use crate::exec::Cancel;
use crate::kernel::composition::short_float;

/// The most lattice points between loss 0 and either end of one step's law.
pub const MOST_POINTS: f64 = (1 << 21) as f64;
/// Indices of composed laws stay exact in a float.
pub const LARGEST_INDEX: f64 = (1u64 << 48) as f64;
/// A chosen step stays this many times clear of those two limits.
const HEADROOM: (f64, f64) = (2.0, 8.0);
/// A squared step over the variance that splitting adds.
pub const SQUARED_STEP_PER_VARIANCE: f64 = 6.0;
/// A normal loss has this standard deviation for each unit of total variation distance.
pub const DEVIATION_PER_DISTANCE: f64 = 2.5;
/// The shares of the accuracy that go to the second-order and to the first-order error.
const SECOND_ORDER_SHARE: f64 = 0.6;
const FIRST_ORDER_SHARE: f64 = 0.4;
/// For those two, an epsilon below this share of the loss's width gets an absolute accuracy.
const LEAST_EPSILON: (f64, f64) = (0.01, 0.2);
/// The step shrinks by the root of the count over the first of these, and at most by the second.
const LUMPY: (f64, f64) = (8.0, 30.0);
/// A largest loss below this share of the step is not put on the lattice.
const LEAST_ALIGNED_REACH: f64 = 1e-3;
/// A step may be this much coarser than wanted, to save halving it.
const STEP_LENIENCY: f64 = 1.1;
/// Losses past this many epsilons and this many widths matter little, and get ever fewer nodes.
const FAR: (f64, f64) = (1.5, 3.0);
/// Another pass pays if a step, or the coarsest step, would fall below this share of its value.
const WORTH_REFINING: (f64, f64) = (0.6, 0.5);
/// The widest gap between nodes, times `tilt + 1`, over the root of the accuracy.
const WIDEST_GAP: f64 = 1.6;
/// The part of a term's accuracy that grows as its weight falls, and the most that it is multiplied by.
const LIGHT_TERMS: (f64, f64) = (0.3, 16.0);
/// The share of the allowed variance that partial sums may add by coarsening.
const COARSENING_SHARE: f64 = 0.4;
/// Keeps a ratio of vanishing variances defined.
const TINY: f64 = 1e-290;

/// What the choice needs to know about one term.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub count: u64,
    /// The largest size of a loss that matters.
    pub reach: f64,
    /// How far apart the atoms of one run's loss may be, or 0 if it has none.
    pub jump: f64,
    /// The total variation distance of one run.
    pub distance: f64,
}

#[derive(Debug, Clone)]
pub struct Grid {
    /// One for each term. Their ratios are powers of two.
    pub steps: Vec<f64>,
    /// Each term's share of the allowed error.
    pub shares: Vec<f64>,
    /// The steps before they were rounded to their common base.
    wanted: Vec<f64>,
    accuracy: f64,
    tilt: f64,
    far: f64,
    coarsest: f64,
    /// The variance that all terms together may gain.
    variance: f64,
}

/// Half by equal parts, and half by variance.
fn shares(variances: &[f64]) -> Vec<f64> {
    let (even, total) = (1.0 / variances.len() as f64, variances.iter().sum::<f64>());
    variances
        .iter()
        .map(|variance| even.midpoint((variance + TINY * even) / (total + TINY)))
        .collect()
}

impl Grid {
    pub fn choose(extents: &[Extent], aim: &Aim, accuracy: f64) -> Self {
        let square = |extent: &Extent| {
            extent.count as f64
                * (DEVIATION_PER_DISTANCE * extent.distance).strict_min(extent.reach).powi(2)
        };
        let width = extents.iter().map(square).sum::<f64>().sqrt().strict_max(TINY);
        let allowed = |least: f64| accuracy * aim.epsilon.strict_max(least * width);
        let variance = SECOND_ORDER_SHARE * allowed(LEAST_EPSILON.0) / (aim.tilt + 1.0);
        let coarsest = FIRST_ORDER_SHARE * allowed(LEAST_EPSILON.1);
        let shares = shares(&aim.variances);
        let step = |(extent, share): (&Extent, &f64)| {
            let per_run = share / extent.count as f64;
            // Rare, far-apart atoms stay apart in the sum, where smearing one costs to first order.
            let lumpy =
                (aim.tilt * extent.jump).strict_min(1.0) * (extent.count as f64).sqrt() / LUMPY.0;
            let second_order = (SQUARED_STEP_PER_VARIANCE * variance * per_run).sqrt();
            let finest = (extent.reach / MOST_POINTS * HEADROOM.0)
                .strict_max(coarsest / accuracy / LARGEST_INDEX * HEADROOM.1);
            let step = second_order.strict_min(coarsest / lumpy.clamp(1.0, LUMPY.1));
            step.strict_max(coarsest * per_run).strict_max(finest)
        };
        let wanted: Vec<f64> = extents.iter().zip(&shares).map(step).collect();
        // The leading term's largest loss is often its only atom, so it goes on the lattice.
        let leading =
            (0..shares.len()).max_by(|&a, &b| shares[a].total_cmp(&shares[b])).unwrap_or(0);
        let (reach, step) = (extents[leading].reach, wanted[leading]);
        let aligned = reach > LEAST_ALIGNED_REACH * step;
        let base = short_float(if aligned { reach / (reach / step).ceil() } else { step });
        let doubled = |step: &f64| base * (STEP_LENIENCY * step / base).log2().floor().exp2();
        let steps = wanted.iter().map(doubled).collect();
        let far = (FAR.0 * aim.epsilon).strict_max(FAR.1 * width);
        Self { steps, shares, wanted, accuracy, tilt: aim.tilt, far, coarsest, variance }
    }

    /// The same choices, with one step for every term.
    pub fn fixed(mut self, step: f64) -> Self {
        self.steps.fill(short_float(step));
        self.wanted.fill(short_float(step));
        self
    }

    /// Whether computing again on this grid would gain enough over `used`.
    pub fn improves_on(&self, used: &Self) -> bool {
        let finer = self
            .wanted
            .iter()
            .zip(&used.steps)
            .any(|(wanted, step)| *wanted < WORTH_REFINING.0 * step);
        finer || self.coarsest < WORTH_REFINING.1 * used.coarsest
    }

    /// Lattice points after 0, up to at least `reach`. Large losses tolerate wider gaps.
    pub fn nodes(&self, term: usize, reach: f64, smooth: bool) -> Vec<u32> {
        let (step, ratio) = (self.steps[term], self.accuracy.sqrt());
        let widest = WIDEST_GAP * ratio / (self.tilt + 1.0);
        let widest = if smooth { widest } else { widest.strict_min(self.coarsest) };
        let last = (reach / step).ceil().strict_max(1.0);
        let next = |&index: &f64| {
            let loss = index * step;
            let gap = (ratio * loss).strict_min(widest).strict_max(ratio * (loss - self.far));
            let limit = if index < last - 1.0 { last - 1.0 } else { last };
            (index < last).then(|| (index + (gap / step).floor().strict_max(1.0)).strict_min(limit))
        };
        std::iter::successors(Some(0.0), next).skip(1).map(|index| index as u32).collect()
    }

    /// A term that adds little to the composed loss may be bounded more loosely.
    pub fn accuracy_for(&self, term: usize) -> f64 {
        let weight = (2.0 * self.shares[term] * self.shares.len() as f64 - 1.0).strict_max(TINY);
        self.accuracy * (1.0 + LIGHT_TERMS.0 * (1.0 / weight - 1.0)).clamp(1.0, LIGHT_TERMS.1)
    }

    /// The terms, from the finest step to the coarsest.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.steps.len()).collect();
        order.sort_by(|&a, &b| self.wanted[a].total_cmp(&self.wanted[b]));
        order
    }

    pub fn widest_step(&self) -> f64 {
        self.steps.iter().copied().fold(0.0, f64::strict_max)
    }

    pub fn schedule<'a>(&self, cancel: &'a Cancel) -> Schedule<'a> {
        let terms = self.steps.len() as f64;
        let variance = COARSENING_SHARE * self.variance / (1.0 + terms.log2());
        Schedule {
            cut: Schedule::CUT / terms,
            coarsest: self.coarsest,
            variance,
            ..Schedule::new(cancel)
        }
    }
}
