//! Renyi curves of any mechanism, as bounds on the cumulant `K(t) = ln E exp(t * loss)`.
//!
//! `E exp(t * loss)` is the integral of `t (t + 1) e^(t l) delta(l)` over all `l`. So a dominating
//! loss distribution bounds it up to its last node, and the mechanism's own rough cumulant at a
//! higher tilt bounds the rest. `K` is convex, so chords between tabulated tilts are bounds too.

use rayon::prelude::*;

use super::discrete::Pld;
use super::setup::Discretised;
use super::{Direction, Mechanism, Request, SMALLEST_TAIL, Term};
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{Strict, ln_add, up};

const TILTS: usize = 880;
const LOWEST_TILT: f64 = 1e-4;
const TILT_RATIO: f64 = 1.03;

/// The loss in both directions, on nodes that suit every tilt, with `tail` moved to infinity.
/// Also returns the last node.
pub fn geometric_losses(
    mechanism: &dyn Mechanism,
    accuracy: f64,
    tail: f64,
    cancel: &Cancel,
) -> Result<([Pld; 2], f64)> {
    let survey = Discretised::survey(mechanism, tail, cancel)?;
    let (reach, ratio) = (survey.reach.strict_max(1e-280), 0.25 * accuracy.sqrt());
    let nearest = (0.05 * survey.distance).clamp(1e-14 * reach, 0.05 * reach);
    let mut losses: Vec<f64> =
        std::iter::successors(Some(reach), |loss| Some(loss * (1.0 - ratio)))
            .take_while(|&loss| loss >= nearest)
            .chain([0.0])
            .collect();
    losses.reverse();
    let request =
        Request { losses: &losses, direction: Direction::Forward, accuracy, tail, cancel };
    Ok((Discretised::new(mechanism, &request)?.plds, reach))
}

/// Bounds at geometrically spaced tilts.
#[derive(Debug, Clone)]
pub struct Cumulants(pub Vec<f64>);

impl Cumulants {
    pub fn tilt(index: usize) -> f64 {
        LOWEST_TILT * TILT_RATIO.powi(index as i32)
    }

    pub fn from_fn(cumulant: impl Fn(f64) -> f64 + Sync) -> Self {
        Self((0..TILTS).into_par_iter().map(|index| cumulant(Self::tilt(index))).collect())
    }

    /// A composition's curve, in the worse direction at each tilt.
    pub fn of(terms: &[Term], accuracy: f64, cancel: &Cancel) -> Result<Self> {
        let mut totals = [vec![0.0; TILTS], vec![0.0; TILTS]];
        for term in terms {
            let (plds, last) = geometric_losses(&*term.mechanism, accuracy, SMALLEST_TAIL, cancel)?;
            for direction in Direction::BOTH {
                let curve =
                    Self::of_one(&*term.mechanism, direction, &plds[direction as usize], last);
                let add = |(total, one): (&mut f64, f64)| {
                    *total = up(*total + one * term.count as f64, 2.0)
                };
                totals[direction as usize].iter_mut().zip(curve.0).for_each(add);
            }
        }
        Ok(Self(totals[0].iter().zip(&totals[1]).map(|(a, b)| a.strict_max(*b)).collect()))
    }

    fn of_one(mechanism: &dyn Mechanism, direction: Direction, pld: &Pld, last: f64) -> Self {
        let ceiling = mechanism.ceiling(direction);
        let rough = Self::from_fn(|tilt| mechanism.cumulant(direction, tilt));
        Self::from_fn(|tilt| {
            let held_until = |loss: f64| pld.infinite.ln() + tilt.ln_1p() + tilt * loss;
            let past_last = |extra: f64| {
                (tilt * (tilt + 1.0) / extra).ln() + rough.at(tilt + extra) - extra * last
            };
            let extras = (0..14).map(|power| 0.02 * (tilt + 1.0) * f64::from(power).exp2());
            let mut rest = ln_add(
                held_until(last),
                extras.map(past_last).fold(f64::INFINITY, f64::strict_min),
            );
            if ceiling.delta == 0.0 && ceiling.loss.is_finite() {
                rest = rest.strict_min(held_until(ceiling.loss.strict_max(last)));
            }
            // Doubling the rest covers its rounding.
            let total = ln_add(pld.cumulant(tilt), up(rest, 1e3) + 1.0);
            (up(total, 4.0) + f64::EPSILON).strict_min(rough.at(tilt)).strict_max(0.0)
        })
    }

    pub fn at(&self, tilt: f64) -> f64 {
        let guess = ((tilt / LOWEST_TILT).ln() / TILT_RATIO.ln()).ceil().strict_max(0.0) as usize;
        let Some(above) = (guess.saturating_sub(1)..TILTS).find(|&index| Self::tilt(index) >= tilt)
        else {
            return f64::INFINITY;
        };
        let (low, at_low) =
            above.checked_sub(1).map_or((0.0, 0.0), |below| (Self::tilt(below), self.0[below]));
        let share = (tilt - low) / (Self::tilt(above) - low);
        if at_low.strict_max(self.0[above]).is_infinite() {
            f64::INFINITY
        } else {
            up((1.0 - share) * at_low + share * self.0[above], 8.0)
        }
    }
}
