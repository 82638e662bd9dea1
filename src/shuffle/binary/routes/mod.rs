//! The ways to bound one target among binary reports. Each says when it holds, which must be right,
//! and when it is worth trying, which need not be.

mod coins;
pub mod enumerate;
pub mod equal;
mod flipped;
pub mod poisson;
pub mod sparse;
mod tied_mean;
mod two_binomials;

use self::sparse::{at_few_losses, is_for_composition};
use super::BinaryRound;
use super::cases::excess;
use super::pool::{Outlook, Sample};
use super::signal::Signal;
use super::worlds::{MOST_TIERS, Worlds};
use crate::bound::{Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::{Method, Profile, Request};
use crate::shuffle::cohort::Sampling;
use crate::shuffle::mixture::{coarser, mix, open};
use crate::shuffle::population::Tier;
use crate::strategy::diligence;

pub const LOCAL: Method = Method("local randomization alone");
const EQUAL_BLOCKS: Method = Method("blocks of equal users");
pub const TIER_BLOCKS: Method = Method("blocks over tiers");
/// Mass that is cut no longer hides the target. From this loss on, a little of it hides much.
const SENSITIVE_LOSS: f64 = 4.0;
/// With more variance than this, the Poisson family loses too little for finer routes to pay.
const MUCH_NOISE: f64 = 5000.0;
/// The families give up at most about this share of the variance, over its root.
const FAMILY_LOSS: f64 = 0.7;
/// Tables of the noisiest tiers are no use with less than this share of the noise.
const LEAST_KEPT: f64 = 0.7;
/// From this rate on, a sample gains so little that the finer routes for a whole round may win.
const NEARLY_ALL: f64 = 0.9;
/// The dearest route is tried for at most so many possible targets, unless there is this much noise.
const FEW_TARGETS: (usize, f64) = (16, 100.0);
/// A request this coarse is only a survey.
const ROUGH: f64 = 0.02;
/// In a composition, dear bounds may be looser by this share of the envelope's excess, and this many times for
/// different users and for equal ones.
const IN_COMPOSITION: (f64, f64, f64) = (0.15, 8.0, 2.5);
/// The shares of a search's budget that a survey gets, and a composition.
const EFFORT: (f64, f64) = (0.03, 0.25);
/// The share of the usual budget for a search over users who were rounded into a few tiers.
const ROUNDED_EFFORT: f64 = 0.15;

pub struct Route {
    pub method: Method,
    pub holds: fn(&Situation) -> bool,
    pub pays: fn(&Situation, &Request) -> bool,
    /// May return the least of its own bound and the one that it is given.
    pub bound: fn(&Situation, &Request, &[Upper]) -> Result<Vec<Upper>>,
}

const ALONE: Route = Route {
    method: LOCAL,
    holds: |_| true,
    pays: |_, _| true,
    bound: |at, _, _| Ok(at.local(&at.signal)),
};

/// Every dataset. Where that is quick, no other route is worth trying.
pub const ENUMERATION: Route = Route {
    method: Method("enumeration"),
    holds: |at| at.worlds.is_some(),
    pays: |at, request| at.is_enumerable() && request.accuracy <= ROUGH,
    bound: enumerate::every_dataset,
};

/// The likeliest winner goes first, since the others stop as soon as they cannot beat it.
pub const ROUTES: &[Route] = &[
    Route { pays: |at, _| at.is_mixed() && !at.is_sampled(), ..poisson::FAMILY },
    Route { method: EQUAL_BLOCKS, pays: |at, _| !at.is_mixed(), ..equal::THINNING },
    Route {
        method: EQUAL_BLOCKS,
        pays: |at, request| !at.is_mixed() && equal::needs_exact_tie(at, request),
        ..equal::REPLACEMENT
    },
    flipped::route::<false>(),
    flipped::route::<true>(),
    Route {
        pays: |at, request| {
            (at.round.front.len() <= FEW_TARGETS.0 || at.round.total_noise() > FEW_TARGETS.1)
                && (tied_mean::ROUTE.pays)(at, request)
        },
        ..tied_mean::ROUTE
    },
    poisson::FAMILY,
    Route { pays: |at, _| at.thinning_may_win(), ..equal::THINNING },
    Route {
        pays: |at, request| at.thinning_may_win() && equal::needs_exact_tie(at, request),
        ..equal::REPLACEMENT
    },
    poisson::SENDERS_SHOWN,
    ALONE,
    coins::ROUTE,
    poisson::PRESENCE_SHOWN,
    Route {
        method: TIER_BLOCKS,
        pays: |at, request| {
            at.is_irregular() && at.tables_keep_most() && !(ENUMERATION.pays)(at, request)
        },
        bound: enumerate::profile,
        ..ENUMERATION
    },
    ENUMERATION,
    rounded::<2>(),
    rounded::<3>(),
    two_binomials::ROUTE,
    EVERYONE,
];

/// At one rate, the adversary could draw the sample from everyone's shuffled reports.
const EVERYONE: Route = Route {
    method: Method("the round without sampling"),
    holds: |at| at.is_sampled() && !at.holds_target,
    pays: |at, _| at.is_mixed() && at.sampling.presence(at.target.rate).high.value() > NEARLY_ALL,
    bound: |at, request, ceiling| {
        let round = at.round.with_everyone();
        let situation = Situation::new(&round, Tier { rate: 1.0, ..at.target }, true, request);
        Ok(best(&situation, request, &vec![Upper::ZERO; ceiling.len()])?.deltas)
    },
};

/// Many different users, sampled, keep more of their noise when rounded into a few tiers.
const fn rounded<const TIERS: usize>() -> Route {
    Route {
        method: TIER_BLOCKS,
        holds: |at| !at.holds_target && !at.others.is_empty(),
        pays: |at, _| at.is_sampled() && at.others.len() > 2 * TIERS && !at.is_enumerable(),
        bound: |at, request, ceiling| {
            let worlds = at.worlds_of(&enumerate::rounded_up(&at.others, TIERS));
            enumerate::search(at, &worlds, request, ceiling, ROUNDED_EFFORT * enumerate::worth(at))
        },
    }
}

/// The share of its budget that a search gets for this request.
fn effort_for(request: &Request) -> f64 {
    let usual = match is_for_composition(request) {
        _ if request.accuracy > ROUGH => EFFORT.0,
        true => EFFORT.1,
        false => 1.0,
    };
    usual * diligence(request.accuracy)
}

/// Stops once the bound is at most `enough` at every loss.
pub fn best(situation: &Situation, request: &Request, enough: &[Upper]) -> Result<Profile> {
    let applies = |route: &&Route| (route.holds)(situation) && (route.pays)(situation, request);
    let is_exact = situation.is_enumerable() && !situation.round.loses_too_many();
    if is_exact && enumerate::is_quick(situation) {
        let deltas =
            enumerate::every_dataset(situation, request, &situation.local(&situation.signal))?;
        return Ok(Profile::by(ENUMERATION.method, deltas));
    }
    let mut best = Profile::by(LOCAL, open(request));
    for route in ROUTES.iter().filter(applies) {
        let deltas = (route.bound)(situation, request, &best.deltas)?;
        best.tighten(&Profile::by(route.method, deltas));
        if best.deltas.iter().zip(enough).all(|(delta, enough)| delta <= enough) {
            break;
        }
    }
    Ok(best)
}

/// One target's view of a round.
pub struct Situation<'a> {
    round: &'a BinaryRound,
    target: Tier,
    sampling: Sampling,
    /// Whether the round's statistics count the target among the others.
    holds_target: bool,
    signal: Signal,
    /// Honest users besides the target, and their datasets. None, if the target is not a real user.
    others: Vec<Tier>,
    worlds: Option<Worlds>,
    tail: Tail,
    /// About the nanoseconds up to which every dataset is worth a look.
    most_work: f64,
}

impl<'a> Situation<'a> {
    /// A target that is not `real` only stands for a range of them.
    pub fn new(round: &'a BinaryRound, target: Tier, real: bool, request: &Request) -> Self {
        let largest = request.losses[request.losses.len() - 1].strict_min(target.eps0);
        let mut situation = Self {
            round,
            target,
            sampling: round.cohort.sampling,
            holds_target: round.holds_target(),
            signal: Signal::new(target, request.losses),
            others: if real { round.others(target) } else { Vec::new() },
            worlds: None,
            most_work: enumerate::affordable(request),
            tail: request.tail.discounted((largest - SENSITIVE_LOSS).strict_max(0.0)),
        };
        situation.worlds =
            (!situation.others.is_empty()).then(|| situation.worlds_of(&situation.others));
        situation
    }

    fn worlds_of(&self, others: &[Tier]) -> Worlds {
        Worlds::new(self.target, others, MOST_TIERS, self.sampling, self.tail)
    }

    fn is_mixed(&self) -> bool {
        self.round.tiers.len() > 1 || self.holds_target
    }

    /// Whether anyone may be absent.
    fn is_sampled(&self) -> bool {
        self.holds_target || !self.sampling.is_certain(self.target.rate)
    }

    /// Whether the others can be thinned to one rate, which is at least the target's.
    fn is_pooled(&self) -> bool {
        self.round.pools.as_ref().is_some_and(|pools| self.target.rate <= pools.rate)
    }

    /// Mixes `bound` over the pools and the numbers of messages, which are grouped to within
    /// `width`. The situation must be pooled.
    fn over_samples(
        &self,
        request: &Request,
        width: f64,
        ceiling: &[Upper],
        bound: impl Fn(&Sample, &Request, &[Upper]) -> Result<Vec<Upper>> + Sync,
    ) -> Result<Vec<Upper>> {
        let pools = self.round.pools.as_ref().expect("the route holds");
        let (accuracy, rates) = (request.accuracy, [self.target.rate, pools.rate]);
        mix(&pools.cases(request.tail, accuracy), request, ceiling, |pool, request, ceiling| {
            // A rare pool is bounded more coarsely, but not so much that it decides a small delta.
            let slack = (request.accuracy / accuracy).sqrt();
            let samples = pool.samples(self.sampling, rates, request.tail, slack * width);
            mix(&samples, request, ceiling, |sample, request, ceiling| {
                let accuracy = coarser(accuracy, slack * sample.slack);
                bound(sample, &Request { accuracy, ..*request }, ceiling)
            })
        })
    }

    /// `None` unless the situation is pooled.
    fn outlook(&self) -> Option<Outlook> {
        let pools = self.round.pools.as_ref().filter(|_| self.is_pooled())?;
        Some(pools.outlook(self.sampling))
    }

    /// Whether thinning different users to equal ones gives up less of the noise than the families do.
    fn thinning_may_win(&self) -> bool {
        let variance = match self.outlook() {
            _ if !self.is_mixed() => return false,
            Some(Outlook { variance, .. }) => variance,
            None if self.is_sampled() => return true,
            None => self.round.noise.variance().value(),
        };
        let kept = self.round.copies().map_or(0.0, |copies| copies.anchor.noise());
        let lost = FAMILY_LOSS / variance.sqrt() + self.outlook().map_or(0.0, |it| it.doubt);
        self.sampling.drawn_share() * kept >= (1.0 - lost) * variance
    }

    /// Whether there is more to the round than equal users who all take part.
    fn is_irregular(&self) -> bool {
        self.is_mixed() || self.is_sampled()
    }

    /// Whether the tiers that a table holds have most of the noise.
    fn tables_keep_most(&self) -> bool {
        let kept = self.others.iter().take(MOST_TIERS).map(|tier| tier.noise()).sum::<f64>();
        self.others.len() <= MOST_TIERS || kept >= LEAST_KEPT * self.round.total_noise()
    }

    fn is_enumerable(&self) -> bool {
        let is_worth_it = |worlds| enumerate::work_for_all(worlds) <= self.most_work;
        self.is_irregular()
            && self.worlds.as_ref().is_some_and(|it| it.are_few() && is_worth_it(it))
    }

    /// Whether the users differ, all take part, and add so little noise that its exact shape matters.
    fn has_lumpy_noise(&self) -> bool {
        self.is_mixed() && self.round.noise.variance().value() < MUCH_NOISE
    }

    /// Calls a dear `bound` at fewer losses. A composition needs less accuracy, since its envelope
    /// is loose by far more, or else is replaced by groups of datasets.
    fn sparingly(
        &self,
        request: &Request,
        gap: f64,
        ceiling: &[Upper],
        bound: impl FnOnce(&Signal, &Request, &[Upper]) -> Result<Vec<Upper>>,
    ) -> Result<Vec<Upper>> {
        let noise = self.sampling.drawn_share() * self.round.total_noise();
        let most = if self.is_mixed() { IN_COMPOSITION.1 } else { IN_COMPOSITION.2 };
        let enough = match is_for_composition(request) {
            true => (IN_COMPOSITION.0 * excess(self.target.eps0, noise))
                .strict_min(most * request.accuracy)
                .strict_min(ROUGH / 2.0),
            false => 0.0,
        };
        let request = &Request { accuracy: request.accuracy.strict_max(enough), ..*request };
        at_few_losses(request, gap * request.accuracy, ceiling, |request, ceiling| {
            bound(&Signal::new(self.target, request.losses), request, ceiling)
        })
    }

    /// The profile with nobody to hide among.
    fn local(&self, signal: &Signal) -> Vec<Upper> {
        let presence = self.sampling.presence(self.target.rate).high;
        signal.gains.iter().map(|&gain| presence * gain).collect()
    }
}
