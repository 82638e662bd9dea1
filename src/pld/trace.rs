//! Bounds a costly profile at many losses by evaluating it at few. A profile is convex in
//! `e^epsilon`, so the chord between two bounds is a bound.

use rayon::prelude::*;

use super::Request;
use crate::error::Result;
use crate::numeric::{Strict, one_minus_exp_neg, up};

fn chord(losses: &[f64], deltas: &[f64], (left, right): (usize, usize), at: usize) -> f64 {
    let width = one_minus_exp_neg(losses[right] - losses[left]);
    let share =
        if width < 1e-300 { 1.0 } else { one_minus_exp_neg(losses[right] - losses[at]) / width };
    up(deltas[right] + share * (deltas[left] - deltas[right]).strict_max(0.0), 10.0)
        .strict_min(deltas[left])
}

/// Halves each interval until the value in its middle is close to the chord.
pub fn trace(request: &Request, delta: impl Fn(f64) -> Result<f64> + Sync) -> Result<Vec<f64>> {
    let (losses, last) = (request.losses, request.losses.len() - 1);
    let mut deltas = vec![0.0; losses.len()];
    let ends = rayon::join(|| delta(losses[0]), || delta(losses[last]));
    (deltas[0], deltas[last]) = (ends.0?, ends.1?);
    let width = if losses[0] == 0.0 { deltas[0] } else { 0.0 };
    let mut open = vec![(0, last)];
    while !open.is_empty() {
        open.retain(|(left, right)| right - left > 1);
        let halve = |&(left, right): &(usize, usize)| {
            let middle = losses
                .partition_point(|&loss| loss < losses[left].midpoint(losses[right]))
                .clamp(left + 1, right - 1);
            Ok((middle, delta(losses[middle])?))
        };
        let middles: Vec<(usize, f64)> = open.par_iter().map(halve).collect::<Result<_>>()?;
        for ((left, right), (middle, value)) in std::mem::take(&mut open).into_iter().zip(middles) {
            let line = chord(losses, &deltas, (left, right), middle);
            deltas[middle] = value.strict_min(line);
            let slope =
                (deltas[middle] - deltas[right]).strict_max(0.0) / (losses[right] - losses[middle]);
            // The halves' chords are about four times closer than the whole's.
            let allowed =
                request.accuracy * slope * (losses[middle] + width) + request.tail + 1e-9 * value;
            for half in [(left, middle), (middle, right)] {
                if line - value > allowed {
                    open.push(half);
                } else {
                    (half.0 + 1..half.1)
                        .for_each(|at| deltas[at] = chord(losses, &deltas, half, at));
                }
            }
        }
    }
    Ok(deltas)
}
