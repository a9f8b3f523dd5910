//! The unit of work. A ThinLTO module and a Full LTO partition are the same kind of job.

pub mod elf;
pub mod portable;
pub mod product;
pub mod rebind;

use anyhow::Result;

use self::product::Product;
use self::rebind::Binding;
use crate::digest::Digest;

/// Part of every key. Change it whenever equal keys could stop meaning equal products.
pub const KEY_FORMAT: &str = "relto key 1";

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
    /// Covers all but the `bindings`, and only what is imported from other modules.
    pub loose: Option<Digest>,
    pub bindings: Vec<Binding>,
}

impl Keys {
    pub fn exact(key: Digest) -> Self {
        Self { exact: Some(key), ..Self::default() }
    }

    /// The likeliest first.
    pub fn all(&self) -> impl Iterator<Item = Digest> + use<> {
        self.loose.into_iter().chain(self.exact)
    }

    /// The key for a new product, and its entry.
    pub fn seal(&self, product: &Product) -> Option<(Digest, Vec<u8>)> {
        // Messages could spell a late-bound name too.
        let can_rebind =
            || product.printed.is_empty() && rebind::is_possible(&product.object, &self.bindings);
        match self.loose.filter(|_| can_rebind()) {
            Some(key) => Some((key, product.encode(&self.bindings))),
            None => Some((self.exact?, product.encode(&[]))),
        }
    }

    /// The product in the entry for `key`, with today's names.
    pub fn open(&self, key: &Digest, entry: Vec<u8>) -> Result<Product> {
        let (mut product, bindings) = Product::decode(entry)?;
        product.check()?;
        if Some(key) == self.loose.as_ref() {
            rebind::rebind(&mut product.object, &bindings, &self.bindings)?;
        }
        Ok(product)
    }
}
