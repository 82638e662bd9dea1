//! Real attacks on large rounds: give each report a whole-number score, and add the scores up.
//!
//! The total is a function of what the adversary sees, so its two laws are a real pair's. They
//! come from convolutions whose error and cut mass count against the attack.

use super::cohort::{Cohort, Sampling};
use super::population::Tier;
use crate::bound::concentration::bernstein_deviation;
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Lower, Strict, Tail, UNDERFLOW, UNIT, Upper, defined};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::{Cell, WitnessRequest};

/// The most cells of a witness.
pub const MOST_CELLS: usize = 3000;
/// Cut mass is charged to every cell, so a witness cuts this much less than it may.
const FINER_TAIL: f64 = 1e3;
/// With a larger relative error, chances prove nothing worth having.
const LARGEST_ERROR: f64 = 0.1;
/// Smaller chances are not divided by.
const LEAST_DIVISOR: f64 = 1e-200;
/// More groups are added in parallel.
const HANDFUL: usize = 16;

/// Small beside every probability under the second dataset that matters, at losses up to `loss`.
pub fn tail_for(request: &WitnessRequest, loss: f64) -> Tail {
    request.tail.part(FINER_TAIL).discounted(loss)
}

/// One report's scores and their chances, each within 16 roundings.
pub type Kernel = Vec<(i64, f64)>;

/// The chances of disjoint events under two datasets.
#[derive(Debug, Clone, Default)]
pub struct Pairs {
    pub chances: Vec<[f64; 2]>,
    /// Each chance is within this relative error, and then within `stray` of the truth.
    pub error: f64,
    pub stray: Upper,
}

impl Pairs {
    /// With the first dataset as `P`, or the second.
    pub fn cells(&self, first: usize) -> Vec<Cell> {
        if defined(self.error) >= LARGEST_ERROR {
            return Vec::new();
        }
        // The smallest tail covers chances that underflowed.
        let stray = (self.stray + Tail::SMALLEST.mass()).value();
        let ln_error = (-Lower::new(-self.error).ln_1p()).value();
        // A chance is rounded once. Its logarithm is within two roundings, and padding adds one more.
        let pad = |ln: f64| ln_error + 4.0 * UNIT * (1.0 + ln.abs());
        let mut cells = Vec::with_capacity(self.chances.len());
        for pair in self.chances.iter().filter(|pair| defined(pair[first]) > 2.0 * stray) {
            let (ln_p, ln_q) = ((pair[first] - stray).ln(), (pair[1 - first] + stray).ln());
            cells.push(Cell::one_sided(Lower::new(ln_p - pad(ln_p)), Upper::new(ln_q + pad(ln_q))));
        }
        cells
    }

    /// Adds the events "the total is in this bin", for noise plus the target's score, scaled by `weight`.
    pub fn add_totals(
        &mut self,
        noise: &Window,
        target: [&[(i64, f64)]; 2],
        weight: f64,
        most_bins: usize,
    ) {
        let scores = target.iter().flat_map(|kernel| kernel.iter().map(|&(score, _)| score));
        let (low, high) =
            scores.fold((0, 0), |(low, high), score| (score.min(low), score.max(high)));
        let totals: Vec<i64> = (noise.first + low..=noise.last() + high).collect();
        let width = totals.len().div_ceil(most_bins);
        self.chances.extend(totals.chunks(width).map(|bin| {
            let chance = |&(score, chance): &(i64, f64)| {
                chance * bin.iter().map(|total| noise.at(total - score)).sum::<f64>()
            };
            target.map(|kernel| weight * kernel.iter().map(chance).sum::<f64>())
        }));
        // A bin's sum, a kernel's sum, the kernel's own 16 roundings, and the products.
        let rounding = (width + target[0].len() + 20) as f64 * UNIT;
        self.error = self.error.strict_max(noise.error + noise.cut.value() + rounding);
        self.stray = self.stray.max(noise.cut * weight);
    }
}

/// A Poisson rate that stands in for the sampling, and the chance that it cannot. The adversary
/// turns a fixed sample into a Poisson one by dropping messages, unless that one is larger.
pub fn poisson_rate(sampling: Sampling, rate: f64, tail: Tail) -> (f64, Upper) {
    let Sampling::Fixed { drawn, users } = sampling else { return (rate, Upper::ZERO) };
    let (too_large, size) = (tail.risk(1), drawn as f64);
    let deviation = |variance: Upper| bernstein_deviation(variance, Upper::ONE, too_large.level);
    // The variance is at most the mean number of senders, and at most that of the absent.
    let variance = (deviation(Upper::new(size)) + (users - drawn) as f64).at_most(size);
    (((size - deviation(variance)) / users as f64).at_least(0.0).value(), too_large.chance)
}

/// Who sends reports in a real attack.
pub struct Senders {
    /// Each of these takes part with probability `rate`, and so does one more sender.
    pub others: Vec<Tier>,
    pub rate: f64,
    /// The chances that the last sender is the target, and that it is one more like the others.
    pub share: (f64, f64),
    /// The chance that this description fails. If it is positive, the adversary drops messages.
    pub failure: Upper,
}

impl Senders {
    pub fn new(cohort: &Cohort, target: Tier, tail: Tail) -> Self {
        if let (Sampling::Fixed { drawn, users }, 1) = (cohort.sampling, cohort.population.len()) {
            let others = Vec::from_iter((drawn > 1).then_some(Tier { count: drawn - 1, ..target }));
            let share = (drawn as f64 / users as f64, (users - drawn) as f64 / users as f64);
            return Self { others, rate: 1.0, share, failure: Upper::ZERO };
        }
        let (rate, failure) = poisson_rate(cohort.sampling, target.rate, tail);
        Self { others: cohort.honest_others(target), rate, share: (1.0, 0.0), failure }
    }
}

fn window_of(kernel: &[(i64, f64)]) -> Window {
    let first = kernel.iter().map(|&(score, _)| score).min().unwrap_or(0);
    let last = kernel.iter().map(|&(score, _)| score).max().unwrap_or(0);
    let mut mass = vec![0.0; (last - first) as usize + 1];
    kernel.iter().for_each(|&(score, chance)| mass[(score - first) as usize] += chance);
    Window { first, mass, cut: Upper::new(UNDERFLOW), error: (16 + kernel.len()) as f64 * UNIT }
}

/// The total of `count` reports with one kernel.
fn repeated(kernel: &[(i64, f64)], count: u64, tail: Tail, cancel: &Cancel) -> Result<Window> {
    let one = window_of(kernel);
    if let ([low, high], 2..) = (&one.mass[..], count)
        && *low > LEAST_DIVISOR
    {
        let mut total = Count::binomial(count, high / low).window(tail);
        // The odds carry the kernel's rounding, which grows with the distance from the mode.
        (total.first, total.error) = (total.first + one.first * count as i64, 4.0 * total.error);
        return Ok(total);
    }
    (0..count.ilog2()).rev().try_fold(one.clone(), |partial, bit| {
        cancel.check()?;
        // This partial sum is used `2^bit` times, and there are two sums at each of up to 64 stages.
        let tail = tail.part((128u64 << bit) as f64);
        let doubled = partial.plus_quickly(&partial, tail);
        Ok(if count >> bit & 1 == 1 { doubled.plus(&one, tail) } else { doubled })
    })
}

/// The total score of some groups of users, with at most about `tail` cut.
pub fn total<T: Sync>(
    groups: &[T],
    describe: &(impl Fn(&T) -> (u64, Kernel) + Sync),
    tail: Tail,
    cancel: &Cancel,
) -> Result<Window> {
    if groups.len() > HANDFUL {
        let (left, right) = groups.split_at(groups.len() / 2);
        let [for_each_half, _] = tail.split();
        let half = |groups| total(groups, describe, for_each_half, cancel);
        let (left, right) = rayon::join(|| half(left), || half(right));
        return Ok(left?.plus_quickly(&right?, tail.part(10)));
    }
    cancel.check()?;
    let tail = tail.part(4.0 * HANDFUL as f64);
    groups.iter().try_fold(Window::point(0), |sum, group| {
        let (count, kernel) = describe(group);
        Ok(sum.plus_quickly(&repeated(&kernel, count, tail, cancel)?, tail))
    })
}
