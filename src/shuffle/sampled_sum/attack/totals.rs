//! Attacks on any mix of tiers, by one total: the ones in the buckets that the target gains, and the
//! zeros in those that it loses.

use super::Vector;
use crate::bound::{Tail, UNIT, Upper, convolve};
use crate::error::Result;
use crate::exec::Cancel;
use crate::shuffle::cohort::Cohort;
use crate::shuffle::datasets::chances_of_bit;
use crate::shuffle::population::Tier;
use crate::shuffle::sampled_sum::Change;
use crate::shuffle::scores::{self, Kernel, Pairs, Senders};

pub struct Totals<'a> {
    pub cohort: &'a Cohort,
    pub change: Change,
    pub target: Tier,
    pub tail: Tail,
    pub cancel: &'a Cancel,
}

impl Totals<'_> {
    /// The scores of one vector. They are centred on what the `others` hold, so that the number of
    /// senders adds little noise.
    fn kernel(&self, tier: Tier, rate: f64, vector: Vector, others: Vector) -> Kernel {
        let Change { hot, bits } = self.change;
        let scores = |vector: Vector, place: u64| vector.has(place, hot) == (place < hot);
        let each = (0..bits).map(|place| chances_of_bit(tier, scores(vector, place)));
        let law = each.fold(vec![rate], |law, bit| convolve::direct(&law, &bit));
        let centre = (0..bits).filter(|&place| scores(others, place)).count() as i64;
        (-centre..).zip(law).chain([(0, 1.0 - rate)]).collect()
    }

    /// The total under the two datasets. `None` if the sample cannot be described.
    pub fn among(&self, others: Vector) -> Result<Option<Pairs>> {
        let Senders { others: tiers, rate, share, failure } =
            Senders::new(self.cohort, self.target, self.tail);
        // No message can be dropped from a sum.
        if failure > Upper::ZERO {
            return Ok(None);
        }
        let describe = |tier: &Tier| (tier.count, self.kernel(*tier, rate, others, others));
        let mut noise = scores::total(&tiers, &describe, self.tail, self.cancel)?;
        // Each bit of each user's kernel adds up to 8 roundings.
        noise.error += self.cohort.population.users() as f64 * self.change.bits as f64 * 8.0 * UNIT;
        let scaled = |vector, factor: f64| {
            let kernel = self.kernel(self.target, rate, vector, others);
            kernel.into_iter().map(move |(score, chance)| (score, factor * chance))
        };
        let own = Vector::pair(self.change).map(|vector| {
            scaled(vector, share.0).chain(scaled(others, share.1)).collect::<Kernel>()
        });
        let mut pairs = Pairs::default();
        pairs.add_totals(&noise, [&own[0], &own[1]], 1.0, scores::MOST_CELLS);
        Ok(Some(pairs))
    }
}
