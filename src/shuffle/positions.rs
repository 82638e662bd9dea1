//! Where the possible targets of a crowd stand in their round. An attack follows one person, who
//! has the same position in every round that lists more than one entry.

use std::sync::Arc;

use super::population::{Population, Tier};

#[derive(Clone)]
pub struct Positions {
    round: Arc<Population>,
    crowd: u32,
    /// The label of the tier that is asked about, if the round has it.
    label: Option<u32>,
}

impl Positions {
    /// `None` for a round of one entry, which gives only a count: anyone may be among its users.
    pub fn new(round: &Arc<Population>, crowd: u32, label: Option<u32>) -> Option<Self> {
        round.tells_users_apart().then(|| Self { round: round.clone(), crowd, label })
    }

    fn may_target(&self, entry: usize) -> bool {
        self.round.crowd_of(entry) == self.crowd && self.round.has_label(entry, self.label)
    }

    /// The first possible target with these values.
    pub fn of(&self, target: Tier) -> Option<u64> {
        self.round.first_user(|entry| {
            let user = self.round.entry(entry);
            (user.eps0, user.rate) == (target.eps0, target.rate) && self.may_target(entry)
        })
    }

    /// The user at this position, if they are a possible target.
    pub fn target_at(&self, position: u64) -> Option<Tier> {
        let entry = self.round.entry_of_user(position).filter(|&entry| self.may_target(entry))?;
        Some(Tier { count: 1, ..self.round.entry(entry) })
    }
}
