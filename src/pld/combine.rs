//! Mechanisms made of others.

use std::sync::Arc;

use rayon::prelude::*;

use super::cumulants::Cumulants;
use super::envelope::raise;
use super::{Ceiling, Cell, Direction, Mechanism, Profile, Request, Witness, WitnessRequest};
use crate::error::Result;
use crate::numeric::{Strict, ln_add, one_minus_exp_neg, product_up, sum_up};

/// A record meets only one of several mechanisms, and the adversary picks which. The pointwise
/// maximum of the profiles dominates each (Zhu, Dong and Wang 2022).
pub struct Worst {
    parts: Vec<Arc<dyn Mechanism>>,
    /// Each part's Renyi curve, or none.
    curves: Vec<Cumulants>,
}

impl Worst {
    /// There must be at least one part.
    pub fn of(mut parts: Vec<Arc<dyn Mechanism>>) -> Arc<dyn Mechanism> {
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            Arc::new(Self::with_curves(parts, Vec::new()))
        }
    }

    pub fn with_curves(parts: Vec<Arc<dyn Mechanism>>, curves: Vec<Cumulants>) -> Self {
        Self { parts, curves }
    }

    fn largest(&self, value: impl Fn(&dyn Mechanism) -> f64) -> f64 {
        self.parts.iter().map(|part| value(&**part)).fold(0.0, f64::strict_max)
    }
}

impl Mechanism for Worst {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let each: Vec<Profile> =
            self.parts.par_iter().map(|part| part.profile(request)).collect::<Result<_>>()?;
        let middle = request.losses.len() / 2;
        let worst = each.into_iter().reduce(|a, b| {
            let (mut leader, other) =
                if b.deltas[middle] > a.deltas[middle] { (b, a) } else { (a, b) };
            raise(&mut leader.deltas, &other.deltas);
            leader
        });
        Ok(worst.expect("there is a part"))
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        let each: Vec<Ceiling> = self.parts.iter().map(|part| part.ceiling(direction)).collect();
        let largest =
            |value: fn(&Ceiling) -> f64| each.iter().map(value).fold(0.0, f64::strict_max);
        Ceiling { loss: largest(|ceiling| ceiling.loss), delta: largest(|ceiling| ceiling.delta) }
    }

    fn symmetric(&self) -> bool {
        self.parts.iter().all(|part| part.symmetric())
    }

    fn smooth(&self) -> bool {
        self.parts.iter().all(|part| part.smooth())
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        self.largest(|part| part.reach(direction, tail))
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        let tabulated = self.curves.iter().map(|curve| curve.at(tilt)).reduce(f64::strict_max);
        tabulated.unwrap_or_else(|| self.largest(|part| part.cumulant(direction, tilt)))
    }

    fn most_exposed_user(&self) -> Option<u64> {
        let leaders = self
            .parts
            .iter()
            .filter_map(|part| part.most_exposed_user().map(|user| (part.exposure(user), user)));
        leaders.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, user)| user)
    }

    fn exposure(&self, user: u64) -> f64 {
        self.largest(|part| part.exposure(user))
    }

    fn has_sharp_cumulant(&self) -> bool {
        !self.curves.is_empty() && self.curves.iter().all(|curve| curve.0[0].is_finite())
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let each: Vec<Option<Witness>> =
            self.parts.par_iter().map(|part| part.witness(request)).collect::<Result<_>>()?;
        let scored =
            each.into_iter().flatten().map(|witness| (request.goal.rank(&witness), witness));
        Ok(scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, witness)| witness))
    }
}

/// One mechanism's bound, with another's real pair.
pub struct Witnessed {
    bound: Arc<dyn Mechanism>,
    witness: Arc<dyn Mechanism>,
    /// What the other records have to be, if that matters.
    others: Option<&'static str>,
}

impl Witnessed {
    pub fn new(bound: Arc<dyn Mechanism>, witness: Arc<dyn Mechanism>) -> Self {
        Self { bound, witness, others: None }
    }

    pub fn among(self, others: &'static str) -> Self {
        Self { others: Some(others), ..self }
    }
}

impl Mechanism for Witnessed {
    fn profile(&self, request: &Request) -> Result<Profile> {
        self.bound.profile(request)
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        self.bound.ceiling(direction)
    }

    fn symmetric(&self) -> bool {
        self.bound.symmetric()
    }

    fn smooth(&self) -> bool {
        self.bound.smooth()
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        self.bound.reach(direction, tail)
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        self.bound.cumulant(direction, tilt)
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let mut found = self.witness.witness(request)?;
        if let (Some(witness), Some(others)) = (&mut found, self.others) {
            witness.description += &format!("; {others}");
        }
        Ok(found)
    }

    fn most_exposed_user(&self) -> Option<u64> {
        self.witness.most_exposed_user()
    }

    fn exposure(&self, user: u64) -> f64 {
        self.witness.exposure(user)
    }
}

/// A mechanism with its two datasets exchanged, such as a record added in place of one removed.
pub struct Reversed(pub Arc<dyn Mechanism>);

impl Mechanism for Reversed {
    fn profile(&self, request: &Request) -> Result<Profile> {
        self.0.profile(&Request { direction: request.direction.opposite(), ..*request })
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        self.0.ceiling(direction.opposite())
    }

    fn symmetric(&self) -> bool {
        self.0.symmetric()
    }

    fn smooth(&self) -> bool {
        self.0.smooth()
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        self.0.reach(direction.opposite(), tail)
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        self.0.cumulant(direction.opposite(), tilt)
    }
}

/// One of several mechanisms runs, with known chances, and the adversary is told which. With the
/// remaining chance nothing is released.
pub struct Cases {
    /// Upper bounds on the chances, and the mechanisms.
    cases: Vec<(f64, Arc<dyn Mechanism>)>,
    /// Whether there is one case, which the output may really show.
    shown: bool,
}

impl Cases {
    pub fn new(cases: Vec<(f64, Arc<dyn Mechanism>)>) -> Self {
        Self { cases, shown: false }
    }

    pub fn shown(chance: f64, mechanism: Arc<dyn Mechanism>) -> Self {
        Self { cases: vec![(chance, mechanism)], shown: true }
    }

    fn likely(&self, tail: f64) -> impl Iterator<Item = &(f64, Arc<dyn Mechanism>)> {
        self.cases.iter().filter(move |case| case.0 > tail / self.cases.len() as f64)
    }
}

impl Mechanism for Cases {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let tail = 0.5 * request.tail / self.cases.len() as f64;
        let case = |(chance, mechanism): &(f64, Arc<dyn Mechanism>)| {
            if *chance <= tail {
                let ceiling = mechanism.ceiling(request.direction);
                return Ok(request
                    .losses
                    .iter()
                    .map(|&loss| if loss < ceiling.loss { 1.0 } else { ceiling.delta })
                    .collect());
            }
            Ok(mechanism
                .profile(&Request { tail: (tail / chance).strict_min(1e-3), ..*request })?
                .deltas)
        };
        let each: Vec<Vec<f64>> = self.cases.par_iter().map(case).collect::<Result<_>>()?;
        let total = |index: usize| {
            self.cases
                .iter()
                .zip(&each)
                .map(|(case, deltas)| product_up(case.0, deltas[index]))
                .fold(0.0, sum_up)
        };
        let method = match self.cases[..] {
            [_] => "sampling that shrinks delta only",
            _ => "mixture of cases",
        };
        Ok(Profile { deltas: (0..request.losses.len()).map(total).collect(), method })
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        self.cases.iter().fold(Ceiling::pure(0.0), |total, (chance, mechanism)| {
            let Ceiling { loss, delta } = mechanism.ceiling(direction);
            Ceiling {
                loss: total.loss.strict_max(loss),
                delta: sum_up(total.delta, product_up(*chance, delta)).strict_min(1.0),
            }
        })
    }

    fn symmetric(&self) -> bool {
        self.cases.iter().all(|case| case.1.symmetric())
    }

    fn smooth(&self) -> bool {
        self.likely(1e-12).all(|case| case.1.smooth())
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        let share = tail / self.cases.len() as f64;
        self.likely(tail)
            .map(|(chance, mechanism)| {
                mechanism.reach(direction, (share / chance).strict_min(1e-3))
            })
            .fold(0.0, f64::strict_max)
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        let excess = |(chance, mechanism): &(f64, Arc<dyn Mechanism>)| {
            let cumulant = mechanism.cumulant(direction, tilt);
            chance.ln() + cumulant + one_minus_exp_neg(cumulant).ln()
        };
        self.cases.iter().map(excess).fold(0.0, ln_add) * (1.0 + 1e-11)
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let ([(chance, mechanism)], true) = (&self.cases[..], self.shown) else { return Ok(None) };
        Ok(mechanism.witness(request)?.map(|witness| {
            let scaled = witness.cells.iter().map(|cell| {
                Cell::from_logs(cell.ln_p + chance.ln(), cell.ln_q + chance.ln(), cell.slop)
            });
            let absent = Cell::from_logs(
                (-chance).ln_1p(),
                (-chance).ln_1p(),
                64.0 * f64::EPSILON / (1.0 - chance),
            );
            let description = format!(
                "{}, and the output shows whether the record was sampled",
                witness.description
            );
            Witness { cells: scaled.chain([absent]).collect(), description, ..witness }
        }))
    }
}
