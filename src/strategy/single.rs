//! One run of one mechanism needs no composition. This chooses where its profile is read.

use super::{survey, tail_for};
use crate::bound::Strict;
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::answer::Answer;
use crate::kernel::chord::crossing;
use crate::kernel::{Direction, Mechanism, Query, Request};

/// The range around the survey's guess that is looked at first. A rough bound overstates epsilon.
const FIRST_RANGE: (f64, f64) = (0.94, 1.02);
/// The relative gap between nodes: over the root of the accuracy for a smooth profile, and else over
/// the accuracy.
const SMOOTH_GAP: f64 = 0.08;
const LUMPY_GAP: f64 = 0.4;
const MOST_GAPS: f64 = 2e4;
/// No composition follows, so the mechanism may use that share of the accuracy too.
const EXTRA_ACCURACY: f64 = 1.4;
const MOST_ATTEMPTS: u32 = 12;
/// A range that was too high reaches down by this factor, which is squared up to so many times.
const DESCENT: (f64, u32) = (0.75, 4);
/// The bound at 0 is the dearest, and is only needed when this many ranges have missed.
const MISSES_BEFORE_ZERO: u32 = 2;
/// A smaller epsilon is not worth narrowing.
const LEAST_EPSILON: f64 = 1e-290;

pub struct Run<'a> {
    mechanism: &'a dyn Mechanism,
    request: Request<'a>,
}

impl<'a> Run<'a> {
    /// With tails cut for a delta of about `delta`.
    pub fn new(
        mechanism: &'a dyn Mechanism,
        delta: f64,
        accuracy: f64,
        cancel: &'a Cancel,
    ) -> Self {
        let (direction, tail) = (Direction::Forward, tail_for(delta, accuracy));
        Self { mechanism, request: Request { losses: &[], direction, accuracy, tail, cancel } }
    }

    /// Returns the gap between the losses at which the profile was bounded last.
    pub fn improve(&self, answer: &mut Answer, query: Query) -> Result<f64> {
        let epsilon = match query {
            Query::EpsilonAt { delta } => return self.find_epsilon(answer, delta),
            Query::DeltaAt { epsilon } => epsilon,
        };
        // A second node shows the slope, which tells how much looseness in delta is acceptable.
        let mut losses = vec![epsilon, epsilon * (1.0 + LUMPY_GAP * self.request.accuracy)];
        losses.dedup();
        answer.try_profile(&Request { losses: &losses, ..self.request })?;
        Ok(0.0)
    }

    fn find_epsilon(&self, answer: &mut Answer, delta: f64) -> Result<f64> {
        let Request { accuracy, tail, .. } = self.request;
        let nodes = survey::nodes(self.mechanism, tail);
        let request = Request {
            losses: &nodes,
            accuracy: survey::ACCURACY.strict_max(accuracy),
            ..self.request
        };
        let rough = answer.try_profile(&request)?.deltas;
        let Some((value, index @ 1..)) = crossing(&nodes, &rough, delta) else { return Ok(0.0) };
        // Profiles are close to exponential between the survey's nodes, so this is the likely place.
        let (above, below) =
            (rough[index - 1].value(), rough[index].value().strict_max(tail.mass()));
        let share = ((above / delta).ln() / (above / below).ln()).clamp(0.0, 1.0);
        let guess = nodes[index - 1] + share * (nodes[index] - nodes[index - 1]);
        let (mut low, mut high) =
            (FIRST_RANGE.0 * guess, (FIRST_RANGE.1 * guess).strict_min(value.value()));
        let gap = if self.mechanism.smooth() {
            SMOOTH_GAP * accuracy.sqrt()
        } else {
            LUMPY_GAP * accuracy
        };
        let mut step = 0.0;
        for attempt in 0..MOST_ATTEMPTS {
            // The chord's crossing may lie below the whole first range.
            let width = (high / low).ln().strict_max(0.0);
            let gaps = (width / gap).ceil().clamp(1.0, MOST_GAPS);
            let nodes = (0..=gaps as u32)
                .rev()
                .map(|index| high * (-width / gaps * f64::from(index)).exp());
            let mut losses: Vec<f64> =
                (attempt >= MISSES_BEFORE_ZERO).then_some(0.0).into_iter().chain(nodes).collect();
            losses.dedup();
            let request =
                Request { losses: &losses, accuracy: EXTRA_ACCURACY * accuracy, ..self.request };
            let found = crossing(&losses, &answer.try_profile(&request)?.deltas, delta);
            let value = answer.value().value();
            step = high * width / gaps;
            match found {
                _ if value < LEAST_EPSILON => break,
                None if high < value => (low, high) = (high, value),
                Some((_, index)) if index == 0 || losses[index - 1] == 0.0 => {
                    (low, high) = (value * DESCENT.0.powi(1 << attempt.min(DESCENT.1)), value)
                }
                _ => break,
            }
        }
        Ok(step)
    }
}
