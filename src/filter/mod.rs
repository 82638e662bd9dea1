//! Privacy filters, for releases whose parameters depend on earlier outputs.
//!
//! A filter fixes two allowances in advance, and charges each release two amounts. However the
//! releases are chosen, the guarantee holds as long as neither total passes its allowance. The ledger
//! only adds and compares, so a new kind of filter is one more implementation of [`Filter`].

mod basic;
mod renyi;

use crate::bound::{Lower, Tail, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::loss::Discretised;
use crate::kernel::{Ceiling, Direction, Mechanism, Term};
use crate::params;
use crate::strategy::survey;

const LARGEST_EPSILON: f64 = 1e6;
const LARGEST_RESERVE: f64 = 0.999;
const LOWEST_ORDER: f64 = 1.0001;
/// The shares of the allowance for failures that a release tries spending on its rarest losses.
const CUTS: [f64; 3] = [1e-9, 1e-5, 1e-2];

/// What a release takes of each allowance.
#[derive(Debug, Clone, Copy, Default)]
pub struct Charge {
    /// In the filter's own measure.
    pub loss: Upper,
    /// The chance of a loss that is not counted in that measure.
    pub failure: Upper,
}

pub trait Filter: Send + Sync {
    /// For the loss, and for failures.
    fn allowance(&self) -> [Lower; 2];

    /// The charge for one run, with no loss cut off, if it is sharper than the largest loss.
    fn of_whole(&self, mechanism: &dyn Mechanism) -> Option<Upper>;

    /// The charge for the finite losses of one run.
    fn of_finite(&self, losses: &Discretised) -> Upper;
}

impl dyn Filter + '_ {
    pub(crate) fn charge(&self, terms: &[Term], accuracy: f64, cancel: &Cancel) -> Result<Charge> {
        terms.iter().try_fold(Charge::default(), |total, term| {
            let Charge { loss, failure } = self.cheapest(term, accuracy, cancel)?;
            Ok(Charge { loss: total.loss + loss, failure: total.failure + failure })
        })
    }

    /// A rare, large loss is cheaper as a failure, so several cuts are tried. Each gives a valid charge.
    fn cheapest(&self, term: &Term, accuracy: f64, cancel: &Cancel) -> Result<Charge> {
        let (mechanism, runs) = (&*term.mechanism, term.count as f64);
        let ceiling = Ceiling::of(std::slice::from_ref(term));
        let mut offers = vec![Charge { loss: ceiling.loss, failure: ceiling.delta }];
        offers.extend(
            self.of_whole(mechanism).map(|loss| Charge { loss: loss * runs, failure: Upper::ZERO }),
        );
        for share in CUTS {
            let tail = Tail::new(share * self.allowance()[1].value() / runs);
            let losses = survey::for_every_tilt(mechanism, accuracy, tail, cancel)?;
            let failure = in_either_direction(|direction| losses.along(direction).infinite);
            offers.push(Charge { loss: self.of_finite(&losses) * runs, failure: failure * runs });
        }
        let lighter = |best, next| if self.burden(next) < self.burden(best) { next } else { best };
        Ok(offers.into_iter().reduce(lighter).expect("the ceiling is on offer"))
    }

    /// The share of the allowances that a charge takes.
    fn burden(&self, charge: Charge) -> f64 {
        let share = |used: Upper, allowed: Lower| {
            if used < Upper::INFINITY { (used / allowed).value() } else { f64::INFINITY }
        };
        let [loss, failure] = self.allowance();
        share(charge.loss, loss).hypot(share(charge.failure, failure))
    }
}

fn in_either_direction(bound: impl Fn(Direction) -> Upper) -> Upper {
    bound(Direction::Forward).max(bound(Direction::Reverse))
}

/// What a ledger stores of its filter.
#[derive(Debug, Clone, Copy)]
pub struct Contract {
    /// The Renyi order. At infinity, pure epsilons add up.
    pub order: f64,
    pub allowance: [f64; 2],
}

impl Contract {
    /// `reserve` is the share of delta for failures. Without an `order`, this takes the one that
    /// admits the most Gaussian releases.
    pub fn new(epsilon: f64, delta: f64, reserve: f64, order: Option<f64>) -> Result<Self> {
        let epsilon = params::within("epsilon", epsilon, 0.0, LARGEST_EPSILON)?;
        let delta = params::probability("delta", delta)?;
        let reserve = delta * params::within("reserve", reserve, 0.0, LARGEST_RESERVE)?;
        let rest = Lower::new(delta) - reserve;
        let best = || if delta > 0.0 { renyi::best_order(epsilon, rest) } else { f64::INFINITY };
        let order =
            params::within("order", order.unwrap_or_else(best), LOWEST_ORDER, f64::INFINITY)?;
        if order.is_infinite() {
            return Ok(Self { order, allowance: [epsilon, delta] });
        }
        let capacity = renyi::capacity(epsilon, rest, order);
        if capacity <= Lower::ZERO {
            return params::refuse(
                "order",
                "large enough to leave some of this epsilon at this delta",
                order,
            );
        }
        Ok(Self { order, allowance: [capacity.value(), reserve] })
    }

    pub fn filter(self) -> Box<dyn Filter> {
        let allowance = self.allowance.map(Lower::new);
        match self.order {
            f64::INFINITY => Box::new(basic::Basic { allowance }),
            order => Box::new(renyi::Renyi { order, allowance }),
        }
    }
}
