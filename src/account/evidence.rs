//! A certificate's methods, assumptions and witnesses, as data and then in words.

use crate::evidence::{Assumption, Pair};

/// Stands for the witness of a step that has none.
pub const NO_ATTACK: &str = "no real pair is defined, so this counts as 0";

#[derive(Debug, Clone)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct Evidence {
    /// The distinct mechanisms. All Gaussians are one, and so are all Renyi curves.
    pub parts: Vec<Part>,
    pub distinct_steps: Vec<Step>,
    /// For each step of the transcript, its place among the distinct ones.
    pub places: Vec<usize>,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct Part {
    /// The argument that gave the upper bound.
    pub method: &'static str,
    pub runs: u64,
    pub pair: Option<Pair>,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct Step {
    /// Places among the parts.
    pub parts: Vec<usize>,
    pub assumptions: Vec<Assumption>,
}

impl Evidence {
    /// For each step of the transcript.
    fn in_words(&self, words: impl Fn(&Step) -> String) -> Vec<String> {
        let distinct: Vec<String> = self.distinct_steps.iter().map(words).collect();
        self.places.iter().map(|&step| distinct[step].clone()).collect()
    }

    pub fn methods(&self) -> Vec<String> {
        self.in_words(|step| match step.parts[..] {
            [] => "releases nothing".to_owned(),
            _ => listed(step.parts.iter().map(|&part| self.parts[part].method), ", "),
        })
    }

    pub fn assumptions(&self) -> Vec<String> {
        self.in_words(|step| {
            step.assumptions.iter().map(|each| &*each.words).collect::<Vec<_>>().join("; ")
        })
    }

    pub fn witnesses(&self) -> Vec<String> {
        let of_part = |part: &Part| part.pair.as_ref().map_or(NO_ATTACK.into(), Pair::to_string);
        let each: Vec<String> = self.parts.iter().map(of_part).collect();
        self.in_words(|step| listed(step.parts.iter().map(|&part| &*each[part]), ". "))
    }
}

/// The first few distinct phrases.
fn listed<'a>(phrases: impl Iterator<Item = &'a str>, separator: &str) -> String {
    const MOST: usize = 6;
    let mut distinct = Vec::new();
    for phrase in phrases {
        if distinct.len() <= MOST && !distinct.contains(&phrase) {
            distinct.push(if distinct.len() < MOST { phrase } else { "and more" });
        }
    }
    distinct.join(separator)
}
