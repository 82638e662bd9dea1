//! Largest losses, and basic composition: those add up, and so do the chances of passing them.

use super::{Direction, Term};
use crate::bound::{Bound, Side, Upper};

/// From epsilon `loss` on, the profile is at most `delta`, and no smaller `delta` is claimed.
#[derive(Debug, Clone, Copy)]
pub struct Ceiling {
    pub loss: Upper,
    pub delta: Upper,
}

impl Ceiling {
    pub const UNBOUNDED: Self = Self::pure(Upper::INFINITY);

    pub const fn pure(loss: Upper) -> Self {
        Self { loss, delta: Upper::ZERO }
    }

    /// One ceiling that covers both.
    pub fn max(self, other: Self) -> Self {
        Self { loss: self.loss.max(other.loss), delta: self.delta.max(other.delta) }
    }

    /// The bound on `ln E exp(tilt * loss)` that follows from the ceiling alone.
    pub fn cumulant(self, tilt: f64) -> Upper {
        if self.delta > Upper::ZERO { Upper::INFINITY } else { self.loss * tilt }
    }

    /// Of a composition, in both directions.
    pub fn of(terms: &[Term]) -> Self {
        Self::along(terms, Direction::Forward).max(Self::along(terms, Direction::Reverse))
    }

    pub fn along(terms: &[Term], direction: Direction) -> Self {
        let each: Vec<(Self, u64)> =
            terms.iter().map(|term| (term.mechanism.ceiling(direction), term.count)).collect();
        Self {
            loss: each.iter().map(|&(ceiling, count)| ceiling.loss * count as f64).sum(),
            delta: chance_of_any(each.iter().map(|&(ceiling, count)| (ceiling.delta, count))),
        }
    }
}

/// The chance that any of some independent events happens, each tried a number of times.
pub fn chance_of_any<S: Side>(chances: impl IntoIterator<Item = (Bound<S>, u64)>) -> Bound<S> {
    let possible = chances.into_iter().filter(|&(chance, _)| chance > Bound::ZERO);
    let chances: Vec<_> = possible.map(|(chance, tries)| (chance.at_most(1.0), tries)).collect();
    // One try keeps its exact figure.
    if let [(chance, 1)] = chances[..] {
        return chance;
    }
    let hazards = chances.iter().map(|&(chance, tries)| -(-chance).ln_1p() * tries as f64);
    hazards.sum::<Bound<S>>().one_minus_exp_neg()
}
