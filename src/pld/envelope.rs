//! The pointwise maximum of very many profiles, by branch and bound.
//!
//! Claim: if each region's profile bounds every world in it, and each split covers its parent,
//! then the result bounds every world. It is the maximum over regions that cover the root.
//! The rules for when to stop splitting only decide how tight and how fast it is.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::Request;
use crate::error::Result;
use crate::numeric::{Strict, check_defined};

/// A set of worlds.
pub trait Region: Sized + Send + Sync {
    /// Writes a bound on every world's profile at the request's losses.
    fn profile(&self, deltas: &mut [f64]);

    /// Regions that cover this one, the likeliest to be worst first. None, if this region is
    /// already within `accuracy` of a world.
    fn split(&self, accuracy: f64) -> Vec<Self>;

    /// About how many nanoseconds `profile` takes.
    fn work(&self) -> f64;
}

/// The least of `ceiling`, which is some other bound, and the envelope of `root`.
pub fn envelope<R: Region>(root: &R, request: &Request, ceiling: &[f64]) -> Result<Vec<f64>> {
    let finished = Search::new(request, ceiling, request.accuracy, f64::INFINITY).run(root)?;
    Ok(finished.expect("no budget was set").0)
}

/// The same, within about `budget` nanoseconds of counted work, at ever finer accuracy.
/// A pass that uses more than half the budget is blended with the one before. The result is then
/// continuous in the size of the problem, and still a bound, since both passes are.
pub fn envelope_within<R: Region>(
    root: &R,
    request: &Request,
    ceiling: &[f64],
    budget: f64,
) -> Result<Vec<f64>> {
    let coarser = |&accuracy: &f64| Some(4.0 * accuracy).filter(|&coarser| coarser < 0.03);
    let accuracies: Vec<f64> = std::iter::successors(Some(request.accuracy), coarser).collect();
    let mut bound = ceiling.to_vec();
    for &accuracy in accuracies.iter().rev() {
        let Some((finer, work)) = Search::new(request, &bound, accuracy, budget).run(root)? else {
            break;
        };
        let old_share = (2.0 * work / budget - 1.0).clamp(0.0, 1.0);
        for (old, new) in bound.iter_mut().zip(finer) {
            *old = new + old_share * (*old - new);
        }
        // The next pass takes several times as long, and would have no weight.
        if 4.0 * work > budget {
            break;
        }
    }
    Ok(bound)
}

struct Search<'a> {
    request: &'a Request<'a>,
    ceiling: &'a [f64],
    accuracy: f64,
    budget: f64,
    spent: AtomicU64,
}

#[derive(Clone)]
struct State {
    /// The envelope of the smallest regions seen, which no further splitting can undercut.
    reached: Vec<f64>,
    /// A region at or below this needs no splitting.
    limit: Vec<f64>,
    /// The envelope of the regions accepted so far.
    bound: Vec<f64>,
    scratch: Vec<f64>,
}

impl<'a> Search<'a> {
    fn new(request: &'a Request, ceiling: &'a [f64], accuracy: f64, budget: f64) -> Self {
        Self { request, ceiling, accuracy, budget, spent: AtomicU64::new(0) }
    }

    /// The bound and the work it took, or `None` over budget. The threads get fixed subtrees and
    /// share no state, so the result does not depend on their number.
    fn run<R: Region>(&self, root: &R) -> Result<Option<(Vec<f64>, f64)>> {
        const SUBTREES: usize = 8;
        let zeros = vec![0.0; self.ceiling.len()];
        let mut state = State {
            reached: zeros.clone(),
            limit: zeros.clone(),
            bound: zeros.clone(),
            scratch: zeros,
        };
        let mut frontier = root.split(self.accuracy);
        // The regions beside the path to the first leaf all need a look, which may be too much.
        let (mut first, mut unavoidable) = (None::<R>, 0.0);
        loop {
            let parts = first.as_ref().unwrap_or(root).split(self.accuracy);
            unavoidable += parts.iter().map(R::work).sum::<f64>();
            let Some(part) = parts.into_iter().next() else { break };
            first = Some(part);
        }
        if unavoidable > self.budget {
            return Ok(None);
        }
        if !self.visit(first.as_ref().unwrap_or(root), &mut state)? {
            return Ok(None);
        }
        if at_most(self.ceiling, &state.limit) {
            return Ok(Some((self.ceiling.to_vec(), 0.0)));
        }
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
        let bounds: Option<Vec<Vec<f64>>> =
            frontier.par_iter().with_max_len(1).map(explore).collect::<Result<_>>()?;
        Ok(bounds.map(|bounds| {
            bounds.iter().for_each(|bound| raise(&mut state.bound, bound));
            (state.bound, self.spent.load(Ordering::Relaxed) as f64)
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
        self.request.cancel.check()?;
        if self.budget.is_finite() {
            let work = region.work().strict_min(1e15) as u64 + 3 * self.ceiling.len() as u64;
            if (self.spent.fetch_add(work, Ordering::Relaxed) + work) as f64 > self.budget {
                return Ok(None);
            }
        }
        region.profile(&mut state.scratch);
        check_defined(&state.scratch);
        state
            .scratch
            .iter_mut()
            .zip(self.ceiling)
            .for_each(|(delta, &cap)| *delta = if *delta < cap { *delta } else { cap });
        if !at_most(&state.scratch, &state.limit) {
            let parts = region.split(self.accuracy);
            if !parts.is_empty() {
                return Ok(Some(parts));
            }
            raise(&mut state.reached, &state.scratch);
            tolerate(self.request, 0.15 * self.accuracy, &state.reached, &mut state.limit);
        }
        raise(&mut state.bound, &state.scratch);
        Ok(Some(Vec::new()))
    }
}

/// Writes the deltas that lie a share `accuracy` of epsilon to the right of `deltas`.
pub fn tolerate(request: &Request, accuracy: f64, deltas: &[f64], limit: &mut [f64]) {
    let losses = request.losses;
    // Near loss 0, the scale is the width of the loss rather than the loss itself.
    let width = if losses[0] == 0.0 { deltas[0] } else { 0.0 };
    let mut allowance = deltas[0];
    for index in 0..deltas.len() {
        if let Some(next) = deltas.get(index + 1) {
            let slope =
                (deltas[index] - next).strict_max(0.0) / (losses[index + 1] - losses[index]);
            allowance = slope * (losses[index] + width);
        } else {
            allowance = allowance.strict_min(50.0 * deltas[index]);
        }
        limit[index] = deltas[index] * (1.0 + 1e-9) + accuracy * allowance + 0.25 * request.tail;
    }
}

fn at_most(values: &[f64], limits: &[f64]) -> bool {
    values.iter().zip(limits).fold(true, |all, (value, limit)| all & (value <= limit))
}

pub fn raise(bound: &mut [f64], other: &[f64]) {
    check_defined(other);
    bound
        .iter_mut()
        .zip(other)
        .for_each(|(bound, &other)| *bound = if other > *bound { other } else { *bound });
}

/// Consecutive blocks of a one-parameter family. `profile(i, j, ..)` must bound blocks `i..j`.
pub struct Blocks<'a, F> {
    pub start: usize,
    pub end: usize,
    pub profile: &'a F,
}

impl<F: Fn(usize, usize, &mut [f64]) + Sync> Region for Blocks<'_, F> {
    fn profile(&self, deltas: &mut [f64]) {
        (self.profile)(self.start, self.end, deltas);
    }

    fn split(&self, _accuracy: f64) -> Vec<Self> {
        let len = self.end - self.start;
        let parts = match len {
            1 => 0,
            2..=7 => len,
            _ => 4,
        };
        let edge = |part: usize| self.start + len * part / parts;
        (0..parts)
            .map(|part| Self { start: edge(part), end: edge(part + 1), profile: self.profile })
            .collect()
    }

    fn work(&self) -> f64 {
        0.0
    }
}
