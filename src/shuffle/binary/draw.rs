//! A sample of equal users, with the inputs of the drawn revealed.
//!
//! Given `m` messages from fewer than all users, draw `m` of the others, and let the target take the
//! place of a random one with the chance of being sampled. Show how many of the drawn hold 1. The
//! user who gave way is then tied to the rest exactly. See docs/sampled-users.md.

use std::ops::RangeInclusive;

use super::pool::Sample;
use super::routes::equal::block_edges;
use super::signal::{Dilution, Signal};
use super::table::{Table, Tally};
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Tail, UNIT, Upper};
use crate::error::Result;
use crate::kernel::envelope::raise;
use crate::kernel::{Direction, Request};
use crate::shuffle::population::Tier;
use crate::strategy::envelope::{Blocks, envelope};

pub struct Draw<'a> {
    signal: &'a Signal,
    tally: Tally<'a>,
    odds: f64,
    pub drawn: u64,
    /// The chance that the target takes the place of one, or `None` if the target joins them for sure.
    share: Option<f64>,
    /// The one order to bound, if not both.
    order: Option<Direction>,
    tail: Tail,
}

impl<'a> Draw<'a> {
    /// The target is among all of the `others`, or else in this sample of them.
    pub fn new(
        signal: &'a Signal,
        others: Tier,
        sample: Option<&Sample>,
        order: Option<Direction>,
        tail: Tail,
    ) -> Self {
        let sample = sample.filter(|it| it.senders < others.count || it.share == Upper::ZERO);
        Self {
            signal,
            tally: Tally::new(signal).along(order),
            odds: others.odds().value(),
            drawn: sample.map_or(others.count, |sample| others.count.min(sample.senders + 1)),
            share: sample.map(|sample| sample.share.at_most(1.0).value()),
            order,
            tail,
        }
    }

    /// The noise of so many users who hold 0, and who hold 1.
    fn noise(&self, [zeros, ones]: [u64; 2]) -> Window {
        let flips = |users| Count::binomial(users, self.odds);
        flips(zeros).minus(flips(ones), self.tail)
    }

    /// The report of a random one of the drawn, if so many of them hold 1.
    fn report(&self, ones: u64) -> Window {
        let (odds, zeros, ones) = (self.odds, (self.drawn - ones) as f64, ones as f64);
        let chance = |weight: f64| weight / (1.0 + odds) / self.drawn as f64;
        let mass = vec![chance(zeros + ones * odds), chance(ones + zeros * odds)];
        Window { first: 0, mass, cut: Upper::ZERO, error: 6.0 * UNIT }
    }

    /// Raises `deltas` to the profile when from `least` to `most` of the drawn hold 1.
    fn raise(&self, least: u64, most: u64, deltas: &mut [Upper]) {
        let Some(share) = self.share else {
            let noise = self.noise([self.drawn - most, least]);
            return match self.order {
                Some(order) => self.signal.raise(order, &noise, Dilution::NONE, deltas),
                None => self.signal.hidden_in(&noise, Dilution::NONE, deltas),
            };
        };
        let mut own = deltas.to_vec();
        let mut raise_by = |rest: &Window, all: &Window| {
            let rows = Table::of_rows([rest, all]);
            self.tally.profile(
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

    /// The worst case, if the number of the drawn who hold 1 is in this range.
    pub fn envelope(
        &self,
        ones: RangeInclusive<u64>,
        request: &Request,
        ceiling: &[Upper],
    ) -> Result<Vec<Upper>> {
        if self.share == Some(0.0) {
            return Ok(vec![Upper::ZERO; ceiling.len()]);
        }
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
        envelope(&Blocks { start: 0, end: starts.len() - 1, profile: &profile }, request, ceiling)
    }
}
