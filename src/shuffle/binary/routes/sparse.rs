//! Lets a dear bound skip most of the losses. The true profile is convex, so chords bound the rest.

use crate::bound::Upper;
use crate::error::Result;
use crate::kernel::{Request, chord};

/// A composition averages over its losses, so from 0 they may be this many times further apart.
const FROM_ZERO: f64 = 4.0;
/// One run is sometimes asked about 0 too. Its first gap is then over this many times the next.
const LONE_ZERO: f64 = 10.0;

/// Whether the request traces a whole profile, and not only the part near one delta.
pub fn is_for_composition(request: &Request) -> bool {
    matches!(*request.losses, [0.0, second, third, ..] if second < LONE_ZERO * (third - second))
}

/// Calls `bound(request, ceiling)` at losses whose relative distance is about `gap`.
pub fn at_few_losses(
    request: &Request,
    gap: f64,
    ceiling: &[Upper],
    bound: impl FnOnce(&Request, &[Upper]) -> Result<Vec<Upper>>,
) -> Result<Vec<Upper>> {
    let (all, last) = (request.losses, request.losses.len() - 1);
    let gap = if is_for_composition(request) { FROM_ZERO * gap } else { gap };
    let mut kept = vec![0];
    for node in 1..=last {
        let previous = all[kept[kept.len() - 1]];
        if node == last || all[node + 1] - previous > gap * previous {
            kept.push(node);
        }
    }
    let losses: Vec<f64> = kept.iter().map(|&node| all[node]).collect();
    let caps: Vec<Upper> = kept.iter().map(|&node| ceiling[node]).collect();
    let found = bound(&Request { losses: &losses, ..*request }, &caps)?;
    let mut deltas = vec![found[kept.len() - 1]; all.len()];
    for (index, ends) in kept.windows(2).enumerate() {
        let [left, right] = [index, index + 1].map(|end| (losses[end], found[end]));
        deltas[ends[0]] = left.1;
        (ends[0] + 1..ends[1])
            .for_each(|node| deltas[node] = chord::between(left, right, all[node]));
    }
    Ok(deltas)
}
