//! Puts every term of a composition on a lattice, and composes them for one query.

use rayon::prelude::*;

use super::chernoff::{self, Aim};
use super::compose::{Composer, Partial};
use super::discrete::Pld;
use super::grid::{self, Extent, Grid};
use super::law::{Kind, Law, Rounding};
use super::mechanism::chance_of_any;
use super::reading::Reading;
use super::{Direction, Mechanism, Query, Request, SMALLEST_TAIL, Settings, Term};
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{Side, Strict, down, up};
use crate::params::refuse;

/// The accuracy of a first look, which only steers the grid.
pub const SURVEY_ACCURACY: f64 = 0.05;
/// Larger losses are counted as infinite, so that their squares and sums stay finite.
pub const LARGEST_LOSS: f64 = 1e100;

/// The share of delta that cut tails may take.
pub fn tail_share(accuracy: f64) -> f64 {
    0.01 * accuracy
}

/// One mechanism's loss in both directions.
pub struct Discretised {
    pub plds: [Pld; 2],
    pub method: &'static str,
    /// Profile bounds at loss 0, and where they stop falling.
    pub distance: f64,
    pub reach: f64,
}

impl Discretised {
    /// A rough look at every scale.
    pub fn survey(mechanism: &dyn Mechanism, tail: f64, cancel: &Cancel) -> Result<Self> {
        let (losses, direction) =
            (&grid::survey_nodes(reach_of(mechanism, tail)), Direction::Forward);
        Self::new(
            mechanism,
            &Request { losses, direction, accuracy: SURVEY_ACCURACY, tail, cancel },
        )
    }

    pub fn new(mechanism: &dyn Mechanism, request: &Request) -> Result<Self> {
        request.cancel.check()?;
        let along = |direction| mechanism.bounded(&Request { direction, ..*request });
        let forward = along(Direction::Forward)?;
        let reverse = if mechanism.symmetric() { None } else { Some(along(Direction::Reverse)?) };
        let deltas = [&forward.deltas, &reverse.as_ref().unwrap_or(&forward).deltas];
        let last = deltas.map(|deltas| {
            let floor = deltas[deltas.len() - 1] * (1.0 + 1e-13) + 4.0 * request.tail;
            deltas.iter().position(|&delta| delta <= floor).unwrap_or(deltas.len() - 1)
        });
        Ok(Self {
            plds: Pld::from_profiles(request.losses, deltas[0], deltas[1]),
            method: forward.method,
            distance: forward.deltas[0],
            reach: request.losses[last[0].max(last[1])],
        })
    }
}

/// The largest loss worth looking at.
pub fn reach_of(mechanism: &dyn Mechanism, tail: f64) -> f64 {
    // A rough profile settles later than the true one, and only a ceiling makes up for that.
    let along = |direction| {
        (1.25 * mechanism.reach(direction, tail)).strict_min(mechanism.ceiling(direction).loss)
    };
    along(Direction::Forward).strict_max(along(Direction::Reverse)).strict_min(LARGEST_LOSS)
}

/// The terms of a composition, each on its nodes.
pub struct Setup<'a> {
    pub terms: Vec<Term>,
    pub parts: Vec<Discretised>,
    pub settings: Settings,
    pub cancel: &'a Cancel,
    tails: Vec<f64>,
    extents: Vec<Extent>,
}

/// The answer in one direction.
pub struct Outcome {
    pub value: f64,
    pub aim: Aim,
    pub reading: Reading,
}

impl<'a> Setup<'a> {
    /// A rough first look, with tails cut for a delta of about `delta`.
    pub fn survey(
        terms: &[Term],
        delta: f64,
        settings: Settings,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let budget = 0.25 * tail_share(settings.accuracy) * delta / terms.len() as f64;
        let tails: Vec<f64> =
            terms.iter().map(|t| (budget / t.count as f64).strict_max(SMALLEST_TAIL)).collect();
        let look =
            |(term, &tail): (&Term, &f64)| Discretised::survey(&*term.mechanism, tail, cancel);
        let parts: Vec<Discretised> =
            terms.par_iter().zip(&tails).map(look).collect::<Result<_>>()?;
        let extents = (terms.iter().zip(&parts))
            .map(|(term, part)| Extent {
                count: term.count,
                jump: if term.mechanism.smooth() { 0.0 } else { part.reach },
                reach: part.reach,
                distance: part.distance,
            })
            .collect();
        Ok(Self { terms: terms.to_vec(), parts, settings, cancel, tails, extents })
    }

    pub fn directions(&self) -> &'static [Direction] {
        let symmetric = self.terms.iter().all(|term| term.mechanism.symmetric());
        if symmetric { &[Direction::Forward] } else { &Direction::BOTH }
    }

    /// The probability of an infinite loss anywhere, cut tails included.
    fn infinite(&self, direction: Direction) -> f64 {
        let each = self.parts.iter().zip(&self.terms);
        chance_of_any(
            each.map(|(part, term)| (part.plds[direction as usize].infinite, term.count)),
            Side::Upper,
        )
    }

    pub fn aim(&self, direction: Direction, query: Query, start: f64) -> Aim {
        let each = self.parts.iter().zip(&self.terms);
        let parts: Vec<_> =
            each.map(|(part, term)| (&part.plds[direction as usize], term.count)).collect();
        let query = match query {
            Query::EpsilonAt { delta } => Query::EpsilonAt {
                delta: (delta - self.infinite(direction)).strict_max(1e-6 * delta),
            },
            other => other,
        };
        Aim::find(&parts, query, start)
    }

    /// The aim of the direction that looks worse.
    pub fn first_aim(&self, query: Query) -> Aim {
        let squares = self.extents.iter().map(|e| e.count as f64 * (2.5 * e.distance).powi(2));
        let start = 4.0 / squares.sum::<f64>().sqrt();
        let aims = self.directions().iter().map(|&direction| self.aim(direction, query, start));
        let worse =
            |a: &Aim, b: &Aim| a.epsilon.total_cmp(&b.epsilon).then(b.tilt.total_cmp(&a.tilt));
        aims.max_by(worse).expect("there is a direction")
    }

    /// A loss well above `epsilon` counts almost fully towards delta, so it may as well be
    /// infinite. That keeps a rare, huge loss from stretching the grid and capturing the tilt.
    /// Returns whether some term's reach shrank by much.
    pub fn cut_above(&mut self, epsilon: f64) -> bool {
        let cap = 1.2 * epsilon + 12.0;
        let shrinks = self.extents.iter().any(|extent| extent.reach > 1.5 * cap);
        self.extents
            .iter_mut()
            .filter(|e| e.reach > 1.5 * cap)
            .for_each(|extent| extent.reach = cap);
        shrinks
    }

    pub fn choose_grid(&self, aim: &Aim) -> Result<Grid> {
        let grid = Grid::choose(&self.extents, aim, self.settings.accuracy);
        let Some(size) = self.settings.grid_size else { return Ok(grid) };
        let reach = self.extents.iter().map(|extent| extent.reach).fold(0.0, f64::strict_max);
        let finest = (reach / grid::MOST_POINTS).strict_max(aim.epsilon / grid::LARGEST_INDEX);
        if size < finest {
            return refuse(
                "grid_size",
                &format!("at least {:.1e} for this transcript", 1.05 * finest),
                size,
            );
        }
        Ok(grid.fixed(grid::short_float(size)))
    }

    /// Replaces every term's loss by one on the grid.
    pub fn refine(&mut self, grid: &Grid) -> Result<()> {
        let discretise = |index: usize| {
            let (mechanism, extent) = (&*self.terms[index].mechanism, self.extents[index]);
            let losses = &grid.nodes(index, extent.reach, mechanism.smooth());
            let (direction, tail, accuracy) =
                (Direction::Forward, self.tails[index], grid.accuracy_for(index));
            let request = Request { losses, direction, accuracy, tail, cancel: self.cancel };
            if self.settings.survival
                && let Some(pld) = mechanism.survival(grid.steps[index], &request)?
            {
                let (plds, method) = ([pld.clone(), pld], "max-survival envelope of every dataset");
                return Ok(Discretised {
                    plds,
                    method,
                    distance: extent.distance,
                    reach: extent.reach,
                });
            }
            Discretised::new(mechanism, &request)
        };
        self.parts =
            (0..self.terms.len()).into_par_iter().map(discretise).collect::<Result<_>>()?;
        Ok(())
    }

    /// `count` runs of one term.
    pub fn leaf(
        &self,
        grid: &Grid,
        composer: &Composer,
        view: (Direction, f64),
        index: usize,
        count: u64,
    ) -> Result<Partial<1>> {
        let ((direction, tilt), step) = (view, grid.steps[index]);
        let atoms = &self.parts[index].plds[direction as usize].atoms;
        let atoms: Vec<_> =
            atoms.iter().map(|atom| ((atom.loss / step).round() as i64, atom.ln_mass)).collect();
        let kind = Kind { tilt, side: Side::Upper, rounding: Rounding::Chord };
        let law = Law::from_atoms(kind, step, &atoms, composer.cut / count as f64);
        let share = grid.shares[index] * count as f64 / self.terms[index].count as f64;
        Ok(Partial { laws: composer.repeat([law], count)?, share })
    }

    pub fn read(
        &self,
        grid: &Grid,
        composer: &Composer,
        view: (Direction, f64),
    ) -> Result<Reading> {
        let leaf = |index: usize| self.leaf(grid, composer, view, index, self.terms[index].count);
        let [law] = composer.total(&grid.order(), &leaf)?.laws;
        Ok(Reading::new(law, self.infinite(view.0)))
    }

    /// Composes by FFT, and again by direct sums if round-off turns out to matter. That happens
    /// when no tilt makes the query the peak, as with a rare but very large loss.
    pub fn compose(
        &self,
        grid: &Grid,
        direction: Direction,
        query: Query,
        start: f64,
    ) -> Result<Outcome> {
        let aim = self.aim(direction, query, start);
        let composer = grid.composer(self.cancel);
        let mut reading = self.read(grid, &composer, (direction, aim.tilt))?;
        let mut value = reading.answer(query);
        let epsilon = if let Query::DeltaAt { epsilon } = query { epsilon } else { value };
        let runs: f64 = self.terms.iter().map(|term| term.count as f64).sum();
        // Round-off that grows with the count is no smaller without the FFT.
        let blurred =
            reading.blur(epsilon) > (0.2 * self.settings.accuracy).strict_max(1e-13 * runs);
        if blurred && value > 0.0 && value.is_finite() {
            // Tilted mass counts for at most its share of the whole, so this is as small as a cut tail.
            let cut = self.tails[0] * self.terms[0].count as f64 * 1e-2;
            let exact =
                self.read(grid, &Composer { exact: true, cut, ..composer }, (direction, aim.tilt))?;
            if exact.answer(query) < value {
                (value, reading) = (exact.answer(query), exact);
            }
        }
        if self.terms.iter().any(|term| term.mechanism.has_sharp_cumulant()) {
            value = value.strict_min(self.renyi_bound(direction, query));
        }
        Ok(Outcome { value, aim, reading })
    }

    /// Adds up cumulants and converts once. This can beat composing the converted profiles.
    fn renyi_bound(&self, direction: Direction, query: Query) -> f64 {
        let (sharp, plain): (Vec<_>, Vec<_>) = self
            .terms
            .iter()
            .zip(&self.parts)
            .partition(|(term, _)| term.mechanism.has_sharp_cumulant());
        let plain: Vec<_> =
            plain.iter().map(|(term, part)| (&part.plds[direction as usize], term.count)).collect();
        let infinite =
            chance_of_any(plain.iter().map(|&(pld, count)| (pld.infinite, count)), Side::Upper);
        let cumulant = |tilt: f64| {
            let sharp = sharp
                .iter()
                .map(|(term, _)| (term.mechanism.cumulant(direction, tilt), term.count));
            let each = sharp.chain(plain.iter().map(|&(pld, count)| (pld.cumulant(tilt), count)));
            each.map(|(cumulant, count)| up(cumulant * count as f64, self.terms.len() as f64)).sum()
        };
        match query {
            Query::EpsilonAt { delta } if delta <= infinite => f64::INFINITY,
            Query::EpsilonAt { delta } => chernoff::best_bound(
                Query::EpsilonAt { delta: down(delta - infinite, 1.0) },
                cumulant,
            ),
            Query::DeltaAt { .. } => up(chernoff::best_bound(query, cumulant) + infinite, 1.0),
        }
    }
}
