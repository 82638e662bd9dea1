//! Few messages from different users, as equal users whose inputs were flipped at random.
//!
//! A user is a quieter anchor user who holds the wrong input with some chance. With a lower rate,
//! they are that only sometimes, and otherwise silent. Reveal how many anchor users then hold each
//! input. That gives up only the sample rate's share of the flips' noise, and leaves one tier, in
//! which neither input is rare. See docs/sampled-users.md.

use super::{Route, Situation, enumerate};
use crate::bound::concentration::bernstein_deviation;
use crate::bound::ladder::Ladder;
use crate::bound::{Lower, Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::envelope::raise;
use crate::kernel::{Method, Request};
use crate::shuffle::binary::headcount::Headcount;
use crate::shuffle::binary::pool::chance_to_join;
use crate::shuffle::binary::signal::Signal;
use crate::shuffle::binary::table::Tally;
use crate::shuffle::binary::worlds::Worlds;
use crate::shuffle::mixture::{coarser, fine_levels, gains_on, is_close};
use crate::shuffle::population::Tier;

/// The anchor is the quietest user, or else one who never flips, whose tables are far smaller.
pub const fn route<const NOISELESS: bool>() -> Route {
    Route {
        method: Method("equal users with flipped inputs"),
        holds: |at| at.round.pools.is_some() && !at.others.is_empty(),
        pays: |at, _| best_anchor(at) == Some(NOISELESS),
        bound: |at, request, ceiling| {
            let anchor = anchor(at, NOISELESS);
            let accuracy = request.accuracy.strict_max(ACCURACY_PER_LOSS * lost(at, anchor)[0]);
            let request = &Request { accuracy, ..*request };
            at.sparingly(request, enumerate::LOSS_GAP, ceiling, |signal, request, ceiling| {
                profile(at, anchor, signal, request, ceiling)
            })
        },
    }
}

/// The most nanoseconds for one table, with the quietest user as the anchor and without noise.
const MOST_TABLE_WORK: [f64; 2] = [1.5e6, 3e6];
/// Revealing so many flips gives up about all their noise, at the deltas that people ask for.
const FEW_FLIPS: f64 = 8.0;
/// A noiseless anchor is good enough if it gives up the first share of the noise, and the route gains
/// nothing once it gives up the second.
pub const SMALL_LOSS: f64 = 0.01;
const MOST_LOST: f64 = 0.2;
/// About the nanoseconds for the search in the likeliest case, and the share of that for another.
const BUDGET: (f64, f64) = (3e7, 0.1);
/// Searches need only this share of what the route gives up anyway as their accuracy.
const ACCURACY_PER_LOSS: f64 = 0.25;
/// The cases for the anchor users may give up this many times the accuracy.
const CASES_PER_ACCURACY: f64 = 1.5;
/// More tiers are merged into about so many runs of neighbours.
const MOST_GROUPS: usize = 2048;
/// The shares of a level's chance in which the commoner input is too rare, and the users too few.
const FAILURES: (f64, f64) = (0.03, 0.3);

/// At least so many anchor users, of whom at least so many hold each input.
#[derive(Clone, Copy, PartialEq)]
struct Holders {
    users: u64,
    rarer: u64,
}

fn anchor(at: &Situation, noiseless: bool) -> Tier {
    let rate = at.round.pools.as_ref().expect("the route holds").rate;
    let joining = |tier: &Tier| tier.count as f64 * chance_to_join(tier, rate);
    let eps0 = if noiseless { f64::INFINITY } else { at.others[at.others.len() - 1].eps0 };
    Tier { count: at.others.iter().map(joining).sum::<f64>() as u64, eps0, rate }
}

/// About the shares of the noise that revealing the anchor users' inputs gives up: to the variance
/// of their number and the users who always take part, and to the chance that hardly any is flipped.
fn lost(at: &Situation, anchor: Tier) -> [f64; 2] {
    let noise =
        at.others.iter().map(|tier| tier.noise()).sum::<f64>().strict_max(f64::MIN_POSITIVE);
    let of_inputs = (1.0 - anchor.noise() / noise).strict_max(0.0);
    let rate = at.sampling.presence(anchor.rate).high.value();
    let left_out: f64 =
        at.others.iter().filter(|it| it.rate > anchor.rate).map(|it| it.noise()).sum();
    [rate * of_inputs + left_out / noise, FEW_FLIPS * of_inputs * anchor.rate / noise]
}

/// Whether the best anchor is noiseless, if any is worth trying.
fn best_anchor(at: &Situation) -> Option<bool> {
    if at.round.pools.is_none() || at.others.is_empty() || !at.is_mixed() {
        return None;
    }
    let suffices = lost(at, anchor(at, true)).iter().sum::<f64>() < SMALL_LOSS;
    let is_affordable = |&noiseless: &bool| {
        let anchor = anchor(at, noiseless);
        let (work, _) = at.worlds_of(&[anchor]).work([(0, [anchor.count / 2; 2])].into_iter());
        work <= MOST_TABLE_WORK[usize::from(noiseless)] && lost(at, anchor)[0] < MOST_LOST
    };
    [false, true].into_iter().filter(|&noiseless| noiseless || !suffices).find(is_affordable)
}

/// About the share of the noise that this route gives up.
pub fn expected_loss(at: &Situation) -> f64 {
    best_anchor(at).map_or(1.0, |noiseless| lost(at, anchor(at, noiseless)).iter().sum())
}

/// Cases for the anchor users, from the best to the worst.
fn cases(others: &[Tier], anchor: Tier, tail: Tail, tolerance: f64) -> Ladder<Holders> {
    let quiet = anchor.odds().value();
    // Less noise and a lower chance to join are both valid, so each run takes its least.
    let group = |run: &[Tier]| {
        let joins =
            run.iter().map(|tier| chance_to_join(tier, anchor.rate)).fold(1.0, f64::strict_min);
        let odds = run[run.len() - 1].odds().value();
        let wrong = (Lower::new(odds) - quiet) / ((Upper::ONE + odds) * (Upper::ONE - quiet));
        let users = run.iter().map(|tier| tier.count).sum();
        ((users, joins), (users, (wrong.at_least(0.0) * joins).value()))
    };
    let (joining, wrong): (Vec<_>, Vec<_>) =
        others.chunks(others.len().div_ceil(MOST_GROUPS)).map(group).unzip();
    let [joining, wrong] = [joining, wrong].map(|groups| Headcount::new(&groups, tail.part(100)));
    let (mean, is_certain) = (joining.spread.mean(), joining.spread.variance() == Upper::ZERO);
    let of_users = if is_certain { 0.0 } else { FAILURES.1 };
    let worst = |level: f64| {
        let share = |share: Lower| (level - share.ln()).value();
        let users = joining.fewest(share(Lower::new(FAILURES.1)));
        // The input that more are expected to hold is expected of half of them.
        let variance = mean.high.min(Upper::new(joining.users as f64) / 4.0);
        let stray = bernstein_deviation(variance, Upper::ONE, share(Lower::new(FAILURES.0)));
        let commoner = (mean.low / 2.0 - stray).at_least(0.0).value() as u64;
        let rarer = wrong.fewest(share(Lower::ONE - FAILURES.0 - of_users));
        (level, Holders { users, rarer: rarer.min(commoner).min(users / 2) })
    };
    let noise = |holders: &Holders| {
        let flip = anchor.flipped();
        holders.rarer as f64 * (1.0 - 2.0 * flip) + holders.users as f64 * flip
    };
    let close = |(level, a): &(f64, Holders), (_, b): &(f64, Holders)| {
        let lost = |more: f64, less: f64| (more - less) / more.strict_max(f64::MIN_POSITIVE);
        let lost = lost(noise(a), noise(b)).strict_max(lost(a.users as f64, b.users as f64));
        is_close(*level, lost, tail, CASES_PER_ACCURACY * tolerance)
    };
    Ladder::at_levels(fine_levels(), tail, worst, close).map(|(_, holders)| holders)
}

fn profile(
    at: &Situation,
    anchor: Tier,
    signal: &Signal,
    request: &Request,
    ceiling: &[Upper],
) -> Result<Vec<Upper>> {
    let local = at.local(signal);
    let ladder = cases(&at.others, anchor, request.tail.part(4), request.accuracy);
    let (tally, mut each) = (Tally::new(signal), Vec::<Vec<Upper>>::new());
    for (index, rung) in ladder.rungs.iter().enumerate() {
        let Holders { users, rarer } = rung.value;
        // With as many users, the case before covers the datasets that it shares with this one.
        let before = index.checked_sub(1).map(|before| ladder.rungs[before].value);
        let shared = before.filter(|before| before.users == users);
        let most = shared.map_or(users / 2, |before| before.rarer.max(rarer));
        let worlds: Worlds = at.worlds_of(&[Tier { count: users, ..anchor }]);
        let slack =
            1.0 + (ladder.rungs[0].weight.value() / rung.weight.value()).ln().strict_max(0.0);
        let request = &Request { accuracy: coarser(request.accuracy, slack), ..*request };
        let (datasets, budget) =
            (worlds.between(rarer, most), if index == 0 { BUDGET.0 } else { BUDGET.0 * BUDGET.1 });
        let mut deltas = match shared {
            // Few datasets are new.
            Some(_) => enumerate::whatever_it_costs(datasets, &tally, request, &local)?,
            None => enumerate::at_least_roughly(datasets, &tally, request, &local, budget)?,
        };
        if shared.is_some() {
            raise(&mut deltas, &each[index - 1]);
        }
        if index == 0 && !gains_on(&deltas, ceiling, request) {
            return Ok(ceiling.to_vec());
        }
        each.push(deltas);
    }
    Ok(ladder.weigh(&each))
}
