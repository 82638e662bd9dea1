//! Every term's loss on a lattice, ready to be added up. Dominating pairs compose under adaptive
//! inputs (Zhu, Dong and Wang 2022), so the sum of their losses bounds the whole.

use rayon::prelude::*;

use super::law::{Kind, Law, Rounding, UpperLaw};
use super::loss::{Discretised, Pld};
use super::reading::Reading;
use super::sum::Sum;
use super::{Direction, Query, Request, Term, chance_of_any, chernoff};
use crate::bound::{Lower, Tail, Upper};
use crate::error::Result;
use crate::exec::Cancel;

/// A step has this many significant bits, and an index at most the rest, so products are exact.
const STEP_BITS: u32 = 24;
const INDEX_BITS: u32 = f64::MANTISSA_DIGITS - STEP_BITS;

/// The next step up that a lattice can have.
pub fn short_float(value: f64) -> f64 {
    const DROPPED: u64 = (1 << INDEX_BITS) - 1;
    f64::from_bits((value.to_bits() + DROPPED) & !DROPPED)
}

/// Where and how closely to bound one term.
pub struct Placement {
    /// A positive [`short_float`].
    pub step: f64,
    /// The nodes after 0, in steps, ascending. There is at least one.
    pub nodes: Vec<u32>,
    pub accuracy: f64,
    pub tail: Tail,
    /// Whether to take the max-survival envelope, if the mechanism has one.
    pub survival: bool,
}

impl Placement {
    /// Loss 0 and the nodes, each exact.
    pub fn losses(&self) -> Vec<f64> {
        assert!(self.step == short_float(self.step));
        assert!(self.nodes.iter().all(|&node| node >> INDEX_BITS == 0));
        [0].iter().chain(&self.nodes).map(|&node| f64::from(node) * self.step).collect()
    }

    pub fn request<'a>(&self, losses: &'a [f64], cancel: &'a Cancel) -> Request<'a> {
        let Self { accuracy, tail, .. } = *self;
        Request { losses, direction: Direction::Forward, accuracy, tail, cancel }
    }
}

pub struct Composition {
    terms: Vec<Term>,
    parts: Vec<(f64, Discretised)>,
}

impl Composition {
    pub fn new(
        terms: &[Term],
        place: impl Fn(usize) -> Placement + Sync,
        cancel: &Cancel,
    ) -> Result<Self> {
        let discretise = |(index, term): (usize, &Term)| {
            let placement = place(index);
            let (step, survival, losses) = (placement.step, placement.survival, placement.losses());
            let request = placement.request(&losses, cancel);
            let listed = if survival { term.mechanism.survival(step, &request)? } else { None };
            let part = match listed {
                Some(envelope) => Discretised::of_survival(envelope),
                None => Discretised::new(&*term.mechanism, &request)?,
            };
            Ok((step, part))
        };
        let parts = terms.par_iter().enumerate().map(discretise).collect::<Result<_>>()?;
        Ok(Self { terms: terms.to_vec(), parts })
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn part(&self, term: usize) -> &Discretised {
        &self.parts[term].1
    }

    fn loss(&self, term: usize, direction: Direction) -> (&Pld, u64) {
        (self.part(term).along(direction), self.terms[term].count)
    }

    /// The finite losses of one run of a term, with a tilted mass of `cut` off each end.
    pub fn law(&self, term: usize, direction: Direction, tilt: f64, cut: f64) -> UpperLaw {
        let step = self.parts[term].0;
        let atoms = self.part(term).along(direction).atoms.iter();
        let atoms: Vec<_> =
            atoms.map(|atom| ((atom.loss / step).round() as i64, atom.ln_mass)).collect();
        Law::from_atoms(Kind { tilt, rounding: Rounding::Chord }, step, &atoms, cut)
    }

    /// Terms are numbered apart in each direction, so that a sum cannot mix the two.
    fn first_number(&self, direction: Direction) -> usize {
        direction as usize * self.terms.len()
    }

    pub fn one_run(&self, term: usize, direction: Direction, tilt: f64, cut: f64) -> Sum<UpperLaw> {
        Sum::one_run(self.first_number(direction) + term, self.law(term, direction, tilt, cut))
    }

    /// `sum` must hold every run in this direction.
    pub fn read(&self, direction: Direction, sum: Sum<UpperLaw>) -> Reading {
        let counts = self.terms.iter().map(|term| term.count);
        let law = sum.complete(self.first_number(direction), counts);
        Reading::new(law, self.infinite(direction, 0..self.terms.len()))
    }

    /// The chance of an infinite loss in any run of these terms, cut tails included.
    fn infinite(&self, direction: Direction, terms: impl Iterator<Item = usize>) -> Upper {
        chance_of_any(
            terms.map(|term| self.loss(term, direction)).map(|(pld, count)| (pld.infinite, count)),
        )
    }

    fn is_sharp(&self, term: usize) -> bool {
        self.terms[term].mechanism.has_sharp_cumulant()
    }

    /// The total of the terms' own cumulants where those are sharp, and else of their finite losses'.
    pub fn cumulant(&self, direction: Direction, tilt: f64) -> Upper {
        let of_term = |(index, term): (usize, &Term)| match self.is_sharp(index) {
            true => term.mechanism.cumulant(direction, tilt) * term.count as f64,
            false => self.part(index).along(direction).cumulant(tilt) * term.count as f64,
        };
        self.terms.iter().enumerate().map(of_term).sum()
    }

    /// Adds up cumulants and converts once. This can beat composing the converted profiles.
    pub fn renyi_bound(&self, direction: Direction, query: Query, tilt: f64) -> Upper {
        let cumulant = self.cumulant(direction, tilt);
        let infinite =
            self.infinite(direction, (0..self.terms.len()).filter(|&term| !self.is_sharp(term)));
        match query {
            Query::EpsilonAt { delta } => {
                let delta = (Lower::new(delta) - infinite).at_least(0.0).value();
                chernoff::bound(Query::EpsilonAt { delta }, tilt, cumulant)
            }
            Query::DeltaAt { .. } => chernoff::bound(query, tilt, cumulant) + infinite,
        }
    }
}
