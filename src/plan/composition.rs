//! A flat composition. This is the only place that multiplies repeat counts.

use std::collections::HashMap;
use std::sync::Arc;

use crate::central::Leaf;
use crate::central::gaussian::Gaussian;
use crate::central::renyi::{Curve, Renyi};
use crate::error::Result;
use crate::numeric::{product_up, sum_up, up};
use crate::params::{self, MAX_REPEATS};
use crate::pld::composite::Composite;
use crate::pld::{Mechanism, Term};

/// Equal mechanisms are joined. Gaussians add up to one Gaussian, and Renyi curves to one curve.
#[derive(Clone, Default)]
pub struct Plan {
    terms: Vec<Term>,
    places: HashMap<usize, usize>,
    /// The total squared ratio of sensitivity to noise.
    gaussian: f64,
    renyi: Renyi,
}

impl From<Leaf> for Plan {
    fn from(leaf: Leaf) -> Self {
        match leaf {
            Leaf::Nothing => Self::default(),
            Leaf::Gaussian(gaussian) => Self { gaussian, ..Self::default() },
            Leaf::Zcdp { rho, xi } => {
                Self { renyi: Renyi { rho, xi, curves: Vec::new() }, ..Self::default() }
            }
            Leaf::Other(mechanism) | Leaf::OneRecord(mechanism) => Self::of(mechanism),
        }
    }
}

impl Plan {
    pub fn of(mechanism: Arc<dyn Mechanism>) -> Self {
        let term = Term { mechanism, count: 1 };
        Self { places: HashMap::from([(term.identity(), 0)]), terms: vec![term], ..Self::default() }
    }

    pub fn of_curve(curve: Curve) -> Self {
        Self {
            renyi: Renyi { curves: vec![(Arc::new(curve), 1.0)], ..Renyi::default() },
            ..Self::default()
        }
    }

    /// Adds `times` runs of `other`.
    pub fn add(&mut self, other: &Self, times: u64) -> Result<()> {
        if times == 0 {
            return Ok(());
        }
        let runs = times as f64;
        for term in &other.terms {
            let place = *self.places.entry(term.identity()).or_insert(self.terms.len());
            if place == self.terms.len() {
                self.terms.push(Term { count: 0, ..term.clone() });
            }
            let count = self.terms[place].count as f64 + term.count as f64 * runs;
            self.terms[place].count =
                params::whole("the number of runs of one event", count, 1, MAX_REPEATS)?;
        }
        let grow = |total: &mut f64, part: f64| *total = sum_up(*total, product_up(part, runs));
        grow(&mut self.gaussian, other.gaussian);
        grow(&mut self.renyi.rho, other.renyi.rho);
        grow(&mut self.renyi.xi, other.renyi.xi);
        for (curve, count) in &other.renyi.curves {
            match self.renyi.curves.iter_mut().find(|(known, _)| Arc::ptr_eq(known, curve)) {
                Some((_, total)) => grow(total, *count),
                None => self.renyi.curves.push((curve.clone(), product_up(*count, runs))),
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && self.gaussian == 0.0 && self.renyi.is_empty()
    }

    /// The ratio of sensitivity to noise, if the plan is nothing but Gaussians.
    pub fn only_gaussian(&self) -> Option<f64> {
        (self.terms.is_empty() && self.renyi.is_empty() && self.gaussian > 0.0)
            .then(|| self.shift())
    }

    fn shift(&self) -> f64 {
        up(self.gaussian.sqrt(), 0.0)
    }

    /// The mechanisms, then the pooled Gaussian and the pooled Renyi curve, if there are any.
    pub fn terms(&self) -> Vec<Term> {
        let gaussian = (self.gaussian > 0.0).then(|| Gaussian::of(self.shift()));
        let exposed = (self.renyi.rho + self.renyi.xi).is_infinite();
        let renyi = (!self.renyi.is_empty()).then(|| {
            if exposed { crate::central::unbounded() } else { Arc::new(self.renyi.clone()) as _ }
        });
        let pooled =
            gaussian.into_iter().chain(renyi).map(|mechanism| Term { mechanism, count: 1 });
        self.terms.iter().cloned().chain(pooled).collect()
    }

    /// Where the terms of `part`, which was added to this plan, are in [`Self::terms`].
    pub fn places_of(&self, part: &Self) -> Vec<usize> {
        let gaussian = (part.gaussian > 0.0).then_some(self.terms.len());
        let renyi =
            (!part.renyi.is_empty()).then_some(self.terms.len() + usize::from(self.gaussian > 0.0));
        part.terms
            .iter()
            .map(|term| self.places[&term.identity()])
            .chain(gaussian)
            .chain(renyi)
            .collect()
    }

    /// The whole composition as one mechanism.
    pub fn mechanism(&self) -> Arc<dyn Mechanism> {
        Composite::of(self.terms())
    }

    /// The plan for a mechanism that is built on this one. What releases nothing stays so.
    pub fn wrapped(self, wrap: impl FnOnce(Arc<dyn Mechanism>) -> Arc<dyn Mechanism>) -> Self {
        if self.is_empty() { self } else { Self::of(wrap(self.mechanism())) }
    }
}
