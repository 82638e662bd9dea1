//! The largest loss of a binary round, which is its pure epsilon.
//!
//! It belongs to the outcome "all ones" when every other user holds 0. A Poisson sample may hold
//! everyone, and then that is the target's `eps0`. In a sample of `m`, the target is a sender of
//! that outcome with odds `q e_(m-1) / e_m`, where `e_k` are the elementary symmetric polynomials
//! of the others' chances of a flip.

use crate::bound::{Lower, Upper};
use crate::mechanism::amplify::amplified;
use crate::shuffle::cohort::Sampling;
use crate::shuffle::population::Tier;

/// Up to this many users, `e_m / e_(m-1)` is computed exactly.
const FEW: u64 = 1000;
/// The widest gap in `eps0` whose exponential is taken, so that products stay in range.
const WIDEST_GAP: f64 = 300.0;

/// `others` are sorted.
pub fn of(target: Tier, others: &[Tier], sampling: Sampling) -> Upper {
    let eps0 = Upper::new(target.eps0);
    let Sampling::Fixed { drawn, users } = sampling else { return eps0 };
    let ratio = |unit| stand_in_ratio(unit, others, drawn, users);
    let loss = amplified(eps0, 1.0 / (ratio(target) + 1.0));
    if target.eps0 <= WIDEST_GAP {
        return loss;
    }
    // The loss rises with the target's `eps0`, to `ln(1 + e_(m-1) / e_m)`.
    loss.min((2.0 / ratio(Tier { eps0: 0.0, ..target })).ln_1p())
}

/// `e_m / e_(m-1)`, over the chance that `unit` flips.
fn stand_in_ratio(unit: Tier, others: &[Tier], drawn: u64, users: u64) -> Lower {
    let unit_truthful = unit.chance_of_truth().high;
    let relative = |tier: &Tier| {
        let gap =
            if tier.eps0 == unit.eps0 { Lower::ZERO } else { Lower::new(unit.eps0) - tier.eps0 };
        match gap.value() < -WIDEST_GAP {
            true => Lower::ZERO,
            false => gap.at_most(WIDEST_GAP).exp() * tier.chance_of_truth().low / unit_truthful,
        }
    };
    if users <= FEW {
        let mut ratios = vec![0.0; drawn as usize + 1];
        ratios[0] = f64::INFINITY;
        let flips = others
            .iter()
            .flat_map(|tier| std::iter::repeat_n(relative(tier).value(), tier.count as usize));
        for flip in flips.filter(|&flip| flip > 0.0) {
            for size in (1..ratios.len()).rev() {
                ratios[size] = (ratios[size] + flip) / (1.0 + flip / ratios[size - 1]);
            }
        }
        // Four roundings in each update, and nothing is subtracted.
        return Lower::counted(ratios[drawn as usize], 4.0 * (users * drawn) as f64);
    }
    // At worst the other senders are the noisiest users, and the quietest are left to stand in.
    let mut left = users - drawn;
    let quietest = others.iter().rev().map_while(|tier| {
        let taken = tier.count.min(left);
        left -= taken;
        (taken > 0).then(|| relative(tier) * taken as f64)
    });
    quietest.sum::<Lower>() / drawn as f64
}
