//! How objects reach lld: through its own ThinLTO cache, which every release and flavour has.
//!
//! A `Survey` tells the name under which lld will look for each module's object. The caller plants
//! those that it has in a folder of its own, and `RealLink` runs the user's link with that folder.
//! lld compiles whatever is missing, so a failure to plant costs only time. But it believes whatever
//! is there, so the caller must vouch for each file that it `Read`.

mod full;
mod placeholders;
mod real_link;
mod survey;

pub use self::full::{FullObjects, link_objects};
pub use self::placeholders::Placeholders;
pub use self::real_link::{Ended, RealLink, Verdict};
pub use self::survey::{ENTRY_PREFIX, Request, Survey, UNOPENED};
pub(crate) use self::survey::{listed_modules, shard_prefix};
