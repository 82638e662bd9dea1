//! Real attacks on large rounds: give each report a whole-number score, and add the scores up.
//!
//! The total is a function of what the adversary sees, so its two laws are a real pair's. They
//! come from convolutions whose error and cut mass count against the attack.

use super::cohort::{Cohort, Sampling};
use super::population::Tier;
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::count::Count;
use crate::numeric::tails::bernstein_deviation;
use crate::numeric::window::Window;
use crate::numeric::{Strict, UNIT, defined, down, up};
use crate::pld::Cell;

/// One report's scores and their chances, each within 16 roundings.
pub type Kernel = Vec<(i64, f64)>;

/// The chances of disjoint events under two datasets.
#[derive(Debug, Clone, Default)]
pub struct Pairs {
    pub chances: Vec<[f64; 2]>,
    /// Each chance is within this relative error, and then within `stray` of the truth.
    pub error: f64,
    pub stray: f64,
}

impl Pairs {
    /// With the first dataset as `P`, or the second.
    pub fn cells(&self, first: usize) -> Vec<Cell> {
        let possible = self.chances.iter().filter(|pair| defined(pair[first]) > 2.0 * self.stray);
        let cell = |pair: &[f64; 2]| {
            Cell::new(
                down(pair[first] - self.stray, 1.0),
                up(pair[1 - first] + self.stray, 1.0),
                self.error,
            )
        };
        if defined(self.error) < 0.1 { possible.map(cell).collect() } else { Vec::new() }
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
        let rounding = (width + target[0].len() + 20) as f64 * UNIT;
        self.error = self.error.strict_max(noise.error + noise.cut + rounding);
        self.stray = self.stray.strict_max(up(weight * noise.cut, 1.0));
    }
}

/// A Poisson rate that stands in for the sampling, and the chance that it cannot. The adversary
/// turns a fixed sample into a Poisson one by dropping messages, unless that one is larger.
pub fn poisson_rate(sampling: Sampling, rate: f64, tail: f64) -> (f64, f64) {
    let Sampling::Fixed { drawn, users } = sampling else { return (rate, 0.0) };
    let spread = drawn.min(users - drawn) as f64;
    let variance = if 2 * drawn <= users {
        spread
    } else {
        (spread + bernstein_deviation(drawn as f64, 1.0, -tail.ln())).strict_min(drawn as f64)
    };
    (
        (drawn as f64 - bernstein_deviation(variance, 1.0, -tail.ln())).strict_max(0.0)
            / users as f64,
        tail,
    )
}

/// Who sends reports in a real attack.
pub struct Senders {
    /// Each of these takes part with probability `rate`, and so does one more sender.
    pub others: Vec<Tier>,
    pub rate: f64,
    /// The chance that the last sender is the target, and not one more like the others.
    pub share: f64,
    /// The chance that this description fails. If it is positive, the adversary drops messages.
    pub failure: f64,
}

impl Senders {
    pub fn new(cohort: &Cohort, target: Tier, tail: f64) -> Self {
        if let (Some(drawn), 1) = (cohort.sampling.draw(), cohort.population.len()) {
            let others = Vec::from_iter((drawn > 1).then_some(Tier { count: drawn - 1, ..target }));
            return Self { others, rate: 1.0, share: cohort.sampling.presence(1.0), failure: 0.0 };
        }
        let (rate, failure) = poisson_rate(cohort.sampling, target.rate, tail);
        Self { others: cohort.honest_others(target), rate, share: 1.0, failure }
    }
}

fn window_of(kernel: &[(i64, f64)]) -> Window {
    let first = kernel.iter().map(|&(score, _)| score).min().unwrap_or(0);
    let last = kernel.iter().map(|&(score, _)| score).max().unwrap_or(0);
    let mut mass = vec![0.0; (last - first) as usize + 1];
    kernel.iter().for_each(|&(score, chance)| mass[(score - first) as usize] += chance);
    Window { first, mass, cut: 1e-300, error: (16 + kernel.len()) as f64 * UNIT }
}

/// The total of `count` reports with one kernel.
fn repeated(kernel: &[(i64, f64)], count: u64, tail: f64, cancel: &Cancel) -> Result<Window> {
    let one = window_of(kernel);
    if let ([low, high], 2..) = (&one.mass[..], count)
        && *low > 1e-200
    {
        let mut total = Count::binomial(count, high / low).window(tail);
        // The odds carry the kernel's rounding, which grows with the distance from the mode.
        (total.first, total.error) = (total.first + one.first * count as i64, 4.0 * total.error);
        return Ok(total);
    }
    (0..count.ilog2()).rev().try_fold(one.clone(), |partial, bit| {
        cancel.check()?;
        let tail = tail / (128u64 << bit) as f64;
        let doubled = partial.plus_quickly(&partial, tail);
        Ok(if count >> bit & 1 == 1 { doubled.plus(&one, tail) } else { doubled })
    })
}

/// The total score of some groups of users, with at most about `tail` cut.
pub fn total<T: Sync>(
    groups: &[T],
    describe: &(impl Fn(&T) -> (u64, Kernel) + Sync),
    tail: f64,
    cancel: &Cancel,
) -> Result<Window> {
    const HANDFUL: usize = 16;
    if groups.len() > HANDFUL {
        let (left, right) = groups.split_at(groups.len() / 2);
        let half = |groups| total(groups, describe, 0.45 * tail, cancel);
        let (left, right) = rayon::join(|| half(left), || half(right));
        return Ok(left?.plus_quickly(&right?, 0.1 * tail));
    }
    cancel.check()?;
    let tail = (0.25 * tail / HANDFUL as f64).strict_max(1e-290);
    groups.iter().try_fold(Window::point(0), |sum, group| {
        let (count, kernel) = describe(group);
        Ok(sum.plus_quickly(&repeated(&kernel, count, tail, cancel)?, tail))
    })
}
