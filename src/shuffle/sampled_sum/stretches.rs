//! Traces a costly bound on a function that falls with the loss and is convex in `e^loss`.
//!
//! A chord is drawn in `e^loss`, so a look at the middle of a long span says nothing about its far half.

use crate::bound::Upper;
use crate::error::Result;
use crate::kernel::Request;
use crate::strategy;

/// One trace spans at most this much loss.
const STRETCH: f64 = 2.0;

/// It stops evaluating once the bound is within the tail.
pub fn trace(
    request: &Request,
    evaluate: impl Fn(f64) -> Result<Upper> + Sync,
) -> Result<Vec<Upper>> {
    let (mut values, mut least) = (Vec::with_capacity(request.losses.len()), Upper::INFINITY);
    let stretch = |loss: &f64| (loss / STRETCH).floor();
    for losses in request.losses.chunk_by(|a, b| stretch(a) == stretch(b)) {
        let traced = if least.value() <= request.tail.mass() {
            vec![least; losses.len()]
        } else {
            strategy::trace::trace(&Request { losses, ..*request }, &evaluate)?
        };
        values.extend(traced.into_iter().map(|value| {
            least = least.min(value);
            least
        }));
    }
    Ok(values)
}
