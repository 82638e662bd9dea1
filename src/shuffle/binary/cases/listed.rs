//! Groups for a round with so few datasets that each has its own table.

use std::sync::Arc;

use super::{excess, groups_for, ranges};
use crate::bound::{Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::envelope::Region;
use crate::kernel::leap::LEAPS;
use crate::kernel::{Ceiling, Direction, Mechanism, Profile, Request};
use crate::shuffle::binary::BinaryRound;
use crate::shuffle::binary::routes::enumerate::{Bounded, work_for_all};
use crate::shuffle::binary::signal::Signal;
use crate::shuffle::binary::table::Tally;
use crate::shuffle::binary::worlds::{MOST_TIERS, Worlds};
use crate::shuffle::cohort::Sampling;
use crate::shuffle::mixture::open;
use crate::shuffle::population::Tier;
use crate::strategy::envelope::envelope;

/// About the most nanoseconds for a look at every dataset, with tails cut by the second.
const MOST_WORK: (f64, f64) = (3e7, 1e-15);
const MOST_GROUPS: f64 = 8.0;
/// The weight of the noisiest user, less 1.
const HEAVIEST: f64 = 1000.0;

pub struct Case {
    target: Tier,
    others: Vec<Tier>,
    sampling: Sampling,
    /// The ones weigh at least the first, and less than the second.
    weights: [u64; 2],
    ceiling: Ceiling,
}

pub fn of(round: &BinaryRound, accuracy: f64) -> Option<Vec<Arc<dyn Mechanism>>> {
    if !(2..=MOST_TIERS).contains(&round.tiers.len()) {
        return None;
    }
    let sampling = round.cohort.sampling;
    let is_quick = |&target: &Tier| {
        let worlds = worlds(target, &round.others(target), sampling, Tail::new(MOST_WORK.1));
        work_for_all(&worlds) <= MOST_WORK.0
    };
    let excess = excess(round.front.first()?.eps0, sampling.drawn_share() * round.total_noise());
    let groups = groups_for(excess, accuracy).strict_min(MOST_GROUPS) as u32;
    let cases = || cases(round, groups).into_iter().map(|case| Arc::new(case) as _).collect();
    (groups > 0 && round.front.iter().all(is_quick)).then(cases)
}

/// Up to `groups` for each possible target.
pub fn cases(round: &BinaryRound, groups: u32) -> Vec<Case> {
    let (sampling, ceiling) = (round.cohort.sampling, round.ceiling(Direction::Forward));
    let of_target = |&target: &Tier| {
        let others = round.others(target);
        let worlds = worlds(target, &others, sampling, Tail::SMALLEST);
        let total = worlds.every_input().weight(&weights(&worlds))[1];
        let case =
            move |weights| Case { target, others: others.clone(), sampling, weights, ceiling };
        ranges(total / 2 + 1, groups).into_iter().map(case)
    };
    round.front.iter().flat_map(of_target).collect()
}

fn worlds(target: Tier, others: &[Tier], sampling: Sampling, tail: Tail) -> Worlds {
    Worlds::new(target, others, MOST_TIERS, sampling, tail)
}

/// For each tier, about how much a user's input changes the noise. Any weights would be sound.
fn weights(worlds: &Worlds) -> Vec<u64> {
    let change = |tier: &Tier| tier.rate * (tier.variance() + (1.0 - tier.rate) * tier.signal());
    let most = worlds.tiers.iter().map(change).fold(f64::MIN_POSITIVE, f64::strict_max);
    worlds.tiers.iter().map(|tier| 1 + (change(tier) / most * HEAVIEST) as u64).collect()
}

/// The datasets of a box that are in the group.
struct Within<'a> {
    datasets: Bounded<'a>,
    /// The tiers' weights, and the group's range.
    group: (&'a [u64], [u64; 2]),
}

impl Within<'_> {
    fn is_empty(&self) -> bool {
        let (weights, [start, end]) = self.group;
        let [least, most] = self.datasets.datasets.weight(weights);
        most < start || least >= end
    }
}

impl Region for Within<'_> {
    fn profile(&self, deltas: &mut [Upper]) {
        if self.is_empty() { deltas.fill(Upper::ZERO) } else { self.datasets.profile(deltas) }
    }

    fn split(&self, accuracy: f64) -> Vec<Self> {
        let parts = if self.is_empty() { Vec::new() } else { self.datasets.split(accuracy) };
        parts.into_iter().map(|datasets| Self { datasets, ..*self }).collect()
    }

    fn work(&self) -> f64 {
        0.0
    }
}

impl Mechanism for Case {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let worlds = worlds(self.target, &self.others, self.sampling, request.tail);
        let signal = Signal::new(self.target, request.losses);
        let tally = &Tally::new(&signal).along(Some(request.direction));
        let datasets = Bounded { datasets: worlds.every_input(), tally, complete: true };
        let root = Within { datasets, group: (&weights(&worlds), self.weights) };
        Ok(Profile::by(LEAPS, envelope(&root, request, &open(request))?))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }
}
