//! One of several mechanisms runs, with known chances, and the adversary is told which. With the
//! remaining chance nothing is released. The profile is then the weighted sum of theirs.

use std::sync::Arc;

use rayon::prelude::*;

use crate::bound::{Interval, Strict, Tail, Upper};
use crate::error::Result;
use crate::evidence::Pair;
use crate::kernel::{
    Ceiling, Cell, Direction, Mechanism, Method, Profile, Request, Witness, WitnessRequest,
};

const ONE_CASE: Method = Method("sampling that shrinks delta only");
const SEVERAL_CASES: Method = Method("mixture of cases");
/// Rarer cases do not make the loss lumpy.
const RAREST_LUMP: f64 = 1e-12;

type Case = (Upper, Arc<dyn Mechanism>);

pub struct Cases {
    cases: Vec<Case>,
    /// The chance of the only case, if the output may really show whether it occurred.
    shown: Option<Interval>,
}

impl Cases {
    pub fn new(cases: Vec<Case>) -> Self {
        Self { cases, shown: None }
    }

    pub fn shown(chance: Interval, mechanism: Arc<dyn Mechanism>) -> Self {
        Self { cases: vec![(chance.high, mechanism)], shown: Some(chance) }
    }

    fn likelier_than(&self, least: f64) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(move |case| case.0.value() > least)
    }
}

impl Mechanism for Cases {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let tail = request.tail.part(2.0 * self.cases.len() as f64);
        let case = |(chance, mechanism): &Case| {
            if chance.value() > tail.mass() {
                return Ok(mechanism
                    .profile(&Request { tail: tail.given(chance.value()), ..*request })?
                    .deltas);
            }
            let ceiling = mechanism.ceiling(request.direction);
            let rough =
                |&loss: &f64| if loss < ceiling.loss.value() { Upper::ONE } else { ceiling.delta };
            Ok(request.losses.iter().map(rough).collect())
        };
        let each: Vec<Vec<Upper>> = self.cases.par_iter().map(case).collect::<Result<_>>()?;
        let total = |at: usize| {
            self.cases.iter().zip(&each).map(|(case, deltas)| case.0 * deltas[at]).sum()
        };
        let method = if self.cases.len() == 1 { ONE_CASE } else { SEVERAL_CASES };
        Ok(Profile::by(method, (0..request.losses.len()).map(total)))
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        self.cases.iter().fold(Ceiling::pure(Upper::ZERO), |total, (chance, mechanism)| {
            let Ceiling { loss, delta } = mechanism.ceiling(direction);
            Ceiling {
                loss: total.loss.max(loss),
                delta: (total.delta + *chance * delta).at_most(1.0),
            }
        })
    }

    fn symmetric(&self) -> bool {
        self.cases.iter().all(|case| case.1.symmetric())
    }

    /// The moment is 1, plus each case's chance times what its own is above 1.
    fn cumulant(&self, direction: Direction, tilt: f64) -> Upper {
        let excess = |(chance, mechanism): &Case| {
            let cumulant = mechanism.cumulant(direction, tilt);
            chance.ln() + cumulant + cumulant.one_minus_exp_neg().ln()
        };
        self.likelier_than(0.0).map(excess).fold(Upper::ZERO, Upper::ln_add)
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let Some(chance) = self.shown else { return Ok(None) };
        let Some(witness) = self.cases[0].1.witness(request)? else { return Ok(None) };
        let (ln_chance, ln_absent) = (chance.ln(), (-chance).ln_1p());
        let scaled = witness
            .cells
            .iter()
            .map(|cell| Cell { ln_p: cell.ln_p + ln_chance, ln_q: cell.ln_q + ln_chance });
        let cells = scaled.chain([Cell { ln_p: ln_absent, ln_q: ln_absent }]).collect();
        let pair =
            Pair::Sampled { rate: chance.low.value(), shown: true, pair: Box::new(witness.pair) };
        Ok(Some(Witness { cells, pair, ..witness }))
    }

    fn smooth(&self) -> bool {
        self.likelier_than(RAREST_LUMP / self.cases.len() as f64).all(|case| case.1.smooth())
    }

    fn reach(&self, direction: Direction, tail: Tail) -> f64 {
        let tail = tail.part(self.cases.len() as f64);
        let reach =
            |(chance, mechanism): &Case| mechanism.reach(direction, tail.given(chance.value()));
        self.likelier_than(tail.mass()).map(reach).fold(0.0, f64::strict_max)
    }
}
