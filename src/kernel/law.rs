//! A measure on a lattice, stored tilted, that stays on one side of the truth.
//!
//! Index `i` stands for the position `i * step`, and for the mass
//! `mass[i - first] * exp(ln_scale - tilt * i * step)`. Tilting commutes with convolution, and
//! moves the region of interest to the peak, where FFT round-off is relatively small.
//!
//! Claim, for an upper law: the true measure is at most the stored one plus some measure of
//! tilted mass `slack`. For a lower law it is at least the stored one minus such a measure.
//! Convolution preserves both. Round-off moves every entry outward, and cut or wrapped mass goes
//! to `slack`. The entries and the slack add up to 1, with the factor kept in `ln_scale`.

use crate::bound::{
    Above, Below, Bound, Lower, Side, Strict, UNDERFLOW, UNIT, Upper, check_defined, convolve,
    defined, fft, one_minus_exp_neg, sum, trim_ends,
};

/// The largest exponent by which the slack is scaled, which keeps it finite.
const LARGEST_EXPONENT: f64 = 650.0;

/// How mass moves to a coarser lattice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// Split between the two neighbours, keeping `E exp(-x)`. This joins a profile by chords.
    Chord,
    /// Split between the two neighbours, keeping the mean, which raises any convex function.
    Linear,
    /// To the nearest point. The position is then just a statistic, not a loss.
    Nearest,
    /// To the point below. The position is then a lower bound on the loss.
    Down,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Kind {
    /// At least 0.
    pub tilt: f64,
    pub rounding: Rounding,
}

#[derive(Debug, Clone)]
pub struct Law<S> {
    pub kind: Kind,
    pub step: f64,
    pub first: i64,
    pub mass: Vec<f64>,
    pub ln_scale: Bound<S>,
    pub slack: Upper,
    /// The share of the mass that is FFT allowance. Only tightness depends on it.
    pub noise: f64,
}

pub type UpperLaw = Law<Above>;
pub type LowerLaw = Law<Below>;

impl<S: Side> Law<S> {
    /// From at least one `(index, ln mass)`, ascending, cutting a share `cut` off each end.
    pub fn from_atoms(kind: Kind, step: f64, atoms: &[(i64, Bound<S>)], cut: f64) -> Self {
        assert!(kind.tilt >= 0.0 && atoms.is_sorted_by_key(|atom| atom.0));
        // Two roundings in the lift, one in each sum, and two units for the exponential.
        let exponent = |&(index, ln_mass): &(i64, Bound<S>)| {
            let (ln_mass, lift) = (ln_mass.value(), kind.tilt * (index as f64 * step));
            let error = 4.0 * UNIT * (2.0 + ln_mass.abs() + lift.abs());
            ln_mass + lift + S::SIGN * error.strict_min(f64::MAX)
        };
        // The peak includes the error, which beside a huge loss would overflow a weight.
        let peak = atoms.iter().map(exponent).fold(f64::MIN, f64::strict_max);
        let weight = |atom| Bound::<S>::counted(exponent(atom) - peak, 1.0).value().exp();
        let weights: Vec<f64> = atoms.iter().map(weight).collect();
        let (kept, taken) = trim_ends(&weights, cut);
        let first = atoms[kept.start].0;
        let mut mass = vec![0.0; (atoms[kept.end - 1].0 - first) as usize + 1];
        // An entry is rounded once for each further atom that shares it.
        let (mut sharing, mut most_sharing) = (0, 0);
        for position in kept {
            let entry = &mut mass[(atoms[position].0 - first) as usize];
            sharing = if *entry > 0.0 { sharing + 1 } else { 0 };
            most_sharing = most_sharing.max(sharing);
            *entry += weights[position];
        }
        Self {
            kind,
            step,
            first,
            mass,
            ln_scale: Bound::new(peak),
            slack: Self::cost(taken),
            noise: 0.0,
        }
        .settled(f64::from(most_sharing) * UNIT, 0.0)
    }

    /// What cutting some mass adds to the slack. A lower law may simply lose it.
    fn cost(taken: Upper) -> Upper {
        if S::SIGN > 0.0 { taken } else { Upper::ZERO }
    }

    /// Charges a relative error in every entry and underflow, cuts `cut` off each end, and scales.
    pub fn settled(mut self, error: f64, cut: f64) -> Self {
        let (kept, taken) = trim_ends(&self.mass, cut);
        self.slack = self.slack + Self::cost(taken) + UNDERFLOW;
        self.first += kept.start as i64;
        self.mass.truncate(kept.end);
        self.mass.drain(..kept.start);
        let scale = 1.0 / defined(sum(&self.mass) + self.slack.value());
        self.mass.iter_mut().for_each(|entry| *entry *= scale);
        // Scaling rounds each entry once more. A lower law's slack has to make up for its new scale.
        let error = (error + UNIT) * (1.0 + 2.0 * error + 4.0 * UNIT);
        self.slack = self.slack * scale * (Upper::ONE + 2.0 * error);
        self.ln_scale = self.ln_scale - Bound::<S::Opposite>::new(scale).ln() + S::SIGN * error;
        self
    }

    /// Moves noisy entries outward, to at least 0, which rounds each once. Also returns the mass
    /// that this may add.
    pub(super) fn absorb(fft::Noisy { mut values, error }: fft::Noisy) -> (Vec<f64>, f64) {
        check_defined(&values);
        let shift = S::SIGN * defined(error);
        values
            .iter_mut()
            .for_each(|value| *value = if *value > -shift { *value + shift } else { 0.0 });
        let added = error * values.len() as f64;
        (values, added)
    }

    /// The law of a sum. With `exact`, it has no absolute round-off.
    pub fn plus(&self, other: &Self, cut: f64, exact: bool) -> Self {
        assert!(self.kind == other.kind && self.step == other.step);
        let (a, b) = (&self.mass, &other.mass);
        let ((mass, noise), error) = if exact || convolve::direct_is_faster(a, b) {
            ((convolve::direct(a, b), 0.0), convolve::direct_error(a, b))
        } else {
            (Self::absorb(fft::convolve(a, b)), UNIT)
        };
        // Each slack meets the other law's total, which is 1 within a rounding for each entry.
        let total = Upper::counted(1.0, (a.len() + b.len()) as f64);
        Self {
            first: self.first + other.first,
            mass,
            ln_scale: self.ln_scale + other.ln_scale,
            slack: (self.slack + other.slack) * total,
            noise: self.noise + other.noise + noise,
            ..*self
        }
        .settled(error, cut.strict_max(noise))
    }

    /// The logarithms of the tilted shares that go down and up, from one offset in a coarser cell.
    fn ln_shares(&self, offset: i64, factor: i64) -> [f64; 2] {
        let (below, above) = (offset as f64 * self.step, (factor - offset) as f64 * self.step);
        let (down, up) = match self.kind.rounding {
            Rounding::Chord => {
                let whole = one_minus_exp_neg(below + above);
                (
                    (one_minus_exp_neg(above) / whole).ln() - below,
                    (one_minus_exp_neg(below) / whole).ln(),
                )
            }
            Rounding::Linear => ((above / (below + above)).ln(), (below / (below + above)).ln()),
            Rounding::Nearest if 2 * offset >= factor => (f64::NEG_INFINITY, 0.0),
            Rounding::Nearest | Rounding::Down => (0.0, f64::NEG_INFINITY),
        };
        [down - self.kind.tilt * below, up + self.kind.tilt * above]
    }

    /// On a lattice `factor >= 1` times coarser.
    pub fn coarsened(&self, factor: i64) -> Self {
        let (tilt, step) = (self.kind.tilt, self.step * factor as f64);
        let indices = (self.first..).take(self.mass.len().min(factor as usize));
        let table: Vec<[f64; 2]> =
            indices.map(|index| self.ln_shares(index.rem_euclid(factor), factor)).collect();
        let peak = table.as_flattened().iter().copied().fold(f64::MIN, f64::strict_max);
        let table: Vec<[f64; 2]> =
            table.iter().map(|pair| pair.map(|ln| (ln - peak).exp())).collect();
        let mut offset = self.first.rem_euclid(factor);
        let mut mass = vec![0.0; (offset as usize + self.mass.len() - 1) / factor as usize + 2];
        let mut cell = 0;
        for (entry, shares) in self.mass.iter().zip(table.iter().cycle()) {
            mass[cell] += entry * shares[0];
            mass[cell + 1] += entry * shares[1];
            offset += 1;
            if offset == factor {
                (offset, cell) = (0, cell + 1);
            }
        }
        // A cell sums two terms for each offset. A share's exponent is rounded up to 8 times: it is
        // at most `tilt * step + step`, or 30 for a ratio of offsets, and past 800 it underflows.
        let exponent = 30.0 + tilt * step + step.strict_min(800.0);
        let error = UNIT * (2.0 * table.len() as f64 + 8.0 * exponent);
        // A statistic is rounded on every outcome, those in the slack too.
        let moved = if self.kind.rounding == Rounding::Nearest {
            Upper::new(tilt) * step / 2.0
        } else {
            Upper::ZERO
        };
        let overflow = (moved - peak - LARGEST_EXPONENT).at_least(0.0);
        let slack = self.slack * (moved - peak).at_most(LARGEST_EXPONENT).exp();
        // An upper law takes the overflow into its scale. Of a lower one, nothing is left.
        let extra =
            if S::SIGN > 0.0 || overflow == Upper::ZERO { overflow.value() } else { -1e300 };
        let (first, ln_scale) = (self.first.div_euclid(factor), self.ln_scale + peak + extra);
        Self { step, first, mass, ln_scale, slack, ..*self }.settled(error, 0.0)
    }

    /// The position of `mass[offset]`.
    pub fn position<T: Side>(&self, offset: usize) -> Bound<T> {
        Bound::new((self.first + offset as i64) as f64) * self.step
    }

    /// The logarithm of the factor that undoes the tilt at a position.
    pub fn ln_untilt(&self, position: Bound<S::Opposite>) -> Bound<S> {
        self.ln_scale - position * self.kind.tilt
    }
}

impl UpperLaw {
    /// The slack's part in `E f`, for any `f(x) <= exp(ln_factor + tilt * (x - position))`.
    pub fn slack_above(&self, position: Lower, ln_factor: Upper) -> Upper {
        (self.slack.ln() + ln_factor + self.ln_untilt(position)).exp()
    }
}
