//! The loss that is left when a record is there only by chance, and its inverse.

use crate::bound::{Bound, Lower, Side, Upper};

/// `e^loss` is finite below this.
const LARGEST_EXPONENT: f64 = 700.0;

/// `ln(1 + share (e^loss - 1))`, for a loss of at least 0.
pub fn amplified<S: Side>(loss: Bound<S>, share: Bound<S>) -> Bound<S> {
    // It rises with the share, so that bound may be taken as exact.
    let share = share.at_least(0.0).at_most(1.0).value();
    let outer = match loss.value() {
        _ if share == 0.0 => Bound::ZERO,
        ..LARGEST_EXPONENT => (loss.exp_m1() * share).ln_1p(),
        _ => (loss + Bound::new(share).ln()).ln_add(Bound::new(-share).ln_1p()),
    };
    outer.min(loss)
}

/// The inverse of [`amplified`], for a positive `share`.
pub fn before_amplifying(loss: f64, share: Upper) -> Lower {
    let loss = Lower::new(loss);
    let inner = match loss.exp_m1() / share {
        ratio if loss.value() < LARGEST_EXPONENT && ratio.value() < f64::MAX => ratio.ln_1p(),
        _ => loss + loss.one_minus_exp_neg().ln() - share.ln(),
    };
    inner.max(loss)
}

/// [`before_amplifying`] at each loss. Rounding must not leave them out of order.
pub fn each_before_amplifying(losses: &[f64], share: Upper) -> Vec<f64> {
    let mut largest = Lower::ZERO;
    let inner = |&loss: &f64| {
        largest = before_amplifying(loss, share).max(largest);
        largest.value()
    };
    losses.iter().map(inner).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn amplification_inverts(loss in prop_oneof![0.01..5.0f64, 680.0..708.0], ln_share in -30.0..0.0f64) {
            let (share, close) = (ln_share.exp(), |a: f64, b: f64| (a - b).abs() <= 1e-11 * b);
            let low = amplified(Lower::new(loss), Lower::new(share)).value();
            let high = amplified(Upper::new(loss), Upper::new(share)).value();
            prop_assert!(low < high && close(low, high) && close(high, (share * loss.exp_m1()).ln_1p()));
            let inner = before_amplifying(low, Upper::new(share)).value();
            prop_assert!(inner <= loss && close(inner, loss));
        }
    }
}
