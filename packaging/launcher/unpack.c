/* Keeps this version's folder in the cache whole. Unpacking is mending a folder in which all is missing. */
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "launcher.h"

/* In a section of the program rather than after its end, where a code signature has to be. */
extern const char index_start[], index_end[], payload_start[], payload_end[];

static const entry *after_files(const entry *folder) {
    const entry *item = next(folder);
    for (uint32_t count = folder->size; count; count--) item = next(item);
    return item;
}

#define EACH_FOLDER(folder) \
    for (const entry *folder = (const entry *)index_start; (const char *)folder < index_end; folder = after_files(folder))

static bool all_looks_whole(const char *root) {
    EACH_FOLDER(folder) {
        char *path = join(root, folder->name);
        bool whole = looks_whole(path, folder);
        free(path);
        if (!whole) return false;
    }
    return true;
}

static _Noreturn void damaged(const char *reason) {
    fprintf(stderr, "FAILED: this copy of deskhand is damaged: %s\nhint: download or copy it again\n", reason);
    quit(1);
}

static void decompress(ZSTD_DStream *stream, ZSTD_inBuffer *in, char *content, size_t size) {
    ZSTD_outBuffer out = {content, size, 0};
    while (out.pos < out.size) {
        size_t before = in->pos + out.pos, result = ZSTD_decompressStream(stream, &out, in);
        if (ZSTD_isError(result)) damaged(ZSTD_getErrorName(result));
        if (in->pos + out.pos == before) damaged("it ends too soon");
    }
}

/* Adler-32, before anything is written: a sound copy would trust the files that a damaged one had stamped. */
static void check_payload(void) {
    uint64_t low = 1, high = 0;
    for (const char *byte = payload_start; byte < payload_end; byte++) {
        high += low += (unsigned char)*byte;
        if ((uintptr_t)byte % 65536 == 0) low %= 65521, high %= 65521;
    }
    if ((high % 65521 << 16 | low % 65521) != PAYLOAD_CHECKSUM) damaged("its checksum is wrong");
}

static void mend(const char *root) {
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer in = {payload_start, payload_end - payload_start, 0};
    EACH_FOLDER(folder) {
        char *parent = join(root, folder->name);
        make_folder(parent);
        const entry *file = next(folder);
        for (uint32_t count = folder->size; count; count--, file = next(file)) {
            char *path = join(parent, file->name), *content = malloc(file->size + 1);
            if (!content || !stream) fail("unpack", path, "out of memory");
            decompress(stream, &in, content, file->size);
            /* A sound file is left in place: another deskhand may be running from it. */
            if (!holds(path, content, file->size)) replace(path, content, file->size);
            stamp(path);
            free(content);
            free(path);
        }
        free(parent);
    }
    ZSTD_freeDStream(stream);
}

char *unpacked(bool thorough) {
    char *cache = cache_folder(), *root = join(cache, BUILD_ID);
    require_private(cache);
    require_private(root);
    if (thorough || !all_looks_whole(root)) {
        lock(join(root, "lock"));
        if (thorough || !all_looks_whole(root)) {
            check_payload();
            mend(root);
        }
        unlock();
    }
    return root;
}
