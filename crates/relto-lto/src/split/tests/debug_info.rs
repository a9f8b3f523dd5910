//! Debuggers find in a split program what they find in an unsplit one.

use super::*;

const HEADER: &str = "#define EIGHT(x) x##0, x##1, x##2, x##3, x##4, x##5, x##6, x##7
    struct large { int EIGHT(a), EIGHT(b), EIGHT(c), EIGHT(d), EIGHT(e), EIGHT(f), EIGHT(g), EIGHT(h); };
    struct inner { int depth; }; struct outer { struct inner held, *next; struct large *far; };
    enum colour { RED, GREEN = 5 }; int visit(struct outer, int), other(void);";
const A: &str = r#"#include "h.h"
    struct clash { int mine; }; static volatile int count = 11; static const int folded = 42;
    __attribute__((noinline)) int bump(void) { return count++; }
    __attribute__((noinline)) int visit(struct outer o, int n) {
        static volatile int calls = 3; volatile struct clash c = {n};
        return c.mine + o.next->depth + count + calls++ + folded + GREEN;
    }"#;
const B: &str = r#"#include "h.h"
    struct clash { long yours; }; static volatile int count = 22; int bump(void); volatile int global = 33;
    __attribute__((noinline)) int other(void) { volatile struct clash c = {count}; return c.yours + global; }
    int main(int n, char **v) {
        struct inner i = {n + 1}; struct outer o = {{n}, &i};
        return other() + visit(o, n + 8) + bump() + count == 0;
    }"#;

fn debug(folder: &Folder, commands: &[&str]) -> Vec<String> {
    let commands: String = commands.iter().map(|command| format!(" -ex '{command}'")).collect();
    let output = folder.run(&format!("gdb -nx -batch {commands} ./out 2>&1"));
    let values = output.lines().filter(|line| line.starts_with('$'));
    values.filter_map(|line| Some(line.split_once(" = ")?.1.to_owned())).collect()
}

#[test]
fn gdb_finds_lines_variables_and_types() {
    let folder = Folder::with(&[("h.h", HEADER), ("a.c", A), ("b.c", B)]);
    folder.link("clang -O2 -g", "a.c b.c", &FINEST);
    folder.run("llvm-dwarfdump --verify --quiet out");
    let commands = [
        "break a.c:6",
        "run",
        "p c",
        "p count",
        "p calls",
        "p *o.next",
        "p global",
        "p folded",
        "p (enum colour) 5",
        "p sizeof(struct outer)",
        "up",
        "p count",
        "p i",
    ];
    let expected =
        ["{mine = 9}", "11", "3", "{depth = 2}", "33", "42", "GREEN", "24", "22", "{depth = 2}"];
    assert_eq!(debug(&folder, &commands), expected);
    let members = folder.run("llvm-dwarfdump --name=h7 out");
    assert_eq!(members.matches("DW_TAG_member").count(), 1, "a large struct is described once");
}

#[test]
fn gdb_finds_classes_that_another_partition_describes() {
    let source = "namespace n { struct Base { int b = 1; virtual int get() { return b; } };
        template <class T> struct Box : Base { T held; __attribute__((noinline)) int get() override {
            return held + b; } }; }
        using namespace n;
        int main(int n, char **) { Box<long> box; box.held = n + 1; Base *volatile p = &box; return p->get() - 3; }";
    let folder = Folder::with(&[("a.cc", source)]);
    folder.link("clang++ -O2 -g", "a.cc", &FINEST);
    folder.run("llvm-dwarfdump --verify --quiet out");
    let commands =
        ["break a.cc:3", "run", "p held", "p this->b", "up", "p box.held", "p sizeof(Base)"];
    assert_eq!(debug(&folder, &commands), ["2", "1", "2", "16"]);
}
