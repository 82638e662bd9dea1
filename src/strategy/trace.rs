//! Bounds a costly profile at many losses by evaluating it at few, with chords between them.

use std::sync::Arc;

use rayon::prelude::*;

use super::diligence;
use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::kernel::{Request, chord};

/// A chord that is above the profile by this share is within round-off of it.
const ROUND_OFF: f64 = 1e-9;
/// Two evaluations that disagree by a larger share may be joined badly near one end, where a look at
/// the middle does not show it.
const MOST_DISAGREEMENT: f64 = 1.0;

/// A chord is drawn in `e^loss`, so the middle of a longer span says nothing about its far half.
const LONGEST: f64 = 1.0;

/// What an evaluation leaves behind, from which two may be joined more closely than by a chord.
pub trait Evaluation: Send + Sync {
    fn delta(&self) -> Upper;

    /// A bound at a loss between this evaluation's and a later one's.
    fn towards(&self, _later: &Self, _loss: f64) -> Upper {
        Upper::ONE
    }

    /// About what this one makes of the other's delta.
    fn guess_at(&self, _other: &Self) -> f64 {
        f64::INFINITY
    }
}

impl Evaluation for Upper {
    fn delta(&self) -> Upper {
        *self
    }
}

/// One evaluation, at the request's loss with this index.
struct Point<T> {
    index: usize,
    node: chord::Node,
    evaluation: Arc<T>,
}

impl<T> Clone for Point<T> {
    fn clone(&self) -> Self {
        Self { evaluation: self.evaluation.clone(), ..*self }
    }
}

struct Span<T> {
    left: Point<T>,
    right: Point<T>,
    /// The larger share by which one end misjudges the other.
    disagreement: f64,
    most_disagreement: f64,
}

impl<T: Evaluation> Span<T> {
    fn new(left: Point<T>, right: Point<T>, request: &Request) -> Self {
        let off = |from: &Point<T>, to: &Point<T>| {
            let (guess, own) = (from.evaluation.guess_at(&to.evaluation), to.evaluation.delta());
            (guess - own.value()).abs() / (own.value() + request.tail.mass() / request.accuracy)
        };
        let disagreement = off(&left, &right).strict_max(off(&right, &left));
        let most_disagreement = MOST_DISAGREEMENT / diligence(request.accuracy).powi(2);
        Self { disagreement, most_disagreement, left, right }
    }

    fn at(&self, loss: f64) -> Upper {
        let line = chord::between(self.left.node, self.right.node, loss);
        if self.disagreement > self.most_disagreement {
            return line;
        }
        self.left.evaluation.towards(&self.right.evaluation, loss).min(line)
    }

    fn fill(&self, losses: &[f64], deltas: &mut [Upper]) {
        (self.left.index + 1..self.right.index).for_each(|at| deltas[at] = self.at(losses[at]));
    }
}

/// Halves each span until the value in its middle is close to what its ends give there.
pub fn trace<T: Evaluation>(
    request: &Request,
    evaluate: impl Fn(f64) -> Result<T> + Sync,
) -> Result<Vec<Upper>> {
    let (losses, last) = (request.losses, request.losses.len() - 1);
    let at = |index: usize| -> Result<Point<T>> {
        let evaluation = Arc::new(evaluate(losses[index])?);
        Ok(Point { index, node: (losses[index], evaluation.delta()), evaluation })
    };
    let mut deltas = vec![Upper::ONE; losses.len()];
    let (first, end) = rayon::join(|| at(0), || at(last));
    let whole = Span::new(first?, end?, request);
    (deltas[0], deltas[last]) = (whole.left.node.1, whole.right.node.1);
    let width = if losses[0] == 0.0 { deltas[0].value() } else { 0.0 };
    let mut open = vec![whole];
    while !open.is_empty() {
        let is_settled = |span: &mut Span<T>| {
            span.right.index - span.left.index <= 1 || span.disagreement <= request.accuracy
        };
        open.extract_if(.., is_settled).for_each(|span| span.fill(losses, &mut deltas));
        let halve = |Span { left, right, .. }: &Span<T>| {
            let middle = losses.partition_point(|&loss| loss < left.node.0.midpoint(right.node.0));
            at(middle.clamp(left.index + 1, right.index - 1))
        };
        let middles: Vec<Point<T>> = open.par_iter().map(halve).collect::<Result<_>>()?;
        for (span, mut middle) in std::mem::take(&mut open).into_iter().zip(middles) {
            let (loss, value) = middle.node;
            let joined = span.at(loss);
            middle.node.1 = value.min(joined);
            deltas[middle.index] = middle.node.1;
            let fall = (middle.node.1.value() - span.right.node.1.value()).strict_max(0.0);
            // The halves are about four times closer than the whole.
            let shift = request.accuracy * fall / (span.right.node.0 - loss) * (loss + width);
            let allowed = shift + request.tail.mass() + ROUND_OFF * value.value();
            let halves = [
                Span::new(span.left, middle.clone(), request),
                Span::new(middle, span.right, request),
            ];
            let is_long = |half: &Span<T>| {
                let (left, right) = (half.left.node, half.right.node);
                right.0 - left.0 > LONGEST && left.1.value() - right.1.value() > allowed
            };
            if joined.value() - value.value() > allowed || halves.iter().any(is_long) {
                open.extend(halves);
            } else {
                halves.iter().for_each(|half| half.fill(losses, &mut deltas));
            }
        }
    }
    Ok(deltas)
}
