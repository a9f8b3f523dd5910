// Runs a program that was linked as a shared library.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
    void *library = count == 2 ? dlopen(words[1], RTLD_NOW) : NULL;
    if (!library) return puts(dlerror()), 1;
    return ((int (*)(void))dlsym(library, "main"))();
}
