//! Groups for a round whose other users are thinned to copies of one.
//!
//! A user's weight is their chance of being a copy. So a group fixes a range for the expected number
//! of copies who hold 1.

use std::sync::Arc;

use super::{excess, groups_for, ranges};
use crate::bound::concentration::bernstein_deviation;
use crate::bound::ladder::Ladder;
use crate::bound::window::Window;
use crate::bound::{Interval, Lower, Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::leap::LEAPS;
use crate::kernel::{Ceiling, Direction, Mechanism, Profile, Request};
use crate::shuffle::binary::BinaryRound;
use crate::shuffle::binary::copies::{Copies, share_lost};
use crate::shuffle::binary::draw::Draw;
use crate::shuffle::binary::headcount::quantile;
use crate::shuffle::binary::noise::Noise;
use crate::shuffle::binary::pool::{Pool, Sample};
use crate::shuffle::binary::routes::enumerate::at_least_roughly;
use crate::shuffle::binary::routes::equal::{CASES_PER_ACCURACY, chance_of_report, is_sample};
use crate::shuffle::binary::routes::poisson::{GROUP_WIDTH, family};
use crate::shuffle::binary::routes::sparse::at_few_losses;
use crate::shuffle::binary::signal::{Dilution, Signal};
use crate::shuffle::binary::table::Tally;
use crate::shuffle::binary::worlds::Worlds;
use crate::shuffle::cohort::Cohort;
use crate::shuffle::mixture::{few_levels, fine_levels, is_close, mix, open};
use crate::shuffle::population::Tier;

/// The most groups for equal users who all take part.
const MOST_GROUPS: f64 = 12.0;
/// With sampling or thinning they cost more. They then pay from this many times as much excess, and
/// there are at most so many.
const DEARER: (f64, f64) = (3.0, 5.0);
/// There, a group may be looser by this share of the excess: by up to the second for different
/// users, and the third for equal ones.
const LOOSENESS: (f64, f64, f64) = (0.15, 0.01, 0.005);
/// Thinning may give up this many times the excess of the noise.
const MOST_THINNED: f64 = 2.5;
/// Datasets are mixed once sampling raises the variance by this many times the excess, then by this
/// share, and then by this much.
const MIXED_FROM: (f64, f64, f64) = (3.0, 0.04, 0.4);
/// The variance alone allows noise with a hard edge, which is rare enough from this variance on.
const CLEAR_OF_EDGE: f64 = 40.0;
/// The accuracy for mixed datasets.
const ROUGH: f64 = 0.03;
/// Tables serve up to this many messages, in about this many nanoseconds for each search.
const TABLES: (f64, f64) = (100.0, 5e6);
/// With no cases for the copies, numbers of messages can be grouped to this many times the accuracy.
const NARROW_GROUPS: f64 = 0.7;
/// A profile that ends above this many tails is held to the whole round's, at the second as accuracy.
const OPEN_END: (f64, f64) = (4.0, 0.05);
/// The share of a level's chance in which too few of the copies hold 1, and that in which too many do.
const STRAY_ONES: f64 = 0.1;
/// A wider range of ones costs only the envelope's excess, which is about this share of the noise.
const SKEW_WEIGHT: f64 = 0.2;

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
    target: Tier,
    copies: Arc<Copies>,
    cohort: Cohort,
    /// The expected number of copies who hold 1 is at least the first, and below the second.
    ones: [u64; 2],
    way: Way,
    /// No request needs a finer accuracy.
    finest: f64,
    ceiling: Ceiling,
}

/// `None` if groups do not pay, or do not hold for some target.
pub fn of(round: &BinaryRound, accuracy: f64) -> Option<Vec<Arc<dyn Mechanism>>> {
    let (copies, sampling) = (round.copies()?, round.cohort.sampling);
    let (others, presence) = (copies.anchor, sampling.presence(copies.anchor.rate).high.value());
    let noise = sampling.drawn_share() * others.noise();
    let excess = excess(others.eps0, noise);
    let has_tables = presence < 1.0 && presence * others.count as f64 <= TABLES.0;
    let loosest = if copies.certain.is_some() { LOOSENESS.2 } else { LOOSENESS.1 };
    let (groups, finest) = match presence == 1.0 && copies.certain.is_some() {
        true => (groups_for(excess, accuracy).strict_min(MOST_GROUPS), 0.0),
        false => (
            groups_for(excess / DEARER.0, accuracy).strict_min(DEARER.1),
            (LOOSENESS.0 * excess).strict_min(loosest),
        ),
    };
    if groups == 0.0 || others.noise() < (1.0 - MOST_THINNED * excess) * round.total_noise() {
        return None;
    }
    // Each user who holds 1 adds this much to a sample's variance.
    let added = presence * (1.0 - presence) * (0.5 * others.eps0).tanh().powi(2);
    let wanted = (MIXED_FROM.0 * excess + MIXED_FROM.1) * noise + MIXED_FROM.2;
    let wanted = if has_tables { wanted } else { wanted.strict_max(CLEAR_OF_EDGE - noise) };
    let end = others.count / 2 + 1;
    let mixed = ((wanted / added.strict_max(f64::MIN_POSITIVE)) as u64).clamp(1, end);
    let ways = if has_tables { [Way::Tables; 2] } else { [Way::Drawn, Way::Variance] };
    let nearly_pure = ranges(mixed, (groups * (mixed as f64 / end as f64).sqrt()).ceil() as u32);
    let rest = (mixed < end).then_some(([mixed, end], ways[1], ROUGH));
    let groups = nearly_pure.into_iter().map(|ones| (ones, ways[0], finest)).chain(rest);
    let case = |target: Tier, (ones, way, finest): ([u64; 2], Way, f64)| {
        Some(Arc::new(Case { finest, ..Case::new(round, target, ones, way)? }) as _)
    };
    groups.flat_map(|group| round.front.iter().map(move |&target| case(target, group))).collect()
}

impl Holders {
    /// About the share of the noise that `self` gives up beside `better`.
    fn lost(&self, better: &Self) -> f64 {
        let undecided = |it: &Self| (it.most - it.least) as f64 / it.users.max(1) as f64;
        share_lost(better.users, self.users) + SKEW_WEIGHT * (undecided(self) - undecided(better))
    }
}

impl Case {
    /// `None` if this way does not hold for the target.
    pub fn new(round: &BinaryRound, target: Tier, ones: [u64; 2], way: Way) -> Option<Self> {
        let (copies, sampling) = (round.copies()?.clone(), round.cohort.sampling);
        let all_send = [target, copies.anchor].iter().all(|user| sampling.is_certain(user.rate));
        let holds = match way {
            Way::Tables => true,
            Way::Drawn if all_send => true,
            Way::Drawn | Way::Variance => is_sample(sampling, target, copies.anchor),
        };
        let ceiling = round.ceiling(Direction::Forward);
        holds.then_some(Self {
            target,
            copies,
            cohort: round.cohort.clone(),
            ones,
            way,
            finest: 0.0,
            ceiling,
        })
    }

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
            let worlds = Worlds::new(self.target, &[others], 1, self.cohort.sampling, request.tail);
            let (datasets, tally) =
                (worlds.between(holders.least, holders.most), Tally::new(signal).along(order));
            return at_least_roughly(datasets, &tally, request, open, TABLES.1);
        }
        if self.cohort.sampling.is_certain(others.rate) {
            let draw = Draw::new(signal, others, None, order, request.tail);
            return draw.envelope(holders.least..=holders.most, request, open);
        }
        let samples = Pool::of(&Noise::new(&[others])).samples(
            self.cohort.sampling,
            [self.target.rate, others.rate],
            request.tail,
            request.accuracy
                * if self.copies.certain.is_some() { NARROW_GROUPS } else { GROUP_WIDTH },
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
        let mut profile = Profile::by(LEAPS, deltas);
        // The losses end where the whole round's bound does. What is left there counts as infinite.
        if profile.deltas[request.losses.len() - 1].value() > OPEN_END.0 * request.tail.mass() {
            let rough = &Request { accuracy: request.accuracy.strict_max(OPEN_END.1), ..*request };
            profile.tighten(&BinaryRound::new(self.cohort.clone()).profile(rough)?);
        }
        Ok(profile)
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }

    fn symmetric(&self) -> bool {
        self.way == Way::Variance
    }
}
