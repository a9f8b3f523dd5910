//! Tells which module each of lld's new objects came from, by the symbols that it defines.
//!
//! Reports and estimates go by this, and a guess at a `.dwo` file, which is then checked. No object
//! is ever chosen by it.

use foldhash::{HashMap, HashSet};
use index_vec::IndexSlice;
use relto_base::threads;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_lld::inputs::Bitcode;
use relto_lto::objects;
use relto_lto::thin::module::FileId;

/// Names, in a form that promotion and a target's prefix leave alone.
pub type Symbols = Vec<Vec<u8>>;

pub fn symbols_of(object: &[u8]) -> Symbols {
    objects::defined_names(object).into_iter().map(plain).collect()
}

fn plain(name: &[u8]) -> Vec<u8> {
    let name = &name[..memchr::memmem::find(name, b".llvm.").unwrap_or(name.len())];
    name.iter().skip_while(|byte| b"_\x01".contains(byte)).copied().collect()
}

/// For each object, one of `candidates`, which have the likeliest first.
pub fn attribute(
    objects: &[Symbols],
    candidates: &[FileId],
    files: &IndexSlice<FileId, [Bitcode]>,
    threads: usize,
) -> Vec<Option<FileId>> {
    if let ([_], &[only]) = (objects, candidates) {
        return vec![Some(only)];
    }
    let defined = |at: usize| {
        let bytes = files[candidates[at]].slice.read().ok()?;
        let headers = ModuleHeader::all(&File::parse(&bytes).ok()?).ok()?;
        let symbols = headers.iter().flat_map(|header| &header.symbols);
        Some(symbols.filter(|symbol| symbol.is_defined).map(|symbol| plain(symbol.name)).collect())
    };
    let defined: Vec<Option<Symbols>> = threads::map(threads, candidates.len(), defined);
    let mut definers: HashMap<&[u8], Vec<usize>> = HashMap::default();
    for (at, names) in defined.iter().enumerate() {
        names.iter().flatten().for_each(|name| definers.entry(name).or_default().push(at));
    }

    // Each name shares one vote among those that define it. Common ones tell nothing.
    const COMMON: usize = 16;
    let mut ballots: Vec<(f64, usize, usize)> = Vec::new();
    for (object, names) in objects.iter().enumerate() {
        let mut votes: HashMap<usize, f64> = HashMap::default();
        for all in
            names.iter().filter_map(|name| definers.get(&name[..])).filter(|all| all.len() < COMMON)
        {
            all.iter().for_each(|&at| *votes.entry(at).or_default() += 1.0 / all.len() as f64);
        }
        ballots
            .extend(votes.into_iter().map(|(at, count)| (count / names.len() as f64, at, object)));
    }
    ballots.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let (mut chosen, mut taken) = (vec![None; objects.len()], HashSet::default());
    for (_, at, object) in ballots {
        if chosen[object].is_none() && taken.insert(at) {
            chosen[object] = Some(at);
        }
    }
    let mut rest = (0..candidates.len()).filter(|at| !taken.contains(at));
    chosen.into_iter().map(|at| Some(candidates[at.or_else(|| rest.next())?])).collect()
}
