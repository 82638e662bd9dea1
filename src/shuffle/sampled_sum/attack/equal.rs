//! Attacks on equal users who all hold one vector, by the exact likelihood ratio.
//!
//! Given the number of senders, the target is one with chance `s`. Against the law in which nobody
//! differs, each dataset then has the ratio `1 - s + s W`, where `W` is the product over the columns
//! in which the target's vector differs from the others'. For a range of numbers the adversary adds
//! simulated senders up to the largest, which leaves the mean share.

use rayon::prelude::*;

use super::ratios::{Bin, Ratios};

use crate::bound::{Lower, Strict, Tail, UNIT, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::Cell;
use crate::shuffle::cohort::Sampling;
use crate::shuffle::population::Tier;
use crate::shuffle::sampled_sum::{scale, senders};
use crate::shuffle::scores::{Chances, Pairs};

/// The relative width of a range of senders: this times the root of the columns, up to the second.
/// Epsilon falls by about a quarter of it.
const RANGE_WIDTH: (f64, f64) = (0.003, 0.02);
/// Where both datasets differ from the others, each range costs far more, and is this wide.
const WIDE_RANGE: f64 = 0.012;
/// The bins there: for the first dataset's own columns, the second's, and those of both.
const FEW_BINS: [usize; 3] = [48, 40, 16];
/// If only two of those differ, each can have this many.
const MORE_BINS: usize = 120;
/// Larger log ratios are kept in logarithms.
const LARGEST_PLAIN: f64 = 400.0;
/// Outcomes share a cell if their losses agree in all but this many bits.
const IGNORED_BITS: u32 = 45;
/// Cells stop narrowing at this share of a typical loss.
const FINEST_CELL: f64 = 0.25;
/// The roundings in the products that make an outcome's chances.
const PRODUCT_ROUNDINGS: f64 = 8.0;

/// The target and the honest others: `users.count` in all.
pub struct Equal<'a> {
    pub users: Tier,
    pub sampling: Sampling,
    pub tail: Tail,
    pub cancel: &'a Cancel,
}

/// A range of numbers of senders. Its chance and the target's share are lowered, and then exact: the
/// adversary may ignore an outcome, or swap it for a simulated one.
struct Range {
    chance: f64,
    share: f64,
}

/// Outcomes, united by their loss.
struct Outcomes {
    /// The losses of each sign: the chances, and how many outcomes they hold.
    cells: [Vec<(Chances, u32)>; 2],
    finest: f64,
    /// Of one outcome's chances.
    roundings: f64,
}

impl Outcomes {
    fn add(&mut self, chances: Chances) {
        let Chances { common, own: [first, second] } = chances;
        let least = (common + first.strict_min(second)).strict_max(f64::MIN_POSITIVE);
        let size = ((first - second).abs() / least).ln_1p() + self.finest;
        let place = ((size.to_bits() - self.finest.to_bits()) >> IGNORED_BITS) as usize;
        let cells = &mut self.cells[usize::from(first < second)];
        if cells.len() <= place {
            cells.resize(place + 1, Default::default());
        }
        cells[place].0.add(chances, 1.0);
        cells[place].1 += 1;
    }

    fn pairs(self) -> Pairs {
        let cells = || self.cells.iter().flatten().filter(|cell| cell.1 > 0);
        let longest_sum = f64::from(cells().map(|cell| cell.1).max().unwrap_or(0));
        let error = (self.roundings + PRODUCT_ROUNDINGS + longest_sum) * UNIT;
        let chances = cells().map(|cell| cell.0).collect();
        Pairs { chances, error: error * (1.0 + error), ..Pairs::default() }
    }
}

impl Equal<'_> {
    /// About the variance of one column's ratio.
    pub fn column_variance(&self) -> f64 {
        scale::deviation(self.users.eps0, scale::senders(self.users, self.sampling)).powi(2)
    }

    fn share(&self) -> f64 {
        self.sampling.presence(self.users.rate).low.value()
    }

    /// Each range of senders, with the ratios of so many columns.
    fn ranges(&self, width: f64, columns: u64) -> Result<Vec<(Range, Ratios)>> {
        let Tier { count, rate, .. } = self.users;
        let window = self.sampling.window(count, rate, self.tail);
        let range = |(least, most): (u64, u64)| {
            self.cancel.check()?;
            let masses =
                || (least..=most).map(|senders| (senders as f64, window.at(senders as i64)));
            let shared = window.at_least(masses().map(|(senders, mass)| senders * mass));
            let share = shared / window.at_most(masses().map(|each| each.1)) / count as f64;
            let chance = window.at_least(masses().map(|each| each.1)).value();
            let ratios = Ratios::new(self.users, most.max(1), columns, self.tail.given(chance));
            Ok((Range { chance, share: share.at_most(1.0).value() }, ratios))
        };
        senders::ranges(&window, width).rungs.par_iter().map(|rung| range(rung.value)).collect()
    }

    fn outcomes(&self, columns: u64) -> Outcomes {
        let typical =
            self.share() * (columns as f64 * self.column_variance()).sqrt().strict_min(1.0);
        let finest = (FINEST_CELL * typical).strict_max(f64::MIN_POSITIVE);
        Outcomes { cells: Default::default(), finest, roundings: 0.0 }
    }

    /// The target differs from the others in these columns, or not at all. Returns the cells with the
    /// dataset in which it differs first, and second.
    pub fn against_a_like_target(&self, columns: u64) -> Result<[Vec<Cell>; 2]> {
        let width = (RANGE_WIDTH.0 * (columns as f64).sqrt()).strict_min(RANGE_WIDTH.1);
        let (mut outcomes, mut far) = (self.outcomes(columns), Vec::new());
        for (Range { chance, share }, ratios) in self.ranges(width, columns)? {
            let (absent, present) = (chance * (1.0 - share), chance * share);
            outcomes.roundings = outcomes.roundings.strict_max(ratios.roundings());
            for Bin { changed, usual } in ratios.bins_up_to(LARGEST_PLAIN) {
                outcomes.add(Chances {
                    common: absent * usual,
                    own: [present * changed, present * usual],
                });
            }
            far.extend(ratios.bins_beyond(LARGEST_PLAIN).map(|(changed, ln_usual)| {
                let p = Lower::counted(changed, ratios.roundings()) * chance * share;
                Cell::one_sided(p.ln(), ln_usual + Upper::new(chance).ln())
            }));
        }
        let pairs = outcomes.pairs();
        Ok([[pairs.cells(0), far].concat(), pairs.cells(1)])
    }

    /// The target differs from the others in `hot` columns of the first dataset's own. `more` says if it
    /// does in as many of the second's own, and in as many under both.
    pub fn against_an_unlike_target(&self, hot: u64, more: [bool; 2]) -> Result<Pairs> {
        let mut outcomes = self.outcomes(hot);
        for (Range { chance, share }, ratios) in self.ranges(WIDE_RANGE, hot)? {
            self.cancel.check()?;
            outcomes.roundings = outcomes.roundings.strict_max(3.0 * ratios.roundings_of_few());
            let [firsts, seconds, boths] =
                [(0, true), (1, more[0]), (2, more[1])].map(|(group, differs)| {
                    if differs {
                        ratios.few_bins(if more == [true; 2] { FEW_BINS[group] } else { MORE_BINS })
                    } else {
                        vec![Bin { changed: 1.0, usual: 1.0 }]
                    }
                });
            for both in &boths {
                let (absent, present) =
                    (chance * (1.0 - share) * both.usual, chance * share * both.changed);
                for (first, second) in
                    firsts.iter().flat_map(|a| seconds.iter().map(move |b| (a, b)))
                {
                    let common = absent * first.usual * second.usual;
                    let own = [
                        present * first.changed * second.usual,
                        present * first.usual * second.changed,
                    ];
                    if common + own[0] + own[1] > self.tail.mass() {
                        outcomes.add(Chances { common, own });
                    }
                }
            }
        }
        Ok(outcomes.pairs())
    }
}
