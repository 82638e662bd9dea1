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

use crate::numeric::{
    Side, Strict, UNIT, check_defined, convolve, defined, down, fft, minimise, one_minus_exp_neg,
    sum, trim_ends, up,
};

/// How mass moves to a coarser lattice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// Split between the two neighbours, keeping `E exp(-x)`. This joins a profile by chords.
    Chord,
    /// Split between the two neighbours, keeping the mean.
    Linear,
    /// To the nearest point. The position is then just a statistic, not a loss.
    Nearest,
    /// To the point below. The position is then a lower bound on the loss.
    Down,
}

#[derive(Debug, Clone, Copy)]
pub struct Kind {
    pub tilt: f64,
    pub side: Side,
    pub rounding: Rounding,
}

#[derive(Debug, Clone)]
pub struct Law {
    pub kind: Kind,
    pub step: f64,
    pub first: i64,
    pub mass: Vec<f64>,
    pub ln_scale: f64,
    pub slack: f64,
    /// The share of the mass that is FFT allowance. Only tightness depends on it.
    pub noise: f64,
}

impl Law {
    /// From at least one `(index, ln mass)`, ascending, cutting a share `cut` off each end.
    pub fn from_atoms(kind: Kind, step: f64, atoms: &[(i64, f64)], cut: f64) -> Self {
        let exponent = |&(index, ln_mass): &(i64, f64)| {
            let lift = kind.tilt * (index as f64 * step);
            let error = 4.0 * UNIT * (2.0 + ln_mass.abs() + lift.abs());
            kind.side.shift(ln_mass + lift, error.strict_min(f64::MAX))
        };
        // The peak includes the error, which beside a huge loss would overflow a weight.
        let peak = atoms.iter().map(exponent).fold(f64::MIN, f64::strict_max);
        let weight = |atom| kind.side.pad(exponent(atom) - peak, 4.0 * UNIT).exp();
        let weights: Vec<f64> = atoms.iter().map(weight).collect();
        let (kept, taken) = trim_ends(&weights, cut);
        let first = atoms[kept.start].0;
        let mut mass = vec![0.0; (atoms[kept.end - 1].0 - first) as usize + 1];
        let mut crowd = (0, 0);
        for position in kept {
            let entry = &mut mass[(atoms[position].0 - first) as usize];
            crowd.0 = if *entry > 0.0 { crowd.0 + 1 } else { 0 };
            crowd.1 = crowd.1.max(crowd.0);
            *entry += weights[position];
        }
        let slack = if kind.side == Side::Upper { taken } else { 0.0 };
        Self { kind, step, first, mass, ln_scale: peak, slack, noise: 0.0 }
            .settled(f64::from(crowd.1) * UNIT, 0.0)
    }

    /// Charges a relative error in every entry and underflow, cuts `cut` off each end, and scales.
    fn settled(mut self, error: f64, cut: f64) -> Self {
        let side = self.kind.side;
        let (kept, taken) = trim_ends(&self.mass, cut);
        self.slack += 1e-300;
        if side == Side::Upper {
            self.slack += taken;
        }
        self.first += kept.start as i64;
        self.mass.truncate(kept.end);
        self.mass.drain(..kept.start);
        let total = defined(sum(&self.mass) + self.slack);
        let scale = 1.0 / total;
        self.mass.iter_mut().for_each(|entry| *entry *= scale);
        self.slack = up(self.slack * scale * (1.0 + 2.0 * error), 8.0);
        let rounding = 4.0 * UNIT * (1.0 + self.ln_scale.abs() + total.ln().abs());
        self.ln_scale = side.shift(self.ln_scale + total.ln(), error * (1.0 + error) + rounding);
        self
    }

    /// Moves noisy entries outward, to at least 0. Returns the mass that this may add.
    fn absorb(&self, values: &mut [f64], error: f64) -> f64 {
        check_defined(values);
        let shift = defined(self.kind.side.shift(0.0, error));
        values
            .iter_mut()
            .for_each(|value| *value = if *value > -shift { *value + shift } else { 0.0 });
        error * values.len() as f64
    }

    /// The law of a sum. Both must have the same kind and step.
    pub fn plus(&self, other: &Self, cut: f64, exact: bool) -> Self {
        let (a, b) = (&self.mass, &other.mass);
        let (mass, error, noise) = if exact || convolve::direct_is_faster(a, b) {
            (convolve::direct(a, b), convolve::direct_error(a, b), 0.0)
        } else {
            let fft::Noisy { mut values, error } = fft::convolve(a, b);
            let noise = self.absorb(&mut values, error);
            (values, UNIT, noise)
        };
        Self {
            first: self.first + other.first,
            mass,
            ln_scale: self.ln_scale + other.ln_scale,
            slack: up(self.slack + other.slack, (a.len() + b.len()) as f64),
            noise: self.noise + other.noise + noise,
            ..*self
        }
        .settled(error, cut.strict_max(noise))
    }

    /// The mean and the standard deviation of the tilted index, counted from `first`.
    pub fn spread(&self) -> (f64, f64) {
        let (mut total, mut first, mut second, mut index) = (0.0, 0.0, 0.0, 0.0);
        for &entry in &self.mass {
            (total, first, second) =
                (total + entry, first + entry * index, second + entry * index * index);
            index += 1.0;
        }
        let mean = first / total.strict_max(1e-300);
        (mean, (second / total.strict_max(1e-300) - mean * mean).strict_max(0.0).sqrt())
    }

    /// Offsets from `count * centre` that a sum of `count` draws passes, on each side, with tilted
    /// mass at most `cut`. This is Chernoff's bound, with the rounding of the sums charged.
    pub fn window(&self, count: u64, cut: f64) -> Span {
        let (mean, deviation) = self.spread();
        let (centre, runs, len) = (mean.round(), count as f64, self.mass.len() as f64);
        let reach = |end: f64, upward: bool| {
            let level = -cut.ln() + runs * UNIT * (len + 2000.0);
            // A steeper slope could underflow the polynomial.
            let steepest =
                (600.0 / len).strict_min(3.0 * (2.0 * level / runs).sqrt() / deviation).ln();
            let bound = |ln_slope: f64| {
                let ratio = (-ln_slope.exp()).exp().strict_min(1.0f64.next_down());
                let slope = -ratio.ln();
                let generating = polynomial(&self.mass, ratio, upward) + 1e-300;
                (runs * (generating.ln() + slope * end) + level) / slope
            };
            (minimise(steepest - 6.0, steepest, 5, bound).0 + 1.0).ceil().strict_min(runs * end)
                as i64
        };
        let high = reach(len - 1.0 - centre, true);
        Span { centre: centre as i64, low: (-reach(centre, false)).min(high), high }
    }

    /// The sum of `count` draws, inside the window that was computed for `cut`. The result will
    /// itself be used `uses` times.
    pub fn power(&self, count: u64, span: Span, cut: f64, uses: u64) -> Self {
        let fft::Noisy { mut values, error } =
            fft::circular_power(&self.mass, count, span.len(), uses);
        let start = i128::from(count) * i128::from(span.centre) + i128::from(span.low);
        let turn = start.rem_euclid(values.len() as i128) as usize;
        values.rotate_left(turn);
        values.truncate(span.len());
        let noise = self.absorb(&mut values, error);
        let runs = count as f64;
        let drift = (runs * UNIT * (self.mass.len() + 8) as f64).exp();
        Self {
            first: count as i64 * (self.first + span.centre) + span.low,
            mass: values,
            ln_scale: runs * self.ln_scale,
            slack: (runs * self.slack).strict_min(1.0) * drift + 2.0 * cut,
            noise: runs * self.noise + noise,
            ..*self
        }
        .settled(UNIT, 0.0)
    }

    /// On a lattice `factor` times coarser.
    pub fn coarsened(&self, factor: i64) -> Self {
        let (Kind { tilt, side, rounding }, step) = (self.kind, self.step * factor as f64);
        // The logarithms of the tilted shares that go down and up, for one offset in a cell.
        let ln_shares = |offset: i64| {
            let (below, above) = (offset as f64 * self.step, (factor - offset) as f64 * self.step);
            let (down_share, up_share) = match rounding {
                Rounding::Chord => {
                    let whole = one_minus_exp_neg(step);
                    (
                        (one_minus_exp_neg(above) / whole).ln() - below,
                        (one_minus_exp_neg(below) / whole).ln(),
                    )
                }
                Rounding::Linear => ((above / step).ln(), (below / step).ln()),
                Rounding::Down => (0.0, f64::NEG_INFINITY),
                Rounding::Nearest if 2 * offset < factor => (0.0, f64::NEG_INFINITY),
                Rounding::Nearest => (f64::NEG_INFINITY, 0.0),
            };
            [down_share - tilt * below, up_share + tilt * above]
        };
        let offsets = (self.first..).take(self.mass.len().min(factor as usize));
        let table: Vec<[f64; 2]> =
            offsets.map(|index| ln_shares(index.rem_euclid(factor))).collect();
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
        // A statistic is rounded on every outcome, those in the slack too.
        let moved = if rounding == Rounding::Nearest { 0.5 * tilt * step } else { 0.0 };
        let slack = up(self.slack * (moved - peak).strict_min(650.0).exp(), 2000.0);
        let error =
            UNIT * (2.0 * table.len() as f64 + 8.0 * (30.0 + tilt * step + step.strict_min(800.0)));
        let overflow = (moved - peak - 650.0).strict_max(0.0);
        let ln_scale = match side {
            Side::Upper => up(self.ln_scale + peak + overflow, 2.0),
            // A slack too large to store leaves nothing of a lower bound.
            Side::Lower if overflow > 0.0 => -1e300,
            Side::Lower => down(self.ln_scale + peak, 2.0),
        };
        Self { step, first: self.first.div_euclid(factor), mass, ln_scale, slack, ..*self }
            .settled(error, 0.0)
    }

    /// The position of `mass[offset]`.
    pub fn position(&self, offset: usize) -> f64 {
        (self.first + offset as i64) as f64 * self.step
    }

    /// The logarithm of the factor that undoes the tilt at `position`, on the law's side.
    pub fn ln_untilt(&self, position: f64) -> f64 {
        let lift = self.kind.tilt * position;
        let error = 6.0 * UNIT * (2.0 + self.ln_scale.abs() + lift.abs());
        self.kind.side.shift(self.ln_scale - lift, error)
    }
}

/// The indices `count * (first + centre) + (low..=high)`.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    centre: i64,
    low: i64,
    high: i64,
}

impl Span {
    pub fn len(self) -> usize {
        (self.high - self.low) as usize + 1
    }
}

/// The sum of `coefficient * ratio^distance`, with the distance counted from one end.
fn polynomial(coefficients: &[f64], ratio: f64, from_the_top: bool) -> f64 {
    const LANES: usize = 8;
    let stride = ratio.powi(LANES as i32);
    let mut lanes = [0.0; LANES];
    let mut add = |chunk: &[f64; LANES]| {
        lanes.iter_mut().zip(chunk).for_each(|(lane, value)| *lane = *lane * stride + value);
    };
    let horner = |total: f64, value: &f64| total * ratio + value;
    if from_the_top {
        let (chunks, rest) = coefficients.as_chunks();
        chunks.iter().for_each(&mut add);
        lanes.iter().chain(rest).fold(0.0, horner)
    } else {
        let (rest, chunks) = coefficients.as_rchunks();
        chunks.iter().rev().for_each(&mut add);
        rest.iter().chain(&lanes).rev().fold(0.0, horner)
    }
}
