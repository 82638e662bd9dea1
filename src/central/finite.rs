//! Pairs of laws that are listed outcome by outcome.

use crate::error::Result;
use crate::numeric::{Strict, UNIT, defined, down, ln_add, one_minus_exp_neg, up};
use crate::pld::discrete::Atom;
use crate::pld::{Ceiling, Cell, Direction, Mechanism, Profile, Request, Witness, WitnessRequest};

pub struct Finite {
    /// By ascending loss. Each loss is within 8 roundings, and each `ln_mass` within `error`.
    atoms: Vec<Atom>,
    error: f64,
    /// For each direction.
    ceilings: [Ceiling; 2],
    /// The pair is this zCDP.
    rho: f64,
    symmetric: bool,
    description: &'static str,
}

impl Finite {
    fn symmetric(atoms: Vec<Atom>, ceiling: Ceiling, description: &'static str) -> Self {
        Self {
            atoms,
            error: 16.0 * UNIT,
            ceilings: [ceiling; 2],
            rho: f64::INFINITY,
            symmetric: true,
            description,
        }
    }

    /// The pair that dominates every `(epsilon, delta)`-DP mechanism.
    pub fn approximate(epsilon: f64, delta: f64) -> Self {
        let ln_mass = (-delta).ln_1p() - (-epsilon).exp().ln_1p();
        let atoms = vec![
            Atom { loss: -epsilon, ln_mass: ln_mass - epsilon },
            Atom { loss: epsilon, ln_mass },
        ];
        Self::symmetric(
            atoms,
            Ceiling { loss: epsilon, delta },
            "the least private mechanism with this guarantee",
        )
    }

    /// Two outcomes, with losses `top` and `top - range`.
    pub fn two_point(top: f64, range: f64) -> Self {
        let ln_whole = one_minus_exp_neg(range).ln();
        let rare = Atom {
            loss: top - range,
            ln_mass: one_minus_exp_neg(top).ln() + (top - range) - ln_whole,
        };
        let common = Atom { loss: top, ln_mass: one_minus_exp_neg(range - top).ln() - ln_whole };
        let pair = Self::symmetric(
            vec![rare, common],
            Ceiling::pure(top),
            "a choice between two candidates",
        );
        Self { error: 16.0 * UNIT * (1.0 + ln_whole.abs()), symmetric: false, ..pair }
    }

    /// With probability `noise` the answer is uniform over `k >= 2`. The other dataset holds another
    /// answer, or with `against_uniform` the special record.
    pub fn response(noise: f64, k: f64, against_uniform: bool) -> Self {
        let (ln_other, description) = (noise.ln() - k.ln(), "the record's answer changes");
        let ln_own = (1.0 - noise + noise / k).ln();
        let error = 16.0 * UNIT * (1.0 + k.ln());
        if against_uniform {
            let own = Atom { loss: ((k - 1.0) * (1.0 - noise)).ln_1p(), ln_mass: ln_own };
            let rest = Atom { loss: noise.ln(), ln_mass: ln_other + (k - 1.0).ln() };
            let reverse = if noise > 0.0 {
                Ceiling::pure(up(-rest.loss, 8.0))
            } else {
                Ceiling { loss: 0.0, delta: up(1.0 - 1.0 / k, 2.0).strict_min(1.0) }
            };
            return Self {
                atoms: vec![rest, own],
                error,
                ceilings: [Ceiling::pure(up(own.loss, 8.0)), reverse],
                rho: f64::INFINITY,
                symmetric: false,
                description,
            };
        }
        if noise == 0.0 {
            return Self::approximate(0.0, 1.0);
        }
        let odds = k * (1.0 - noise) / noise;
        let loss = if odds.is_finite() { odds.ln_1p() } else { -ln_other };
        let atoms = [(-loss, ln_other), (0.0, ln_other + (k - 2.0).ln()), (loss, ln_own)]
            .map(|(loss, ln_mass)| Atom { loss, ln_mass });
        Self { error, ..Self::symmetric(atoms.to_vec(), Ceiling::pure(up(loss, 8.0)), description) }
    }

    /// One dimension, and a whole `shift`. Less than 1e-300 lies past the listed outcomes.
    pub fn discrete_gaussian(sigma: f64, shift: f64) -> Self {
        let reach = (38.0 * sigma).ceil() as i32 + 1;
        let exponents = (-reach..=reach)
            .map(|noise| (f64::from(noise), -0.5 * (f64::from(noise) / sigma).powi(2)));
        let ln_total = exponents.clone().map(|(_, exponent)| exponent.exp()).sum::<f64>().ln();
        let atoms = exponents.map(|(noise, exponent)| Atom {
            loss: shift * (noise + 0.5 * shift) / sigma / sigma,
            ln_mass: exponent - ln_total,
        });
        let pair = Self::symmetric(
            atoms.collect(),
            Ceiling::pure(f64::INFINITY),
            "the record moves the noisy sum as far as it may",
        );
        Self {
            rho: up(0.5 * (shift / sigma).powi(2), 4.0),
            error: f64::from(2 * reach + 32) * UNIT,
            ..pair
        }
    }

    /// The outcomes that the direction's first law can reach, by descending loss.
    fn descending(&self, direction: Direction) -> Vec<Atom> {
        let reachable = self.atoms.iter().filter(|atom| defined(atom.ln_mass).is_finite());
        match direction {
            Direction::Reverse if !self.symmetric => reachable
                .map(|atom| Atom { loss: -atom.loss, ln_mass: atom.ln_mass - atom.loss })
                .collect(),
            _ => reachable.rev().copied().collect(),
        }
    }

    fn error_of(&self, atom: &Atom) -> f64 {
        self.error
            + 12.0
                * UNIT
                * (atom.ln_mass.abs() + if self.symmetric { 0.0 } else { atom.loss.abs() })
    }
}

impl Mechanism for Finite {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let ceiling = self.ceiling(request.direction);
        let mut atoms = self.descending(request.direction).into_iter().peekable();
        // At the loss `here`: delta, and the mass above discounted by its distance. Both only grow by
        // non-negative terms.
        let (mut here, mut delta, mut weight) = (f64::MAX, 0.0, 0.0);
        let mut lower_to = |loss: f64, mass: f64| {
            delta += one_minus_exp_neg(here - loss) * weight;
            (weight, here) = (weight * (loss - here).exp() + mass, loss);
            delta
        };
        let roundings = 6.0 * (self.atoms.len() + request.losses.len()) as f64 + 2000.0;
        let mut deltas = vec![ceiling.delta; request.losses.len()];
        for (bound, &loss) in
            deltas.iter_mut().zip(request.losses).rev().filter(|(_, loss)| **loss < ceiling.loss)
        {
            while let Some(atom) = atoms.next_if(|atom| up(atom.loss, 8.0) > loss) {
                lower_to(
                    up(atom.loss, 8.0).strict_min(ceiling.loss),
                    (atom.ln_mass + self.error_of(&atom)).exp(),
                );
            }
            *bound = (ceiling.delta + up(lower_to(loss, 0.0), roundings) + 1e-300)
                .next_up()
                .strict_min(1.0);
        }
        Ok(Profile { deltas, method: "exact profile" })
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        self.ceilings[direction as usize]
    }

    fn symmetric(&self) -> bool {
        self.symmetric
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        let likely =
            self.descending(direction).into_iter().find(|atom| atom.ln_mass > tail.ln() - 7.0);
        let ceiling = self.ceiling(direction).loss;
        if ceiling.is_finite() { ceiling } else { likely.map_or(0.0, |atom| up(atom.loss, 16.0)) }
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        self.ceiling(direction).cumulant(tilt).strict_min(up(self.rho * tilt * (tilt + 1.0), 3.0))
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let atoms = self.descending(request.direction);
        let cell = |atom: &Atom| {
            Cell::from_logs(
                atom.ln_mass,
                atom.ln_mass - atom.loss,
                self.error_of(atom) + 8.0 * UNIT * atom.loss.abs(),
            )
        };
        let exposed = Direction::BOTH.map(|direction| {
            Cell::from_logs(self.ceiling(direction).delta.ln(), f64::NEG_INFINITY, 8.0 * UNIT)
        });
        let own = request.direction as usize;
        let certain = [exposed[own], exposed[1 - own].swapped()]
            .into_iter()
            .filter(|cell| ln_add(cell.ln_p, cell.ln_q).is_finite());
        let ceiling = self.ceiling(request.direction);
        let largest_loss =
            if ceiling.delta > 0.0 { f64::INFINITY } else { down(ceiling.loss, 20.0) };
        Ok(Some(Witness {
            cells: atoms.iter().map(cell).chain(certain).collect(),
            largest_loss,
            description: self.description.into(),
        }))
    }
}
