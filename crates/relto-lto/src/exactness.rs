//! How close to lld's the output must be.

#[derive(Clone, Copy, PartialEq)]
pub enum Exactness {
    /// Its bytes.
    Exact,
    /// Its behaviour, with only such objects as lld would compile today, their lines aside.
    Careful,
    /// Its behaviour. An object may be one that lld would have optimised further.
    Loose,
}
