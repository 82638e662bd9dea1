//! Renyi curves of any mechanism, as bounds on the cumulant `K(t) = ln E exp(t * loss)`.
//!
//! `E exp(t * loss)` is the integral of `t (t + 1) e^(t l) delta(l)` over all `l`. So a dominating
//! loss distribution bounds it up to its last node, and the mechanism's own rough cumulant at a
//! higher tilt bounds the rest. `K` is convex, so chords between tabulated tilts are bounds too.

use std::sync::LazyLock;

use rayon::prelude::*;

use crate::bound::{Interval, Lower, Tail, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::loss::Discretised;
use crate::kernel::{Direction, Mechanism, Term};
use crate::strategy::survey;

/// 3% apart, from 1e-4 to about 2e7.
pub static TILTS: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..880).map(|index| 1e-4 * 1.03f64.powi(index)).collect());
/// The higher tilts that are tried: this share of the order more, and then that doubled so many times.
const HIGHER_TILTS: (f64, i32) = (0.02, 14);

/// One bound for each of the [`TILTS`].
#[derive(Debug, Clone)]
pub struct Cumulants(pub Vec<Upper>);

impl Cumulants {
    pub fn from_fn(cumulant: impl Fn(f64) -> Upper + Sync) -> Self {
        Self(TILTS.par_iter().map(|&tilt| cumulant(tilt)).collect())
    }

    /// A composition's curve, in the worse direction at each tilt.
    pub fn of(terms: &[Term], accuracy: f64, cancel: &Cancel) -> Result<Self> {
        let mut totals = Direction::BOTH.map(|_| vec![Upper::ZERO; TILTS.len()]);
        for term in terms {
            let losses =
                survey::for_every_tilt(&*term.mechanism, accuracy, Tail::SMALLEST, cancel)?;
            for (totals, direction) in totals.iter_mut().zip(Direction::BOTH) {
                let curve = Self::of_one(&*term.mechanism, direction, &losses);
                totals
                    .iter_mut()
                    .zip(curve.0)
                    .for_each(|(total, one)| *total += one * term.count as f64);
            }
        }
        Ok(Self(totals[0].iter().zip(&totals[1]).map(|(a, b)| a.max(*b)).collect()))
    }

    fn of_one(mechanism: &dyn Mechanism, direction: Direction, losses: &Discretised) -> Self {
        let (ceiling, pld, last) =
            (mechanism.ceiling(direction), losses.along(direction), losses.last());
        let rough = Self::from_fn(|tilt| mechanism.cumulant(direction, tilt));
        Self::from_fn(|tilt| {
            // The mass past the last node, if it lay at a finite loss.
            let held_until =
                |loss: Upper| pld.infinite.ln() + Upper::new(tilt).ln_1p() + loss * tilt;
            // `delta(l) <= exp(K(higher) - higher * l)`, integrated from the last node on.
            let past_last = |doublings: i32| {
                let higher = tilt + HIGHER_TILTS.0 * (tilt + 1.0) * 2f64.powi(doublings);
                let (extra, cumulant) = (Lower::new(higher) - tilt, rough.at(higher));
                if cumulant == Upper::INFINITY {
                    return cumulant;
                }
                ((Upper::new(tilt) + 1.0) * tilt / extra).ln() + cumulant - extra * last
            };
            let beyond = (0..HIGHER_TILTS.1).map(past_last).fold(Upper::INFINITY, Upper::min);
            let mut rest = held_until(Upper::new(last)).ln_add(beyond);
            if ceiling.delta == Upper::ZERO && ceiling.loss < Upper::INFINITY {
                rest = rest.min(held_until(ceiling.loss.at_least(last)));
            }
            pld.cumulant(tilt).ln_add(rest).min(rough.at(tilt)).at_least(0.0)
        })
    }

    pub fn at(&self, tilt: f64) -> Upper {
        let above = TILTS.partition_point(|&known| known < tilt);
        let Some(&at_high) = self.0.get(above) else { return Upper::INFINITY };
        let (low, at_low) =
            above.checked_sub(1).map_or((0.0, Upper::ZERO), |below| (TILTS[below], self.0[below]));
        let share = (Interval::exact(tilt) - low) / (Interval::exact(TILTS[above]) - low);
        (1.0 - share.low) * at_low + share.high * at_high
    }
}
