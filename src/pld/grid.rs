//! Chooses lattices from a query and the accuracy asked for. Any choice is sound.
//!
//! Splitting mass between points `h` apart adds a variance of about `h^2 / 6` to a step's loss.
//! An added variance `v` raises epsilon by about `(tilt + 1) v / 2`. A loss that is a few atoms
//! suffers a first-order error too, so no step exceeds a fraction of `accuracy * epsilon`.

use super::chernoff::Aim;
use super::compose::Composer;
use crate::exec::Cancel;
use crate::numeric::Strict;

/// The most lattice points between loss 0 and either end of one step's law.
pub const MOST_POINTS: f64 = (1 << 21) as f64;
/// Indices of composed laws stay exact in a float.
pub const LARGEST_INDEX: f64 = (1u64 << 48) as f64;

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
    /// Losses past this matter little, and get ever fewer nodes.
    far: f64,
    coarsest: f64,
    /// The variance that all terms together may gain.
    variance: f64,
}

/// Rounds up to 24 significant bits, so that multiples of a step are exact.
pub fn short_float(value: f64) -> f64 {
    const DROPPED: u64 = (1 << 29) - 1;
    f64::from_bits((value.to_bits() + DROPPED) & !DROPPED)
}

impl Grid {
    pub fn choose(extents: &[Extent], aim: &Aim, accuracy: f64) -> Self {
        let squares =
            extents.iter().map(|e| e.count as f64 * (2.5 * e.distance).strict_min(e.reach).powi(2));
        let bulk = squares.sum::<f64>().sqrt().strict_max(1e-290);
        // An epsilon far inside the bulk of the loss gets an absolute accuracy instead.
        let variance = 0.6 * accuracy * aim.epsilon.strict_max(0.01 * bulk) / (aim.tilt + 1.0);
        let coarsest = 0.4 * accuracy * aim.epsilon.strict_max(0.2 * bulk);
        let total_variance: f64 = aim.variances.iter().sum();
        let even = 1.0 / extents.len() as f64;
        let share =
            |variance: &f64| 0.5 * (even + (variance + 1e-300) / (total_variance + 1e-300 / even));
        let shares: Vec<f64> = aim.variances.iter().map(share).collect();
        let wanted: Vec<f64> = (extents.iter().zip(&shares))
            .map(|(extent, share)| {
                let per_run = share / extent.count as f64;
                // Rare, far-apart atoms stay apart in the sum, where smearing one costs to first order.
                let lumpy =
                    (aim.tilt * extent.jump).strict_min(1.0) * (extent.count as f64).sqrt() / 8.0;
                let second_order =
                    (6.0 * variance * per_run).sqrt().strict_min(coarsest / lumpy.clamp(1.0, 30.0));
                let finest = (extent.reach / MOST_POINTS * 2.0)
                    .strict_max(coarsest / accuracy / LARGEST_INDEX * 8.0);
                second_order.strict_max(coarsest * per_run).strict_max(finest)
            })
            .collect();
        // The leading term's largest loss is often its only atom, so it goes on the lattice.
        let leading =
            (0..shares.len()).max_by(|&a, &b| shares[a].total_cmp(&shares[b])).unwrap_or(0);
        let (reach, step) = (extents[leading].reach, wanted[leading]);
        let base =
            short_float(if reach > 1e-3 * step { reach / (reach / step).ceil() } else { step });
        let steps =
            wanted.iter().map(|step| base * (1.1 * step / base).log2().floor().exp2()).collect();
        let far = (1.5 * aim.epsilon).strict_max(3.0 * bulk);
        Self { steps, shares, wanted, accuracy, tilt: aim.tilt, far, coarsest, variance }
    }

    /// The same choices, with one step for every term.
    pub fn fixed(mut self, step: f64) -> Self {
        self.steps.fill(step);
        self.wanted.fill(step);
        self
    }

    /// Whether computing again on this grid would gain enough over `used`.
    pub fn improves_on(&self, used: &Self) -> bool {
        let finer = self.wanted.iter().zip(&used.steps).any(|(wanted, step)| *wanted < 0.6 * step);
        finer || self.coarsest < 0.5 * used.coarsest
    }

    /// Lattice points from 0 to at least `reach`. Large losses tolerate wider gaps.
    pub fn nodes(&self, term: usize, reach: f64, smooth: bool) -> Vec<f64> {
        let (step, ratio) = (self.steps[term], self.accuracy.sqrt());
        let widest = (1.6 * ratio / (self.tilt + 1.0)).strict_min(if smooth {
            f64::MAX
        } else {
            self.coarsest
        });
        let last = (reach / step).ceil().strict_max(1.0);
        let next = |&index: &f64| {
            let loss = index * step;
            let gap = (ratio * loss).strict_min(widest).strict_max(ratio * (loss - self.far));
            let limit = if index < last - 1.0 { last - 1.0 } else { last };
            (index < last).then(|| (index + (gap / step).floor().strict_max(1.0)).strict_min(limit))
        };
        std::iter::successors(Some(0.0), next).map(|index| index * step).collect()
    }

    /// A term that adds little to the composed loss may be bounded more loosely.
    pub fn accuracy_for(&self, term: usize) -> f64 {
        let relative_weight =
            (2.0 * self.shares[term] * self.shares.len() as f64 - 1.0).strict_max(1e-9);
        self.accuracy * (0.7 + 0.3 / relative_weight).clamp(1.0, 16.0)
    }

    /// The terms, from the finest step to the coarsest.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.steps.len()).collect();
        order.sort_by(|&a, &b| self.wanted[a].total_cmp(&self.wanted[b]));
        order
    }

    pub fn composer<'a>(&self, cancel: &'a Cancel) -> Composer<'a> {
        let terms = self.steps.len() as f64;
        let variance = 0.4 * self.variance / (1.0 + terms.log2());
        Composer {
            cut: 1e-9 / terms,
            coarsest: self.coarsest,
            grain: f64::INFINITY,
            variance,
            exact: false,
            cancel,
        }
    }
}

/// Loss 0, then four nodes an octave up to `reach`: enough to see any profile's shape.
pub fn survey_nodes(reach: f64) -> Vec<f64> {
    let reach = reach.clamp(1e-280, f64::MAX);
    let octaves = |top: f64| (0..192).map(move |index| top * (-0.25 * f64::from(index)).exp2());
    // Under a huge reach, the profile may still fall at ordinary losses.
    let ordinary = octaves(1e3).filter(|&loss| reach > 1e3 && loss < 3e-15 * reach);
    let mut nodes: Vec<f64> = octaves(reach).chain(ordinary).chain([0.0]).collect();
    nodes.reverse();
    nodes
}
