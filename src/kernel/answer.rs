//! The best bound so far on one query. It starts at basic composition, and the only way to lower it
//! is to have the core evaluate another bound.

use super::composition::Composition;
use super::law::UpperLaw;
use super::reading::Reading;
use super::sum::Sum;
use super::{Ceiling, Direction, Method, Profile, Query, Request, Term, chord};
use crate::bound::Upper;
use crate::error::Result;

/// Where a bound came from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    Ceilings,
    /// The profile of the only run.
    Profile(Method),
    /// The sum of the terms' losses.
    Sum,
    Cumulants,
}

/// The bound in one direction.
pub struct Answer<'a> {
    terms: &'a [Term],
    direction: Direction,
    query: Query,
    value: Upper,
    source: Source,
}

impl<'a> Answer<'a> {
    /// One for each direction that differs.
    pub fn each(terms: &'a [Term], query: Query) -> Vec<Self> {
        let basic = |&direction: &Direction| {
            let ceiling = Ceiling::along(terms, direction);
            let value = match query {
                Query::EpsilonAt { delta } if delta >= 1.0 => Upper::ZERO,
                Query::EpsilonAt { delta } if ceiling.delta.value() <= delta => ceiling.loss,
                Query::EpsilonAt { .. } => Upper::INFINITY,
                Query::DeltaAt { epsilon } if ceiling.loss.value() <= epsilon => ceiling.delta,
                Query::DeltaAt { .. } => Upper::ONE,
            };
            Self { terms, direction, query, value, source: Source::Ceilings }
        };
        Term::directions(terms).iter().map(basic).collect()
    }

    /// The one that holds for both directions.
    pub fn worst(answers: &[Self]) -> &Self {
        let directions = answers.iter().map(|answer| answer.direction);
        assert!(directions.eq(Term::directions(answers[0].terms).iter().copied()));
        answers.iter().reduce(|a, b| if b.value > a.value { b } else { a }).expect("there is one")
    }

    pub fn value(&self) -> Upper {
        self.value
    }

    pub fn source(&self) -> Source {
        self.source
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    fn offer(&mut self, value: Upper, source: Source) -> Upper {
        // A smaller delta may have underflowed, and 0 would claim pure privacy.
        let least = if let Query::DeltaAt { .. } = self.query { f64::MIN_POSITIVE } else { 0.0 };
        if value.at_least(least) < self.value {
            (self.value, self.source) = (value.at_least(least), source);
        }
        value
    }

    /// Bounds the profile of the only run at some losses, in this answer's direction.
    pub fn try_profile(&mut self, request: &Request) -> Result<Profile> {
        let [Term { mechanism, count: 1 }] = self.terms else {
            panic!("there is not just one run")
        };
        let profile = mechanism.bounded(&Request { direction: self.direction, ..*request })?;
        let found = match self.query {
            Query::EpsilonAt { delta } => chord::crossing(request.losses, &profile.deltas, delta),
            Query::DeltaAt { epsilon } => {
                let below = request.losses.iter().rposition(|&loss| loss <= epsilon);
                below.map(|node| (profile.deltas[node], node))
            }
        };
        if let Some((value, node)) = found {
            self.offer(value, Source::Profile(profile.methods[node]));
        }
        Ok(profile)
    }

    /// Reads a sum of every run. Also returns the bound that it gives by itself.
    pub fn try_sum(&mut self, composition: &Composition, sum: Sum<UpperLaw>) -> (Reading, Upper) {
        let reading = self.own(composition).read(self.direction, sum);
        let value = self.offer(reading.answer(self.query), Source::Sum);
        (reading, value)
    }

    pub fn try_cumulants(&mut self, composition: &Composition, tilt: f64) -> Upper {
        let bound = self.own(composition).renyi_bound(self.direction, self.query, tilt);
        self.offer(bound, Source::Cumulants)
    }

    fn own<'c>(&self, composition: &'c Composition) -> &'c Composition {
        let runs = |term: &Term| (term.identity(), term.count);
        assert!(composition.terms().iter().map(runs).eq(self.terms.iter().map(runs)));
        composition
    }
}
