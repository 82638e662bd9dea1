//! The profile of one report hidden in log-concave noise.
//!
//! The report is the target's with probability `share`, and otherwise some other user's. With
//! noise law `w`, `P(s) - g Q(s) = alpha w(s - 1) - (alpha + beta) w(s)`, where `beta = g - 1` and
//! `alpha = share (p - g q) - (1 - share) beta r`, and `r` is the other user's chance of a one.
//! The ratio `w(s - 1) / w(s)` rises with `s`, so the best test is a threshold, and its value is
//! `alpha w(s - 1) - beta w(s or more)`. `alpha` is rounded up and `beta` down. Noise that was cut
//! adds at most `alpha` times its mass.

use crate::numeric::window::Window;
use crate::numeric::{Strict, UNIT, check_defined, down, one_minus_exp_neg, up};
use crate::shuffle::population::Tier;

/// The target's side of the profile, at each requested loss.
pub struct Signal {
    /// `p - g q`, or 0 where that is negative.
    pub gains: Vec<f64>,
    pub betas: Vec<f64>,
}

/// How the last message may be somebody else's.
#[derive(Debug, Clone, Copy)]
pub struct Dilution {
    /// At least the chance that it is the target's.
    pub share: f64,
    /// At most the chance that somebody else's is a one, and that it is a zero.
    pub floors: [f64; 2],
}

impl Dilution {
    pub const NONE: Self = Self { share: 1.0, floors: [0.0; 2] };
}

impl Signal {
    pub fn new(target: Tier, losses: &[f64]) -> Self {
        let truthful = target.truthful();
        let gain = |&loss: &f64| {
            up(truthful * one_minus_exp_neg((target.eps0 - loss).strict_max(0.0)), 8.0)
        };
        let beta = |&loss: &f64| down(loss.strict_min(690.0).exp_m1(), 2.0);
        Self { gains: losses.iter().map(gain).collect(), betas: losses.iter().map(beta).collect() }
    }

    /// Writes the larger of the profiles in both orders.
    pub fn hidden_in(&self, noise: &Window, dilution: Dilution, deltas: &mut [f64]) {
        check_defined(&noise.mass);
        deltas.fill(0.0);
        self.sweep(noise.mass.iter().rev(), noise, dilution.share, dilution.floors[0], deltas);
        self.sweep(noise.mass.iter(), noise, dilution.share, dilution.floors[1], deltas);
    }

    /// Lowers the threshold from one end of the noise as the loss falls.
    fn sweep<'a>(
        &self,
        mut inward: impl Iterator<Item = &'a f64>,
        noise: &Window,
        share: f64,
        floor: f64,
        deltas: &mut [f64],
    ) {
        // Rounding can leave the threshold one place off, which costs at most two errors more.
        let error = noise.error + 8.0 * UNIT;
        let (raised, lowered) = (1.0 + 4.0 * error, 1.0 - error - noise.mass.len() as f64 * UNIT);
        let (share, drag) = (up(share, 2.0), down((1.0 - share) * floor, 6.0));
        let mut next = || inward.next().copied().unwrap_or(-1.0);
        let (mut edge, mut inner, mut beyond) = (next(), next(), 0.0);
        for ((delta, gain), beta) in deltas.iter_mut().zip(&self.gains).zip(&self.betas).rev() {
            let alpha = share * gain - drag * beta;
            if alpha <= 0.0 {
                continue;
            }
            while alpha * (inner - edge) >= beta * edge && inner >= 0.0 {
                beyond += edge;
                (edge, inner) = (inner, next());
            }
            let value = alpha * (edge * raised + noise.cut) - beta * beyond * lowered;
            *delta = value.strict_max(*delta);
        }
    }
}
