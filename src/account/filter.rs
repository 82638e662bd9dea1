//! A privacy filter, for releases whose parameters depend on earlier outputs.
//!
//! Fix a tilt `t` and two allowances in advance. Each release is charged `K = ln E exp(t * loss)`
//! over its finite losses, and its chance of an infinite loss. `exp(t * total loss - total K)` is a
//! supermartingale however the releases are chosen, so if neither total ever passes its allowance,
//! `delta <= reserve + c(t) exp(capacity - t * epsilon)`. This is the Renyi filter of Feldman and
//! Zrnic (2021), with a reserve. See "Running budgets" in docs/mathematics.md.

use super::Accountant;
use crate::error::Result;
use crate::event::Event;
use crate::exec::Cancel;
use crate::numeric::{Strict, UNIT, defined, down, minimise, product_up, sum_up};
use crate::params;
use crate::plan::remembered;
use crate::pld::chernoff::ln_constant;
use crate::pld::cumulants::geometric_losses;
use crate::pld::{Ceiling, Direction, SMALLEST_TAIL, Term};

/// Two amounts: a Renyi divergence of the filter's order, and a probability of failure.
pub type Charge = (f64, f64);

#[derive(Debug, Clone, Copy)]
pub struct Filter {
    /// The Renyi order `t + 1`. At infinity, pure epsilons add up.
    pub order: f64,
    pub allowance: Charge,
}

impl Filter {
    /// `reserve` is the share of delta for failures. Without an `order`, this takes the one that
    /// admits the most Gaussian releases.
    pub fn new(epsilon: f64, delta: f64, reserve: f64, order: Option<f64>) -> Result<Self> {
        let (epsilon, delta) =
            (params::within("epsilon", epsilon, 0.0, 1e6)?, params::probability("delta", delta)?);
        let reserve = delta * params::within("reserve", reserve, 0.0, 0.999)?;
        let ln_rest = down(delta - reserve, 1.0).ln();
        let capacity = |tilt: f64| {
            let conversion = (ln_constant(tilt) - ln_rest) / tilt;
            epsilon
                - conversion
                - 16.0 * UNIT * (epsilon + (ln_constant(tilt).abs() - ln_rest) / tilt)
        };
        let best = || {
            1.0 + minimise(-9.0, 25.0, 40, |ln: f64| -capacity(ln.exp()) / (1.0 + ln.exp())).1.exp()
        };
        let order = order.unwrap_or_else(|| if delta > 0.0 { best() } else { f64::INFINITY });
        if params::within("order", order, 1.0001, f64::INFINITY)?.is_infinite() {
            return Ok(Self { order, allowance: (epsilon, delta) });
        }
        if capacity(order - 1.0) <= 0.0 {
            return params::refuse(
                "order",
                "large enough to leave some of this epsilon at this delta",
                order,
            );
        }
        Ok(Self { order, allowance: (capacity(order - 1.0), reserve) })
    }

    /// The share of the allowances that a charge takes.
    fn burden(self, charge: Charge) -> f64 {
        let share =
            |used: f64, allowed: f64| if defined(used) > 0.0 { used / allowed } else { 0.0 };
        share(charge.0, self.allowance.0).hypot(share(charge.1, self.allowance.1))
    }

    /// A rare, large loss is cheaper as a failure than in the divergence, so several cuts are tried.
    fn charge(self, term: &Term, accuracy: f64, cancel: &Cancel) -> Result<Charge> {
        let (mechanism, runs, tilt) = (&*term.mechanism, term.count as f64, self.order - 1.0);
        let ceiling = Ceiling::of(std::slice::from_ref(term));
        let divergence = |cumulants: [f64; 2]| {
            product_up(cumulants[0].strict_max(cumulants[1]).strict_max(0.0), runs) / tilt
                * (1.0 + 4.0 * UNIT)
        };
        let mut best = (ceiling.loss, ceiling.delta);
        let mut offer = |charge: Charge| {
            best = if self.burden(charge) < self.burden(best) { charge } else { best }
        };
        if tilt.is_finite() {
            offer((
                divergence(Direction::BOTH.map(|direction| mechanism.cumulant(direction, tilt))),
                0.0,
            ));
        }
        for share in [1e-9, 1e-5, 1e-2] {
            let tail = (share * self.allowance.1 / runs).strict_max(SMALLEST_TAIL);
            let (plds, last) = geometric_losses(mechanism, accuracy, tail, cancel)?;
            let failure = product_up(plds[0].infinite.strict_max(plds[1].infinite), runs);
            offer((
                if tilt.is_finite() {
                    divergence(plds.each_ref().map(|pld| pld.cumulant(tilt)))
                } else {
                    product_up(last, runs)
                },
                failure,
            ));
        }
        Ok(best)
    }
}

impl Accountant {
    /// What a transcript costs under a filter.
    pub fn charge(&self, transcript: &[Event], filter: Filter, cancel: &Cancel) -> Result<Charge> {
        remembered::check_spendable(transcript)?;
        let terms = self.plan(transcript, cancel)?.whole.terms();
        terms.iter().try_fold((0.0, 0.0), |total, term| {
            let charge = filter.charge(term, self.settings.accuracy, cancel)?;
            Ok((sum_up(total.0, charge.0), sum_up(total.1, charge.1)))
        })
    }
}
