//! Whom a certificate's attack is on: one person, who is in the tier that was asked about.

use super::Accountant;
use crate::attack::{Victim, target};
use crate::event::Event;
use crate::kernel::Term;
use crate::params::Relation;
use crate::shuffle::population::Population;

impl Accountant {
    pub(super) fn victim(&self, steps: &[Event], terms: &[Term]) -> Victim {
        let rounds = steps.iter().flat_map(Event::rounds).map(|round| &*round.population);
        let label = |round: &Population| round.label(self.tier.as_deref()?);
        let (with_tier, without): (Vec<&Population>, Vec<_>) = rounds
            .filter(|round| round.tells_users_apart())
            .partition(|round| label(round).is_some());
        let user = match with_tier.first() {
            // Left to itself, a round without the tier would attack someone who may not be in it.
            Some(first) if !without.is_empty() => {
                let is_member = |&user: &u64| {
                    with_tier.iter().any(|round| {
                        round
                            .entry_of_user(user)
                            .is_some_and(|entry| round.has_label(entry, label(round)))
                    })
                };
                let members = target::suspects(terms).into_iter().filter(is_member);
                let own = label(first);
                let one_member = first.first_user(|entry| first.has_label(entry, own));
                target::most_exposed(terms, members.chain(one_member))
            }
            _ => target::shared(terms),
        };
        Victim { user, has_special: self.relation == Relation::ReplaceSpecial }
    }
}
