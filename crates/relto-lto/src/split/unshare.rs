//! Makes some of a partition's shared statics its own again, so that the tail can drop them.

use anyhow::{Result, bail};
use foldhash::HashSet;
use relto_bitcode::file::File;
use relto_bitcode::ir::{Excerpt, Global, Module, Surroundings, write};

use super::names::symbol_name;

struct AsItIs<'m>(&'m Module<'m>);

impl<'m> Surroundings<'m> for AsItIs<'m> {
    fn declaration(&self, global: u32) -> Option<Global<'m>> {
        Some(self.0.globals[global as usize].clone())
    }

    fn stand_in(&self, node: u32) -> u32 {
        node
    }
}

/// Takes a partition's bitcode and the statics' symbols.
pub fn unshare(bitcode: &[u8], symbols: &HashSet<Vec<u8>>) -> Result<Vec<u8>> {
    let file = File::parse(bitcode)?;
    let &[block] = &file.modules[..] else { bail!("the bitcode holds several modules") };
    let mut module = Module::parse(&file, block)?;
    module.canonicalise();
    let is_meant = |global: &&mut Global| symbols.contains(symbol_name(&global.name));
    module.globals.iter_mut().filter(is_meant).for_each(Global::make_internal);

    let surroundings = AsItIs(&module);
    let mut excerpt = Excerpt::new(&module, &surroundings);
    excerpt.assembly.clone_from(&module.assembly);
    excerpt.define((0..).zip(module.globals.iter().cloned()).collect())?;
    for (name, nodes) in &module.named_nodes {
        excerpt.add_named(name, nodes.clone())?;
    }
    write::thin_module(&excerpt)
}
