//! Digests each definition of a module as an importer would receive it.
//!
//! Bitcode numbers types, constants and metadata across the whole module, so an edit to one
//! function changes the records of all the others. These digests replace each number by what it
//! stands for. They leave out what `fix_ups` can later write into an object: the serial
//! numbers of private names such as `.str.12`, and the lines and checksums that go to `places`.

pub mod details;
mod names;

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::codes::{constant, function, linkage, metadata};
use relto_bitcode::ir::{Body, Kind, Module, Operand, Record, Value, field};

use self::names::{naming, stem};
use super::effects::Effect;
use super::fingerprint::{Definition, Naming};
use super::headers::Header;
use super::node_digests::{self, NodeDigests};
use super::structs::StructsByType;
use super::terms::flows::{self, Flow};
use super::terms::hooks::{self, Hook};
use super::{lines, name_uses, survey};
use crate::places::graph::{Item, NodePlaces, Places, Step};
use crate::places::sites;
use crate::release::Release;

/// Constant expressions and chains of aliases are walked recursively; real ones are shallow.
const DEEPEST: usize = 200;

/// What an importer gets of a symbol that it only mentions.
struct Declaration {
    digest: Digest,
    /// As `Walk::typed`.
    typed: HashSet<Operand>,
    item: Option<Item>,
}

/// The globals and types that a module's metadata names.
#[derive(Default)]
struct InMetadata {
    mentions: Vec<u32>,
    typed: HashSet<Operand>,
}

/// Digests of the things that records refer to by number.
struct Referents<'m> {
    module: &'m Module<'m>,
    types: Vec<Digest>,
    attributes: Vec<Digest>,
    nodes: Vec<Digest>,
    /// Once the nodes are digested.
    places: Option<NodePlaces<'m>>,
    namings: Vec<Naming>,
    structs: Option<StructsByType>,
}

impl<'m> Referents<'m> {
    fn of(module: &'m Module, places: &mut Places) -> Result<(Self, InMetadata)> {
        let release = module.producer_major().and_then(Release::of);
        let has_structs = release.is_some_and(|release| release.pairs_structs_by_name);
        let mut referents = Referents {
            structs: has_structs.then(|| StructsByType::of(module)),
            module,
            types: Vec::new(),
            attributes: Vec::new(),
            nodes: Vec::new(),
            places: None,
            namings: Vec::new(),
        };
        referents.digest_types_and_attributes();

        // Nodes are digested before any name is known to be numbered, so they hold whole names.
        let mut named = InMetadata::default();
        let NodeDigests { digests, places } = node_digests::of(module, places, |value| {
            let mut walk = Walk::new(&referents, "value");
            walk.record(value)?;
            ensure!(walk.is_listed(), "metadata names what an import would bring along");
            named.mentions.extend(&walk.mentions);
            named.typed.extend(&walk.typed);
            walk.mentions
                .iter()
                .for_each(|&global| _ = walk.hasher.bytes(&module.globals[global as usize].name));
            Ok(walk.hasher.finish())
        })?;
        (referents.nodes, referents.places) = (digests, Some(places));
        referents.namings = module.globals.iter().map(naming).collect();
        for &global in &named.mentions {
            let naming = &mut referents.namings[global as usize];
            *naming = if *naming == Naming::External { Naming::External } else { Naming::Local };
        }
        Ok((referents, named))
    }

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

    /// That includes inferred attributes, and for variables their debug information.
    fn declaration(&self, index: u32) -> Result<(Walk<'_>, Header)> {
        let global = &self.module.globals[index as usize];
        let mut walk = Walk::new(self, "declaration");
        let is_numbered = self.namings[index as usize] == Naming::Numbered;
        let name = stem(&global.name).filter(|_| is_numbered).unwrap_or(&global.name);
        walk.hasher.number(is_numbered.into()).bytes(name);
        walk.hasher.number(global.record().code.into());
        walk.hasher.bytes(&global.section).bytes(&global.collector).bytes(global.partition);
        let mut attributes = None;
        for operand in global.fields.iter().chain(&global.attachments) {
            match operand {
                Operand::Attributes(_) if global.kind == Kind::Function => {
                    attributes = Some(operand);
                    walk.operand(&Operand::NONE)?
                }
                Operand::Value(..) => _ = walk.hasher.number(Tag::Omitted as u64),
                _ => walk.operand(operand)?,
            }
        }
        walk.mentions
            .iter()
            .for_each(|&named| _ = walk.hasher.bytes(&self.module.globals[named as usize].name));
        let hash = |hasher: &mut Hasher, attribute: Record| {
            _ = hasher.digest(&self.plain(attribute).finish())
        };
        let mut header = Header::of(self.module, global, walk.hasher.clone(), hash);
        if let Some(aliasee) = self.module.base_object(index).filter(|&base| base != index) {
            header = header.with_aliasee(self.declaration(aliasee)?.1);
        }
        attributes.into_iter().try_for_each(|list| walk.operand(list))?;
        Ok((walk, header))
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
        Ok(Some(walk))
    }

    /// With a digest of the shared types, whose places the walk has too.
    fn base(&self, InMetadata { mentions, typed }: InMetadata) -> (Digest, Walk<'_>) {
        let module = self.module;
        let mut walk = Walk { typed, ..Walk::new(self, "types") };
        if Effect::OdrTypes.is_covered() {
            let mut types = Vec::from_iter(node_digests::eagerly_loaded_types(module));
            types.sort_by_key(|&node| self.nodes[node as usize]);
            types.into_iter().for_each(|node| walk.node(node));
        }
        let types = std::mem::replace(&mut walk.hasher, Hasher::new("base")).finish();
        mentions.into_iter().for_each(|global| _ = walk.mention(global));
        if Effect::ModuleMetadata.is_covered() {
            self.module_metadata(&mut walk);
        }
        if Effect::Assembly.is_covered() {
            walk.hasher.bytes(&module.assembly);
        }
        (types, walk)
    }

    fn module_metadata(&self, walk: &mut Walk) {
        let (module, hasher) = (self.module, &mut walk.hasher);
        // `AsmPrinter` writes only the file's name. `key` sees to the rest of its path.
        let source = module.source.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        for text in [&module.producer, &module.triple, &module.data_layout, source] {
            hasher.bytes(text);
        }
        for (code, operands) in module.tables.iter().flat_map(|table| &table.records) {
            hasher.number((*code).into()).numbers(operands);
        }
        for (name, nodes) in &module.named_nodes {
            walk.hasher.bytes(name).number(nodes.len() as u64);
            for &node in nodes {
                walk.hasher.digest(&self.nodes[node as usize]);
                walk.steps.extend(self.places.as_ref().and_then(|places| places.step_to(node)));
            }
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
    hooks: Vec<Hook>,
    /// The types and lists of attributes that it has met, if the module's structs are wanted.
    typed: HashSet<Operand>,
    debug_names: Vec<String>,
    /// Each once. The digest says which of them each line and node stands for.
    steps: Vec<Step>,
    step_numbers: HashMap<Step, u64>,
    offsets: Hasher,
    is_used_unseen: bool,
    calls_indirectly: bool,
    hides_jumps: bool,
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
            hooks: Vec::new(),
            typed: HashSet::default(),
            debug_names: Vec::new(),
            steps: Vec::new(),
            step_numbers: HashMap::default(),
            offsets: Hasher::new("offsets"),
            is_used_unseen: false,
            calls_indirectly: false,
            hides_jumps: false,
            takes_block_address: false,
            computes: false,
            seen: HashMap::default(),
            depth: 0,
        }
    }

    fn finish(mut self, declarations: &[Declaration], places: &mut Places) -> Definition {
        let module = self.referents.module;
        for &global in self.mentions.iter().filter(|_| Effect::Declarations.is_covered()) {
            let Declaration { digest, typed, item } = &declarations[global as usize];
            self.hasher.digest(digest);
            self.typed.extend(typed);
            self.steps.extend(item.map(Step::Item));
        }
        let mentions = |start: &[u8]| {
            self.mentions
                .iter()
                .any(|&global| module.globals[global as usize].name.starts_with(start))
        };
        Definition {
            digest: self.hasher.finish(),
            item: places.add(&self.steps),
            offsets: self.offsets.finish().prefix(),
            is_used_unseen: self.is_used_unseen || mentions(b"llvm.coro."),
            calls_indirectly: self.calls_indirectly,
            debug_names: self.debug_names,
            reads_varargs: mentions(b"llvm.va_start"),
            structs: self.referents.structs_of(&self.typed),
            mentions: self.mentions,
            idle_arguments: self.idle_arguments,
            flows: self.flows,
            hooks: self.hooks,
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
            self.body(&module.body(index)?)?;
        }
        if global.kind == Kind::Alias {
            // An alias is imported as a copy of its aliasee.
            let Some(aliasee) = module.base_object(index) else { bail!("an alias has no aliasee") };
            self.definition(aliasee)?;
        }
        Ok(())
    }

    fn body(&mut self, body: &Body) -> Result<()> {
        let Referents { module, places, .. } = self.referents;
        ensure!(!body.has_use_lists, "the order of uses is preserved");
        self.idle_arguments = name_uses::idle_arguments(module, body);
        let hooked;
        (self.hooks, hooked) = hooks::of(module, body);
        // An alias is imported under its own name.
        self.flows = flows::through(module, self.mentions[0], body, hooked);
        let symbol = &module.globals[self.mentions[0] as usize].name;
        self.debug_names = lines::debug_names(module, body, symbol);
        self.hides_jumps = body.instructions.iter().any(|each| each.code == function::CALL_BRANCH);
        self.is_used_unseen = survey::can_be_specialised(module, self.mentions[0], body);
        self.calls_indirectly = survey::calls_indirectly(body);

        self.hasher.number(body.instructions.len().into());
        for record in body.instructions.iter() {
            let (Some(places), function::LOCATION) = (places, record.code) else {
                self.record(record)?;
                continue;
            };
            let (line, scope) =
                (record.literal(field::INSTRUCTION_LINE), record.node(field::INSTRUCTION_SCOPE));
            let location = (line, scope, record.node(field::INSTRUCTION_INLINED_AT));
            places.scopes.offsets(module, location).fold(&mut self.offsets, Hasher::number);
            match sites::of_instruction(module, record).zip(scope) {
                Some((site, scope)) => {
                    self.hasher.number(function::LOCATION.into()).number(0);
                    self.step(places.step_of(site, scope));
                    self.record(Record {
                        operands: &record.operands[site.position + 1..],
                        ..record
                    })?;
                }
                None => self.record(record)?,
            }
        }
        if let Some(places) = places {
            sites::silent(module, body).for_each(|site| self.step(places.silent_step_of(site)));
        }
        body.attachments.iter().try_for_each(|record| self.record(record))
    }

    fn step(&mut self, step: Step) {
        self.hasher.number(*self.step_numbers.entry(step).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() as u64
        }));
    }

    fn node(&mut self, node: u32) {
        let Referents { nodes, places, .. } = self.referents;
        self.hasher.number(Tag::Node as u64).digest(&nodes[node as usize]);
        places.iter().flat_map(|places| places.step_to(node)).for_each(|step| self.step(step));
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
                _ => {
                    self.node(index);
                    return Ok(());
                }
            },
        };
        Ok(())
    }
}
