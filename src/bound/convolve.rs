//! Convolution of non-negative sequences, with small relative error in every entry.
//!
//! A direct sum of `m` non-negative products is within `m + 1` roundings of the truth.

use multiversion::multiversion;

/// Adds `a * b` into `out`, which must hold `a.len() + b.len() - 1` entries.
#[multiversion(targets("x86_64+avx2"))]
pub fn accumulate(out: &mut [f64], a: &[f64], b: &[f64]) {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let n = long.len();
    let mut done = 0;
    // Four taps a pass keep the loop bound by arithmetic, not by stores.
    while n >= 16 && done + 4 <= short.len() {
        let taps = [short[done], short[done + 1], short[done + 2], short[done + 3]];
        let out = &mut out[done..done + n + 3];
        done += 4;
        if taps == [0.0; 4] {
            continue;
        }
        let (middle, x0, x1, x2, x3) =
            (&mut out[3..n], &long[3..], &long[2..n - 1], &long[1..n - 2], &long[..n - 3]);
        for i in 0..n - 3 {
            middle[i] += (taps[0] * x0[i] + taps[1] * x1[i]) + (taps[2] * x2[i] + taps[3] * x3[i]);
        }
        for edge in 0..3 {
            for tap in 0..=edge {
                out[edge] += taps[tap] * long[edge - tap];
                out[n + 2 - edge] += taps[3 - tap] * long[n - 1 - edge + tap];
            }
        }
    }
    for (shift, &tap) in short.iter().enumerate().skip(done) {
        out[shift..shift + n].iter_mut().zip(long).for_each(|(sum, value)| *sum += tap * value);
    }
}

pub fn direct(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; a.len() + b.len() - 1];
    accumulate(&mut out, a, b);
    out
}

/// The relative error of [`direct`], underflow aside.
pub fn direct_error(a: &[f64], b: &[f64]) -> f64 {
    (a.len().min(b.len()) + 3) as f64 * super::UNIT
}

/// Whether the direct sum takes less time than an FFT.
pub fn direct_is_faster(a: &[f64], b: &[f64]) -> bool {
    a.len().min(b.len()) <= 96
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn equals_the_definition_on_integers(
            a in prop::collection::vec(0..9u8, 1..40),
            b in prop::collection::vec(0..9u8, 1..40),
        ) {
            let real = |values: &[u8]| values.iter().map(|&v| f64::from(v)).collect::<Vec<_>>();
            let mut expected = vec![0.0; a.len() + b.len() - 1];
            for (i, x) in a.iter().enumerate() {
                for (j, y) in b.iter().enumerate() {
                    expected[i + j] += f64::from(x * y);
                }
            }
            prop_assert_eq!(super::direct(&real(&a), &real(&b)), expected);
        }
    }
}
