//! Digests each definition of a module as an importer would receive it.
//!
//! Bitcode numbers types, constants and metadata across the whole module, so an edit to one
//! function changes the records of all the others. These digests replace each number by what it
//! stands for. They leave out what `fix_ups` can later write into an object: the serial
//! numbers of private names such as `.str.12`, and the checksum of the module's source file.

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::codes::{constant, linkage, metadata};
use relto_bitcode::ir::{Global, Kind, Module, Operand, Record, Value, field};

use super::effects::Effect;
use super::fingerprint::{Definition, Details, Naming};
use super::node_digests::{self, NodeDigests};
use super::structs::{Structs, StructsByType};
use super::terms::flows::{self, Flow};
use super::{lines, name_uses};
use crate::release::Release;

/// Constant expressions and chains of aliases are walked recursively; real ones are shallow.
const DEEPEST: usize = 200;

pub fn of(mut module: Module) -> Result<(Details, Vec<Naming>)> {
    ensure!(!module.has_use_lists, "the order of uses is preserved");
    ensure!(!lists_local_imports(&module), "a unit lists a function's imported entities");
    let (mut details, namings) = digest_all(&module, true)?;
    if !module.named("llvm.dbg.cu").is_empty() {
        lines::forget(&mut module);
        let without_lines = digest_all(&module, false)?.0.definitions;
        for (definition, without_lines) in details.definitions.iter_mut().zip(without_lines) {
            let both = definition.take().zip(without_lines);
            *definition =
                both.map(|(with, without)| Definition { line_insensitive: without.digest, ..with });
        }
    }
    Ok((details, namings))
}

fn lists_local_imports(module: &Module) -> bool {
    let get = |node| module.nodes.get(node);
    let lists =
        module.named("llvm.dbg.cu").iter().filter_map(|&unit| get(unit).node(field::UNIT_IMPORTS));
    let mut scopes = lists
        .flat_map(|list| get(list).nodes())
        .filter_map(|entity| get(entity).node(field::IMPORT_SCOPE));
    scopes.any(|scope| metadata::LOCAL_SCOPES.contains(&get(scope).code))
}

fn digest_all(module: &Module, keeps_lines: bool) -> Result<(Details, Vec<Naming>)> {
    let release = module.producer_major().and_then(Release::of);
    let has_structs = keeps_lines && release.is_some_and(|release| release.pairs_structs_by_name);
    let mut referents = Referents {
        structs: has_structs.then(|| StructsByType::of(module)),
        module,
        keeps_lines,
        types: Vec::new(),
        attributes: Vec::new(),
        nodes: Vec::new(),
        namings: Vec::new(),
    };
    referents.digest_types_and_attributes();

    // Nodes are digested before any name is known to be numbered, so they hold whole names.
    let (mut metadata_mentions, mut metadata_types) = (Vec::new(), HashSet::default());
    let NodeDigests { digests, main_file, files } = node_digests::of(module, |value| {
        let mut walk = Walk::new(&referents, "value");
        walk.record(value)?;
        ensure!(walk.is_listed(), "metadata names what an import would bring along");
        metadata_mentions.extend(&walk.mentions);
        metadata_types.extend(&walk.typed);
        walk.mentions
            .iter()
            .for_each(|&global| _ = walk.hasher.bytes(&module.globals[global as usize].name));
        Ok(walk.hasher.finish())
    })?;
    referents.nodes = digests;
    referents.namings = module.globals.iter().map(naming).collect();
    for &global in &metadata_mentions {
        let naming = &mut referents.namings[global as usize];
        *naming = if *naming == Naming::External { Naming::External } else { Naming::Local };
    }

    let all = 0..module.globals.len() as u32;
    let declarations =
        all.clone().map(|global| referents.declaration(global)).collect::<Result<Vec<_>>>()?;
    let finish = |mut walk: Walk| {
        for &global in walk.mentions.iter().filter(|_| Effect::Declarations.is_covered()) {
            let (digest, typed) = &declarations[global as usize];
            walk.hasher.digest(digest);
            walk.typed.extend(typed);
        }
        let digest = walk.hasher.finish();
        Definition {
            digest,
            line_insensitive: digest,
            debug_names: walk.debug_names,
            reads_varargs: walk
                .mentions
                .iter()
                .any(|&global| module.globals[global as usize].name.starts_with(b"llvm.va_start")),
            structs: referents.structs_of(&walk.typed),
            mentions: walk.mentions,
            idle_arguments: walk.idle_arguments,
            flows: walk.flows,
        }
    };
    let definitions =
        all.map(|global| Ok(referents.definition(global)?.map(finish))).collect::<Result<_>>()?;
    let base = finish(Walk { typed: metadata_types, ..referents.base(&metadata_mentions) });
    let is_variable = |global: &Global| global.kind == Kind::Variable;
    let (variables, others) = module.globals.split_at(module.globals.partition_point(is_variable));
    ensure!(
        variables.iter().all(is_variable) && !others.iter().any(is_variable),
        "variables are out of place"
    );
    let details = Details {
        base: base.digest,
        metadata_mentions: base.mentions,
        definitions,
        main_file,
        files,
        hides_inlining: lines::hides_inlining(module),
        has_template_values: module.nodes.iter().any(|node| node.code == metadata::TEMPLATE_VALUE),
        variables: variables.len() as u32,
        appending: (0..)
            .zip(variables)
            .filter(|(_, global)| global.linkage() == linkage::APPENDING)
            .map(|(index, _)| index)
            .collect(),
        target_sorts_names: name_uses::target_sorts_names(module),
        structs: (referents.structs.as_ref())
            .and_then(|by_type| Structs::of(module, by_type, &referents.types)),
        metadata_structs: base.structs,
    };
    Ok((details, referents.namings))
}

fn naming(global: &Global) -> Naming {
    let is_private_data = global.kind == Kind::Variable && global.linkage() == linkage::PRIVATE;
    // LDS is sorted by name, serial number and all.
    let is_plain = global.comdat.is_none() && global.address_space() == 0;
    if is_private_data && is_plain && stem(&global.name) != &*global.name {
        Naming::Numbered
    } else if global.is_local() {
        Naming::Local
    } else {
        Naming::External
    }
}

/// `.str.` for `.str.12`.
fn stem(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let stem = &name[..name.len() - digits];
    if stem.ends_with(b".") { stem } else { name }
}

/// Digests of the things that records refer to by number.
struct Referents<'m> {
    module: &'m Module<'m>,
    keeps_lines: bool,
    types: Vec<Digest>,
    attributes: Vec<Digest>,
    nodes: Vec<Digest>,
    namings: Vec<Naming>,
    structs: Option<StructsByType>,
}

impl Referents<'_> {
    /// Takes a walk's `typed`.
    fn structs_of(&self, typed: &HashSet<Operand>) -> Vec<u32> {
        let module = self.module;
        let lists = typed.iter().filter_map(|operand| match *operand {
            Operand::Attributes(list) => Some(&module.attribute_lists[list as usize]),
            _ => None,
        });
        let groups = lists.flatten().flat_map(|&group| module.attribute_groups.get(group).operands);
        self.structs.as_ref().map_or_else(Vec::new, |all| all.among(typed.iter().chain(groups)))
    }

    fn digest_types_and_attributes(&mut self) {
        let module = self.module;
        for (index, record) in (0..).zip(module.types.iter()) {
            let mut hasher = self.plain(record);
            self.types.push(
                hasher.bytes(module.type_names.get(&index).map_or(&[][..], Vec::as_slice)).finish(),
            );
        }
        let groups: Vec<Digest> =
            module.attribute_groups.iter().map(|group| self.plain(group).finish()).collect();
        for list in &module.attribute_lists {
            let mut hasher = Hasher::new("attributes");
            list.iter().for_each(|&group| _ = hasher.digest(&groups[group as usize]));
            self.attributes.push(hasher.finish());
        }
    }

    /// For records of only literals and types.
    fn plain(&self, record: Record) -> Hasher {
        let mut hasher = Hasher::new("plain");
        hasher.number(record.code.into()).number(record.operands.len() as u64);
        for (position, operand) in record.operands.iter().enumerate() {
            match *operand {
                Operand::Type(index) => hasher.number(1).digest(&self.types[index as usize]),
                _ => hasher.number(0).number(record.literal(position)),
            };
        }
        hasher
    }

    /// What an importer gets of a symbol that it only mentions. That includes inferred attributes,
    /// and for variables their debug information. Also returns the walk's `typed`.
    fn declaration(&self, index: u32) -> Result<(Digest, HashSet<Operand>)> {
        let global = &self.module.globals[index as usize];
        let mut walk = Walk::new(self, "declaration");
        let is_numbered = self.namings[index as usize] == Naming::Numbered;
        walk.hasher.number(is_numbered.into()).bytes(if is_numbered {
            stem(&global.name)
        } else {
            &global.name
        });
        walk.hasher.number(global.record().code.into());
        walk.hasher.bytes(&global.section).bytes(&global.collector).bytes(global.partition);
        for operand in global.fields.iter().chain(&global.attachments) {
            match operand {
                Operand::Value(..) => _ = walk.hasher.number(Tag::Omitted as u64),
                _ => walk.operand(operand)?,
            }
        }
        walk.mentions
            .iter()
            .for_each(|&named| _ = walk.hasher.bytes(&self.module.globals[named as usize].name));
        Ok((walk.hasher.finish(), walk.typed))
    }

    fn definition(&self, index: u32) -> Result<Option<Walk<'_>>> {
        if !self.module.globals[index as usize].is_definition() {
            return Ok(None);
        }
        let mut walk = Walk::new(self, "definition");
        walk.mention(index);
        walk.definition(index)?;
        let kind = self.module.globals[index as usize].kind;
        if kind != Kind::Function {
            walk.flows.extend(flows::into(index, kind, &walk.mentions[1..], walk.computes));
        }
        if !Effect::Definitions.is_covered() {
            walk.hasher = Hasher::new("definition");
        }
        Ok(walk.is_listed().then_some(walk))
    }

    fn base(&self, metadata_mentions: &[u32]) -> Walk<'_> {
        let module = self.module;
        let mut walk = Walk::new(self, "base");
        metadata_mentions.iter().for_each(|&global| _ = walk.mention(global));
        if Effect::ModuleMetadata.is_covered() {
            self.module_metadata(&mut walk.hasher);
        }
        if Effect::Assembly.is_covered() {
            walk.hasher.bytes(&module.assembly);
        }
        if Effect::OdrTypes.is_covered() {
            let types = node_digests::eagerly_loaded_types(module);
            let mut types: Vec<Digest> = types.map(|node| self.nodes[node as usize]).collect();
            types.sort_unstable();
            types.iter().fold(walk.hasher.number(types.len() as u64), Hasher::digest);
        }
        walk
    }

    fn module_metadata(&self, hasher: &mut Hasher) {
        let module = self.module;
        for text in [&module.producer, &module.triple, &module.data_layout, &module.source] {
            hasher.bytes(text);
        }
        for (code, operands) in module.tables.iter().flat_map(|table| &table.records) {
            hasher.number((*code).into()).numbers(operands);
        }
        for (name, nodes) in &module.named_nodes {
            hasher.bytes(name).number(nodes.len() as u64);
            nodes.iter().for_each(|&node| _ = hasher.digest(&self.nodes[node as usize]));
        }
    }
}

enum Tag {
    Literal,
    Type,
    Attributes,
    Local,
    Global,
    NewConstant,
    SeenConstant,
    Node,
    WrappedValue,
    Omitted,
}

/// Hashes records, numbering the globals and constants they reach in order of first use.
struct Walk<'p> {
    referents: &'p Referents<'p>,
    hasher: Hasher,
    mentions: Vec<u32>,
    idle_arguments: Vec<(u32, u32)>,
    flows: Vec<Flow>,
    /// The types and lists of attributes that it has met, if the module's structs are wanted.
    typed: HashSet<Operand>,
    debug_names: Vec<String>,
    takes_block_address: bool,
    /// Whether it has met a constant that casts or adds addresses.
    computes: bool,
    seen: HashMap<Value, u64>,
    depth: usize,
}

impl<'p> Walk<'p> {
    fn new(referents: &'p Referents<'p>, domain: &str) -> Self {
        Self {
            referents,
            hasher: Hasher::new(domain),
            mentions: Vec::new(),
            idle_arguments: Vec::new(),
            flows: Vec::new(),
            typed: HashSet::default(),
            debug_names: Vec::new(),
            takes_block_address: false,
            computes: false,
            seen: HashMap::default(),
            depth: 0,
        }
    }

    /// Whether importing what it has met does nothing that `effects` does not list.
    fn is_listed(&self) -> bool {
        let module = self.referents.module;
        let brings_more = |&index: &u32| {
            let global = &module.globals[index as usize];
            let is_ifunc = |base: u32| module.globals[base as usize].kind == Kind::Ifunc;
            global.linkage() == linkage::APPENDING
                || global.is_local() && module.base_object(index).is_none_or(is_ifunc)
        };
        !self.takes_block_address && !self.mentions.iter().any(brings_more)
    }

    fn mention(&mut self, global: u32) -> u64 {
        *self.seen.entry(Value::Global(global)).or_insert_with(|| {
            self.mentions.push(global);
            self.mentions.len() as u64
        })
    }

    fn definition(&mut self, index: u32) -> Result<()> {
        let module = self.referents.module;
        let global = &module.globals[index as usize];
        self.record(global.record())?;
        global.attachments.iter().try_for_each(|operand| self.operand(operand))?;
        if let Some(comdat) = global.comdat {
            let comdat = &module.comdats[comdat as usize];
            self.hasher.bytes(comdat.name).number(comdat.selection);
        }
        if global.has_body() {
            let mut body = module.body(index)?;
            ensure!(!body.has_use_lists, "the order of uses is preserved");
            if self.referents.keeps_lines {
                self.idle_arguments = name_uses::idle_arguments(module, &body);
                // An alias is imported under its own name.
                self.flows = flows::through(module, self.mentions[0], &body);
                let symbol = &module.globals[self.mentions[0] as usize].name;
                self.debug_names = lines::debug_names(module, &body, symbol);
            } else {
                lines::forget_in_body(&mut body);
            }
            self.hasher.number(body.instructions.len().into());
            body.instructions
                .iter()
                .chain(body.attachments.iter())
                .try_for_each(|record| self.record(record))?;
        }
        if global.kind == Kind::Alias {
            // An alias is imported as a copy of its aliasee.
            let Some(aliasee) = module.base_object(index) else { bail!("an alias has no aliasee") };
            self.definition(aliasee)?;
        }
        Ok(())
    }

    fn record(&mut self, record: Record) -> Result<()> {
        ensure!(self.depth < DEEPEST, "constants are nested too deeply");
        self.depth += 1;
        self.hasher.number(record.code.into()).number(record.operands.len() as u64);
        record.operands.iter().try_for_each(|operand| self.operand(operand))?;
        self.depth -= 1;
        Ok(())
    }

    fn constant(&mut self, constant: Record) -> Result<()> {
        self.takes_block_address |= constant.code == constant::BLOCK_ADDRESS;
        self.computes |=
            matches!(constant.code, constant::BINARY | constant::CAST | constant::OLD_COMPARE);
        let Some(data) = self.referents.module.data(constant) else { return self.record(constant) };
        self.hasher.digest(&Digest::of(data.as_bytes()));
        self.record(Record { operands: &constant.operands[..field::DATA_INDEX], ..constant })
    }

    fn operand(&mut self, operand: &Operand) -> Result<()> {
        let (referents, hasher) = (self.referents, &mut self.hasher);
        if referents.structs.is_some()
            && matches!(operand, Operand::Type(_) | Operand::Attributes(_))
        {
            self.typed.insert(*operand);
        }
        match *operand {
            Operand::Literal(value) => hasher.number(Tag::Literal as u64).number(value),
            Operand::Type(index) => {
                hasher.number(Tag::Type as u64).digest(&referents.types[index as usize])
            }
            Operand::Attributes(index) => {
                hasher.number(Tag::Attributes as u64).digest(&referents.attributes[index as usize])
            }
            Operand::Value(Value::Local(number), _) => {
                hasher.number(Tag::Local as u64).number(number.into())
            }
            Operand::Value(Value::Global(global), _) => {
                let position = self.mention(global);
                self.hasher.number(Tag::Global as u64).number(position)
            }
            Operand::Value(value @ Value::Constant(index), _) => match self.seen.get(&value) {
                Some(&position) => hasher.number(Tag::SeenConstant as u64).number(position),
                None => {
                    hasher.number(Tag::NewConstant as u64);
                    self.seen.insert(value, self.seen.len() as u64);
                    return self.constant(referents.module.constants.get(index));
                }
            },
            Operand::Node(index, _) => match referents.module.nodes.get(index) {
                wrapper @ Record { code: metadata::VALUE | metadata::ARGUMENT_LIST, .. } => {
                    hasher.number(Tag::WrappedValue as u64);
                    return self.record(wrapper);
                }
                _ => hasher.number(Tag::Node as u64).digest(&referents.nodes[index as usize]),
            },
        };
        Ok(())
    }
}
