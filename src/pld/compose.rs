//! The order in which laws are added, and when partial sums move to coarser lattices.
//!
//! Every step here is one of [`Law`]'s, so only speed and tightness depend on the choices.

use std::borrow::Cow;

use super::law::{Law, Rounding, Span};
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::Strict;

/// The longest lattices that the FFT and the direct sum are given.
const LONGEST_FFT: usize = 1 << 21;
const LONGEST_EXACT: usize = 1 << 13;
/// Shorter lattices are not worth coarsening.
const SHORT: usize = 1 << 12;

/// Laws that must stay on one lattice. The first decides when to coarsen.
pub type Laws<const N: usize> = [Law; N];

#[derive(Clone, Copy)]
pub struct Composer<'a> {
    /// The tilted mass that one operation may cut.
    pub cut: f64,
    /// The coarsest step that partial sums move to by choice.
    pub coarsest: f64,
    /// Stages of a long sum treat a step as at most this many standard deviations.
    pub grain: f64,
    /// The variance that one level of a tree may add by coarsening.
    pub variance: f64,
    /// Use direct sums, which have no absolute round-off.
    pub exact: bool,
    pub cancel: &'a Cancel,
}

/// A partial sum, and its share of the allowed error.
#[derive(Clone)]
pub struct Partial<const N: usize> {
    pub laws: Laws<N>,
    pub share: f64,
}

/// `step` is the laws' own times a power of two, which may be too large for one coarsening.
fn on_step<const N: usize>(laws: &Laws<N>, step: f64) -> Cow<'_, Laws<N>> {
    let mut laws = Cow::Borrowed(laws);
    while laws[0].step < step {
        let factor = (step / laws[0].step).strict_min((1u64 << 40) as f64) as i64;
        laws = Cow::Owned(laws.each_ref().map(|law| law.coarsened(factor)));
    }
    laws
}

fn longest(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.len()).fold(0, usize::max)
}

/// The largest `step * 2^j` that is at most `limit`, or `step`.
fn doubled_within(step: f64, limit: f64) -> f64 {
    step * (limit / step).clamp(1.0, 1e15).log2().floor().exp2()
}

impl Composer<'_> {
    /// Adds two laws whose steps differ by a power of two, on a step of at most `wanted` if possible.
    fn add<const N: usize>(
        &self,
        a: &Laws<N>,
        b: &Laws<N>,
        wanted: f64,
        cut: f64,
    ) -> Result<Laws<N>> {
        self.cancel.check()?;
        let width = |laws: &Laws<N>| {
            laws.iter().map(|law| law.step * (law.mass.len() - 1) as f64).fold(0.0, f64::strict_max)
        };
        let width = width(a) + width(b);
        let most = if self.exact { LONGEST_EXACT } else { LONGEST_FFT / 2 };
        let limit = wanted
            .strict_min(self.coarsest)
            .strict_min(2.0 * width / SHORT as f64)
            .strict_max(width / most as f64);
        let step = doubled_within(a[0].step.strict_max(b[0].step), limit);
        let (a, b) = (on_step(a, step), on_step(b, step));
        Ok(std::array::from_fn(|index| a[index].plus(&b[index], cut, self.exact)))
    }

    /// The sum of `count >= 1` draws. Long sums go in stages: a sum of `r` draws is `sqrt(r)` times
    /// wider, so it can move to a lattice that is nearly so much coarser.
    pub fn repeat<const N: usize>(&self, laws: Laws<N>, count: u64) -> Result<Laws<N>> {
        self.cancel.check()?;
        let (step, len) = (laws[0].step, laws[0].mass.len());
        if count == 1 {
            return Ok(laws);
        }
        if self.exact || count == 2 {
            return self.repeat_by_doubling(laws, count);
        }
        let spans = laws.each_ref().map(|law| law.window(count, self.cut));
        let needed = longest(&spans);
        let deviation = laws[0].spread().1.strict_max(1e-3);
        let batch = (len.max(SHORT / 2) as f64 / (16.0 * deviation)).powi(2).clamp(100.0, 1e8);
        let mut batch = batch.strict_min((count / 4) as f64) as u64;
        // A batch that divides the count saves composing a remainder.
        batch = (batch / 2 + 1..=batch)
            .rev()
            .take(4000)
            .find(|&size| count.is_multiple_of(size))
            .unwrap_or(batch);
        let mut growth = 0.4 * (self.grain * deviation).strict_min(1.0) * (batch as f64).sqrt();
        // On a step above 1 a loss is simply rounded, and that error adds up linearly.
        if step > 1.0 && laws[0].kind.rounding != Rounding::Linear {
            growth = growth.strict_max(0.15 * batch as f64);
        }
        let mut next_step = doubled_within(step, (step * growth).strict_min(self.coarsest));
        if needed > LONGEST_FFT {
            (batch, next_step) = (batch.max(1), next_step.strict_max(2.0 * step));
        } else if needed <= (4 * len).max(2 * SHORT) || next_step == step {
            return Ok(std::array::from_fn(|index| {
                laws[index].power(count, spans[index], self.cut, 1)
            }));
        }
        let (batches, rest) = (count / batch, count % batch);
        let cut = self.cut / batches as f64;
        let spans = laws.each_ref().map(|law| law.window(batch, cut));
        if longest(&spans) > LONGEST_FFT {
            let excess = longest(&spans) as f64 / LONGEST_FFT as f64;
            return self.repeat(
                on_step(&laws, doubled_within(step, 16.0 * step * excess)).into_owned(),
                count,
            );
        }
        let one_batch: Laws<N> =
            std::array::from_fn(|index| laws[index].power(batch, spans[index], cut, batches));
        let most = self.repeat(on_step(&one_batch, next_step).into_owned(), batches)?;
        if rest == 0 { Ok(most) } else { self.add(&most, &self.repeat(laws, rest)?, 0.0, self.cut) }
    }

    fn repeat_by_doubling<const N: usize>(&self, laws: Laws<N>, count: u64) -> Result<Laws<N>> {
        (0..count.ilog2()).rev().try_fold(laws.clone(), |partial, bit| {
            let wanted = 0.15 * laws[0].step * ((count >> bit) as f64).sqrt();
            let cut = self.cut / (1u64 << bit) as f64;
            let doubled = self.add(&partial, &partial, wanted, cut)?;
            if count >> bit & 1 == 1 { self.add(&doubled, &laws, 0.0, cut) } else { Ok(doubled) }
        })
    }

    pub fn merge<const N: usize>(&self, a: &Partial<N>, b: &Partial<N>) -> Result<Partial<N>> {
        let share = a.share + b.share;
        let laws = self.add(&a.laws, &b.laws, (6.0 * self.variance * share).sqrt(), self.cut)?;
        Ok(Partial { laws, share })
    }

    /// The sum of `leaf(index)` over at least one index, in a balanced tree.
    /// Neighbouring indices should have similar steps.
    pub fn total<const N: usize>(
        &self,
        indices: &[usize],
        leaf: &(impl Fn(usize) -> Result<Partial<N>> + Sync),
    ) -> Result<Partial<N>> {
        if let [index] = *indices {
            return leaf(index);
        }
        let (left, right) = indices.split_at(indices.len() / 2);
        let (left, right) = rayon::join(|| self.total(left, leaf), || self.total(right, leaf));
        self.merge(&left?, &right?)
    }
}
