# shellcheck shell=bash
# ThinLTO links, against plain lld.

# `small` is imported twice and drags in a promoted static; `big` is imported by nobody.
case_edit_recompiles_only_its_module() {
    program; thin a.c b.c m.c; same a.o b.o m.o
    sed -i 's/x \* 100/x * 101/' a.c; thin a.c
    same a.o b.o m.o; expect '.compiled == 1'; prints 'hi 0 8 101 26'
}
