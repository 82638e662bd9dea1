//! What a real pair of datasets leaks: a lower bound on epsilon.
//!
//! Any test proves `delta >= P(test) - e^epsilon Q(test)`. The test here is a threshold on the sum
//! of the steps' losses, each rounded to a lattice. `P` is bounded from below and `Q` from above,
//! so round-off and cut tails count against the bound. Steps without a witness are ignored by the
//! test, and so count as 0.

use rayon::prelude::*;

use super::chernoff::Aim;
use super::compose::Partial;
use super::discrete::{Atom, Pld};
use super::grid::{Extent, Grid};
use super::law::{Kind, Law, Rounding};
use super::mechanism::chance_of_any;
use super::setup::{LARGEST_LOSS, tail_share};
use super::solve::Solution;
use super::{Cell, Direction, Goal, Query, SMALLEST_TAIL, Term, Witness, WitnessRequest};
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{Side, Strict, UNIT, defined, down, ln_add, up};

pub struct Leak {
    pub epsilon: f64,
    /// For each term, its pair of datasets.
    pub descriptions: Vec<Option<String>>,
}

/// What every step's pair of datasets has in common.
#[derive(Clone, Copy)]
pub struct Victim {
    /// The position of the attacked user, where users differ.
    pub user: Option<u64>,
    /// Whether one of the datasets holds the special input.
    pub has_special: bool,
}

/// The cells that the first dataset can reach, with the slop spent, by ascending loss.
fn certain_atoms(cells: &[Cell]) -> Vec<Atom> {
    let atom =
        |cell: &Cell| Atom { loss: cell.loss() - 2.0 * cell.slop, ln_mass: cell.ln_p - cell.slop };
    let mut atoms: Vec<Atom> =
        cells.iter().map(atom).filter(|atom| defined(atom.ln_mass) > -700.0).collect();
    atoms.sort_by(|a, b| a.loss.total_cmp(&b.loss));
    atoms
}

/// What a test with these bounds on `P` and `ln Q` proves.
fn proved(p: f64, ln_q: f64, delta: f64) -> f64 {
    let ln_excess = down(p - delta, 1.0).ln();
    if p <= delta {
        f64::NEG_INFINITY
    } else if ln_q == f64::NEG_INFINITY {
        f64::INFINITY
    } else {
        ln_excess - ln_q - 4.0 * UNIT * (ln_excess.abs() + ln_q.abs())
    }
}

/// The best threshold test on one run. Negative when even epsilon 0 holds.
fn epsilon_alone(atoms: &[Atom], delta: f64) -> f64 {
    let (mut p, mut ln_q, mut best) = (0.0, f64::NEG_INFINITY, f64::NEG_INFINITY);
    for atom in atoms.iter().rev() {
        // Later cells only dilute the test.
        if atom.loss <= best {
            break;
        }
        p = down(p + down(atom.ln_mass.exp(), 1.0), 0.0);
        ln_q = ln_add(ln_q, up(atom.ln_mass - atom.loss, 1.0));
        if ln_q.is_finite() {
            ln_q += 4.0 * UNIT * (1.0 + ln_q.abs());
        }
        best = best.strict_max(proved(p, ln_q, delta));
    }
    best
}

impl Goal {
    pub fn rank(self, witness: &Witness) -> f64 {
        if let Self::Pure = self { witness.largest_loss } else { self.score(&witness.cells) }
    }

    /// Higher is better. Mechanisms use this to choose among their worlds.
    pub fn score(self, cells: &[Cell]) -> f64 {
        match self {
            Self::Alone { delta, .. } => epsilon_alone(&certain_atoms(cells), delta),
            Self::Pure => cells.iter().map(|cell| cell.loss()).fold(0.0, f64::strict_max),
            Self::Composed { tilt } => {
                let reachable = cells.iter().filter(|cell| cell.ln_p > -700.0);
                let exponents: Vec<f64> =
                    reachable.map(|c| c.ln_p + tilt * c.loss().strict_min(LARGEST_LOSS)).collect();
                let peak = exponents.iter().copied().fold(f64::MIN, f64::strict_max);
                peak + exponents.iter().map(|exponent| (exponent - peak).exp()).sum::<f64>().ln()
            }
        }
    }
}

/// A lower bound on epsilon at `delta`. `upper` only guides the search.
pub fn leak(
    terms: &[Term],
    victim: Victim,
    delta: f64,
    upper: &Solution,
    accuracy: f64,
    cancel: &Cancel,
) -> Result<Leak> {
    let along = |direction| leak_along(terms, (victim, direction), delta, upper, accuracy, cancel);
    let first = along(upper.direction)?;
    // A round's bound covers both orders of the datasets at once, so it cannot say which is worse.
    if !victim.has_special || first.epsilon >= (1.0 - 2.0 * accuracy) * upper.value {
        return Ok(first);
    }
    let second = along(upper.direction.opposite())?;
    Ok(if second.epsilon > first.epsilon { second } else { first })
}

fn leak_along(
    terms: &[Term],
    (Victim { user, has_special }, direction): (Victim, Direction),
    delta: f64,
    upper: &Solution,
    accuracy: f64,
    cancel: &Cancel,
) -> Result<Leak> {
    let runs: f64 = terms.iter().map(|term| term.count as f64).sum();
    let goal = match upper.tilt() {
        _ if delta == 0.0 => Goal::Pure,
        Some(tilt) if runs > 1.0 => Goal::Composed { tilt },
        _ => Goal::Alone { delta, epsilon: upper.value },
    };
    // At delta 0 only the largest loss counts, and no cell needs to be accurate.
    let tail = match goal {
        Goal::Pure => 1e-6,
        _ => (tail_share(accuracy) * delta / runs).strict_max(SMALLEST_TAIL),
    };
    let request = WitnessRequest { goal, direction, has_special, tail, user, cancel };
    let witnesses: Vec<Option<Witness>> =
        terms.par_iter().map(|term| term.mechanism.witness(&request)).collect::<Result<_>>()?;
    let real = || {
        witnesses
            .iter()
            .zip(terms)
            .filter_map(|(witness, term)| Some((witness.as_ref()?, term.count)))
    };
    let epsilon = if upper.value == 0.0 {
        0.0
    } else if delta == 0.0 {
        down(
            real()
                .map(|(witness, count)| witness.largest_loss.strict_max(0.0) * count as f64)
                .sum(),
            2.0 * terms.len() as f64,
        )
    } else {
        let parts: Vec<_> =
            real().map(|(witness, count)| (certain_atoms(&witness.cells), count)).collect();
        // The test may also look at one run alone.
        let alone =
            parts.iter().map(|(atoms, _)| epsilon_alone(atoms, delta)).fold(0.0, f64::strict_max);
        let tilt = if let Goal::Composed { tilt } = goal { tilt } else { 1.0 };
        if runs > 1.0 {
            alone.strict_max(epsilon_composed(parts, delta, (tilt, upper.value), accuracy, cancel)?)
        } else {
            alone
        }
    };
    let descriptions = witnesses.into_iter().map(|witness| Some(witness?.description)).collect();
    Ok(Leak { epsilon: epsilon.strict_max(0.0), descriptions })
}

fn epsilon_composed(
    parts: Vec<(Vec<Atom>, u64)>,
    delta: f64,
    (tilt, upper): (f64, f64),
    accuracy: f64,
    cancel: &Cancel,
) -> Result<f64> {
    let runs: f64 = parts.iter().map(|part| part.1 as f64).sum();
    let tail = tail_share(accuracy) * delta / runs;
    let plds: Vec<(Pld, u64)> =
        parts.into_iter().map(|(atoms, count)| (finite_part(atoms, tail), count)).collect();
    // The test also accepts whenever some outcome is impossible under the second dataset.
    let exposed =
        chance_of_any(plds.iter().map(|(pld, count)| (pld.infinite, *count)), Side::Lower);
    if exposed > delta {
        return Ok(f64::INFINITY);
    }
    let parts: Vec<(&Pld, u64)> = plds
        .iter()
        .filter(|(pld, _)| !pld.atoms.is_empty())
        .map(|(pld, count)| (pld, *count))
        .collect();
    if parts.is_empty() {
        return Ok(0.0);
    }
    // An ignored step's impossible outcomes cannot be credited either.
    let delta = if parts.len() == plds.len() { up(delta - exposed, 1.0) } else { delta };
    let mut aim =
        Aim::find(&parts, Query::EpsilonAt { delta: delta.strict_max(SMALLEST_TAIL) }, tilt);
    aim.epsilon = (0.85 * aim.epsilon).strict_min(upper);
    let extent = |&(pld, count): &(&Pld, u64)| {
        let (low, high) = pld.span();
        Extent {
            count,
            jump: 0.0,
            reach: high.strict_max(-low),
            distance: 0.4 * pld.moments(0.0).variance.sqrt().strict_min(2.5),
        }
    };
    let extents: Vec<Extent> = parts.iter().map(extent).collect();
    let widest = |grid: &Grid| grid.steps.iter().copied().fold(0.0, f64::strict_max);
    let mut grid = Grid::choose(&extents, &aim, accuracy);
    // Losses this large are far apart under `Q`. Rounding them down needs no `Q`, only a grid on
    // which first-order errors are small, as for a very steep tilt.
    let round_down = widest(&grid) > 2.0 || aim.epsilon > 1e7;
    if round_down {
        grid = Grid::choose(&extents, &Aim { tilt: f64::MAX, ..aim.clone() }, accuracy);
    }
    let mut composer = grid.composer(cancel);
    // Rounding a statistic by much more than `1 / tilt` would tear its two tilted laws apart.
    let tilt = aim.tilt.strict_min(2.0 / widest(&grid));
    let law = |index: usize, kind: Kind| {
        let ((pld, count), step) = (parts[index], grid.steps[index]);
        let place = |atom: &Atom| {
            let position = if kind.rounding == Rounding::Down {
                down(atom.loss / step, 0.0).floor()
            } else {
                (atom.loss / step).round()
            };
            (
                position as i64,
                if kind.side == Side::Lower {
                    atom.ln_mass
                } else {
                    up(atom.ln_mass - atom.loss, 1.0)
                },
            )
        };
        Law::from_atoms(
            kind,
            step,
            &pld.atoms.iter().map(place).collect::<Vec<_>>(),
            1e-9 / parts.len() as f64 / count as f64,
        )
    };
    let under_p = |rounding| Kind { tilt, side: Side::Lower, rounding };
    if round_down {
        let leaf = |index| {
            Ok(Partial {
                laws: composer.repeat([law(index, under_p(Rounding::Down))], parts[index].1)?,
                share: grid.shares[index],
            })
        };
        let [p] = composer.total(&grid.order(), &leaf)?.laws;
        return Ok(best_threshold(&p, delta, |_, position, p_tail| {
            up(up(p_tail.ln(), 1.0) - down(position, 1.0), 1.0)
        }));
    }
    composer.coarsest = composer.coarsest.strict_min(4.0 / (tilt + 1.0));
    let under_q = Kind { tilt: tilt + 1.0, side: Side::Upper, rounding: Rounding::Nearest };
    let leaf = |index| {
        let laws = composer.repeat(
            [law(index, under_p(Rounding::Nearest)), law(index, under_q)],
            parts[index].1,
        )?;
        Ok(Partial { laws, share: grid.shares[index] })
    };
    let [p, q] = composer.total(&grid.order(), &leaf)?.laws;
    let q_sums = tail_sums(&q);
    Ok(best_threshold(&p, delta, |index, position, _| {
        let offset = (index - q.first).max(0) as usize;
        let stored = q_sums
            .get(offset)
            .map_or(f64::NEG_INFINITY, |sum| sum.ln() + q.ln_untilt(q.position(offset)));
        let ln_q = ln_add(stored, q.slack.ln() + q.ln_untilt(position));
        ln_q + 8.0 * UNIT * (700.0 + ln_q.abs())
    }))
}

/// Moves infinite losses out, and drops the rarest extremes, which the test then rejects.
fn finite_part(mut atoms: Vec<Atom>, tail: f64) -> Pld {
    let finite = atoms.partition_point(|atom| atom.loss < f64::INFINITY);
    let infinite = down(atoms.drain(finite..).map(|atom| atom.ln_mass.exp()).sum(), 8.0);
    atoms.retain(|atom| atom.loss > -LARGEST_LOSS);
    atoms.iter_mut().for_each(|atom| atom.loss = atom.loss.strict_min(LARGEST_LOSS));
    if !atoms.is_empty() {
        let masses: Vec<f64> = atoms.iter().map(|atom| atom.ln_mass.exp()).collect();
        atoms = atoms[crate::numeric::trim_ends(&masses, tail).0].to_vec();
    }
    Pld { atoms, infinite }
}

/// For each point of the law, the tilted mass at or above it, in that point's own units.
fn tail_sums(law: &Law) -> Vec<f64> {
    let exponent = law.kind.tilt * law.step;
    let untilt =
        law.kind.side.pad((-exponent).exp(), UNIT * (2.0 * exponent.strict_min(1e3) + 8.0));
    let mut total = 0.0;
    let running = law.mass.iter().rev().map(|entry| {
        total = untilt * total + entry;
        total
    });
    let mut sums: Vec<f64> = running.collect();
    sums.reverse();
    sums
}

/// `ln_q(index, position, p)` bounds the test with that threshold, whose chance under `P` is cut to `p`.
fn best_threshold(p: &Law, delta: f64, ln_q: impl Fn(i64, f64, f64) -> f64) -> f64 {
    let proof = |(offset, sum): (usize, f64)| {
        let position = p.position(offset);
        let tail = down(
            ((down(sum, 2.0) - p.slack).strict_max(0.0).ln() + p.ln_untilt(position)).exp(),
            4000.0,
        );
        if tail > delta {
            proved(tail, ln_q(p.first + offset as i64, position, tail), delta)
        } else {
            0.0
        }
    };
    tail_sums(p).into_iter().enumerate().map(proof).fold(0.0, f64::strict_max)
}
