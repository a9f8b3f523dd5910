# shellcheck shell=bash
# A program whose edits the cases count the cost of.

# Three modules inline `small` from a.c. Nobody imports `big`.
sources() {
    local u
    for u in 1 2 3; do
        echo "int small(int); __attribute__((noinline)) int u$u(int x) { return small(x) + $u; }" >u$u.c
    done
    printf '%s\n' 'int (*volatile hook)(int);' '__attribute__((noinline)) int big(int x) { return x * 100; }' \
        'int small(int x) {' '    return hook ? hook(x) : x * 7;' '}' >a.c
    printf '%s\n' 'int printf(const char *, ...), u1(int), u2(int), u3(int), big(int);
          int main(int c, char **v) { printf("%d\n", u1(c) + u2(c) + u3(c) + big(c)); return 0; }' >m.c
}
