//! A ThinLTO task as an action for clang, where clang can be made to compile it as lld would.

use relto_engine::action::{Action, Content, Input, Step};
use relto_lld::linker::Linker;
use relto_lto::clang::{self, Flags};
use relto_lto::config::LtoConfig;
use relto_lto::llvm_options::{ConfigFile, LlvmOption};
use relto_lto::thin::fingerprint::ModuleFingerprint;
use relto_lto::thin::task::Task;

use super::recipe::Recipe;
use crate::link::jobs::tools::CLANG;

#[derive(Clone, Copy)]
pub struct Clang<'a> {
    pub linker: Linker<'a>,
    pub config: &'a LtoConfig,
    /// An outside one brings its own compiler.
    pub has_distributor: bool,
}

/// How a job names a file that the configuration reads.
fn name_of(prefix: &str, file: &ConfigFile) -> String {
    format!("{prefix}{}", file.option)
}

impl Clang<'_> {
    pub fn is_installed(self) -> bool {
        self.linker.toolchain.clang().is_some()
    }

    /// `None` if clang cannot be made to compile the task as lld would.
    pub fn flags(self, task: &Task, prefix: &str) -> Option<Flags> {
        let config = self.config;
        // Assembly finds its files from the folder that the link runs in, and a job renames its module.
        let is_alike = |fingerprint: &ModuleFingerprint| {
            !fingerprint.reads_files
                && !fingerprint.reads_module_name
                && !fingerprint.shows_local_names
                && fingerprint.target.keeps_its_features(config)
        };
        let is_portable = task.modules.iter().all(|module| is_alike(&module.fingerprint))
            && !config.reads_module_name()
            && !config.llvm_options.iter().any(LlvmOption::shows_local_names);
        let (target, release) = (&task.own().fingerprint.target, self.linker.toolchain.release);
        let flags = Flags::of(config, target, release, |file| name_of(prefix, file))?;
        let has_steps = flags.takes_one_step() || flags.can_take_two_steps();
        (is_portable && has_steps && (self.has_distributor || self.is_installed())).then_some(flags)
    }

    /// If it `stops_early`, its result is the optimised module.
    pub fn action(
        self,
        task: &Task,
        flags: &Flags,
        mut recipe: Recipe,
        stops_early: bool,
        asks_for_remarks: bool,
    ) -> Action {
        for file in self.config.files() {
            let (name, content) = (name_of(&recipe.prefix, file), Content::File(file.path.clone()));
            if recipe.inputs.iter().all(|input| input.name != name) {
                recipe.inputs.push(Input { name, digest: file.digest, size: file.size, content });
            }
        }
        let step = |mut args: Vec<String>, input: &str, outputs: Vec<String>| {
            if let (Some(name), [_, path, ..]) = (self.config.dwo(task.number), &outputs[..]) {
                args.extend(clang::split_dwarf(&name.to_string_lossy(), path));
            }
            args.extend(["-o", &outputs[0], "-x", "ir", input].map(String::from));
            Step { tool: CLANG, args, outputs }
        };
        let first = |args: Vec<String>, outputs| {
            step([args, vec![recipe.index_flag()]].concat(), recipe.module(), outputs)
        };
        let optimised = recipe.name("optimised.bc");
        let dwo = self.config.dwo_folder.iter().map(|_| recipe.name("out.dwo"));
        let mut outputs: Vec<_> = [recipe.name("out.o")].into_iter().chain(dwo).collect();
        let steps = if stops_early {
            vec![first(flags.optimiser(), vec![optimised])]
        } else if flags.takes_one_step() {
            let (mut args, remarks) = (flags.whole(), recipe.name("remarks.yaml"));
            if asks_for_remarks {
                args.extend(clang::inlining_remarks(&remarks));
                outputs.push(remarks);
            }
            vec![first(args, outputs)]
        } else {
            vec![
                first(flags.optimiser(), vec![optimised.clone()]),
                step(flags.generator(), &optimised, outputs),
            ]
        };
        Action::new(recipe.inputs, steps)
    }
}
