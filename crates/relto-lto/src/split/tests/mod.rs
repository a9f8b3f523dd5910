//! These tests run clang, lld and other LLVM tools from `PATH`.

mod behaviour;
mod debug_info;
mod generated;
mod gpu;
mod stability;

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{OldNames, Options, Split, Stage, Tags, split};

/// How lld generates the code of a batch of partitions.
const GENERATE: &str = "ld.lld -r -o /dev/null --lto-newpm-passes=no-op-module --thinlto-jobs=1 \
    --thinlto-single-module=.bc -mllvm -thinlto-assume-merged -mllvm -disable-bitcode-version-upgrade \
    -mllvm -relocation-model=pic --lto-CGO2";

/// Splits everything that may be split.
const FINEST: Options = Options {
    stage: Stage::Generate,
    hides_checksums: true,
    hides_lines: false,
    at_least: usize::MAX,
    at_most: usize::MAX,
    relocatable: false,
    merges_strings: true,
    is_pic: true,
    sets_code_model: false,
    tag: "",
    suffixes: &[],
    describes_frames: false,
    listed_names: &[],
    tags_elsewhere: &|_| Tags::default(),
    threads: 2,
};

struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.path(name), text).unwrap());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Runs a shell command, which must succeed and print no warning.
    fn run(&self, command: &str) -> String {
        let output =
            Command::new("sh").args(["-ec", command]).current_dir(&self.0).output().unwrap();
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(output.status.success() && errors.is_empty(), "{command}\n{out}{errors}");
        out.into_owned()
    }

    /// Full LTO's optimised module, for a clang command that compiles and links.
    fn optimise(&self, clang: &str) -> Vec<u8> {
        self.run(&format!("{clang} -w -flto=full -fuse-ld=lld -Wl,--lto-emit-llvm -o optimised"));
        self.read("optimised")
    }

    /// Compiles the partitions, which lld also verifies, and returns their objects' names.
    fn generate(&self, split: &Split, flags: &str) -> String {
        let numbered = |prefix: &str, suffix: &str| {
            let names =
                (1..=split.partitions.len()).map(|number| format!("{prefix}{number}{suffix}"));
            names.collect::<Vec<_>>()
        };
        let modules = numbered("p", ".bc");
        for (name, partition) in modules.iter().zip(&split.partitions) {
            fs::write(self.path(name), &partition.bitcode).unwrap();
        }
        self.run(&format!("{GENERATE} {flags} --lto-obj-path=object {}", modules.join(" ")));
        let mut objects: Vec<_> =
            numbered("object", "").iter().map(|name| self.read(name)).collect();
        split.seams.mend(&mut objects, &mut OldNames::default()).unwrap();
        let names = numbered("mended", "");
        for (name, object) in names.iter().zip(objects) {
            fs::write(self.path(name), object).unwrap();
        }
        names.join(" ")
    }

    /// Links `./out` from the partitions of what `sources` make.
    fn link(&self, driver: &str, sources: &str, options: &Options) -> Split {
        let split = split(&self.optimise(&format!("{driver} {sources}")), options).unwrap();
        let objects = self.generate(&split, "");
        self.run(&format!("{driver} -w -fuse-ld=lld {objects} -o out"));
        split
    }
}

/// How many partitions of `after` are not in `before`.
fn changed(before: &Split, after: &Split) -> usize {
    let known: HashSet<_> = before.partitions.iter().map(|partition| &partition.bitcode).collect();
    after.partitions.iter().filter(|partition| !known.contains(&partition.bitcode)).count()
}

/// `template` for each of `1..=count`, with the number in place of `#`.
fn repeat(count: usize, template: &str) -> String {
    (1..=count).map(|number| template.replace('#', &number.to_string()) + "\n").collect()
}

fn gives_reason(split: &Split, word: &str) -> bool {
    split.kept_together.iter().any(|reason| reason.contains(word))
}
