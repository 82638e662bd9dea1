//! Any mix of users, by revealing how many of them tossed a fair coin.
//!
//! A user who flips with probability `q` is a fair coin with probability `2 q`, and otherwise
//! truthful. The truthful reports are known to the adversary, and fewer coins hide less.

use super::{Route, Situation};
use crate::bound::count::Count;
use crate::bound::ladder::Ladder;
use crate::bound::window::Window;
use crate::bound::{Tail, Upper};
use crate::error::Result;
use crate::kernel::{Method, Request};
use crate::shuffle::binary::headcount::law_of_sum;
use crate::shuffle::binary::signal::Dilution;
use crate::shuffle::mixture::mix;
use crate::shuffle::population::Tier;

pub const ROUTE: Route = Route {
    method: Method("fair coins"),
    holds: |at| !at.is_sampled() && !at.round.tiers.is_empty(),
    pays: |at, _| at.has_lumpy_noise(),
    bound: profile,
};

fn number_of_coins(tiers: &[Tier], tail: Tail) -> Window {
    let law = |tier: &Tier| {
        let odds = tier.odds() * 2.0 / (1.0 - tier.odds());
        Count::binomial(tier.count, odds.value()).window(tail)
    };
    law_of_sum(tiers, &law, tail)
}

fn profile(at: &Situation, request: &Request, ceiling: &[Upper]) -> Result<Vec<Upper>> {
    let tiers = &at.round.tiers;
    let coins = number_of_coins(tiers, request.tail.part(8.0 * tiers.len() as f64));
    mix(
        &Ladder::from_window(&coins, request.accuracy),
        request,
        ceiling,
        |&(fewest, _), request, _| {
            Ok(at
                .signal
                .among(&Count::binomial(fewest, 1.0).window(request.tail.part(4)), Dilution::NONE))
        },
    )
}
