//! The max-survival envelope: the loss whose survival function is the largest of the datasets',
//! rounded up to a grid. It is stochastically above every dataset's loss, so it composes soundly.

use rayon::prelude::*;

use super::table::Outcome;
use super::worlds::{Datasets, Weights, Worlds};
use crate::bound::{Strict, UNIT, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::Request;
use crate::kernel::envelope::raise;
use crate::kernel::loss::{Atom, Pld};
use crate::shuffle::population::Tier;

/// The most nanoseconds to spend on listing datasets.
const MOST_WORK: f64 = 2e10;
/// About the nanoseconds of a dataset besides its table: at all, for each cell, and for each point.
const WORK: (f64, f64, f64) = (1000.0, 50.0, 10.0);

struct Lattice<'a> {
    worlds: &'a Worlds,
    target: Tier,
    step: f64,
    /// The points are `-reach..=reach` steps.
    reach: i64,
    cancel: &'a Cancel,
}

impl Lattice<'_> {
    /// Entry `i` bounds the chance of a loss at point `i` or above. The last is for infinity.
    fn survival(&self, datasets: &Datasets) -> Result<Vec<Upper>> {
        self.cancel.check()?;
        let halves = datasets.halves(0.0, u32::MAX);
        if !halves.is_empty() {
            let mut each: Vec<Vec<Upper>> =
                halves.par_iter().map(|half| self.survival(half)).collect::<Result<_>>()?;
            let (mut largest, other) = (each.swap_remove(0), &each[0]);
            raise(&mut largest, other);
            return Ok(largest);
        }
        let (table, kept) = datasets.table();
        let Weights { weight, error, cut } = self.worlds.weights(&table, kept);
        let points = 2 * self.reach as usize + 2;
        // A running total has a term for each cell and each point, and a chance up to 20 roundings.
        let error = table.error + error + (table.cells() + points + 20) as f64 * UNIT;
        let (p, q) = (self.target.truthful(), self.target.flipped());
        let mut masses = [vec![0.0; points], vec![0.0; points]];
        self.worlds.outcomes(&table, weight, |Outcome { absent, with_one, with_zero }| {
            let chances =
                [absent + p * with_one + q * with_zero, absent + q * with_one + p * with_zero];
            for (order, masses) in masses.iter_mut().enumerate() {
                if chances[order] == 0.0 {
                    continue;
                }
                let loss = ((chances[order] / chances[1 - order]).ln() + 3.0 * error)
                    .strict_min(self.target.eps0);
                let point = (Upper::counted(loss / self.step, 4.0).value().ceil() as i64)
                    .clamp(-self.reach, self.reach + 1);
                masses[(point + self.reach) as usize] += chances[order];
            }
        });
        let [mut largest, other] = masses.map(|masses| {
            let (mut above, mut survival) = (0.0, vec![Upper::ZERO; points]);
            for (bound, mass) in survival.iter_mut().zip(masses).rev() {
                above += mass;
                *bound = Upper::new(above * (1.0 + error) + cut.value()).at_most(1.0);
            }
            survival
        });
        raise(&mut largest, &other);
        Ok(largest)
    }
}

/// `None` if there are too many datasets to list. Losses past the request's last count as infinite.
pub fn envelope(targets: &[(Tier, Worlds)], step: f64, request: &Request) -> Result<Option<Pld>> {
    let reach = (request.losses[request.losses.len() - 1] / step).ceil() as i64 + 1;
    let work = |(_, worlds): &(Tier, Worlds)| {
        let halves =
            worlds.tiers.iter().enumerate().map(|(tier, users)| (tier, [users.count / 2; 2]));
        let (work, cells) = worlds.work(halves);
        worlds.datasets() * (WORK.0 + work + WORK.1 * cells + WORK.2 * reach as f64)
    };
    if targets.iter().map(work).sum::<f64>() > MOST_WORK {
        return Ok(None);
    }
    let mut survival = vec![Upper::ZERO; 2 * reach as usize + 2];
    for (target, worlds) in targets {
        let lattice = Lattice { worlds, target: *target, step, reach, cancel: request.cancel };
        raise(&mut survival, &lattice.survival(&worlds.root())?);
    }
    survival[0] = Upper::ONE;
    let atoms = (-reach..).zip(survival.windows(2)).filter(|(_, pair)| pair[0] > pair[1]);
    let atom = |(point, pair): (i64, &[Upper])| Atom {
        loss: point as f64 * step,
        ln_mass: (pair[0] - pair[1].value()).ln(),
    };
    let infinite = survival[survival.len() - 1];
    Ok((infinite < Upper::ONE).then(|| Pld { atoms: atoms.map(atom).collect(), infinite }))
}
