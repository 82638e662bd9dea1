//! What a step's bound takes for granted about the system, in words. None is ever left out.

use std::collections::HashSet;

use crate::error::Result;
use crate::event::{Event, Kind};
use crate::mechanism::central::{Central, EXPOSED, Nature};
use crate::params::Relation;
use crate::plan::sampled_round;
use crate::shuffle::round::Round;

const FRESH_NOISE: &str = "every run draws fresh noise";
const FRESH_SAMPLE: &str = "every run draws a fresh sample";

pub fn of_step(step: &Event, relation: Relation, tier: Option<&str>) -> Result<String> {
    let mut list = List { relation, tier, visited: HashSet::new(), phrases: Vec::new() };
    list.visit(step)?;
    let mut seen = HashSet::new();
    let distinct = list.phrases.iter().map(String::as_str).filter(|phrase| seen.insert(*phrase));
    Ok(distinct.collect::<Vec<_>>().join("; "))
}

struct List<'a> {
    relation: Relation,
    tier: Option<&'a str>,
    visited: HashSet<&'a Event>,
    phrases: Vec<String>,
}

impl<'a> List<'a> {
    fn assume(&mut self, phrase: impl Into<String>) {
        self.phrases.push(phrase.into());
    }

    fn visit(&mut self, event: &'a Event) -> Result<()> {
        if !self.visited.insert(event) {
            return Ok(());
        }
        if let Some(round) = sampled_round(event)? {
            self.round(&round);
            return Ok(());
        }
        for inner in event.kind().children_that_run() {
            self.visit(inner)?;
        }
        match event.kind() {
            Kind::Central(central) => self.central(&**central),
            Kind::Parallel(_) => {
                self.assume("a record is in at most one part, and stays in it under both datasets");
            }
            Kind::PoissonSampled { rate, .. } if rate.0 == 1.0 => {}
            Kind::WithoutReplacement { source, drawn, .. } if source == drawn => {}
            Kind::PoissonSampled { .. }
            | Kind::WithoutReplacement { .. }
            | Kind::WithReplacement { .. } => self.secret_sample(),
            Kind::RepeatAndSelect { .. } => {
                self.assume("only the best run is released, and the number of runs stays secret");
            }
            Kind::NoOp
            | Kind::NonPrivate
            | Kind::Unsupported
            | Kind::Round(_)
            | Kind::Composed(_)
            | Kind::SelfComposed { .. } => {}
        }
        Ok(())
    }

    fn secret_sample(&mut self) {
        self.assume("the adversary cannot see which records were sampled");
        self.assume(FRESH_SAMPLE);
    }

    fn central(&mut self, central: &dyn Central) {
        self.phrases.extend(central.assumptions(self.relation));
        if let Nature::DrawsFrom(_) = central.nature() {
            self.secret_sample();
        }
        self.assume(FRESH_NOISE);
    }

    fn round(&mut self, round: &Round) {
        let population = &round.population;
        let to_zeros = self.relation == Relation::ReplaceSpecial;
        self.phrases.extend(round.randomizer.assumptions(population.users(), to_zeros));
        if round.is_sampled() {
            self.assume("the adversary sees how many took part, but not who");
            self.assume(FRESH_SAMPLE);
        }
        if round.colluding + round.dropouts > 0 {
            self.assume(format!(
                "up to {} collude and {} drop out",
                round.colluding, round.dropouts
            ));
        }
        match (round.tier_visible, population.crowd_count()) {
            (true, 1) => self.assume("users hide only within their tier, and all are in one"),
            (true, tiers) => self
                .assume(format!("users hide only within their tier, of which there are {tiers}")),
            (false, _) => {}
        }
        if let Some(name) = self.tier.filter(|name| population.label(name).is_none()) {
            self.assume(format!("no tier here is named {name:?}, so the bound is for every user"));
        }
        if round.has_noiseless_user() {
            self.assume(format!("a user with an infinite eps0 adds no noise, so {EXPOSED}"));
        }
        self.assume(if round.fresh_noise {
            FRESH_NOISE
        } else {
            "clients remember their noise, so nothing else is ever released from it"
        });
    }
}
