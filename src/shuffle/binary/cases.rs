//! Groups of a round's datasets, with each order bounded apart, for the recursion over repeats.
//!
//! The others are thinned to copies of one user. A group holds the datasets whose expected number of
//! copies who hold 1 is in a range. See "Groups of datasets" in docs/sampled-users.md.

use std::sync::Arc;

use super::BinaryRound;
use super::copies::{Copies, share_lost};
use super::draw::Draw;
use super::headcount::quantile;
use super::noise::Noise;
use super::pool::{Pool, Sample};
use super::routes::enumerate::at_least_roughly;
use super::routes::equal::{CASES_PER_ACCURACY, chance_of_report, is_sample};
use super::routes::poisson::{GROUP_WIDTH, family};
use super::routes::sparse::at_few_losses;
use super::signal::{Dilution, Signal};
use super::table::Tally;
use super::worlds::Worlds;
use crate::bound::concentration::bernstein_deviation;
use crate::bound::ladder::Ladder;
use crate::bound::window::Window;
use crate::bound::{Interval, Lower, Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::leap::LEAPS;
use crate::kernel::{Ceiling, Direction, Mechanism, Profile, Request};
use crate::shuffle::cohort::Sampling;
use crate::shuffle::mixture::{few_levels, fine_levels, is_close, mix, open};
use crate::shuffle::population::Tier;

/// Over many runs, the envelope adds about this share of epsilon times the skewness of the noise, up
/// to the second.
const EXCESS: (f64, f64) = (0.22, 0.3);
/// Groups pay if that is this many times the accuracy. There are two for each such multiple.
const EXCESS_PER_GROUP: f64 = 2.5;
const MOST_GROUPS: f64 = 12.0;
/// With sampling or thinning they cost more. They then pay from this many times as much excess, and
/// there are at most so many.
const DEARER: (f64, f64) = (3.0, 5.0);
/// There, a group may be looser by this share of the excess, and by up to the second.
const LOOSENESS: (f64, f64) = (0.15, 0.01);
/// Thinning may give up this many times the excess of the noise.
const MOST_THINNED: f64 = 2.5;
/// Each possible target has groups of their own.
const MOST_TARGETS: usize = 3;
/// Datasets are mixed once sampling adds this many times the excess to the variance, and this share
/// of it, and then this much.
const MIXED_FROM: (f64, f64, f64) = (3.0, 0.04, 0.4);
/// The variance alone allows noise with a hard edge, which has to be this many deviations away, squared.
const CLEAR_OF_EDGE: f64 = 40.0;
/// The accuracy for mixed datasets.
const ROUGH: f64 = 0.03;
/// Tables serve up to this many messages, in about this many nanoseconds for each search.
const TABLES: (f64, f64) = (100.0, 5e6);
/// The share of a level's chance in which too few of the copies hold 1, and that in which too many do.
const STRAY_ONES: f64 = 0.1;

/// How equal users' datasets are bounded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    /// By the exact laws of boxes of datasets.
    Tables,
    /// With the inputs of the drawn revealed.
    Drawn,
    /// By the variance of a sample, in both orders.
    Variance,
}

/// Some equal users, of whom from `least` to `most` hold 1.
#[derive(Debug, Clone, Copy)]
struct Holders {
    users: u64,
    least: u64,
    most: u64,
}

pub struct Case {
    pub target: Tier,
    pub copies: Arc<Copies>,
    pub sampling: Sampling,
    /// The expected number of copies who hold 1 is at least the first, and below the second.
    pub ones: [u64; 2],
    pub way: Way,
    /// No request needs a finer accuracy.
    pub finest: f64,
    pub ceiling: Ceiling,
}

/// About the share of epsilon that an envelope adds over many runs, among these users.
pub fn excess(eps0: f64, noise: f64) -> f64 {
    let skewness = (0.5 * eps0).tanh() / noise.strict_max(f64::MIN_POSITIVE).sqrt();
    (EXCESS.0 * skewness).strict_min(EXCESS.1)
}

/// Flipping every bit swaps the two orders, so the datasets with at most half ones are enough.
pub fn of(round: &BinaryRound, accuracy: f64) -> Vec<Arc<dyn Mechanism>> {
    let (Some(copies), sampling) = (round.copies(), round.cohort.sampling) else {
        return Vec::new();
    };
    let (others, presence) = (copies.anchor, sampling.presence(copies.anchor.rate).high.value());
    let noise = sampling.drawn_share() * others.noise();
    let (excess, messages) = (excess(others.eps0, noise), presence * others.count as f64);
    let (is_sampled, has_tables) = (presence < 1.0, presence < 1.0 && messages <= TABLES.0);
    let is_plain = !is_sampled && copies.certain.is_some();
    let worth = excess / (EXCESS_PER_GROUP * accuracy) / if is_plain { 1.0 } else { DEARER.0 };
    let fits = |&target: &Tier| match is_sampled {
        true => has_tables || is_sample(sampling, target, others),
        false => target.rate == 1.0,
    };
    let pays = worth >= 1.0
        && others.noise() >= (1.0 - MOST_THINNED * excess) * round.total_noise()
        && round.front.len() <= MOST_TARGETS;
    if !pays || !round.front.iter().all(fits) {
        return Vec::new();
    }
    let end = others.count / 2 + 1;
    // Each user who holds 1 adds this much to a sample's variance.
    let added = presence * (1.0 - presence) * (0.5 * others.eps0).tanh().powi(2);
    let wanted = (MIXED_FROM.0 * excess + MIXED_FROM.1) * noise + MIXED_FROM.2;
    let wanted = if has_tables { wanted } else { wanted.strict_max(CLEAR_OF_EDGE - noise) };
    let mixed = ((wanted / added.strict_max(f64::MIN_POSITIVE)) as u64).clamp(1, end);
    let groups = (2.0 * worth.floor()).strict_min(if is_plain { MOST_GROUPS } else { DEARER.1 });
    let groups = (groups * (mixed as f64 / end as f64).sqrt()).ceil();
    // The worst datasets are nearly pure, so groups are narrower there.
    let edge = |group: u32| (mixed as f64 * (f64::from(group) / groups).powf(NARROWING)).ceil();
    let mut edges: Vec<u64> = (0..=groups as u32).map(|at| edge(at) as u64).chain([end]).collect();
    edges.dedup();
    let finest = if is_plain { 0.0 } else { (LOOSENESS.0 * excess).strict_min(LOOSENESS.1) };
    let case = |target: Tier, ones: [u64; 2]| {
        let (way, finest) = match (has_tables, ones[0] >= mixed) {
            (true, is_mixed) => (Way::Tables, if is_mixed { ROUGH } else { finest }),
            (false, true) => (Way::Variance, ROUGH),
            (false, false) => (Way::Drawn, finest),
        };
        let (copies, ceiling) = (copies.clone(), round.ceiling(Direction::Forward));
        Arc::new(Case { target, copies, sampling, ones, way, finest, ceiling }) as _
    };
    let of_target = |&target: &Tier| edges.windows(2).map(move |it| case(target, [it[0], it[1]]));
    round.front.iter().flat_map(of_target).collect()
}

const NARROWING: f64 = 1.5;

impl Holders {
    /// About the share of the noise that `self` gives up beside `better`.
    fn lost(&self, better: &Self) -> f64 {
        let undecided = |it: &Self| (it.most - it.least) as f64 / it.users.max(1) as f64;
        share_lost(better.users, self.users) + SKEW_WEIGHT * (undecided(self) - undecided(better))
    }
}

/// A wider range of ones costs only the envelope's excess, which is about this share of the noise.
const SKEW_WEIGHT: f64 = 0.2;

impl Case {
    /// Cases for the copies and their inputs.
    fn holders(&self, tail: Tail, tolerance: f64) -> Ladder<Holders> {
        let ([start, end], fewest) = (self.ones, self.copies.fewest(tail, tolerance));
        if let Some(users) = self.copies.certain {
            let most = (end - 1).min(users);
            return Ladder::certain(Holders { users, least: start.min(most), most });
        }
        let variance = self.copies.spread.variance().at_most(end as f64);
        let worst = |level: f64| {
            let share = |share: Lower| (level - share.ln()).value();
            let users = fewest(share(Lower::ONE - 2.0 * STRAY_ONES));
            let stray = bernstein_deviation(variance, Upper::ONE, share(Lower::new(STRAY_ONES)));
            let least = (start as f64 - stray).at_least(0.0).value() as u64;
            let most = (stray + end as f64).value() as u64;
            (level, Holders { users, least: least.min(users), most: most.min(users) })
        };
        let close = |(level, a): &(f64, Holders), (_, b): &(f64, Holders)| {
            is_close(*level, b.lost(a), tail, tolerance)
        };
        Ladder::at_levels(fine_levels(), tail, worst, close).map(|(_, holders)| holders)
    }

    fn among(&self, holders: &Holders, signal: &Signal, request: &Request) -> Result<Vec<Upper>> {
        let others = Tier { count: holders.users, ..self.copies.anchor };
        let (order, open) = (Some(request.direction), &open(request));
        if self.way == Way::Tables {
            let worlds = Worlds::new(self.target, &[others], 1, self.sampling, request.tail);
            let (datasets, tally) =
                (worlds.between(holders.least, holders.most), Tally::new(signal).along(order));
            return at_least_roughly(datasets, &tally, request, open, TABLES.1);
        }
        if self.sampling.is_certain(others.rate) {
            let draw = Draw::new(signal, others, None, order, request.tail);
            return draw.envelope(holders.least..=holders.most, request, open);
        }
        let samples = Pool::of(&Noise::new(&[others])).samples(
            self.sampling,
            [self.target.rate, others.rate],
            request.tail,
            GROUP_WIDTH * request.accuracy,
        );
        mix(&samples, request, open, |sample, request, _| match self.way {
            Way::Variance => by_variance(others, holders, sample, signal, request),
            _ => {
                let draw = Draw::new(signal, others, Some(sample), order, request.tail.part(2));
                by_drawn_ones(&draw, holders, request)
            }
        })
    }
}

/// Mixes over ever wider ranges for the number of ones among the drawn.
fn by_drawn_ones(draw: &Draw, holders: &Holders, request: &Request) -> Result<Vec<Upper>> {
    let (tail, drawn) = (request.tail.part(4), draw.drawn);
    // With more holders of a bit in the dataset, more of them are drawn.
    let laws = [holders.users - holders.least, holders.most]
        .map(|marked| Window::hypergeometric(holders.users, marked, drawn, tail.part(100)));
    let worst = |level: f64| {
        let chance = Lower::new(-level).exp() / 2.0;
        let [zeros, most] = laws.each_ref().map(|law| quantile(law, chance).unwrap_or(drawn));
        Holders { users: drawn, least: (drawn - zeros).min(most), most }
    };
    let ladder = few_levels(tail, request.accuracy, worst, |a, b| b.lost(a));
    let bound = |ones: &Holders, request: &Request, ceiling: &[Upper]| {
        draw.envelope(ones.least..=ones.most, request, ceiling)
    };
    mix(&ladder, request, &open(request), bound)
}

fn by_variance(
    user: Tier,
    holders: &Holders,
    sample: &Sample,
    signal: &Signal,
    request: &Request,
) -> Result<Vec<Upper>> {
    let chance = |holding: u64| {
        let share = Lower::new(holding as f64) / holders.users.max(1) as f64;
        chance_of_report(user.odds().value(), share)
    };
    let means =
        Interval { low: chance(holders.least), high: 1.0 - chance(holders.users - holders.most) };
    let floors = [means, 1.0 - means].map(|means| sample.stand_in(means));
    let dilution = Dilution { share: sample.share, floors };
    family(signal, sample.variance(means).low, dilution, request, &open(request))
}

impl Mechanism for Case {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let request = &Request { accuracy: request.accuracy.strict_max(self.finest), ..*request };
        let deltas = at_few_losses(request, self.finest, &open(request), |request, open| {
            let signal = &Signal::new(self.target, request.losses);
            let holders = self.holders(request.tail.part(4), CASES_PER_ACCURACY * request.accuracy);
            mix(&holders, request, open, |holders, request, _| self.among(holders, signal, request))
        })?;
        Ok(Profile::by(LEAPS, deltas))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }

    fn symmetric(&self) -> bool {
        self.way == Way::Variance
    }
}
