//! What each definition needs of the others.

use anyhow::Result;
use relto_bitcode::codes::{call, constant, function, linkage};
use relto_bitcode::ir::{Body, Global, Kind, Module, Operand, Record, Value, field};
use relto_bitcode::text;

use super::options::{Options, Stage};
use super::{escapes, gpu};

/// Data costs the code generator far less than instructions do.
const ELEMENTS_PER_INSTRUCTION: usize = 32;
/// A call with this operand bundle adds a record to `.llvm_stackmaps`.
const DEOPT_BUNDLE: u64 = 0;
/// `ImplicitNullChecks` lists a branch with this metadata in `.llvm_faultmaps`.
const FAULT_MAP_KIND: &str = "make.implicit";

#[derive(Default)]
pub struct Uses {
    /// The globals that its code or data names, in order of first use. Metadata does not count.
    pub globals: Vec<u32>,
    /// The functions whose labels it takes the address of.
    pub labels_of: Vec<u32>,
    /// The texts of its inline assembly.
    pub assembly: Vec<Vec<u8>>,
    /// The variables that it names other than to load from them. Gathered for `Stage::Optimise`.
    pub may_write: Vec<u32>,
    /// The globals whose addresses it lets out. Gathered for `Stage::Tail`.
    pub escapes: Vec<u32>,
    pub subprogram: Option<u32>,
    pub weight: u64,
    /// Whether it has a record in a table for the whole object, though no intrinsic says so.
    pub adds_to_table: bool,
    /// Gathered for GPUs only.
    pub calls: Calls,
}

#[derive(Default)]
pub struct Calls {
    pub direct: Vec<u32>,
    /// Those of `direct` that carry LLVM's `tail` marker.
    pub tail: Vec<u32>,
    pub has_indirect: bool,
    /// The globals that it names other than to call them.
    pub addresses: Vec<u32>,
    pub has_printf_offset: bool,
}

/// Whether the module's object would define it.
pub fn is_emitted(global: &Global) -> bool {
    global.is_definition()
        && global.linkage() != linkage::AVAILABLE_EXTERNALLY
        && !(global.linkage() == linkage::APPENDING && global.section == b"llvm.metadata")
}

impl Uses {
    /// Nothing for a global that is not emitted.
    pub fn of_all(module: &Module, options: &Options) -> Result<Vec<Self>> {
        Self::of_those(module, options, is_emitted)
    }

    /// Of what is `available_externally`, which only the optimiser can make use of.
    pub fn of_imports(module: &Module, options: &Options) -> Result<Vec<Self>> {
        let is_imported = |global: &Global| global.linkage() == linkage::AVAILABLE_EXTERNALLY;
        match options.stage {
            Stage::Generate => Ok(Vec::new()),
            Stage::Tail | Stage::Optimise { .. } => Self::of_those(module, options, is_imported),
        }
    }

    fn of_those(
        module: &Module,
        options: &Options,
        is_wanted: fn(&Global) -> bool,
    ) -> Result<Vec<Self>> {
        let (debug_kind, is_gpu) = (module.kind("dbg"), gpu::is_target(module));
        let adds_to_table = table_finder(module);
        relto_base::threads::map(options.threads, module.globals.len(), |index| {
            let global = &module.globals[index];
            if !is_wanted(global) {
                return Ok(Self::default());
            }
            let body = if global.has_body() { module.body(index as u32)? } else { Body::default() };
            let mut uses = Self::of(module, global, &body);
            uses.subprogram = debug_kind.and_then(|kind| own_attachment(&body, kind));
            uses.adds_to_table = adds_to_table(&body);
            match options.stage {
                Stage::Generate => {}
                Stage::Tail => uses.escapes = escapes::of(module, global, &body),
                Stage::Optimise { .. } => uses.may_write = may_write(module, global, &body),
            }
            if is_gpu {
                uses.calls = Calls::of(module, global, &body);
            }
            Ok(uses)
        })
    }

    fn of(module: &Module, global: &Global, body: &Body) -> Self {
        let mut uses = Self::default();
        let mut elements = 0;
        let operands = global.fields.iter().chain(body.instructions.all_operands());
        for value in module.ingredients(operands.filter_map(Operand::value)) {
            uses.globals.extend(value.global());
            let Value::Constant(index) = value else { continue };
            let record = module.constants.get(index);
            elements += record.operands.len();
            match record.code {
                constant::BLOCK_ADDRESS => {
                    uses.labels_of.extend(record.values().filter_map(Value::global))
                }
                constant::ASSEMBLY => uses.assembly.push(assembly_text(record)),
                _ => {}
            }
        }
        let instructions =
            body.instructions.iter().filter(|record| !is_debug(module, *record)).count();
        uses.weight = (1 + instructions + elements / ELEMENTS_PER_INSTRUCTION) as u64;
        uses
    }
}

impl Calls {
    fn of(module: &Module, global: &Global, body: &Body) -> Self {
        let mut calls = Self::default();
        let mut others: Vec<Value> = global.record().values().collect();
        for record in body.instructions.iter() {
            let mut values = record.values();
            if matches!(record.code, function::CALL | function::INVOKE | function::CALL_BRANCH) {
                match values.next() {
                    Some(Value::Global(callee)) => {
                        let is_tail = record.code == function::CALL
                            && record.literal(field::CALL_FLAGS) & call::TAIL != 0;
                        calls.direct.push(callee);
                        calls.tail.extend(is_tail.then_some(callee));
                    }
                    Some(Value::Constant(index))
                        if module.constants.get(index).code == constant::ASSEMBLY => {}
                    callee => {
                        calls.has_indirect = true;
                        others.extend(callee);
                    }
                }
            }
            others.extend(values);
        }
        for value in module.ingredients(others) {
            calls.addresses.extend(value.global());
            if let Value::Constant(index) = value {
                calls.has_printf_offset |=
                    module.magnitude(index) == Some(gpu::PRINTF_BUFFER_OFFSET);
            }
        }
        calls.direct.sort_unstable();
        calls.direct.dedup();
        calls
    }
}

fn may_write(module: &Module, global: &Global, body: &Body) -> Vec<u32> {
    // The last operand of a load says whether it is volatile.
    let is_plain_load = |record: &Record| {
        record.code == function::LOAD && record.operands.last() == Some(&Operand::NONE)
    };
    let others = body.instructions.iter().filter(|record| !is_plain_load(record));
    let values = others.flat_map(|record| record.values()).chain(global.record().values());
    let globals = module.ingredients(values).into_iter().filter_map(Value::global);
    globals.filter(|&index| module.globals[index as usize].kind == Kind::Variable).collect()
}

/// Tells the bodies that add to a table without calling an intrinsic.
fn table_finder(module: &Module) -> impl Fn(&Body) -> bool + use<> {
    let kind = module.kind(FAULT_MAP_KIND);
    move |body| {
        let mut attachments = body.attachments.iter().map(|record| record.operands);
        let is_marked = |all: &[Operand]| {
            kind.is_some_and(|kind| attached(&all[all.len() % 2..], kind).next().is_some())
        };
        let mut bundles =
            body.instructions.iter().filter(|record| record.code == function::OPERAND_BUNDLE);
        attachments.any(is_marked)
            || bundles.any(|bundle| bundle.literal(field::BUNDLE_TAG) == DEOPT_BUNDLE)
    }
}

/// LLVM 18 has calls to intrinsics where later releases have records.
fn is_debug(module: &Module, record: Record) -> bool {
    match record.code {
        function::LOCATION | function::SAME_LOCATION | function::FIRST_DEBUG_RECORD.. => true,
        function::CALL => (record.values().next().and_then(Value::global))
            .is_some_and(|callee| module.globals[callee as usize].name.starts_with(b"llvm.dbg.")),
        _ => false,
    }
}

fn assembly_text(record: Record) -> Vec<u8> {
    let length = record.literal(field::ASSEMBLY_LENGTH) as usize;
    let characters = (field::ASSEMBLY_LENGTH + 1..record.operands.len()).take(length);
    text(&characters.map(|position| record.literal(position)).collect::<Vec<_>>())
}

fn own_attachment(body: &Body, kind: u64) -> Option<u32> {
    let own = body.attachments.iter().find(|record| record.operands.len().is_multiple_of(2))?;
    attached(own.operands, kind).next()
}

/// The nodes of one kind among pairs of kind and node.
pub fn attached(pairs: &[Operand], kind: u64) -> impl Iterator<Item = u32> {
    let of_kind = pairs.as_chunks().0.iter().filter(move |[own, _]| *own == Operand::Literal(kind));
    of_kind.filter_map(|[_, node]| node.node())
}

/// The members of `llvm.used` and `llvm.compiler.used`, by the number of the list.
pub fn used_lists(module: &Module) -> Vec<(u32, Vec<Value>)> {
    let is_list = |global: &Global| matches!(&*global.name, b"llvm.used" | b"llvm.compiler.used");
    let lists = (0..).zip(&module.globals).filter(|(_, global)| is_list(global));
    let members = |list: &Global| match list.content() {
        Some(Value::Constant(array)) => module.constants.get(array).values().collect(),
        _ => Vec::new(),
    };
    lists.map(|(index, list)| (index, members(list))).collect()
}

/// The globals in those lists.
pub fn listed(module: &Module) -> impl Iterator<Item = u32> {
    let members = used_lists(module).into_iter().flat_map(|(_, members)| members);
    members.filter_map(|member| named_global(module, member))
}

/// The global under any casts.
pub fn named_global(module: &Module, value: Value) -> Option<u32> {
    module.ingredients([value]).into_iter().find_map(Value::global)
}
