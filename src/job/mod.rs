//! The unit of work. A ThinLTO module and a Full LTO partition are the same kind of job.

pub mod elf;
pub mod portable;
pub mod product;
pub mod rebind;

use anyhow::Result;

use self::product::Product;
use self::rebind::Late;
use crate::digest::Digest;

/// Part of every key. Change it whenever equal keys could stop meaning equal products.
pub const KEY_FORMAT: &str = "relto key 2";

pub struct Job {
    /// For people, and for recognising the job in the next link.
    pub name: String,
    /// Of its own bitcode.
    pub size: u64,
    pub keys: Keys,
    pub remembered: Option<Cost>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub seconds: f64,
    /// Zero if it was not measured.
    pub peak_bytes: u64,
}

/// A job with neither key is never cached.
#[derive(Clone, Default)]
pub struct Keys {
    /// Covers every byte that the back end reads.
    pub exact: Option<Digest>,
    /// Covers all but what is `late`, and only what is imported from other modules.
    pub loose: Option<Digest>,
    /// As `loose`, less the line numbers of imports. It leads to the latest product that it covers.
    pub unlined: Option<Digest>,
    pub late: Late,
}

impl Keys {
    pub fn exact(key: Digest) -> Self {
        Self { exact: Some(key), ..Self::default() }
    }

    /// The likeliest first.
    pub fn all(&self) -> impl Iterator<Item = Digest> + use<> {
        self.loose.into_iter().chain(self.exact).chain(self.unlined)
    }

    /// The key for a new product, and its entry.
    pub fn seal(&self, product: &Product) -> Option<(Digest, Vec<u8>)> {
        // Messages could spell a late-bound name too.
        let loose = self.loose.filter(|_| product.printed.is_empty());
        match loose.and_then(|key| Some((key, self.late.bound_in(&product.object)?))) {
            Some((key, bound)) => Some((key, product.encode(bound))),
            None => Some((self.exact?, product.encode(Default::default()))),
        }
    }

    /// Another key that should lead to the entry sealed under `key`.
    pub fn alias(&self, key: &Digest) -> Option<Digest> {
        self.unlined.filter(|_| self.loose.as_ref() == Some(key))
    }

    /// Looks in a cache, where an alias may hold just the key that it stands for.
    pub fn find(&self, get: impl Fn(&Digest) -> Option<Vec<u8>>) -> Option<Product> {
        self.all().find_map(|key| {
            let entry = get(&key)?;
            let entry = <[u8; 32]>::try_from(&entry[..])
                .map_or(Some(entry), |target| get(&Digest(target)))?;
            self.open(&key, entry).ok()
        })
    }

    /// The product in the entry for `key`, with today's names.
    pub fn open(&self, key: &Digest, entry: Vec<u8>) -> Result<Product> {
        let (mut product, bound) = Product::decode(entry)?;
        product.check()?;
        if Some(key) != self.exact.as_ref() {
            self.late.bind(&mut product.object, &bound)?;
        }
        Ok(product)
    }
}
