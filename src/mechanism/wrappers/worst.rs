//! A record meets only one of several mechanisms, and the adversary picks which. The pointwise
//! maximum of the profiles dominates each (Zhu, Dong and Wang 2022).

use std::sync::Arc;

use rayon::prelude::*;

use crate::bound::{Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::{Ceiling, Direction, Mechanism, Profile, Request, Witness, WitnessRequest};
use crate::mechanism::cumulants::Cumulants;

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
}

impl Mechanism for Worst {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let mut each: Vec<Profile> =
            self.parts.par_iter().map(|part| part.profile(request)).collect::<Result<_>>()?;
        let (worst, others) = each.split_first_mut().expect("there is a part");
        others.iter().for_each(|other| worst.raise(other));
        Ok(each.swap_remove(0))
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        self.parts
            .iter()
            .map(|part| part.ceiling(direction))
            .fold(Ceiling::pure(Upper::ZERO), Ceiling::max)
    }

    fn symmetric(&self) -> bool {
        self.parts.iter().all(|part| part.symmetric())
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> Upper {
        let tabulated = self.curves.iter().map(|curve| curve.at(tilt)).reduce(Upper::max);
        let own = self.parts.iter().map(|part| part.cumulant(direction, tilt));
        tabulated.unwrap_or_else(|| own.fold(Upper::ZERO, Upper::max))
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let each: Vec<Option<Witness>> =
            self.parts.par_iter().map(|part| part.witness(request)).collect::<Result<_>>()?;
        let scored =
            each.into_iter().flatten().map(|witness| (request.goal.rank(&witness), witness));
        Ok(scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, witness)| witness))
    }

    fn smooth(&self) -> bool {
        self.parts.iter().all(|part| part.smooth())
    }

    fn reach(&self, direction: Direction, tail: Tail) -> f64 {
        self.parts.iter().map(|part| part.reach(direction, tail)).fold(0.0, f64::strict_max)
    }

    fn has_sharp_cumulant(&self) -> bool {
        !self.curves.is_empty() && self.curves.iter().all(|curve| curve.0[0] < Upper::INFINITY)
    }

    fn most_exposed_user(&self) -> Option<u64> {
        let leaders = self
            .parts
            .iter()
            .filter_map(|part| part.most_exposed_user().map(|user| (part.exposure(user), user)));
        leaders.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, user)| user)
    }

    fn exposure(&self, user: u64) -> f64 {
        self.parts.iter().map(|part| part.exposure(user)).fold(0.0, f64::strict_max)
    }
}
