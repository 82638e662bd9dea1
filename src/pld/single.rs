//! One run of one mechanism needs no composition: its profile is read directly.

use super::grid::survey_nodes;
use super::setup::{SURVEY_ACCURACY, reach_of, tail_share};
use super::{Direction, Mechanism, Request, SMALLEST_TAIL};
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{Strict, down, one_minus_exp_neg, up};

#[derive(Debug, Clone, Copy)]
pub struct Single {
    pub value: f64,
    pub method: &'static str,
    /// The gap between the losses at which the profile was bounded.
    pub step: f64,
}

/// The least epsilon at which the chords between the bounds are at most `delta`, and the index
/// of the first node that is.
pub fn crossing(losses: &[f64], deltas: &[f64], delta: f64) -> Option<(f64, usize)> {
    let index = deltas.iter().position(|&bound| bound <= delta)?;
    if index == 0 {
        return Some((losses[0], 0));
    }
    let share = (delta - deltas[index]) / (deltas[index - 1] - deltas[index]);
    let share = down(share * one_minus_exp_neg(losses[index] - losses[index - 1]), 8.0);
    let epsilon = (losses[index] + down(-(-share).ln_1p(), 2.0).copysign(-1.0)).next_up();
    Some((epsilon.clamp(losses[index - 1], losses[index]), index))
}

/// Epsilon at `delta`, where `spare` is what the mechanism's ceiling leaves of `delta`.
pub fn epsilon(
    mechanism: &dyn Mechanism,
    direction: Direction,
    (delta, spare): (f64, f64),
    accuracy: f64,
    cancel: &Cancel,
) -> Result<Single> {
    let tail = (tail_share(accuracy) * spare).strict_max(SMALLEST_TAIL);
    let bound = |losses: &[f64], accuracy| {
        mechanism.bounded(&Request { losses, direction, accuracy, tail, cancel })
    };
    let survey = survey_nodes(reach_of(mechanism, tail));
    let rough = bound(&survey, SURVEY_ACCURACY.strict_max(accuracy))?;
    let Some((value, index)) = crossing(&survey, &rough.deltas, delta) else {
        return Ok(Single { value: f64::INFINITY, method: rough.method, step: 0.0 });
    };
    let mut best = Single { value, method: rough.method, step: 0.0 };
    if index == 0 {
        return Ok(best);
    }
    // Profiles are close to exponential between the survey's nodes, so this is the likely place.
    let (above, below) = (rough.deltas[index - 1], rough.deltas[index].strict_max(tail));
    let share = ((above / delta).ln() / (above / below).ln()).clamp(0.0, 1.0);
    let guess = survey[index - 1] + share * (survey[index] - survey[index - 1]);
    let (mut low, mut high) = (0.94 * guess, (1.02 * guess).strict_min(value));
    let spacing = if mechanism.smooth() { 0.08 * accuracy.sqrt() } else { 0.4 * accuracy };
    for attempt in 0..12 {
        let gaps = ((high / low).ln() / spacing).ceil().clamp(1.0, 2e4);
        let ratio = (high / low).ln() / gaps;
        let nodes = (0..=gaps as u32).rev().map(|index| high * (-ratio * f64::from(index)).exp());
        // The bound at 0 is the dearest, and is only needed when the survey was far off.
        let mut losses: Vec<f64> = (attempt > 1).then_some(0.0).into_iter().chain(nodes).collect();
        losses.dedup();
        // No composition follows, so the mechanism may use its share of the accuracy too.
        let profile = bound(&losses, 1.4 * accuracy)?;
        let found = crossing(&losses, &profile.deltas, delta);
        let value = found.map_or(best.value, |(value, _)| value.strict_min(best.value));
        best = Single { value, method: profile.method, step: ratio * high };
        match found {
            _ if value < 1e-290 => break,
            None if high < value => (low, high) = (high, value),
            Some((_, index)) if losses[index.saturating_sub(1)] == 0.0 || index == 0 => {
                (low, high) = (value * 0.75f64.powi(1 << attempt.min(4)), value)
            }
            _ => break,
        }
    }
    Ok(best)
}

/// Delta at `epsilon`, with tails cut for a delta of about `expected`.
pub fn delta(
    mechanism: &dyn Mechanism,
    direction: Direction,
    (epsilon, expected): (f64, f64),
    accuracy: f64,
    cancel: &Cancel,
) -> Result<Single> {
    let tail = (tail_share(accuracy) * expected).strict_max(SMALLEST_TAIL);
    // A second node shows the slope, which tells how much looseness in delta is acceptable.
    let mut losses = vec![epsilon, up(epsilon * (1.0 + 0.4 * accuracy), 0.0).strict_min(f64::MAX)];
    losses.dedup();
    let profile =
        mechanism.profile(&Request { losses: &losses, direction, accuracy, tail, cancel })?;
    Ok(Single { value: profile.deltas[0].strict_min(1.0), method: profile.method, step: 0.0 })
}
