//! Bounds a costly profile at many losses by evaluating it at few, with chords between them.

use rayon::prelude::*;

use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::kernel::{Request, chord};

/// A chord that is above the profile by this share is within round-off of it.
const ROUND_OFF: f64 = 1e-9;

/// Halves each interval until the value in its middle is close to the chord.
pub fn trace(request: &Request, delta: impl Fn(f64) -> Result<Upper> + Sync) -> Result<Vec<Upper>> {
    let (losses, last) = (request.losses, request.losses.len() - 1);
    let chord = |deltas: &[Upper], (left, right): (usize, usize), at: usize| {
        chord::between((losses[left], deltas[left]), (losses[right], deltas[right]), losses[at])
    };
    let mut deltas = vec![Upper::ONE; losses.len()];
    let ends = rayon::join(|| delta(losses[0]), || delta(losses[last]));
    (deltas[0], deltas[last]) = (ends.0?, ends.1?);
    let width = if losses[0] == 0.0 { deltas[0].value() } else { 0.0 };
    let mut open = vec![(0, last)];
    while !open.is_empty() {
        open.retain(|(left, right)| right - left > 1);
        let halve = |&(left, right): &(usize, usize)| {
            let middle =
                losses.partition_point(|&loss| loss < losses[left].midpoint(losses[right]));
            let middle = middle.clamp(left + 1, right - 1);
            Ok((middle, delta(losses[middle])?))
        };
        let middles: Vec<(usize, Upper)> = open.par_iter().map(halve).collect::<Result<_>>()?;
        for ((left, right), (middle, value)) in std::mem::take(&mut open).into_iter().zip(middles) {
            let line = chord(&deltas, (left, right), middle);
            deltas[middle] = value.min(line);
            let fall = (deltas[middle].value() - deltas[right].value()).strict_max(0.0);
            // The halves' chords are about four times closer than the whole's.
            let shift = request.accuracy * fall / (losses[right] - losses[middle])
                * (losses[middle] + width);
            let allowed = shift + request.tail.mass() + ROUND_OFF * value.value();
            for half in [(left, middle), (middle, right)] {
                if line.value() - value.value() > allowed {
                    open.push(half);
                } else {
                    (half.0 + 1..half.1).for_each(|at| deltas[at] = chord(&deltas, half, at));
                }
            }
        }
    }
    Ok(deltas)
}
