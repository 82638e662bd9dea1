//! Chooses the one user whom an attack follows through every round. Any choice is sound.

use std::collections::BTreeMap;

use crate::kernel::Term;

/// Each suspect costs a look at every term.
const MOST_SUSPECTS: usize = 8;

/// The positions of the users who lead in the most telling terms.
pub fn suspects(terms: &[Term]) -> Vec<u64> {
    let mut leads = BTreeMap::<u64, f64>::new();
    for term in terms {
        if let Some(user) = term.mechanism.most_exposed_user() {
            *leads.entry(user).or_default() += exposure(std::slice::from_ref(term), user);
        }
    }
    // Where a tier starts at different positions, the last start is the one that all may share.
    let last = leads.keys().last().copied();
    let mut ranked: Vec<(u64, f64)> = leads.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked.into_iter().map(|(user, _)| user).take(MOST_SUSPECTS).chain(last).collect()
}

pub fn exposure(terms: &[Term], user: u64) -> f64 {
    terms.iter().map(|term| term.count as f64 * term.mechanism.exposure(user)).sum()
}

pub fn most_exposed(terms: &[Term], users: impl IntoIterator<Item = u64>) -> Option<u64> {
    let scored = users.into_iter().map(|user| (exposure(terms, user), user));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, user)| user)
}

/// The user for all terms. A term that alone tells users apart is free to choose its own.
pub fn shared(terms: &[Term]) -> Option<u64> {
    let mut telling = terms.iter().filter(|term| term.mechanism.most_exposed_user().is_some());
    telling.nth(1).and_then(|_| most_exposed(terms, suspects(terms)))
}
