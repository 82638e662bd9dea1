//! Bounds for a mixture of cases, and the best of several bounds.
//!
//! Telling the adversary which case occurred can only raise the profile. If the cases have the
//! same probabilities under both datasets, the profile is then their weighted sum.

use rayon::prelude::*;

use crate::error::Result;
use crate::numeric::tails::Ladder;
use crate::numeric::{Strict, up};
use crate::pld::{Profile, Request};

/// The weighted sum of `bound(value, request, ceiling)` over the rungs. `bound` may return the
/// least of its own bound and the ceiling it is given, and so may this.
pub fn mix<T: Sync>(
    ladder: &Ladder<T>,
    request: &Request,
    ceiling: &[f64],
    bound: impl Fn(&T, &Request, &[f64]) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<f64>> {
    let rungs = &ladder.rungs;
    let heaviest =
        rungs.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)).expect("a ladder has a rung");
    if rungs.len() == 1 && ladder.uncovered == 0.0 {
        return bound(&heaviest.value, request, ceiling);
    }
    // A route whose likeliest case is nowhere below the ceiling is not worth the other cases.
    let contested = ceiling.iter().any(|&cap| cap < 1.0);
    let hopeless = |deltas: Vec<f64>| {
        deltas.iter().zip(ceiling).all(|(delta, cap)| delta + 2.0 * request.tail >= *cap)
    };
    if contested && hopeless(bound(&heaviest.value, request, ceiling)?) {
        return Ok(ceiling.to_vec());
    }
    let open = vec![1.0; ceiling.len()];
    let each = rungs.par_iter().with_max_len(1).map(|rung| {
        let accuracy =
            request.accuracy * (1.0 + 0.5 * (heaviest.weight / rung.weight).ln()).strict_min(50.0);
        let tail = (request.tail / (rung.weight * rungs.len() as f64))
            .strict_min(1e-3)
            .strict_max(request.tail);
        bound(&rung.value, &Request { accuracy, tail, ..*request }, &open)
    });
    let mut total = vec![ladder.uncovered; ceiling.len()];
    for (rung, deltas) in rungs.iter().zip(each.collect::<Result<Vec<_>>>()?) {
        total.iter_mut().zip(deltas).for_each(|(total, delta)| *total += rung.weight * delta);
    }
    Ok(total.into_iter().map(|total| up(total, rungs.len() as f64 + 1.0)).collect())
}

/// Keeps the lesser bound at each loss. The name goes to the bound that is better at most of the
/// losses where the two differ much.
pub fn tighten(profile: &mut Profile, deltas: &[f64], method: &'static str) {
    let mut lead = 0i64;
    for (own, &other) in profile.deltas.iter_mut().zip(deltas) {
        if other < *own * 0.999 {
            lead += 4;
        } else if *own > 0.0 {
            lead -= 1;
        }
        *own = own.strict_min(other);
    }
    if lead > 0 {
        profile.method = method;
    }
}
