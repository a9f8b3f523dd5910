// The native half of a program that is run: it prints, and hides values from the optimiser.
#include <stdio.h>
#include <stdlib.h>

unsigned text(const char *s, unsigned x) {
    while (*s) x = x * 33 + (unsigned char)*s++;
    return x;
}
void note(const char *s) { puts(s); }
void show(unsigned x) { printf("%u\n", x); }
void escape(const void *p) { (void)p; }

#define OUTSIDE(n) unsigned outer##n = n; unsigned outside##n(unsigned x) { return x + n; }
OUTSIDE(1) OUTSIDE(2) OUTSIDE(3) OUTSIDE(4) OUTSIDE(5)

void entry(unsigned);

int main(void) {
    // A static of this name must not capture the call.
    show(atoi("5"));
    for (unsigned x = 0; x < 7; x++) entry(x);
    return 0;
}
