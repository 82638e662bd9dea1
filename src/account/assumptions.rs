//! What a step's bound takes for granted about the system, in words. None is ever left out.

use std::collections::HashSet;

use crate::central::Central;
use crate::error::Result;
use crate::event::{Event, Kind};
use crate::params::Relation;
use crate::plan::sampled_round;
use crate::shuffle::randomizer::Randomizer;
use crate::shuffle::round::Round;

const FRESH_NOISE: &str = "every run draws fresh noise";
const FRESH_SAMPLE: &str = "every run draws a fresh sample";
const EXPOSED: &str = "part of delta is a chance of being exposed outright";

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
            Kind::Central(central) => self.central(central),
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

    fn central(&mut self, central: &Central) {
        self.assume(sensitivity(central, self.relation));
        match central {
            Central::TruncatedSubsampledGaussian { .. } => self.secret_sample(),
            Central::TreeAggregation { .. } => {
                self.assume(
                    "a record is in at most one leaf, and the tree restarts on each repeat",
                );
            }
            Central::EpsilonDelta { delta, .. } if delta.0 > 0.0 => self.assume(EXPOSED),
            _ => {}
        }
        self.assume(FRESH_NOISE);
    }

    fn round(&mut self, round: &Round) {
        let population = &round.population;
        self.reports(&round.randomizer, population.users());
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

    fn reports(&mut self, randomizer: &Randomizer, users: u64) {
        let to_zeros = self.relation == Relation::ReplaceSpecial;
        let change = match to_zeros {
            true => "one user's vector is replaced by zeros",
            false => "one user moves between buckets",
        };
        self.assume(match randomizer {
            Randomizer::Binary => {
                format!("{users} users' randomized bits are shuffled, and one user's bit changes")
            }
            Randomizer::SummedHot { hot } => {
                let bits = match hot * if to_zeros { 1 } else { 2 } {
                    1 => "one bit changes".to_owned(),
                    2 => "two bits change".to_owned(),
                    bits => format!("{bits} bits change"),
                };
                format!(
                    "only the sum of {users} users' randomized vectors is seen, and {change}, so {bits}"
                )
            }
            Randomizer::KAry { k } => format!(
                "{users} users' randomized answers among {k} are shuffled, and one user's answer changes"
            ),
            Randomizer::Rappor | Randomizer::OptimisedUnary => {
                format!("{users} users' randomized vectors are shuffled whole, and {change}")
            }
            Randomizer::Matrix(_) => format!(
                "{users} users' reports from one known randomizer are shuffled, and one user's input changes"
            ),
            Randomizer::AnyLocal => format!(
                "{users} users' reports are shuffled, and users who were given the same eps0 run the same locally private randomizer"
            ),
        });
        match randomizer {
            Randomizer::SummedHot { hot: 1 } | Randomizer::Rappor | Randomizer::OptimisedUnary => {
                self.assume("every input is one-hot, with no more than one bit set");
            }
            Randomizer::SummedHot { hot } => {
                self.assume(format!("no input has more than {hot} ones"))
            }
            _ if to_zeros => self.assume("the special input is one of the ordinary ones"),
            _ => {}
        }
    }
}

/// How far one record is taken to move what a central mechanism releases.
fn sensitivity(central: &Central, relation: Relation) -> String {
    let times = match relation {
        Relation::ReplaceOne => "twice ",
        Relation::AddOrRemoveOne | Relation::ReplaceSpecial => "",
    };
    let of_sum = |noise: &str, norm: u8| {
        format!(
            "the {noise} noise is scaled to a bound on one record's {norm}-norm, and the sensitivity used is {times}that bound"
        )
    };
    let as_given = "which must already allow for the relation";
    match central {
        Central::Gaussian { .. }
        | Central::TruncatedSubsampledGaussian { .. }
        | Central::TreeAggregation { .. } => of_sum("Gaussian", 2),
        Central::Laplace { .. } => of_sum("Laplace", 1),
        Central::DiscreteLaplace { sensitivity, .. } => format!(
            "one record's 1-norm is at most {sensitivity}, and the sensitivity used for the discrete Laplace noise is {times}that"
        ),
        Central::DiscreteGaussian { sensitivity, dimension, .. } => {
            let sum = if *dimension == Some(1.0.into()) { "one number" } else { "a vector" };
            format!(
                "the sensitivity used for the discrete Gaussian noise on {sum} is {sensitivity} in 2-norm, {as_given}"
            )
        }
        Central::MixtureOfGaussians { .. } => {
            "the sensitivity used for one record is a secret draw from the mixture's list"
                .to_owned()
        }
        Central::ExponentialMechanism { .. } | Central::PermuteAndFlip { .. } => format!(
            "the selection's epsilon is scaled to the sensitivity of its scores to one record, {as_given}"
        ),
        Central::RandomizedResponse { .. } => "the answer is about one record".to_owned(),
        Central::EpsilonDelta { .. } | Central::Zcdp { .. } => {
            format!("the stated guarantee is for one record, with a sensitivity {as_given}")
        }
    }
}
