//! Threads and cancellation.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::bound::catch_nan;
use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Nested events recurse, and a waiting rayon worker runs other jobs on its own stack.
const STACK_BYTES: usize = 64 << 20;

/// A flag that long loops look at. Batches also count their finished items here.
#[derive(Debug, Default)]
pub struct Cancel {
    requested: AtomicBool,
    done: AtomicU64,
}

impl Cancel {
    pub fn request(&self) {
        self.requested.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.requested.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn advance(&self, items: u64) {
        self.done.fetch_add(items, Ordering::Relaxed);
    }
}

/// This process's worker threads.
#[derive(Clone, Copy)]
pub struct Workers(&'static ThreadPool);

impl Workers {
    /// A forked child inherits its parent's pool without the threads, so pools are keyed by
    /// process id. The stale one is leaked: dropping it would signal threads that do not exist.
    pub fn get() -> std::result::Result<Self, rayon::ThreadPoolBuildError> {
        static POOL: Mutex<Option<(u32, Workers)>> = Mutex::new(None);
        let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
        let process = std::process::id();
        if let Some((_, workers)) = slot.filter(|&(owner, _)| owner == process) {
            return Ok(workers);
        }
        let pool = ThreadPoolBuilder::new().stack_size(STACK_BYTES).build()?;
        let workers = Self(Box::leak(Box::new(pool)));
        *slot = Some((process, workers));
        Ok(workers)
    }

    /// Runs `job` on the workers, while this thread calls `keep_going` every 50 ms with the number
    /// of items done.
    pub fn run<T: Send>(
        self,
        job: impl FnOnce(&Cancel) -> Result<T> + Send,
        mut keep_going: impl FnMut(u64) -> bool,
    ) -> Result<T> {
        let cancel = &Cancel::default();
        let (sender, receiver) = mpsc::channel();
        self.0.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(catch_nan(|| job(cancel)))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Timeout)
                        if keep_going(cancel.done.load(Ordering::Relaxed)) => {}
                    // A job that panicked hangs up; the scope then resumes its panic.
                    Err(_) => {
                        cancel.request();
                        return Err(Error::Interrupted);
                    }
                }
            }
        })
    }
}
