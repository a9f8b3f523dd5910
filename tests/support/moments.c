// Preloaded into a link, this stops at each moment of interest and runs the test's shell function:
//   at_moment KIND PID ARGS...
// KIND is `survey` as the side passes start, `backend`, `entry`, `linker` as the real link starts, or `output`.
// So a test can count processes, send a signal or change a file at an exact point, with no timing.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_relto, is_linker;

static void moment(char *kind, char **details) {
    char pid[16], *words[256] = {"bash", "-c", "at_moment \"$@\"", "moment", kind, pid};
    snprintf(pid, sizeof pid, "%d", getpid());
    for (int i = 6; i < 255 && *details; i++) words[i] = *details++;
    pid_t shell = fork();
    if (shell == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execvp("bash", words);
        _exit(1);
    }
    while (waitpid(shell, NULL, 0) < 0 && errno == EINTR) {}
}

static int has(char **words, const char *start) {
    while (*words && strncmp(*words, start, strlen(start))) words++;
    return *words != NULL;
}

// An lld that stands by gets its arguments later, one to a line, once its standard input ends.
static char **awaited(char **words) {
    static char text[1 << 20], *all[256];
    if (!words[1] || strcmp(words[1], "@/proc/self/fd/0")) return words;
    while (read(0, text, 1) > 0) {}
    int file = open(words[2] + 1, O_RDONLY), count = 0;
    if (read(file, text, sizeof text - 1) < 0) _exit(1);
    all[count++] = words[0];
    for (char *word = strtok(text, "\n"); word && count < 255; word = strtok(NULL, "\n")) all[count++] = word;
    return all;
}

__attribute__((constructor)) static void started(int count, char **words) {
    const char *name = program_invocation_short_name, *link = getenv("LINK_PID");
    if (!link && !strcmp(name, "relto")) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", getpid());
        setenv("LINK_PID", pid, 1);
        is_relto = 1;
    } else if (link && getppid() == atoi(link) && strcmp(name, "bash")) {
        words = awaited(words);
        if (has(words, "--save-temps=resolution") || has(words, "--thinlto-cache-dir=/dev/null")) return;
        if (has(words, "--thinlto-index-only=")) moment("survey", words);
        else if (has(words, "-fthinlto-index=") || has(words, "--thinlto-single-module=") ||
                 has(words, "--lto-obj-path="))
            moment("backend", words);
        else if ((is_linker = has(words, "--thinlto-cache-dir="))) moment("linker", words);
    }
}

// A cache entry, or the link's output, is complete but does not have its name yet.
int rename(const char *from, const char *to) {
    char *details[] = {(char *)to, NULL};
    if (is_relto && strstr(to, "/entries/")) moment("entry", details);
    if (is_linker && !strstr(to, "/llvmcache-")) moment("output", details);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
