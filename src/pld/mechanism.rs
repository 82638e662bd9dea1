//! What the engine needs to know about one step, and what it can be asked.

use std::sync::Arc;

use super::discrete::Pld;
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{
    Side, Strict, check_defined, defined, one_minus_exp_neg, product_up, sum_up, up,
};

/// The order of a pair of output laws. Forward has the missing or the special record second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Reverse,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Forward, Self::Reverse];

    pub fn opposite(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// Where, and how closely, to bound a privacy profile.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Values of epsilon: finite, ascending and at least 0.
    pub losses: &'a [f64],
    pub direction: Direction,
    /// The relative looseness in epsilon to aim for. Soundness never depends on it.
    pub accuracy: f64,
    /// Probability that may be cut, and added to every delta.
    pub tail: f64,
    pub cancel: &'a Cancel,
}

/// Upper bounds on delta, one for each requested loss.
#[derive(Debug, Clone)]
pub struct Profile {
    pub deltas: Vec<f64>,
    pub method: &'static str,
}

/// From epsilon `loss` on, the profile is at most `delta`, and no smaller `delta` is claimed.
#[derive(Debug, Clone, Copy)]
pub struct Ceiling {
    pub loss: f64,
    pub delta: f64,
}

impl Ceiling {
    pub fn pure(loss: f64) -> Self {
        Self { loss, delta: 0.0 }
    }

    /// The bound on `ln E exp(tilt * loss)` that follows from the ceiling alone.
    pub fn cumulant(self, tilt: f64) -> f64 {
        if defined(self.delta) > 0.0 { f64::INFINITY } else { up(self.loss * tilt, 1.0) }
    }

    /// Basic composition, over both directions.
    pub fn of(terms: &[Term]) -> Self {
        let [forward, reverse] = Direction::BOTH.map(|direction| Self::along(terms, direction));
        Self {
            loss: forward.loss.strict_max(reverse.loss),
            delta: forward.delta.strict_max(reverse.delta),
        }
    }

    /// Basic composition. One run keeps its exact figures.
    pub fn along(terms: &[Term], direction: Direction) -> Self {
        let parts: Vec<_> =
            terms.iter().map(|term| (term.mechanism.ceiling(direction), term.count)).collect();
        let loss = parts
            .iter()
            .map(|(ceiling, count)| product_up(ceiling.loss, *count as f64))
            .fold(0.0, sum_up);
        let chances = parts.iter().map(|(ceiling, count)| (ceiling.delta, *count));
        Self { loss, delta: chance_of_any(chances, Side::Upper) }
    }
}

/// The chance that any of some independent events happens, each tried a number of times.
pub fn chance_of_any(chances: impl Iterator<Item = (f64, u64)>, side: Side) -> f64 {
    let chances: Vec<_> = chances.filter(|&(chance, _)| defined(chance) > 0.0).collect();
    if let [(chance, 1)] = chances[..] {
        return chance.strict_min(1.0);
    }
    let hazard =
        chances.iter().map(|&(chance, count)| -(-chance.strict_min(1.0)).ln_1p() * count as f64);
    let error = up(1.0, (chances.len() + 4) as f64) - 1.0;
    side.pad(one_minus_exp_neg(hazard.fold(0.0, |a, b| a + b)), error).strict_min(1.0)
}

/// One event of a real pair `(P, Q)`. `ln P` is at least `ln_p - slop` and `ln Q` is at most
/// `ln_q + slop`. For central mechanisms the opposite bounds hold too.
#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub ln_p: f64,
    pub ln_q: f64,
    pub slop: f64,
}

impl Cell {
    /// From probabilities with the given relative error, which must be well below 1.
    pub fn new(p: f64, q: f64, error: f64) -> Self {
        Self::from_logs(p.ln(), q.ln(), -(-error).ln_1p())
    }

    /// Adds the rounding of the logarithms themselves to `slop`.
    pub fn from_logs(ln_p: f64, ln_q: f64, slop: f64) -> Self {
        let size = [ln_p, ln_q].iter().filter(|ln| ln.is_finite()).fold(1.0, |a, ln| a + ln.abs());
        Self { ln_p: defined(ln_p), ln_q: defined(ln_q), slop: slop + 2.0 * f64::EPSILON * size }
    }

    pub fn swapped(self) -> Self {
        Self { ln_p: self.ln_q, ln_q: self.ln_p, ..self }
    }

    pub fn loss(self) -> f64 {
        self.ln_p - self.ln_q
    }
}

/// Disjoint events of one real pair of datasets.
#[derive(Debug, Clone)]
pub struct Witness {
    pub cells: Vec<Cell>,
    /// A loss that the pair reaches with some positive probability, however small.
    pub largest_loss: f64,
    pub description: String,
}

/// What a witness should be good at.
#[derive(Debug, Clone, Copy)]
pub enum Goal {
    /// A large epsilon on its own, at this delta. The upper bound is `epsilon`.
    Alone { delta: f64, epsilon: f64 },
    /// A large `E exp(tilt * loss)`, which is what counts in a composition.
    Composed { tilt: f64 },
    /// A large `largest_loss`, which is all that counts at delta 0.
    Pure,
}

#[derive(Clone, Copy)]
pub struct WitnessRequest<'a> {
    pub goal: Goal,
    pub direction: Direction,
    /// Whether one dataset holds the special input throughout, so that no step may swap the two.
    pub has_special: bool,
    /// Probability that may be left out.
    pub tail: f64,
    /// The user to attack, by position, where users differ.
    pub user: Option<u64>,
    pub cancel: &'a Cancel,
}

/// One run of a private release.
pub trait Mechanism: Send + Sync {
    /// Bounds `delta(epsilon)` for every pair of neighbouring datasets, in one direction.
    fn profile(&self, request: &Request) -> Result<Profile>;

    fn ceiling(&self, direction: Direction) -> Ceiling;

    /// Whether both directions have the same bounds.
    fn symmetric(&self) -> bool {
        true
    }

    /// Whether the loss has no large atoms, so that few nodes trace the profile well.
    /// Only tightness depends on it.
    fn smooth(&self) -> bool {
        false
    }

    /// A finite loss past which the profile is within about `tail` of the ceiling's delta.
    /// Only tightness depends on it.
    fn reach(&self, direction: Direction, _tail: f64) -> f64 {
        self.ceiling(direction).loss
    }

    /// A real pair, in the request's direction, if the mechanism defines one.
    fn witness(&self, _request: &WitnessRequest) -> Result<Option<Witness>> {
        Ok(None)
    }

    /// The position of the user who leaks most. A mechanism whose witness could attack different
    /// users must name one, or else it would be left to choose for itself.
    fn most_exposed_user(&self) -> Option<u64> {
        None
    }

    /// A rough measure of how much the user at a position leaks. Only tightness depends on it.
    fn exposure(&self, _user: u64) -> f64 {
        0.0
    }

    /// The max-survival envelope on a grid, if the mechanism can list its worlds.
    fn survival(&self, _step: f64, _request: &Request) -> Result<Option<Pld>> {
        Ok(None)
    }

    /// An upper bound on `ln E exp(tilt * loss)` for every pair, with no tail left out.
    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        self.ceiling(direction).cumulant(tilt)
    }

    /// Whether `cumulant` can be tighter than what the profile implies.
    fn has_sharp_cumulant(&self) -> bool {
        false
    }
}

impl dyn Mechanism + '_ {
    /// The profile, held to the ceiling, which a rough bound need not reach by itself.
    pub fn bounded(&self, request: &Request) -> Result<Profile> {
        let (mut profile, ceiling) = (self.profile(request)?, self.ceiling(request.direction));
        check_defined(&profile.deltas);
        let beyond = request.losses.partition_point(|&loss| loss < ceiling.loss);
        profile.deltas[beyond..].fill(ceiling.delta);
        Ok(profile)
    }
}

/// A mechanism, run `count >= 1` times.
#[derive(Clone)]
pub struct Term {
    pub mechanism: Arc<dyn Mechanism>,
    pub count: u64,
}

impl Term {
    /// Equal mechanisms are shared, so the address tells them apart.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.mechanism).cast::<()>() as usize
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Query {
    EpsilonAt { delta: f64 },
    DeltaAt { epsilon: f64 },
}

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The relative looseness in epsilon that grids and blocks may add.
    pub accuracy: f64,
    /// A fixed step for the loss grid.
    pub grid_size: Option<f64>,
    /// Use the max-survival envelope where a mechanism has one.
    pub survival: bool,
}

impl Settings {
    pub fn with_accuracy(accuracy: f64) -> Self {
        Self { accuracy, grid_size: None, survival: false }
    }
}
