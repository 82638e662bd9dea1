//! The errors that the core can return.

/// Why a call gave no answer.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// An argument is out of range, or past a stated limit.
    #[error("{0}")]
    Parameter(String),
    /// One entry of a list is out of range.
    #[error("{name}[{entry}] {complaint}")]
    Entry { name: String, entry: usize, complaint: String },
    /// A field holds the wrong kind of value.
    #[error("{0}")]
    Type(String),
    /// An event has no meaning, or no proved bound, where it stands.
    #[error("{path}: {reason}")]
    Unsupported { path: String, reason: String },
    /// One item of a batch failed.
    #[error("item {index}: {source}")]
    Item { index: usize, source: Box<Error> },
    /// The computation met a NaN, which is a fault in this crate.
    #[error("no bound was found, since a NaN arose at {place}; this is a fault in shufflebound")]
    NotANumber { place: String },
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn parameter(message: impl Into<String>) -> Self {
        Self::Parameter(message.into())
    }

    /// The planner fills in the path on its way back up the tree.
    pub(crate) fn unsupported(reason: impl Into<String>) -> Self {
        Self::Unsupported { path: String::new(), reason: reason.into() }
    }

    /// Names the batch item that failed. An interruption belongs to no item.
    pub fn in_item(self, index: usize) -> Self {
        match self {
            Self::Interrupted => self,
            source => Self::Item { index, source: Box::new(source) },
        }
    }
}
