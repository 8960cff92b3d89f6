/* The program that the user starts. It finds the runtime, unpacking it if need be, and runs its Python.
   Paths are UTF-8. A function that returns no verdict ends the program with a message when it fails. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each unpacked file is given this time, last of all, so a file with its size and this time is whole. */
#define STAMP_SECONDS 1700000000

/* The index lists each folder, parents first, as its path followed by its files. See payload.py. */
typedef struct __attribute__((packed)) {
    uint32_t size; /* of a folder: how many files follow */
    uint16_t name_size;
    char name[];
} entry;

static inline const entry *next(const entry *item) { return (const entry *)(item->name + item->name_size); }

/* launcher.c */
char *join(const char *folder, const char *name);
char *runtime(const char *own_file, bool thorough);
_Noreturn void fail(const char *what, const char *path, const char *reason);

/* unpack.c */
char *unpacked(bool thorough);

/* posix.c and windows.c, which also hold `main` */
char *cache_folder(void);
void make_folder(const char *path);
void require_private(const char *folder);
void lock(const char *path); /* until `unlock`, or until this process ends in any way */
void unlock(void);
bool looks_whole(const char *path, const entry *folder);
bool holds(const char *path, const char *content, size_t size);
void replace(const char *path, const char *content, size_t size);
void stamp(const char *path);
_Noreturn void quit(int status);
