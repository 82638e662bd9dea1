//! The pointwise maximum of very many profiles, by branch and bound.
//!
//! Claim: if each region's profile bounds every world in it, and each split covers its parent,
//! then the result bounds every world. It is the maximum over regions that cover the root.
//! The rules for when to stop splitting only decide how tight and how fast it is.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::exec::Cancel;

/// The threads get at least this many fixed subtrees and share no state, so the result does not
/// depend on their number.
const SUBTREES: usize = 8;
/// About the nanoseconds that comparing a region takes at each loss.
const WORK_PER_LOSS: u64 = 3;
/// Keeps the count of work from overflowing.
const MOST_WORK: f64 = 1e15;

/// A set of worlds.
pub trait Region: Sized + Send + Sync {
    /// Writes a bound on every world's profile.
    fn profile(&self, deltas: &mut [Upper]);

    /// Regions that cover this one, the likeliest to be worst first. None, if this region is
    /// already within `accuracy` of a world.
    fn split(&self, accuracy: f64) -> Vec<Self>;

    /// About how many nanoseconds `profile` takes.
    fn work(&self) -> f64;
}

type Limits<'a> = dyn Fn(&[Upper], &mut [f64]) + Sync + 'a;

pub struct Search<'a> {
    /// Some other bound on every world.
    pub ceiling: &'a [Upper],
    pub accuracy: f64,
    /// The most work to do.
    pub budget: f64,
    /// Writes the deltas at or below which a region needs no splitting, given some that are reached.
    pub tolerate: &'a Limits<'a>,
    /// The same, for a ceiling that makes the whole search needless.
    pub suffice: &'a Limits<'a>,
    pub cancel: &'a Cancel,
}

#[derive(Clone)]
struct State<'a> {
    /// The envelope of the smallest regions seen, which no further splitting can undercut.
    reached: Vec<Upper>,
    limit: Vec<f64>,
    /// The envelope of the regions accepted so far.
    bound: Vec<Upper>,
    scratch: Vec<Upper>,
    spent: &'a AtomicU64,
}

impl Search<'_> {
    /// The bound and the work that it took, or `None` over budget.
    pub fn run<R: Region>(&self, root: &R) -> Result<Option<(Vec<Upper>, f64)>> {
        let (zeros, spent) = (vec![Upper::ZERO; self.ceiling.len()], &AtomicU64::new(0));
        let limit = vec![0.0; zeros.len()];
        let mut state =
            State { reached: zeros.clone(), bound: zeros.clone(), scratch: zeros, limit, spent };
        // The regions beside the path to the first leaf all need a look, which may be too much.
        let (mut first, mut unavoidable) = (None::<R>, 0.0);
        loop {
            let parts = first.as_ref().unwrap_or(root).split(self.accuracy);
            unavoidable += parts.iter().map(R::work).sum::<f64>();
            let Some(part) = parts.into_iter().next() else { break };
            first = Some(part);
        }
        if unavoidable > self.budget || !self.visit(first.as_ref().unwrap_or(root), &mut state)? {
            return Ok(None);
        }
        let mut enough = state.limit.clone();
        (self.suffice)(&state.reached, &mut enough);
        if within(self.ceiling, &enough) {
            return Ok(Some((self.ceiling.to_vec(), 0.0)));
        }
        let mut frontier = root.split(self.accuracy);
        while (1..SUBTREES).contains(&frontier.len()) {
            let mut next = Vec::new();
            for region in &frontier {
                let Some(parts) = self.step(region, &mut state)? else { return Ok(None) };
                next.extend(parts);
            }
            frontier = next;
        }
        let explore = |region: &R| {
            let mut own = state.clone();
            Ok(self.visit(region, &mut own)?.then_some(own.bound))
        };
        let bounds: Option<Vec<Vec<Upper>>> =
            frontier.par_iter().with_max_len(1).map(explore).collect::<Result<_>>()?;
        Ok(bounds.map(|bounds| {
            bounds.iter().for_each(|bound| raise(&mut state.bound, bound));
            (state.bound, spent.load(Ordering::Relaxed) as f64)
        }))
    }

    /// Covers a region, depth first. False if the budget ran out.
    fn visit<R: Region>(&self, region: &R, state: &mut State) -> Result<bool> {
        let Some(parts) = self.step(region, state)? else { return Ok(false) };
        for part in &parts {
            if !self.visit(part, state)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Accepts a region, or returns its parts. `None` if the budget ran out.
    fn step<R: Region>(&self, region: &R, state: &mut State) -> Result<Option<Vec<R>>> {
        self.cancel.check()?;
        if self.budget.is_finite() {
            let work = region.work().strict_min(MOST_WORK) as u64
                + WORK_PER_LOSS * self.ceiling.len() as u64;
            if (state.spent.fetch_add(work, Ordering::Relaxed) + work) as f64 > self.budget {
                return Ok(None);
            }
        }
        region.profile(&mut state.scratch);
        state
            .scratch
            .iter_mut()
            .zip(self.ceiling)
            .for_each(|(delta, &cap)| *delta = delta.min(cap));
        if !within(&state.scratch, &state.limit) {
            let parts = region.split(self.accuracy);
            if !parts.is_empty() {
                return Ok(Some(parts));
            }
            raise(&mut state.reached, &state.scratch);
            (self.tolerate)(&state.reached, &mut state.limit);
        }
        raise(&mut state.bound, &state.scratch);
        Ok(Some(Vec::new()))
    }
}

fn within(deltas: &[Upper], limits: &[f64]) -> bool {
    deltas.iter().zip(limits).fold(true, |all, (delta, &limit)| all & (delta.value() <= limit))
}

pub fn raise(bound: &mut [Upper], other: &[Upper]) {
    bound.iter_mut().zip(other).for_each(|(bound, &other)| *bound = other.max(*bound));
}
