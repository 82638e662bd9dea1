//! A composition seen as one mechanism, so that one sample can feed all of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::reading::Reading;
use super::setup::Setup;
use super::{
    Ceiling, Cell, Direction, Mechanism, Profile, Query, Request, SMALLEST_TAIL, Settings, Term,
    Witness, WitnessRequest, target,
};
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{Strict, down, ln_add, up};

/// Readings under several tilts, for each direction that differs.
type Curve = Vec<Vec<[Reading; 2]>>;

pub struct Composite {
    terms: Vec<Term>,
    /// By accuracy and depth. Without this, nested compositions would take exponential time.
    curves: Mutex<HashMap<(u64, u32), Arc<Curve>>>,
}

impl Composite {
    pub fn of(mut terms: Vec<Term>) -> Arc<dyn Mechanism> {
        match terms[..] {
            [Term { count: 1, .. }] => terms.remove(0).mechanism,
            _ => Arc::new(Self { terms, curves: Mutex::default() }),
        }
    }

    /// One tilt resolves only some ten orders of magnitude of delta, so there is one for each
    /// of these exponents.
    fn exponents() -> impl Iterator<Item = u32> {
        (1..).map(|index| index * (index + 2) + 4 * (index - 1))
    }

    fn curve(&self, request: &Request) -> Result<Arc<Curve>> {
        let deepest = Self::exponents().find(|&exponent| {
            0.1f64.powi(exponent as i32 + 3) <= request.tail.strict_max(1e5 * SMALLEST_TAIL)
        });
        let key = (request.accuracy.to_bits(), deepest.unwrap_or(0));
        let curves = || self.curves.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(curve) = curves().get(&key) {
            return Ok(curve.clone());
        }
        let exponents: Vec<u32> =
            Self::exponents().take_while(|&exponent| exponent <= key.1).collect();
        let at = |exponent: u32| {
            self.readings(0.1f64.powi(exponent.min(270) as i32), request.accuracy, request.cancel)
        };
        let curve = Arc::new(exponents.into_par_iter().map(at).collect::<Result<Curve>>()?);
        curves().insert(key, curve.clone());
        Ok(curve)
    }

    fn readings(&self, level: f64, accuracy: f64, cancel: &Cancel) -> Result<Vec<[Reading; 2]>> {
        let floor = Ceiling::of(&self.terms).delta;
        let spare = (level * (1.0 - floor)).strict_max(1e-12 * floor);
        let query = Query::EpsilonAt { delta: floor + spare };
        let mut setup =
            Setup::survey(&self.terms, spare, Settings::with_accuracy(accuracy), cancel)?;
        let aim = setup.first_aim(query);
        let grid = setup.choose_grid(&aim)?;
        setup.refine(&grid)?;
        // A query near the largest loss has a tilt that resolves nothing else, so read untilted too.
        let read = |&direction: &Direction| {
            let untilted = setup.read(&grid, &grid.composer(cancel), (direction, 0.0))?;
            Ok([setup.compose(&grid, direction, query, aim.tilt)?.reading, untilted])
        };
        setup.directions().iter().map(read).collect()
    }
}

impl Mechanism for Composite {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let ceiling = self.ceiling(request.direction);
        let curve = if ceiling.loss > 0.0 && ceiling.delta < 1.0 {
            self.curve(request)?
        } else {
            Arc::default()
        };
        let sharp = self.has_sharp_cumulant();
        let delta = |&loss: &f64| {
            let each = curve
                .iter()
                .flat_map(|level| &level[(request.direction as usize).min(level.len() - 1)])
                .map(|reading| reading.delta(loss));
            let renyi = sharp.then(|| {
                super::chernoff::best_bound(Query::DeltaAt { epsilon: loss }, |tilt| {
                    self.cumulant(request.direction, tilt)
                })
            });
            if loss >= ceiling.loss {
                ceiling.delta
            } else {
                each.chain(renyi).fold(1.0, f64::strict_min)
            }
        };
        Ok(Profile {
            deltas: request.losses.iter().map(delta).collect(),
            method: "composition inside the sample",
        })
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        Ceiling::along(&self.terms, direction)
    }

    fn symmetric(&self) -> bool {
        self.terms.iter().all(|term| term.mechanism.symmetric())
    }

    fn smooth(&self) -> bool {
        self.terms.iter().all(|term| term.mechanism.smooth())
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        let runs: f64 = self.terms.iter().map(|term| term.count as f64).sum();
        let each = self.terms.iter().map(|term| {
            term.count as f64
                * term.mechanism.reach(direction, (tail / runs).strict_max(SMALLEST_TAIL))
        });
        up(each.sum(), self.terms.len() as f64)
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        let each = self
            .terms
            .iter()
            .map(|term| term.count as f64 * term.mechanism.cumulant(direction, tilt));
        up(each.sum(), 2.0 * self.terms.len() as f64)
    }

    fn most_exposed_user(&self) -> Option<u64> {
        target::most_exposed(&self.terms, target::suspects(&self.terms))
    }

    fn exposure(&self, user: u64) -> f64 {
        target::exposure(&self.terms, user)
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let request = &WitnessRequest {
            user: request.user.or_else(|| target::shared(&self.terms)),
            ..*request
        };
        let mut whole: Option<Witness> = None;
        for term in &self.terms {
            let Some(one) = term.mechanism.witness(request)? else { continue };
            let single = binned(one.cells);
            let cells =
                (0..term.count.ilog2()).rev().try_fold(single.clone(), |partial, bit| {
                    request.cancel.check()?;
                    let doubled = joint(&partial, &partial);
                    Ok(if term.count >> bit & 1 == 1 { joint(&doubled, &single) } else { doubled })
                })?;
            request.cancel.check()?;
            let largest_loss = down(one.largest_loss * term.count as f64, 1.0);
            whole = Some(match whole {
                None => Witness { cells, largest_loss, ..one },
                Some(rest) => Witness {
                    cells: joint(&rest.cells, &cells),
                    largest_loss: down(rest.largest_loss + largest_loss, 1.0),
                    description: if rest.description.contains(&one.description) {
                        rest.description
                    } else {
                        format!("{}, and then {}", rest.description, one.description)
                    },
                },
            });
        }
        Ok(whole)
    }
}

/// Unites cells of similar loss. Those that are rare under both datasets are left out.
fn binned(mut cells: Vec<Cell>) -> Vec<Cell> {
    const BINS: f64 = 150.0;
    cells.retain(|cell| cell.ln_p.strict_max(cell.ln_q) > -75.0);
    let losses = cells.iter().map(|cell| cell.loss()).filter(|loss| loss.is_finite());
    let width = (losses.clone().fold(f64::MIN, f64::strict_max)
        - losses.fold(f64::MAX, f64::strict_min))
    .strict_max(1e-300)
        / BINS;
    let mut bins = BTreeMap::<i64, Cell>::new();
    for cell in cells {
        let unite = |bin: &mut Cell| {
            *bin = Cell::from_logs(
                ln_add(bin.ln_p, cell.ln_p),
                ln_add(bin.ln_q, cell.ln_q),
                bin.slop.strict_max(cell.slop),
            )
        };
        bins.entry((cell.loss() / width).round() as i64).and_modify(unite).or_insert(cell);
    }
    bins.into_values().collect()
}

/// The events of two independent runs together.
fn joint(a: &[Cell], b: &[Cell]) -> Vec<Cell> {
    let both =
        |a: &Cell, b: &Cell| Cell::from_logs(a.ln_p + b.ln_p, a.ln_q + b.ln_q, a.slop + b.slop);
    binned(a.iter().flat_map(|a| b.iter().map(move |b| both(a, b))).collect())
}
