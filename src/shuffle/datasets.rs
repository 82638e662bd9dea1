//! States a round's two datasets as evidence.

use super::cohort::Cohort;
use super::population::Tier;
use crate::evidence::{Holding, Pair, Report, Reports, Users};

/// The others are listed if the round has at most this many entries, and they at most so many chances.
const MOST_LISTED: (usize, usize) = (200, 10_000);

pub struct Datasets<'a> {
    pub report: Report,
    pub target: Tier,
    /// The target's input in each dataset.
    pub inputs: [usize; 2],
    /// What the others hold, but for these, who hold the second.
    pub usual: usize,
    pub exceptions: (&'a [Tier], usize),
}

impl Datasets<'_> {
    /// `hold(user, input)` is what a user of that kind sends.
    pub fn among(&self, cohort: &Cohort, hold: impl Fn(Tier, usize) -> Holding) -> Pair {
        let users = |tier: Tier, count: u64, input: usize| Users {
            count,
            eps0: tier.eps0,
            rate: tier.rate,
            holding: hold(tier, input),
        };
        let target = self.inputs.map(|input| users(self.target, 1, input));
        let (exceptions, unusual) = self.exceptions;
        let split = |tier: Tier| {
            let own =
                exceptions.iter().find(|some| (some.eps0, some.rate) == (tier.eps0, tier.rate));
            let few = own.map_or(0, |some| some.count);
            let groups = [(tier.count - few, self.usual), (few, unusual)].into_iter();
            groups.filter(|group| group.0 > 0).map(move |(count, input)| users(tier, count, input))
        };
        let entries = cohort.population.len();
        let is_short =
            entries <= MOST_LISTED.0 && entries * target[0].holding.chances.len() <= MOST_LISTED.1;
        let is_listed = is_short || !exceptions.is_empty();
        Pair::Reports(Reports {
            report: self.report,
            others: is_listed
                .then(|| cohort.honest_others(self.target).into_iter().flat_map(split).collect()),
            others_hold: hold(self.target, self.usual).input,
            drawn: cohort.sampling.draw(),
            target,
        })
    }
}

/// The chances that a user sends a 0 and a 1, for a bit that they hold.
pub fn chances_of_bit(user: Tier, is_set: bool) -> [f64; 2] {
    if is_set { [user.flipped(), user.truthful()] } else { [user.truthful(), user.flipped()] }
}
