//! Noise that clients draw once and remember, such as RAPPOR's permanent noise.
//!
//! Composition needs fresh noise in every run. If the others send the same noise again, it cancels
//! between two runs, and hides nobody. Rounds that differ in their users or their sampling may still
//! be one report sent twice, so any two with one kind of report and an `eps0` in common are refused.

use std::collections::HashMap;

use super::at;
use crate::error::{Error, Result};
use crate::event::{Event, Kind};
use crate::shuffle::round::Round;

/// What to say after naming how the round could run again.
const ADVICE: &str = "clients remember noise that is given by f=, so it cancels between runs and \
    hides nobody; if every run draws its own noise, or is of another question, say fresh_noise=True";

fn refuse<T>(cause: &str) -> Result<T> {
    Err(Error::unsupported(format!("{cause}, but {ADVICE}")))
}

/// Refuses a transcript that may use remembered noise twice.
pub fn check_used_once(transcript: &[Event]) -> Result<()> {
    in_sequence(transcript, |index| format!("step {index}")).map(drop)
}

/// Refuses any remembered noise, since a budget admits releases one by one.
pub fn check_spendable(release: &[Event]) -> Result<()> {
    match release.iter().position(Event::remembers_noise) {
        Some(index) => at(|| format!("step {index}"), refuse("a budget may run a round again")),
        None => Ok(()),
    }
}

/// The rounds with remembered noise that a user could meet in an event.
fn remembered(event: &Event) -> Result<Vec<&Round>> {
    let inner = |event| at(|| ".event".into(), remembered(event));
    let path = |index| format!(".events[{index}]");
    match event.kind() {
        _ if !event.remembers_noise() => Ok(Vec::new()),
        Kind::Round(round) => Ok(vec![round]),
        Kind::SelfComposed { count: 2.., .. } | Kind::RepeatAndSelect { .. } => {
            refuse("a round runs more than once")
        }
        Kind::Composed(events) => in_sequence(events, path),
        Kind::Parallel(events) => Ok(each(events, path)?.concat()),
        other => inner(&other.children()[0]),
    }
}

fn each(events: &[Event], path: impl Fn(usize) -> String) -> Result<Vec<Vec<&Round>>> {
    events.iter().enumerate().map(|(index, event)| at(|| path(index), remembered(event))).collect()
}

fn in_sequence(events: &[Event], path: impl Fn(usize) -> String) -> Result<Vec<&Round>> {
    let rounds = each(events, &path)?;
    if rounds.iter().filter(|rounds| !rounds.is_empty()).count() > 1 {
        let mut first_use = HashMap::new();
        for (index, round) in rounds
            .iter()
            .enumerate()
            .flat_map(|(index, own)| own.iter().map(move |round| (index, round)))
        {
            for tier in round.population.entries() {
                if *first_use.entry((&round.randomizer, tier.eps0.to_bits())).or_insert(index)
                    != index
                {
                    return at(|| path(index), refuse("a round with this noise has run before"));
                }
            }
        }
    }
    Ok(rounds.concat())
}
