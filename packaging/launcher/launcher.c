#include "launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *join(const char *folder, const char *name) {
    char *path = malloc(strlen(folder) + strlen(name) + 2);
    if (!path) fail("open", folder, "out of memory");
    sprintf(path, "%s/%s", folder, name);
    return path;
}

#if !UNPACKS
#define HINT "copy the whole folder again, to a place where programs may run"

char *runtime(const char *own_file, bool thorough) {
    char *folder = strdup(own_file);
    *strrchr(folder, '/') = '\0';
    return join(folder, "runtime");
}
#else
#define HINT \
    "set DESKHAND_CACHE to a folder of your own with room, where programs may run; or use the plain folder build"

char *runtime(const char *own_file, bool thorough) { return unpacked(thorough); }
#endif

void fail(const char *what, const char *path, const char *reason) {
    fprintf(stderr, "FAILED: deskhand could not %s %s: %s\nhint: %s\n", what, path, reason, HINT);
    quit(1);
}
