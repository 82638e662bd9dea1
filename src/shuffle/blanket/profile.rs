//! A whole profile, from sums at a few values of `beta = e^epsilon - 1`.
//!
//! `P - g Q` is linear in `beta`. So between two values it is a mixture of its two ends, each less a
//! multiple `t` of the law without the target, for any two `t` that the mixture cancels. With `t = 0`
//! that gives the chord. With `t` the distance in `beta`, both ends have the mean of the middle, and
//! among many users nearly its law too.

use super::labels::Stage;
use super::reports::Reports;
use super::totals::{Total, totals};
use crate::bound::{Lower, Upper};
use crate::error::Result;
use crate::kernel::{Ceiling, Request};
use crate::strategy::trace::{Evaluation, trace};

/// A larger loss is bounded at this one, where `e^loss` is still finite.
const LARGEST_LOSS: f64 = 690.0;

/// Every case at one `beta`: its chance, its number of users, and its total.
struct Sums {
    beta: f64,
    cases: Vec<(Upper, f64, Total)>,
}

fn beta_at(loss: f64) -> f64 {
    Lower::new(loss).at_most(LARGEST_LOSS).exp_m1().value()
}

impl Sums {
    fn new(stages: &[Stage], beta: f64, request: &Request) -> Result<Self> {
        let mut cases = Vec::new();
        for &Stage { crowd, ref counts, ref chances, accuracy } in stages {
            let reports = Reports { crowd, beta, count: counts[0], accuracy };
            let tail = request.tail.given(chances.iter().copied().sum::<Upper>().value());
            let each = totals(&reports, counts, &Request { tail, ..*request })?;
            for ((count, &chance), total) in counts.iter().zip(chances).zip(each) {
                cases.push((chance, (count + crowd.absent) as f64, total));
            }
        }
        Ok(Self { beta, cases })
    }

    /// The positive part of `P - g Q`, less the multiple that moves its mean to `-beta`.
    fn moved_to(&self, beta: f64) -> Upper {
        let distance = Lower::new(beta) - self.beta;
        let of_case = |(chance, users, total): &(Upper, f64, Total)| {
            *chance * total.above(distance * *users) / *users
        };
        self.cases.iter().map(of_case).sum()
    }
}

/// Past the ceiling there are no sums.
struct Point {
    delta: Upper,
    sums: Option<Sums>,
}

impl Evaluation for Point {
    fn delta(&self) -> Upper {
        self.delta
    }

    fn towards(&self, later: &Self, loss: f64) -> Upper {
        let both = self.sums.as_ref().zip(later.sums.as_ref());
        let Some((low, high)) = both.filter(|(low, high)| low.beta < high.beta) else {
            return Upper::ONE;
        };
        let beta = beta_at(loss).clamp(low.beta, high.beta);
        let weighted = (Upper::new(high.beta) - beta) * low.moved_to(beta)
            + (Upper::new(beta) - low.beta) * high.moved_to(beta);
        weighted / (Lower::new(high.beta) - low.beta)
    }

    fn guess_at(&self, other: &Self) -> f64 {
        let both = self.sums.as_ref().zip(other.sums.as_ref());
        both.map_or(f64::INFINITY, |(own, other)| own.moved_to(other.beta).value())
    }
}

/// The stages' cases must cover the round.
pub fn profile(stages: &[Stage], ceiling: Ceiling, request: &Request) -> Result<Vec<Upper>> {
    trace(request, |loss| {
        if loss >= ceiling.loss.value() {
            return Ok(Point { delta: ceiling.delta, sums: None });
        }
        let sums = Sums::new(stages, beta_at(loss), request)?;
        Ok(Point { delta: sums.moved_to(sums.beta).at_most(1.0), sums: Some(sums) })
    })
}
