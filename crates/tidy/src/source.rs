//! Reads a package's source files, less their tests, and finds which imports from which.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Item, ItemMod, ItemUse, UseTree, Visibility};

/// The segments of a Rust path.
type Segments = Vec<String>;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub struct Package {
    pub name: &'static str,
    pub manifest: toml::Table,
    /// The crate's root first.
    pub files: Vec<File>,
}

#[derive(Default)]
pub struct File {
    /// From the workspace's root.
    pub path: PathBuf,
    pub text: String,
    /// All that it names, but for those that it only exports again.
    pub paths: Vec<Segments>,
    pub strings: Vec<String>,
    module: Segments,
    /// What each name that a `use` brings in stands for.
    aliases: HashMap<String, Segments>,
    children: Vec<String>,
}

impl Package {
    pub fn read(name: &'static str) -> Self {
        let (folder, top) = match name {
            "relto" => (PathBuf::new(), "src/main.rs"),
            _ => (Path::new("crates").join(name), "src/lib.rs"),
        };
        let manifest = fs::read_to_string(root().join(&folder).join("Cargo.toml")).unwrap();
        let mut files = vec![File::read(folder.join(top), Vec::new())];
        let mut next = 0;
        while let Some(parent) = files.get(next) {
            let child = |name: &String| {
                let module = [&parent.module[..], std::slice::from_ref(name)].concat();
                let stem = folder.join("src").join(module.join("/"));
                let paths = [stem.with_extension("rs"), stem.join("mod.rs")];
                File::read(
                    paths.into_iter().find(|path| root().join(path).exists()).unwrap(),
                    module,
                )
            };
            let children: Vec<_> = parent.children.iter().map(child).collect();
            files.extend(children);
            next += 1;
        }
        Self { name, manifest: manifest.parse().unwrap(), files }
    }

    /// The other files that define something which `file` names.
    pub fn imports(&self, file: usize) -> BTreeSet<usize> {
        let defining = self.files[file].paths.iter().filter_map(|path| self.resolve(file, path));
        defining.filter(|&other| other != file).collect()
    }

    /// `None` for another crate's item.
    fn resolve(&self, from: usize, path: &[String]) -> Option<usize> {
        let Some((first, rest)) = path.split_first() else { return Some(from) };
        let file = &self.files[from];
        let module = match first.as_str() {
            "crate" => Vec::new(),
            "self" => file.module.clone(),
            "super" => file.module.split_last()?.1.into(),
            _ if file.children.contains(first) => [&file.module[..], &path[..1]].concat(),
            _ => {
                return match file.aliases.get(first) {
                    Some(real) if real[0] == *first => None,
                    Some(real) => self.resolve(from, &[real, rest].concat()),
                    None => Some(from),
                };
            }
        };
        self.resolve(self.files.iter().position(|file| file.module == module)?, rest)
    }
}

impl File {
    fn read(path: PathBuf, module: Segments) -> Self {
        let text = fs::read_to_string(root().join(&path)).unwrap();
        let syntax = syn::parse_file(&text).unwrap();
        let mut file = Self { path, text, module, ..Self::default() };
        file.visit_file(&syntax);
        file
    }

    fn add_use(&mut self, tree: &UseTree, start: &[String], is_export: bool) {
        let with = |name: &syn::Ident| [start, &[name.to_string()]].concat();
        let (mut path, name) = match tree {
            UseTree::Path(path) => return self.add_use(&path.tree, &with(&path.ident), is_export),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(tree, start, is_export));
            }
            UseTree::Name(name) => (with(&name.ident), None),
            UseTree::Rename(rename) => (with(&rename.ident), Some(rename.rename.to_string())),
            UseTree::Glob(_) => (start.into(), Some("*".into())),
        };
        path.pop_if(|last| last == "self");
        self.aliases.insert(name.unwrap_or(path[path.len() - 1].clone()), path.clone());
        self.paths.extend((!is_export).then_some(path));
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &Item) {
        let is_for_tests = |module: &ItemMod| module.ident == "tests";
        match item {
            Item::Mod(module) if is_for_tests(module) => {}
            Item::Mod(module) if module.content.is_none() => {
                self.children.push(module.ident.to_string())
            }
            Item::Use(ItemUse { tree, vis, .. }) => {
                self.add_use(tree, &[], !matches!(vis, Visibility::Inherited))
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Segments = path.segments.iter().map(|part| part.ident.to_string()).collect();
        // A lone lower-case name is a variable sooner than a module.
        if segments.len() > 1 || !self.children.contains(&segments[0]) {
            self.paths.push(segments);
        }
        visit::visit_path(self, path);
    }

    // Comments and `pub(super)` import nothing.
    fn visit_attribute(&mut self, _: &syn::Attribute) {}
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        self.strings.push(literal.value());
    }

    /// Most macros take a list of expressions.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let list = syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated;
        call.parse_body_with(list).iter().flatten().for_each(|each| self.visit_expr(each));
    }
}
