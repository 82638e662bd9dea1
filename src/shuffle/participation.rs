//! Exact laws of counts, in logarithms, so that no tail underflows.

use crate::bound::ln_add;
use crate::error::Result;
use crate::exec::Cancel;
use crate::params::{self, refuse};

/// The programmes take time quadratic and cubic in the number of users.
const MOST_TRIALS: usize = 100_000;
const MOST_SAMPLED_USERS: usize = 2_000;

fn check_len(probs: &[f64], most: usize) -> Result<Vec<f64>> {
    if probs.len() > most {
        return refuse("len(probs)", &format!("at most {most}"), probs.len());
    }
    params::each("probs", probs, params::probability)
}

/// Adds one trial to a law in place. `law[len - 1]` must be minus infinity beforehand.
fn add_trial(law: &mut [f64], prob: f64) {
    let (ln_one, ln_zero) = (prob.ln(), (-prob).ln_1p());
    let mut below = f64::NEG_INFINITY;
    for entry in law {
        below = std::mem::replace(entry, ln_add(*entry + ln_zero, below + ln_one));
    }
}

/// `ln Pr(k ones)` for `k` in `0..=n`.
pub fn poisson_binomial_logpmf(probs: &[f64], cancel: &Cancel) -> Result<Vec<f64>> {
    let mut law = vec![0.0];
    for prob in check_len(probs, MOST_TRIALS)? {
        cancel.check()?;
        law.push(f64::NEG_INFINITY);
        add_trial(&mut law, prob);
    }
    Ok(law)
}

/// `ln Pr(m messages, k ones)` at `m * (n + 1) + k`. User `j` sends a message with probability
/// `rates[j]`, and it is a one with probability `probs[j]`. One rate may stand for all.
pub fn participation_logpmf(probs: &[f64], rates: &[f64], cancel: &Cancel) -> Result<Vec<f64>> {
    let (probs, rates) = (
        check_len(probs, MOST_SAMPLED_USERS)?,
        params::each("sample_rate", rates, params::probability)?,
    );
    if rates.len() != 1 && rates.len() != probs.len() {
        return refuse(
            "len(sample_rate)",
            &format!("equal to len(probs), which is {}", probs.len()),
            rates.len(),
        );
    }
    let side = probs.len() + 1;
    let mut law = vec![f64::NEG_INFINITY; side * side];
    law[0] = 0.0;
    for (user, (&prob, &rate)) in probs.iter().zip(rates.iter().cycle()).enumerate() {
        cancel.check()?;
        let (ln_present, ln_absent) = (rate.ln(), (-rate).ln_1p());
        for messages in (1..=user + 1).rev() {
            let mut joined = law[(messages - 1) * side..][..=messages].to_vec();
            add_trial(&mut joined, prob);
            for (entry, joined) in law[messages * side..].iter_mut().zip(joined) {
                *entry = ln_add(*entry + ln_absent, joined + ln_present);
            }
        }
        law[0] += ln_absent;
    }
    Ok(law)
}
