//! A dominating loss distribution on a uniform lattice, for other accountants to compose.

use crate::bound::{Strict, Tail};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::loss::Discretised;
use crate::kernel::{Direction, Mechanism, Request};
use crate::params::refuse;
use crate::strategy::survey::Survey;

/// The probability that is moved to infinite loss.
const TAIL: f64 = 1e-18;
const MOST_POINTS: f64 = 1e7;
/// A refusal names a step this much wider than the least, so that its printed digits still suffice.
const HEADROOM: f64 = 1.05;

#[derive(Debug, Clone)]
pub struct Lattice {
    /// The loss of `masses[0]`, in steps.
    pub first: i64,
    pub masses: Vec<f64>,
    pub infinite: f64,
}

pub fn on_lattice(
    mechanism: &dyn Mechanism,
    step: f64,
    accuracy: f64,
    cancel: &Cancel,
) -> Result<[Lattice; 2]> {
    let tail = Tail::new(TAIL);
    let reach = Survey::new(mechanism, tail, cancel)?.reach;
    if reach > MOST_POINTS * step {
        return refuse(
            "value_discretization_interval",
            &format!("at least {:.1e} for this transcript", HEADROOM * reach / MOST_POINTS),
            step,
        );
    }
    // Bounds hold at any larger loss, so the nodes are rounded down.
    let losses: Vec<f64> = (0..=(reach / step) as u32 + 1)
        .map(|index| (f64::from(index) * step).next_down().strict_max(0.0))
        .collect();
    let whole = Discretised::new(
        mechanism,
        &Request { losses: &losses, direction: Direction::Forward, accuracy, tail, cancel },
    )?;
    Ok(Direction::BOTH.map(|direction| {
        let pld = whole.along(direction);
        let index = |loss: f64| (loss / step).round() as i64;
        let (first, last) = (index(pld.span().0), index(pld.span().1));
        let mut masses = vec![0.0; (last - first) as usize + 1];
        pld.atoms.iter().for_each(|atom| {
            masses[(index(atom.loss) - first) as usize] = atom.ln_mass.exp().value()
        });
        Lattice { first, masses, infinite: pld.infinite.value() }
    }))
}
