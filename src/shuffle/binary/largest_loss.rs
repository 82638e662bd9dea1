//! The largest loss of a binary round, which is its pure epsilon.
//!
//! It belongs to the outcome "all ones" when every other user holds 0. A Poisson sample may hold
//! everyone, and then that is the target's `eps0`. In a sample of `m`, the target is a sender of
//! that outcome with odds `q e_(m-1) / e_m`, where `e_k` are the elementary symmetric polynomials
//! of the others' chances of a flip.

use super::Sampling;
use crate::numeric::{Strict, down, outer_loss, up};
use crate::shuffle::population::Tier;

/// Up to this many users, `e_m / e_(m-1)` is computed exactly.
const FEW: u64 = 1000;
/// The widest gap in `eps0` whose exponential is taken, so that products stay in range.
const WIDEST_GAP: f64 = 300.0;

/// `others` are sorted.
pub fn of(target: Tier, others: &[Tier], sampling: Sampling) -> f64 {
    let Sampling::Fixed { drawn, users } = sampling else { return target.eps0 };
    let ratio = |unit| stand_in_ratio(unit, others, drawn, users);
    let share = up(1.0 / (1.0 + ratio(target)), 2.0).strict_min(1.0);
    let loss = outer_loss(target.eps0, share);
    if target.eps0 <= WIDEST_GAP {
        return loss;
    }
    // The loss rises with the target's `eps0`, to `ln(1 + e_(m-1) / e_m)`.
    loss.strict_min(up((2.0 / ratio(Tier { eps0: 0.0, ..target })).ln_1p(), 4.0))
}

/// A lower bound on `e_m / e_(m-1)`, over the chance that `unit` flips.
fn stand_in_ratio(unit: Tier, others: &[Tier], drawn: u64, users: u64) -> f64 {
    let relative = |tier: &Tier| {
        let gap = if tier.eps0 == unit.eps0 {
            0.0
        } else {
            (unit.eps0 - tier.eps0).strict_min(WIDEST_GAP)
        };
        if gap < -WIDEST_GAP {
            0.0
        } else {
            down(gap.exp() * tier.truthful() / unit.truthful(), 10.0 + gap.abs())
        }
    };
    if users <= FEW {
        let mut ratios = vec![0.0; drawn as usize + 1];
        ratios[0] = f64::INFINITY;
        for flip in others
            .iter()
            .flat_map(|tier| (0..tier.count).map(|_| relative(tier)))
            .filter(|&flip| flip > 0.0)
        {
            for size in (1..ratios.len()).rev() {
                ratios[size] = (ratios[size] + flip) / (1.0 + flip / ratios[size - 1]);
            }
        }
        down(ratios[drawn as usize], 4.0 * (users * drawn) as f64)
    } else {
        // At worst the other senders are the noisiest users, and the quietest are left to stand in.
        let mut left = users - drawn;
        let quietest = others.iter().rev().map(|tier| {
            let taken = tier.count.min(left);
            left -= taken;
            taken as f64 * relative(tier)
        });
        down(quietest.sum::<f64>() / drawn as f64, others.len() as f64 + 2.0)
    }
}
