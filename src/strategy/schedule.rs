//! The order in which laws are added, and when partial sums move to coarser lattices.

use std::borrow::Cow;

use super::grid::{Grid, SQUARED_STEP_PER_VARIANCE};
use crate::bound::Strict;
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::sum::Summand;

/// The longest lattices that the FFT and the direct sum are given.
const LONGEST_FFT: usize = 1 << 21;
const LONGEST_EXACT: usize = 1 << 13;
/// Shorter lattices are not worth coarsening.
const SHORT: usize = 1 << 12;
/// A sum that is at most this many times as long as one draw is taken in one stage.
const ONE_STAGE: usize = 4;
/// The most that one coarsening, and one choice of step, multiply a step by.
const LARGEST_FACTOR: f64 = (1u64 << 40) as f64;
const LARGEST_GROWTH: f64 = 1e15;
/// A window holds about this many standard deviations, each of at least this many steps.
const WINDOW_DEVIATIONS: f64 = 16.0;
const LEAST_DEVIATION: f64 = 1e-3;
/// The range of a batch's size, and the fewest batches that are worth a stage.
const BATCH_SIZES: (f64, f64) = (100.0, 1e8);
const FEWEST_BATCHES: u64 = 4;
/// How many smaller sizes are tried for a batch that divides the count.
const DIVISORS_TRIED: usize = 4000;
/// A sum of `r` draws moves to a step this many times `sqrt(r)` as coarse: after a batch, and while
/// doubling, which coarsens far more often.
const GROWTH_OF_BATCH: f64 = 0.4;
const GROWTH_OF_DOUBLING: f64 = 0.15;
/// A batch that does not fit the FFT moves to a step this many times coarser than would just do.
const OVERSHOOT: f64 = 16.0;

#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    /// The tilted mass that one operation may cut.
    pub cut: f64,
    /// The coarsest step that partial sums move to by choice.
    pub coarsest: f64,
    /// Stages of a long sum treat a step as at most this many standard deviations.
    pub grain: f64,
    /// The variance that one level of a tree may add by coarsening.
    pub variance: f64,
    /// On a step above this a position is simply rounded, and that error adds up linearly.
    pub rounded_above: f64,
    /// Use direct sums, which have no absolute round-off.
    pub exact: bool,
    pub cancel: &'a Cancel,
}

/// A partial sum, and its share of the allowed error.
#[derive(Clone)]
pub struct Partial<L> {
    pub law: L,
    pub share: f64,
}

/// `step` is the law's own times a power of two, which may be too large for one coarsening.
fn on_step<L: Summand>(law: &L, step: f64) -> Cow<'_, L> {
    let mut law = Cow::Borrowed(law);
    while law.step() < step {
        law = Cow::Owned(law.coarsened((step / law.step()).strict_min(LARGEST_FACTOR) as i64));
    }
    law
}

/// The largest `step * 2^j` that is at most `limit`, or `step`.
fn doubled_within(step: f64, limit: f64) -> f64 {
    step * (limit / step).clamp(1.0, LARGEST_GROWTH).log2().floor().exp2()
}

impl<'a> Schedule<'a> {
    /// The tilted mass that a whole sum may cut. The query is at the peak, so this is about the
    /// share that it adds to delta.
    pub const CUT: f64 = 1e-9;

    /// For a loss, with nothing coarsened by choice between terms.
    pub fn new(cancel: &'a Cancel) -> Self {
        let (coarsest, grain) = (f64::MAX, f64::INFINITY);
        Self {
            cut: Self::CUT,
            coarsest,
            grain,
            variance: 0.0,
            rounded_above: 1.0,
            exact: false,
            cancel,
        }
    }

    /// Adds two laws whose steps differ by a power of two, on a step of at most `wanted` if possible.
    fn add<L: Summand>(&self, a: &L, b: &L, wanted: f64, cut: f64) -> Result<L> {
        self.cancel.check()?;
        let width: f64 = [a, b].iter().map(|law| law.step() * (law.points() - 1) as f64).sum();
        let most = if self.exact { LONGEST_EXACT } else { LONGEST_FFT / 2 };
        let worthwhile = wanted.strict_min(self.coarsest).strict_min(2.0 * width / SHORT as f64);
        let step = doubled_within(
            a.step().strict_max(b.step()),
            worthwhile.strict_max(width / most as f64),
        );
        Ok(on_step(a, step).plus(&on_step(b, step), cut, self.exact))
    }

    /// A number of draws whose sum is about as long as one draw is, and the step that it can move to.
    fn stage<L: Summand>(&self, law: &L, count: u64) -> (u64, f64) {
        let deviation = law.deviation().strict_max(LEAST_DEVIATION);
        let size = (law.points().max(SHORT / 2) as f64 / (WINDOW_DEVIATIONS * deviation)).powi(2);
        let size = (size.clamp(BATCH_SIZES.0, BATCH_SIZES.1) as u64).min(count / FEWEST_BATCHES);
        // A batch that divides the count saves composing a remainder.
        let mut smaller = (size / 2 + 1..=size).rev().take(DIVISORS_TRIED);
        let batch = smaller.find(|&size| count.is_multiple_of(size)).unwrap_or(size);
        let mut growth =
            GROWTH_OF_BATCH * (self.grain * deviation).strict_min(1.0) * (batch as f64).sqrt();
        if law.step() > self.rounded_above {
            growth = growth.strict_max(GROWTH_OF_DOUBLING * batch as f64);
        }
        (batch, doubled_within(law.step(), (law.step() * growth).strict_min(self.coarsest)))
    }

    /// The sum of `count >= 1` draws. Long sums go in stages: a sum of `r` draws is `sqrt(r)` times
    /// wider, so it can move to a lattice that is nearly so much coarser.
    pub fn repeat<L: Summand>(&self, law: L, count: u64) -> Result<L> {
        self.cancel.check()?;
        if self.exact || count <= 2 {
            return self.repeat_by_doubling(law, count);
        }
        let (step, whole) = (law.step(), law.window(count, self.cut));
        let (mut batch, mut next_step) = self.stage(&law, count);
        let needed = L::widest(whole).len();
        if needed > LONGEST_FFT {
            (batch, next_step) = (batch.max(1), next_step.strict_max(2.0 * step));
        } else if needed <= (ONE_STAGE * law.points()).max(2 * SHORT) || next_step == step {
            return Ok(law.power(whole, 1));
        }
        let (batches, rest) = (count / batch, count % batch);
        let window = law.window(batch, self.cut / batches as f64);
        let excess = L::widest(window).len() as f64 / LONGEST_FFT as f64;
        if excess > 1.0 {
            let coarser = on_step(&law, doubled_within(step, OVERSHOOT * step * excess));
            return self.repeat(coarser.into_owned(), count);
        }
        let most =
            self.repeat(on_step(&law.power(window, batches), next_step).into_owned(), batches)?;
        if rest == 0 { Ok(most) } else { self.add(&most, &self.repeat(law, rest)?, 0.0, self.cut) }
    }

    fn repeat_by_doubling<L: Summand>(&self, law: L, count: u64) -> Result<L> {
        if count == 1 {
            return Ok(law);
        }
        (0..count.ilog2()).rev().try_fold(law.clone(), |partial, bit| {
            let wanted = GROWTH_OF_DOUBLING * law.step() * ((count >> bit) as f64).sqrt();
            let cut = self.cut / (1u64 << bit) as f64;
            let doubled = self.add(&partial, &partial, wanted, cut)?;
            if count >> bit & 1 == 1 { self.add(&doubled, &law, 0.0, cut) } else { Ok(doubled) }
        })
    }

    pub fn merge<L: Summand>(&self, a: &Partial<L>, b: &Partial<L>) -> Result<Partial<L>> {
        let share = a.share + b.share;
        let wanted = (SQUARED_STEP_PER_VARIANCE * self.variance * share).sqrt();
        Ok(Partial { law: self.add(&a.law, &b.law, wanted, self.cut)?, share })
    }

    /// The sum of at least one `(term, count, share)`, in a balanced tree. Neighbours should have
    /// similar steps. `one_run(term, cut)` gives a term's law.
    pub fn tree<L: Summand>(
        &self,
        runs: &[(usize, u64, f64)],
        one_run: &(impl Fn(usize, f64) -> L + Sync),
    ) -> Result<Partial<L>> {
        if let [(term, count, share)] = *runs {
            return Ok(Partial {
                law: self.repeat(one_run(term, self.cut / count as f64), count)?,
                share,
            });
        }
        let (left, right) = runs.split_at(runs.len() / 2);
        let (left, right) = rayon::join(|| self.tree(left, one_run), || self.tree(right, one_run));
        self.merge(&left?, &right?)
    }

    /// The sum of every term on a grid.
    pub fn total<L: Summand>(
        &self,
        grid: &Grid,
        count: impl Fn(usize) -> u64,
        one_run: impl Fn(usize, f64) -> L + Sync,
    ) -> Result<L> {
        let runs: Vec<_> =
            grid.order().into_iter().map(|term| (term, count(term), grid.shares[term])).collect();
        Ok(self.tree(&runs, &one_run)?.law)
    }
}
