//! How far a branch-and-bound search over worlds goes.

use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::kernel::Request;
use crate::kernel::envelope::{Region, Search};

/// A region within this share of the accuracy of one that is reached needs no splitting.
const TOLERANCE: f64 = 0.15;
/// No search is needed if the ceiling is within this share of it from the likeliest worst world.
const SUFFICIENT: f64 = 0.6;
/// Any delta may be higher by this share, which is round-off, and this share of the tail.
const ALWAYS_TOLERATED: (f64, f64) = (1e-9, 0.25);
/// The last node has no slope, so its allowance is at most this many times its delta.
const STEEPEST_END: f64 = 50.0;
/// Each pass is this much finer than the one before, and takes about that many times as long.
const REFINEMENT: f64 = 4.0;
const COARSEST_PASS: f64 = 0.03;
/// A range of blocks is split into this many, or into single ones if it has under twice as many.
const BRANCHES: usize = 4;

fn search<R: Region>(
    root: &R,
    request: &Request,
    ceiling: &[Upper],
    budget: f64,
) -> Result<Option<(Vec<Upper>, f64)>> {
    let limits = |share: f64| {
        move |reached: &[Upper], limit: &mut [f64]| tolerate(request, share, reached, limit)
    };
    let (tolerate, suffice) = (&limits(TOLERANCE), &limits(SUFFICIENT));
    Search {
        ceiling,
        accuracy: request.accuracy,
        budget,
        tolerate,
        suffice,
        cancel: request.cancel,
    }
    .run(root)
}

/// The least of `ceiling`, which is some other bound, and the envelope of `root`.
pub fn envelope<R: Region>(root: &R, request: &Request, ceiling: &[Upper]) -> Result<Vec<Upper>> {
    Ok(search(root, request, ceiling, f64::INFINITY)?.expect("no budget was set").0)
}

/// The same, within about `budget` nanoseconds of counted work, at ever finer accuracy.
/// A pass that uses more than half the budget is loosened towards the one before, which makes the
/// result continuous in the size of the problem.
pub fn envelope_within<R: Region>(
    root: &R,
    request: &Request,
    ceiling: &[Upper],
    budget: f64,
) -> Result<Vec<Upper>> {
    let coarser =
        |accuracy: &f64| Some(REFINEMENT * accuracy).filter(|&coarser| coarser < COARSEST_PASS);
    let accuracies: Vec<f64> = std::iter::successors(Some(request.accuracy), coarser).collect();
    let mut bound = ceiling.to_vec();
    for &accuracy in accuracies.iter().rev() {
        let Some((finer, work)) = search(root, &Request { accuracy, ..*request }, &bound, budget)?
        else {
            break;
        };
        let old_share = (2.0 * work / budget - 1.0).clamp(0.0, 1.0);
        for (old, new) in bound.iter_mut().zip(finer) {
            *old = new.at_least(new.value() + old_share * (old.value() - new.value()));
        }
        // The next pass would have no weight.
        if REFINEMENT * work > budget {
            break;
        }
    }
    Ok(bound)
}

/// Writes the deltas that lie a `share` of the accuracy to the right of `deltas`.
fn tolerate(request: &Request, share: f64, deltas: &[Upper], limit: &mut [f64]) {
    let (losses, first) = (request.losses, deltas[0].value());
    // Near loss 0, the scale is the width of the loss rather than the loss itself.
    let width = if losses[0] == 0.0 { first } else { 0.0 };
    let (accuracy, floor) = (share * request.accuracy, ALWAYS_TOLERATED.1 * request.tail.mass());
    let mut allowance = first;
    for (index, delta) in deltas.iter().map(|delta| delta.value()).enumerate() {
        allowance = match deltas.get(index + 1) {
            Some(next) => {
                let slope =
                    (delta - next.value()).strict_max(0.0) / (losses[index + 1] - losses[index]);
                slope * (losses[index] + width)
            }
            None => allowance.strict_min(STEEPEST_END * delta),
        };
        limit[index] = delta * (1.0 + ALWAYS_TOLERATED.0) + accuracy * allowance + floor;
    }
}

/// Consecutive blocks of a one-parameter family. `profile(i, j, ..)` must bound blocks `i..j`.
pub struct Blocks<'a, F> {
    pub start: usize,
    pub end: usize,
    pub profile: &'a F,
}

impl<F: Fn(usize, usize, &mut [Upper]) + Sync> Region for Blocks<'_, F> {
    fn profile(&self, deltas: &mut [Upper]) {
        (self.profile)(self.start, self.end, deltas);
    }

    fn split(&self, _accuracy: f64) -> Vec<Self> {
        let len = self.end - self.start;
        let parts = match len {
            1 => 0,
            _ if len < 2 * BRANCHES => len,
            _ => BRANCHES,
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
