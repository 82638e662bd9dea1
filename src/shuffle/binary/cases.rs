//! Groups of an equal-user round's datasets, with each order bounded apart.
//!
//! Given `m` messages from fewer than all users, draw `m` of the others, and let the target take the
//! place of a random one with the chance of being sampled. Show how many of the drawn hold 1. The
//! user who gave way is then tied to the rest exactly. See "Repeats" in docs/mathematics.md.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::routes::equal::{block_edges, chance_of_report};
use super::routes::poisson::family;
use super::signal::{Dilution, Signal};
use super::table::{Table, Tally};
use crate::bound::count::Count;
use crate::bound::ladder::{Ladder, Rung};
use crate::bound::window::Window;
use crate::bound::{Interval, Lower, Strict, Tail, UNIT, Upper};
use crate::error::Result;
use crate::kernel::envelope::raise;
use crate::kernel::leap::LEAPS;
use crate::kernel::{Ceiling, Direction, Mechanism, Profile, Request};
use crate::shuffle::cohort::Sampling;
use crate::shuffle::mixture::{mix, open};
use crate::shuffle::population::Tier;
use crate::strategy::envelope::{Blocks, envelope};

/// Over many runs, the envelope adds about this share of epsilon times the skewness of the noise.
const EXCESS_PER_SKEWNESS: f64 = 0.22;
/// Groups pay if that is this many times the accuracy. There is one for each such multiple.
const EXCESS_PER_GROUP: f64 = 2.5;
const MOST_GROUPS: f64 = 12.0;
/// Under Poisson sampling they cost more, and pay from this many times as much excess.
const DEARER: f64 = 2.0;
/// There, a case may be looser by this share of the excess.
const LOOSENESS: f64 = 0.08;
/// Mixed datasets start where sampling adds this many times the excess to the variance, and this share
/// of it, and then this much.
const MIXED_FROM: (f64, f64, f64) = (3.0, 0.04, 0.4);
/// The accuracy for those, and the relative width of a range of ones among the drawn.
const ROUGH: f64 = 0.02;
const RANGE_WIDTH: f64 = 0.3;

enum Group {
    /// Every sample has one size. The number of ones among the drawn is in this range.
    Drawn(RangeInclusive<u64>),
    /// At most this many of the others hold 1.
    NearlyPure(u64),
    /// More than this many of the others hold each bit.
    Mixed(u64),
}

struct Case {
    target: Tier,
    others: Tier,
    sampling: Sampling,
    group: Group,
    /// No request needs a finer accuracy.
    finest: f64,
    ceiling: Ceiling,
}

/// For a target among `others` with the same rate. Flipping every bit swaps the two orders, so the
/// datasets with at most half ones are enough.
pub fn of_equal_users(
    target: Tier,
    others: Tier,
    sampling: Sampling,
    ceiling: Ceiling,
    accuracy: f64,
) -> Vec<Arc<dyn Mechanism>> {
    let (noise, signal) = (others.noise() * sampling.drawn_share(), (0.5 * others.eps0).tanh());
    let excess = (EXCESS_PER_SKEWNESS * signal / noise.sqrt()).strict_min(1.0);
    let worth = excess / (EXCESS_PER_GROUP * accuracy);
    let case = |finest: f64| {
        move |group| Arc::new(Case { target, others, sampling, group, finest, ceiling }) as _
    };
    if others.rate == 1.0 {
        let counts = sampling.draw().unwrap_or(others.count) / 2 + 1;
        let groups = ((2.0 * worth.floor()).strict_min(MOST_GROUPS) as u64).min(counts);
        let range = |group: u64| counts * group / groups..=counts * (group + 1) / groups - 1;
        return (0..groups).map(range).map(Group::Drawn).map(case(0.0)).collect();
    }
    if worth < DEARER {
        return Vec::new();
    }
    // Their bound allows noise that may be at its extreme, which has to be rarer than a flip.
    let extreme = ((others.count as f64 * others.rate * noise.strict_min(1.0)).ln_1p() - noise)
        .strict_max(0.0);
    let wanted = MIXED_FROM.0 * EXCESS_PER_SKEWNESS * noise.sqrt()
        + MIXED_FROM.1 * noise
        + MIXED_FROM.2
        + extreme;
    let ones = wanted / (others.rate * (1.0 - others.rate) * signal * signal);
    let ones = (ones as u64).min(others.count / 2);
    let mixed = (2 * ones + 2 <= others.count).then_some(Group::Mixed(ones));
    let finest = (LOOSENESS * excess).strict_min(ROUGH / 2.0);
    [Group::NearlyPure(ones)].into_iter().chain(mixed).map(case(finest)).collect()
}

/// Some users are drawn, and the target may take the place of one.
struct Draw<'a> {
    signal: &'a Signal,
    user: Tier,
    drawn: u64,
    /// The chance that the target does, or `None` if the target joins them for sure.
    share: Option<f64>,
    direction: Direction,
    tail: Tail,
}

impl Draw<'_> {
    /// The noise of so many users who hold 0, and who hold 1.
    fn noise(&self, [zeros, ones]: [u64; 2]) -> Window {
        let flips = |users| Count::binomial(users, self.user.odds().value());
        flips(zeros).minus(flips(ones), self.tail)
    }

    /// The report of a random one of the drawn, if so many of them hold 1.
    fn report(&self, ones: u64) -> Window {
        let (odds, zeros, ones) =
            (self.user.odds().value(), (self.drawn - ones) as f64, ones as f64);
        let chance = |weight: f64| weight / (1.0 + odds) / self.drawn as f64;
        let mass = vec![chance(zeros + ones * odds), chance(ones + zeros * odds)];
        Window { first: 0, mass, cut: Upper::ZERO, error: 6.0 * UNIT }
    }

    /// Raises `deltas` to the profile when from `least` to `most` of the drawn hold 1.
    fn raise(&self, least: u64, most: u64, deltas: &mut [Upper]) {
        let Some(share) = self.share else {
            let noise = self.noise([self.drawn - most, least]);
            return self.signal.raise(self.direction, &noise, Dilution::NONE, deltas);
        };
        let (tally, mut own) = (Tally::new(self.signal).along(self.direction), deltas.to_vec());
        let mut raise_by = |rest: &Window, all: &Window| {
            let rows = Table::of_rows([rest, all]);
            tally.profile(
                &rows,
                share,
                |row| f64::from(row == 1),
                (2.0 * UNIT, rows.cut),
                &mut own,
            );
            raise(deltas, &own);
        };
        let with = |noise: &Window, report: Window| noise.plus(&report, Tail::SMALLEST);
        for bit in [0, 1].into_iter().filter(|bit| (least..=most).contains(&(bit * self.drawn))) {
            let rest = self.noise([(1 - bit) * (self.drawn - 1), bit * (self.drawn - 1)]);
            raise_by(&rest, &with(&rest, self.report(bit * self.drawn)));
        }
        let (least, most) = (least.max(1), most.min(self.drawn - 1));
        if least <= most {
            // Set aside one user of each kind. The one who stays is of the other kind than the one who
            // gives way, and the profile is convex in the chance of that.
            let noise = self.noise([self.drawn - most - 1, least - 1]);
            let all = with(&with(&noise, self.report(0)), self.report(self.drawn));
            for ones in [least, most].into_iter().take(1 + usize::from(least < most)) {
                raise_by(&with(&noise, self.report(self.drawn - ones)), &all);
            }
        }
    }

    fn envelope(&self, ones: RangeInclusive<u64>, request: &Request) -> Result<Vec<Upper>> {
        let edges =
            block_edges(request.accuracy).into_iter().map(|edge| (edge * self.drawn as f64) as u64);
        let edges =
            edges.flat_map(|edge| [edge, self.drawn + 1 - edge]).filter(|edge| ones.contains(edge));
        let mut starts: Vec<u64> = edges.chain([*ones.start(), ones.end() + 1]).collect();
        starts.sort_unstable();
        starts.dedup();
        let profile = |start: usize, end: usize, deltas: &mut [Upper]| {
            deltas.fill(Upper::ZERO);
            self.raise(starts[start], starts[end] - 1, deltas);
        };
        envelope(
            &Blocks { start: 0, end: starts.len() - 1, profile: &profile },
            request,
            &open(request),
        )
    }
}

impl Case {
    /// The bound when at most this many users send.
    fn given(&self, messages: u64, signal: &Signal, request: &Request) -> Result<Vec<Upper>> {
        if messages == 0 {
            return Ok(vec![Upper::ZERO; request.losses.len()]);
        }
        let (others, [tail, for_ones]) = (self.others.count, request.tail.split());
        let share = Upper::new(messages as f64) / (others + 1) as f64;
        let draw = Draw {
            signal,
            user: self.others,
            drawn: messages.min(others),
            share: (messages <= others).then_some(share.value()),
            direction: request.direction,
            tail,
        };
        match self.group {
            Group::Drawn(ref ones) => draw.envelope(ones.clone(), request),
            Group::NearlyPure(ones) => {
                // With fewer ones in the dataset, fewer are drawn. Each rung covers all those below it.
                let window = Window::hypergeometric(others, ones, draw.drawn, for_ones);
                let ladder = Ladder::from_window(&window, RANGE_WIDTH);
                let (mut each, mut next) = (Vec::<Vec<Upper>>::new(), 0);
                for &Rung { value: (_, most), .. } in &ladder.rungs {
                    let mut deltas = draw.envelope(next..=most, request)?;
                    each.last().inspect(|below| raise(&mut deltas, below));
                    each.push(deltas);
                    next = most + 1;
                }
                Ok(ladder.weigh(&each))
            }
            Group::Mixed(ones) => {
                let variance = self.least_variance(ones + 1, messages - 1);
                // Even if all of the sampled hold a bit, this share of the rest do.
                let left = Lower::new((ones + 2).saturating_sub(messages) as f64) / others as f64;
                let floors = [chance_of_report(self.others.odds().value(), left); 2];
                family(signal, variance, Dilution { share, floors }, request, &open(request))
            }
        }
    }

    /// Of the reports from a secret sample of the others, if at least `ones` of them hold each bit.
    fn least_variance(&self, ones: u64, sampled: u64) -> Lower {
        let (users, odds) = (self.others.count as f64, Interval::exact(self.others.odds().value()));
        let own = odds / (odds + 1.0) / (odds + 1.0);
        let signal = ((1.0 - odds) / (odds + 1.0)).low;
        let of_inputs = Lower::new(ones as f64) * (users - ones as f64) / users / users;
        let unsampled = Lower::new(users - sampled as f64) / (users - 1.0);
        (own.low + signal * signal * of_inputs * unsampled) * sampled as f64
    }
}

impl Mechanism for Case {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let signal = Signal::new(self.target, request.losses);
        let finest = if let Group::Mixed(_) = self.group { ROUGH } else { self.finest };
        let request = &Request { accuracy: request.accuracy.strict_max(finest), ..*request };
        // A larger sample of one dataset dominates a smaller, in each order.
        let messages = self.sampling.messages(self.others.count + 1, self.target.rate, request);
        let given = |&messages: &u64, request: &Request, _: &[Upper]| {
            self.given(messages, &signal, request)
        };
        Ok(Profile::by(LEAPS, mix(&messages, request, &open(request), given)?))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }

    fn symmetric(&self) -> bool {
        matches!(self.group, Group::Mixed(_))
    }
}
