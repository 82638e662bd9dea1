//! Summed k-hot vectors on a secret sample.
//!
//! Without sampling, each bit that changes is an independent binary round. With sampling, the
//! bits share one participation coin, so they are composed first and diluted afterwards.
//!
//! The sum of a long vector can show how many of each tier took part. So condition on that, and
//! reveal all senders but one of the target's tier. That one is the target with probability
//! `sent / tier size`, and otherwise an equal user, whose vector differs in at most `2 k` bits.
//!
//! That is loose with few senders. The sum is a function of the shuffled vectors, so a bound for
//! those holds too, and the smaller is taken at each loss.

use std::sync::Arc;

use super::binary::{BinaryRound, KnownVariance, Noise};
use super::cohort::Cohort;
use super::mixture::{mix, tighten};
use super::population::{Population, Tier};
use super::scores::{self, Kernel, Pairs, Senders};
use crate::error::Result;
use crate::numeric::tails::Ladder;
use crate::numeric::{Strict, down, up};
use crate::pld::composite::Composite;
use crate::pld::diluted::{Diluted, either_direction};
use crate::pld::envelope::raise;
use crate::pld::{
    Ceiling, Direction, Goal, Mechanism, Profile, Request, SMALLEST_TAIL, Term, Witness,
    WitnessRequest,
};

pub struct SampledOneHot {
    cohort: Cohort,
    hot: u64,
    /// The number of bits in which the neighbouring inputs differ: `hot` or twice that.
    changed: u64,
    /// Each tier that may hold the worst target, with its honest users.
    tiers: Vec<Tier>,
    /// Of all honest users, if they differ.
    noise: Option<Noise>,
    /// The same vectors, shuffled and not summed, if that bound could be the smaller.
    shuffled: Option<Arc<dyn Mechanism>>,
}

impl SampledOneHot {
    pub fn new(
        cohort: Cohort,
        hot: u64,
        changed: u64,
        shuffled: Option<Arc<dyn Mechanism>>,
    ) -> Self {
        let noise = (cohort.population.len() > 1).then(|| Noise::new(&cohort.honest_tiers()));
        let tiers = cohort.exposed_tiers();
        let few_senders = |tier: &Tier| tier.noise() * cohort.sampling.presence(1.0) < 1000.0;
        let shuffled = shuffled.filter(|_| tiers.iter().any(few_senders));
        Self { tiers, noise, shuffled, cohort, hot, changed }
    }

    /// One bit's round, when `others` of the target's tier are among the revealed senders.
    fn one_bit(&self, tier: Tier, others: u64, level: f64) -> Result<Arc<dyn Mechanism>> {
        let variance =
            self.noise.as_ref().map_or(0.0, |noise| noise.of_revealed(self.cohort.sampling, level));
        if variance - 0.25 > 1.1 * others as f64 * tier.variance() {
            return Ok(Arc::new(KnownVariance { eps0: tier.eps0, variance }));
        }
        let own_tier = Population::equal((others + 1) as f64, tier.eps0, 1.0)?;
        Ok(Arc::new(BinaryRound::new(Cohort::new(Arc::new(own_tier), None, 0, None))))
    }

    fn against(&self, tier: Tier, request: &Request) -> Result<Vec<f64>> {
        let senders = self.cohort.sampling.window(tier.count, tier.rate, 0.25 * request.tail);
        // Every case costs a composition, so there are only a few to each standard deviation.
        let width = (5.0 * request.accuracy)
            .strict_max(0.02 * senders.mass.len() as f64 / senders.last() as f64);
        let mut ladder = Ladder::from_window(&senders, width);
        let level = (4.0 / request.tail).ln();
        ladder.uncovered = up(ladder.uncovered + 0.25 * request.tail, 40.0);
        mix(&ladder, request, &vec![1.0; request.losses.len()], |&(least, most), request, _| {
            if most == 0 {
                return Ok(vec![0.0; request.losses.len()]);
            }
            let mechanism = self.one_bit(tier, least.saturating_sub(1), level)?;
            let bits =
                |count: u64| Composite::of(vec![Term { mechanism: mechanism.clone(), count }]);
            let stand_in = (self.changed < 2 * self.hot).then(|| bits(2 * self.hot));
            let share = up(most as f64 / tier.count as f64, 1.0).strict_min(1.0);
            let diluted = Diluted { share, neighbours: bits(self.changed), stand_in, method: "" };
            Ok(diluted
                .profile(&Request {
                    accuracy: (2.0 * request.accuracy).strict_min(0.1),
                    ..*request
                })?
                .deltas)
        })
    }

    fn describe(&self, target: Tier, request: &WitnessRequest) -> String {
        let zeros = match request.direction {
            _ if !request.has_special => "",
            Direction::Forward => ", and is all zeros in the second dataset",
            Direction::Reverse => ", and is all zeros in the first dataset",
        };
        format!(
            "the vector of a user with eps0 = {} differs in {} bits, in buckets where no other user has a one{zeros}",
            target.eps0, self.changed
        )
    }

    /// The scores of one vector: its ones in the buckets that the target gains, less those in the
    /// buckets that it loses. `set` says in which of the two the vector's own ones are.
    fn kernel(&self, tier: Tier, rate: f64, set: [bool; 2]) -> Kernel {
        let bit = |set: bool| {
            if set { [tier.flipped(), tier.truthful()] } else { [tier.truthful(), tier.flipped()] }
        };
        let [lost_zero, lost_one] = bit(set[1]);
        let bits = (0..self.changed)
            .map(|place| if place < self.hot { bit(set[0]) } else { [lost_one, lost_zero] });
        let law = bits.fold(vec![rate], |law, bit| crate::numeric::convolve::direct(&law, &bit));
        (self.hot as i64 - self.changed as i64..).zip(law).chain([(0, 1.0 - rate)]).collect()
    }
}

impl Mechanism for SampledOneHot {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let mut deltas = vec![0.0; request.losses.len()];
        for &tier in &self.tiers {
            raise(&mut deltas, &self.against(tier, request)?);
        }
        let mut best = Profile { deltas, method: "bits composed for each sample size" };
        if let Some(shuffled) = &self.shuffled {
            tighten(&mut best, &either_direction(&**shuffled, request)?, "privacy blanket");
        }
        Ok(best)
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(up(self.tiers[0].eps0 * self.changed as f64, 0.0))
    }

    fn smooth(&self) -> bool {
        self.tiers.iter().all(|tier| tier.noise() * self.cohort.sampling.presence(1.0) >= 25.0)
    }

    fn most_exposed_user(&self) -> Option<u64> {
        self.cohort.position_of(self.tiers[0])
    }

    fn exposure(&self, user: u64) -> f64 {
        self.cohort.exposure(user, self.tiers[0].noise())
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let attacked = self.cohort.attacked(request, self.tiers[0]);
        let Some(target) = attacked.filter(|target| target.rate > 0.0) else { return Ok(None) };
        let description = self.describe(target, request);
        if let Goal::Pure = request.goal {
            // A Poisson sample may hold everyone, and every changed bit may then be at its extreme.
            let largest_loss = down(target.eps0 * self.changed as f64, 1.0);
            let witness = Witness { cells: Vec::new(), largest_loss, description };
            return Ok(self.cohort.sampling.draw().is_none().then_some(witness));
        }
        let tail =
            (1e-3 * request.tail * (-target.eps0 * self.changed as f64).strict_max(-30.0).exp())
                .strict_max(SMALLEST_TAIL);
        let Senders { others, rate, share, failure } = Senders::new(&self.cohort, target, tail);
        // No message can be dropped from a sum.
        if failure > 0.0 {
            return Ok(None);
        }
        let describe = |tier: &Tier| (tier.count, self.kernel(*tier, rate, [false; 2]));
        let mut noise = scores::total(&others, &describe, tail, request.cancel)?;
        noise.error +=
            self.cohort.population.users() as f64 * self.changed as f64 * 4.0 * f64::EPSILON;
        let mut pairs = Pairs::default();
        let scaled = |set, factor: f64| {
            self.kernel(target, rate, set)
                .into_iter()
                .map(move |(score, chance)| (score, factor * chance))
        };
        let own = [[true, false], [false, true]].map(|set| {
            scaled(set, share).chain(scaled([false; 2], 1.0 - share)).collect::<Kernel>()
        });
        pairs.add_totals(&noise, [&own[0], &own[1]], 1.0, 3000);
        pairs.stray += SMALLEST_TAIL;
        // The real vector is the first of `own`. A move between buckets is the same both ways.
        let cells = pairs.cells(request.direction as usize);
        Ok(Some(Witness { cells, largest_loss: 0.0, description }))
    }
}
