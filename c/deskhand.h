/* Calls deskhand's tools from any language that can call C. All text is UTF-8. See docs/c-library.md. */
#ifndef DESKHAND_H
#define DESKHAND_H

#ifndef DESKHAND_API
#define DESKHAND_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct deskhand deskhand;

/* Starts one deskhand process, which serves every call on the handle. The calls are one run, for undo.
   `options_json` is NULL, or an object with any of "workspace", "mode", "mcp_config" and "yes".
   Returns NULL on failure; deskhand_invoke(NULL, NULL, NULL) then returns the reason. */
DESKHAND_API deskhand *deskhand_open(const char *options_json);

/* Calls a tool and returns its envelope, for failures too. Free it with deskhand_free. It is NULL only when
   memory runs out. `args_json` may be NULL. Threads may share a handle; their calls take turns. */
DESKHAND_API char *deskhand_invoke(deskhand *, const char *tool, const char *args_json);

DESKHAND_API void deskhand_free(char *);

/* Ends the run and waits for the process. No call on the handle may be under way, or come later. */
DESKHAND_API void deskhand_close(deskhand *);

#ifdef __cplusplus
}
#endif

#endif
