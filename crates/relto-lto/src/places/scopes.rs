//! The function to which each scope of a module belongs.

use foldhash::HashSet;
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Module, field};

use super::sites;

/// Deeper than any real nesting of blocks or of inlined calls.
const DEEPEST: usize = 10_000;

pub struct Scopes {
    /// By node, for local scopes.
    functions: Vec<Option<u32>>,
    /// The functions that have code in more than one file, as a constructor has if its class's
    /// header gives members their values.
    mixed: HashSet<u32>,
}

impl Scopes {
    pub fn of(module: &Module) -> Self {
        let is_local = |node: &u32| metadata::LOCAL_SCOPES.contains(&module.nodes.get(*node).code);
        let (mut functions, mut mixed) =
            (vec![None; module.nodes.len() as usize], HashSet::default());
        for scope in (0..module.nodes.len()).filter(is_local) {
            let outer = |&node: &u32| module.nodes.get(node).node(field::SCOPE).filter(is_local);
            let function =
                std::iter::successors(Some(scope), outer).take(DEEPEST).find_map(|node| {
                    let is_function = module.nodes.get(node).code == metadata::SUBPROGRAM;
                    functions[node as usize].or(is_function.then_some(node))
                });
            functions[scope as usize] = function;
            let file = |node| sites::file_of(module, node);
            mixed.extend(function.filter(|&function| file(function) != file(scope)));
        }
        Self { functions, mixed }
    }

    pub fn is_mixed(&self, scope: u32) -> bool {
        self.functions[scope as usize].is_some_and(|function| self.mixed.contains(&function))
    }

    /// How far a line is from the start of its function, and the same for each call that was inlined
    /// to bring it there. A sample profile goes by these (`FunctionSamples::getOffset`).
    pub fn offsets<'a>(
        &'a self,
        module: &'a Module,
        (line, scope, inlined_at): (u64, Option<u32>, Option<u32>),
    ) -> impl Iterator<Item = u64> {
        let caller = |&(.., call): &(u64, Option<u32>, Option<u32>)| {
            let call = module.nodes.get(call?);
            let (scope, next) = (field::LOCATION_SCOPE, field::LOCATION_INLINED_AT);
            Some((call.literal(field::LOCATION_LINE), call.node(scope), call.node(next)))
        };
        let chain = std::iter::successors(Some((line, scope, inlined_at)), caller).take(DEEPEST);
        chain.map(|(line, scope, _)| {
            let function = scope.and_then(|scope| self.functions[scope as usize]);
            let start = function.map(|node| module.nodes.get(node).literal(field::SUBPROGRAM_LINE));
            line.wrapping_sub(start.unwrap_or(0)) & 0xffff
        })
    }
}
