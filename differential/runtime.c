// The native half of a program that is run: it prints, and hides values from the optimiser.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

unsigned text(const char *s, unsigned x) {
    while (*s) x = x * 33 + (unsigned char)*s++;
    return x;
}
void note(const char *s) { puts(s); }
void show(unsigned x) { printf("%u\n", x); }
void escape(const void *p) { (void)p; }
unsigned blend(unsigned x) { return x * 2654435761u + 1; }

// `leave` does not return, yet the program goes on.
static jmp_buf guard;
static unsigned parting;
void leave(unsigned x) { parting = x, longjmp(guard, 1); }
unsigned guarded(unsigned (*f)(unsigned), unsigned x) {
    if (setjmp(guard)) return ~parting;
    return f(x);
}

#define OUTSIDE(n) unsigned outer##n = n; unsigned outside##n(unsigned x) { return x + n; }
OUTSIDE(1) OUTSIDE(2) OUTSIDE(3) OUTSIDE(4) OUTSIDE(5)

void entry(unsigned);
unsigned is_in_main;

int main(void) {
    // A static of this name must not capture the call.
    show(atoi("5"));
    is_in_main = 1;
    // Some calls are made only for this number.
    entry(77);
    for (unsigned x = 0; x < 7; x++) entry(x);
    return 0;
}
