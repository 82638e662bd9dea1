//! Bounds for a mixture of cases.
//!
//! Telling the adversary which case occurred can only raise the profile. If the cases have the
//! same probabilities under both datasets, the profile is then their weighted sum.

use rayon::prelude::*;

use crate::bound::ladder::Ladder;
use crate::bound::{Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::Request;

/// A case that is `e^x` times rarer than the likeliest gets `1 + x` times this as much slack in its
/// accuracy.
const RARE_CASES: f64 = 0.5;
/// With little noise the rarest cases decide a small delta, so slack stops at this accuracy.
const COARSEST: f64 = 0.06;
/// A bound within this many tails of the ceiling gains nothing.
const TAILS_OF_GAIN: f64 = 2.0;
/// The logarithm of delta over the tail that is cut for it, and the least steepness that is assumed.
const STEEPNESS: (f64, f64) = (10.0, 5.0);
/// The first of the fine levels, and the line that gives each from the one before.
const FINE_LEVELS: (f64, f64, f64) = (0.1, 1.12, 0.1);

/// No bound yet, at each of the request's losses.
pub fn open(request: &Request) -> Vec<Upper> {
    vec![Upper::ONE; request.losses.len()]
}

/// The accuracy for a case that matters `slack` times less.
pub fn coarser(accuracy: f64, slack: f64) -> f64 {
    (accuracy * slack).strict_min(COARSEST).strict_max(accuracy)
}

/// Whether `deltas` are anywhere below the ceiling by more than tails explain.
pub fn gains_on(deltas: &[Upper], ceiling: &[Upper], request: &Request) -> bool {
    let margin = TAILS_OF_GAIN * request.tail.mass();
    deltas.iter().zip(ceiling).any(|(delta, cap)| delta.value() + margin < cap.value())
}

/// About how fast the logarithm of delta rises as noise is lost, at the delta that this tail suits.
pub fn steepness(tail: Tail) -> f64 {
    (-tail.mass().ln() - STEEPNESS.0).strict_max(STEEPNESS.1)
}

/// Whether a rung at this level, and so about this rare, may give up the share `lost` of its noise.
pub fn is_close(level: f64, lost: f64, tail: Tail, tolerance: f64) -> bool {
    let steepness = steepness(tail);
    (steepness * lost).exp_m1() <= steepness * tolerance * (0.5 * level).exp()
}

/// Levels for a count whose exact quantiles are known.
pub fn fine_levels() -> impl Iterator<Item = f64> {
    std::iter::successors(Some(FINE_LEVELS.0), |level| Some(FINE_LEVELS.1 * level + FINE_LEVELS.2))
}

/// [`Ladder::from_levels`] for cases that are dear to bound: the rarer they are, the more are merged.
/// `lost(a, b)` is about the share of the noise that `b` lacks, beside `a`.
pub fn few_levels<T>(
    tail: Tail,
    tolerance: f64,
    worst: impl Fn(f64) -> T,
    lost: impl Fn(&T, &T) -> f64,
) -> Ladder<T> {
    let close =
        |(level, a): &(f64, T), (_, b): &(f64, T)| is_close(*level, lost(a, b), tail, tolerance);
    Ladder::from_levels(tail, |level| (level, worst(level)), close).map(|(_, case)| case)
}

/// The weighted sum of `bound(value, request, ceiling)` over the rungs. `bound` may return the
/// least of its own bound and the ceiling it is given, and so may this.
pub fn mix<T: Sync>(
    ladder: &Ladder<T>,
    request: &Request,
    ceiling: &[Upper],
    bound: impl Fn(&T, &Request, &[Upper]) -> Result<Vec<Upper>> + Sync,
) -> Result<Vec<Upper>> {
    let rungs = &ladder.rungs;
    let heaviest = rungs
        .iter()
        .max_by(|a, b| a.weight.value().total_cmp(&b.weight.value()))
        .expect("a ladder has a rung");
    if rungs.len() == 1 {
        let deltas = bound(&heaviest.value, request, ceiling)?;
        return Ok(deltas.into_iter().map(|delta| delta + ladder.uncovered).collect());
    }
    // A route whose likeliest case is nowhere below the ceiling is not worth the other cases.
    let contested = ceiling.iter().any(|&cap| cap < Upper::ONE);
    if contested && !gains_on(&bound(&heaviest.value, request, ceiling)?, ceiling, request) {
        return Ok(ceiling.to_vec());
    }
    let open = open(request);
    let each = rungs.par_iter().with_max_len(1).map(|rung| {
        let (weight, most) = (rung.weight.value(), heaviest.weight.value());
        let accuracy = coarser(request.accuracy, 1.0 + RARE_CASES * (most / weight).ln());
        let tail = request.tail.given(weight * rungs.len() as f64);
        bound(&rung.value, &Request { accuracy, tail, ..*request }, &open)
    });
    Ok(ladder.weigh(&each.collect::<Result<Vec<_>>>()?))
}
