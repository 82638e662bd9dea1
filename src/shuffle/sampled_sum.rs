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

use super::binary::{BinaryRound, KnownVariance, Noise, SMOOTH_VARIANCE};
use super::cohort::Cohort;
use super::datasets::{Datasets, chances_of_bit};
use super::mixture::{mix, open};
use super::population::{Population, Tier};
use super::scores::{self, Kernel, Pairs, Senders};
use crate::bound::ladder::Ladder;
use crate::bound::{Lower, Strict, UNIT, Upper, convolve};
use crate::error::Result;
use crate::evidence::{Holding, Pair, Report, Reports};
use crate::kernel::envelope::raise;
use crate::kernel::{
    Ceiling, Direction, Goal, Mechanism, Method, Profile, Request, Term, Witness, WitnessRequest,
};
use crate::mechanism::wrappers::{Composite, Diluted};

const METHOD: Method = Method("bits composed for each sample size");
/// With more variance among the senders, the bound for shuffled vectors is never the smaller.
const FEW_SENDERS: f64 = 1000.0;
/// The other tiers' noise is used if that gives this many times the own tier's.
const WORTH_MIXING: f64 = 1.1;
/// Every number of senders costs a composition. A range of them is this many times the accuracy
/// wide, or this share of their window.
const RANGE_WIDTH: (f64, f64) = (5.0, 0.02);
/// That composition may be this much coarser than asked, up to the second.
const CASE_ACCURACY: (f64, f64) = (2.0, 0.1);
/// A witness's tail is not discounted by more than this loss.
const LARGEST_DISCOUNT: f64 = 30.0;

pub struct SampledSum {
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

impl SampledSum {
    pub fn new(
        cohort: Cohort,
        hot: u64,
        changed: u64,
        shuffled: Option<Arc<dyn Mechanism>>,
    ) -> Self {
        let noise = (cohort.population.len() > 1).then(|| Noise::new(&cohort.honest_tiers()));
        let tiers = cohort.exposed_tiers();
        let few_senders = |tier: &Tier| tier.noise() * cohort.sampling.drawn_share() < FEW_SENDERS;
        let shuffled = shuffled.filter(|_| tiers.iter().any(few_senders));
        Self { tiers, noise, shuffled, cohort, hot, changed }
    }

    /// One bit's round, when `others` of the target's tier are among the revealed senders.
    fn one_bit(&self, tier: Tier, others: u64, level: f64) -> Result<Arc<dyn Mechanism>> {
        let variance = self
            .noise
            .as_ref()
            .map_or(Lower::ZERO, |noise| noise.of_revealed(self.cohort.sampling, level));
        let among_all = KnownVariance { eps0: tier.eps0, variance };
        if among_all.useful() > WORTH_MIXING * others as f64 * tier.variance() {
            return Ok(Arc::new(among_all));
        }
        let own_tier = Population::equal((others + 1) as f64, tier.eps0, 1.0)?;
        Ok(Arc::new(BinaryRound::new(Cohort::new(Arc::new(own_tier), None, 0, None))))
    }

    fn against(&self, tier: Tier, request: &Request) -> Result<Vec<Upper>> {
        let [for_senders, for_noise, _, _] = request.tail.split();
        let (senders, little_noise) =
            (self.cohort.sampling.window(tier.count, tier.rate, for_senders), for_noise.risk(1));
        let spread = senders.mass.len() as f64 / senders.last() as f64;
        let width = (RANGE_WIDTH.0 * request.accuracy).strict_max(RANGE_WIDTH.1 * spread);
        let ladder =
            Ladder::from_window(&senders, width.strict_min(f64::MAX)).unless(little_noise.chance);
        mix(&ladder, request, &open(request), |&(least, most), request, _| {
            if most == 0 {
                return Ok(vec![Upper::ZERO; request.losses.len()]);
            }
            let mechanism = self.one_bit(tier, least.saturating_sub(1), little_noise.level)?;
            let bits =
                |count: u64| Composite::of(vec![Term { mechanism: mechanism.clone(), count }]);
            let diluted = Diluted {
                share: Upper::new(most as f64) / tier.count as f64,
                neighbours: bits(self.changed),
                stand_in: (self.changed < 2 * self.hot).then(|| bits(2 * self.hot)),
                method: METHOD,
            };
            let accuracy = (CASE_ACCURACY.0 * request.accuracy).strict_min(CASE_ACCURACY.1);
            Ok(diluted.profile(&Request { accuracy, ..*request })?.deltas)
        })
    }

    fn describe(&self, target: Tier, request: &WitnessRequest) -> Pair {
        const NAMES: [&str; 3] = ["ones in some buckets", "ones in other buckets", Reports::ZEROS];
        let mut inputs = [0, if self.changed > self.hot { 1 } else { 2 }];
        inputs.rotate_left(request.direction as usize);
        let datasets =
            Datasets { report: Report::SummedBits, target, inputs, usual: 2, exceptions: (&[], 2) };
        datasets.among(&self.cohort, |user, input| {
            let bit = |place: u64| chances_of_bit(user, place / self.hot == input as u64);
            Holding {
                input: NAMES[input].into(),
                chances: (0..self.changed).flat_map(bit).collect(),
            }
        })
    }

    /// The scores of one vector: its ones in the buckets that the target gains, less those in the
    /// buckets that it loses. `set` says in which of the two the vector's own ones are.
    fn kernel(&self, tier: Tier, rate: f64, set: [bool; 2]) -> Kernel {
        let bit = |set: bool| chances_of_bit(tier, set);
        let [lost_zero, lost_one] = bit(set[1]);
        let bits = (0..self.changed)
            .map(|place| if place < self.hot { bit(set[0]) } else { [lost_one, lost_zero] });
        let law = bits.fold(vec![rate], |law, bit| convolve::direct(&law, &bit));
        (self.hot as i64 - self.changed as i64..).zip(law).chain([(0, 1.0 - rate)]).collect()
    }

    /// The total score under the two datasets. `None` if the sample cannot be described.
    fn totals(&self, target: Tier, request: &WitnessRequest) -> Result<Option<Pairs>> {
        let loss = (target.eps0 * self.changed as f64).strict_min(LARGEST_DISCOUNT);
        let tail = scores::tail_for(request, loss);
        let Senders { others, rate, share, failure } = Senders::new(&self.cohort, target, tail);
        // No message can be dropped from a sum.
        if failure > Upper::ZERO {
            return Ok(None);
        }
        let describe = |tier: &Tier| (tier.count, self.kernel(*tier, rate, [false; 2]));
        let mut noise = scores::total(&others, &describe, tail, request.cancel)?;
        // Each bit of each user's kernel adds up to 8 roundings.
        noise.error += self.cohort.population.users() as f64 * self.changed as f64 * 8.0 * UNIT;
        let scaled = |set, factor: f64| {
            self.kernel(target, rate, set)
                .into_iter()
                .map(move |(score, chance)| (score, factor * chance))
        };
        let own = [[true, false], [false, true]]
            .map(|set| scaled(set, share.0).chain(scaled([false; 2], share.1)).collect::<Kernel>());
        let mut pairs = Pairs::default();
        pairs.add_totals(&noise, [&own[0], &own[1]], 1.0, scores::MOST_CELLS);
        Ok(Some(pairs))
    }
}

impl Mechanism for SampledSum {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let mut best = Profile::by(METHOD, vec![Upper::ZERO; request.losses.len()]);
        for &tier in &self.tiers {
            raise(&mut best.deltas, &self.against(tier, request)?);
        }
        if let Some(shuffled) = &self.shuffled {
            best.tighten(&shuffled.either_direction(request)?);
        }
        Ok(best)
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(Upper::new(self.tiers[0].eps0) * self.changed as f64)
    }

    fn symmetric(&self) -> bool {
        true
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let attacked = self.cohort.attacked(request, self.tiers[0]);
        let Some(target) = attacked.filter(|target| target.rate > 0.0) else { return Ok(None) };
        let found = match request.goal {
            // A Poisson sample may hold everyone, and every changed bit may then be at its extreme.
            Goal::Pure => self
                .cohort
                .sampling
                .draw()
                .is_none()
                .then(|| (Vec::new(), Lower::new(target.eps0) * self.changed as f64)),
            // The real vector is the first. A move between buckets is the same both ways.
            _ => self
                .totals(target, request)?
                .map(|pairs| (pairs.cells(request.direction as usize), Lower::ZERO)),
        };
        let pair = self.describe(target, request);
        Ok(found.map(|(cells, largest_loss)| {
            self.cohort.naming(target, request, Witness::new(cells, largest_loss, pair))
        }))
    }

    fn smooth(&self) -> bool {
        self.tiers
            .iter()
            .all(|tier| tier.noise() * self.cohort.sampling.drawn_share() >= SMOOTH_VARIANCE)
    }

    fn most_exposed_user(&self) -> Option<u64> {
        self.cohort.position_of(self.tiers[0])
    }

    fn exposure(&self, user: u64) -> f64 {
        self.cohort.exposure(user, self.tiers[0].noise())
    }
}
