/* A line goes to the child and a line comes back. All JSON is parsed there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "child.h"
#include "deskhand.h"

#define FAILURE(code, message, hint)                                                                     \
    "{\"version\": 1, \"ok\": false, \"run\": null, \"error\": {\"code\": \"" code "\", \"message\": \"" message \
    "\", \"hint\": \"" hint "\", \"details\": {}}}"

static const char NO_HANDLE[] = FAILURE("INVALID_ARGS", "the handle is NULL", "call deskhand_open first");
static const char NO_PROGRAM[] =
    FAILURE("NOT_FOUND", "the deskhand program could not be started",
            "put it beside this library or on PATH, or set DESKHAND_PROGRAM to its path");
static const char ENDED[] =
    FAILURE("FAILED", "the deskhand process has ended; a call that was under way may or may not have been done",
            "see what it wrote to stderr, close this handle and open another");
static const char READY[] = "{\"version\": 1, \"ok\": true";

struct deskhand {
    child child;
    mutex turn;
    bool broken; /* a line was left half sent or half read, so the next answer would be for another call */
};

static mutex failure_turn = UNLOCKED;
static char *last_failure;

static char *copy(const char *text) {
    char *made = malloc(strlen(text) + 1);
    return made ? strcpy(made, text) : NULL;
}

/* A tab means what a line end does: nothing between values, and an error inside a string. */
static char *append_json(char *end, const char *json) {
    for (; *json; json++) *end++ = *json == '\n' ? '\t' : *json;
    return end;
}

static char *append_quoted(char *end, const char *text) {
    *end++ = '"';
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ') end += sprintf(end, "\\u%04x", *text);
        else *end++ = *text;
    }
    *end++ = '"';
    return end;
}

static char *read_line(child *from) {
    size_t size = 0, room = 4096;
    for (char *line = malloc(room); line;) {
        size_t count = child_read(from, line + size, room - size);
        size += count;
        if (count && line[size - 1] == '\n') {
            line[size - 1 - (size > 1 && line[size - 2] == '\r')] = '\0';
            return line;
        }
        char *larger = !count ? NULL : size < room ? line : realloc(line, room *= 2);
        if (!larger) free(line);
        line = larger;
    }
    return NULL;
}

/* `end` has room for the line end. */
static char *exchange(deskhand *handle, char *line, char *end) {
    *end++ = '\n';
    lock(&handle->turn);
    bool sent = !handle->broken && child_write(&handle->child, line, end - line);
    char *answer = sent ? read_line(&handle->child) : NULL;
    handle->broken = !answer;
    unlock(&handle->turn);
    return answer ? answer : copy(ENDED);
}

static deskhand *not_opened(char *envelope) {
    lock(&failure_turn);
    free(last_failure);
    last_failure = envelope;
    unlock(&failure_turn);
    return NULL;
}

deskhand *deskhand_open(const char *options_json) {
    if (!options_json || !*options_json) options_json = "{}";
    deskhand *handle = malloc(sizeof *handle);
    char *line = malloc(strlen(options_json) + 1);
    if (handle) *handle = (deskhand){.turn = UNLOCKED};
    if (!handle || !line || !child_start(&handle->child)) {
        free(handle);
        free(line);
        return not_opened(copy(NO_PROGRAM));
    }
    char *answer = exchange(handle, line, append_json(line, options_json));
    free(line);
    if (answer && !strncmp(answer, READY, strlen(READY))) {
        free(answer);
        return handle;
    }
    deskhand_close(handle);
    return not_opened(answer);
}

char *deskhand_invoke(deskhand *handle, const char *tool, const char *args_json) {
    if (!handle) {
        lock(&failure_turn);
        char *reason = copy(last_failure ? last_failure : NO_HANDLE);
        unlock(&failure_turn);
        return reason;
    }
    if (!tool) tool = "";
    if (!args_json || !*args_json) args_json = "{}";
    char *line = malloc(strlen(args_json) + 6 * strlen(tool) + 32);
    if (!line) return NULL;
    /* The tool comes last, so that no text in the arguments can name another. */
    char *end = append_json(append_json(line, "{\"args\":"), args_json);
    end = append_json(append_quoted(append_json(end, ",\"tool\":"), tool), "}");
    char *answer = exchange(handle, line, end);
    free(line);
    return answer;
}

void deskhand_free(char *envelope) { free(envelope); }

void deskhand_close(deskhand *handle) {
    if (!handle) return;
    child_end(&handle->child);
    free(handle);
}
