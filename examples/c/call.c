/* Calls tools on one handle, and prints each envelope.
   cc call.c -I dist -L dist -ldeskhand -Wl,-rpath,dist -o call
   ./call '{"workspace": "."}' list_directory '{}' read_file '{"path": "notes.txt"}' */
#include <deskhand.h>
#include <stdio.h>

static void show(char *envelope) {
    puts(envelope ? envelope : "out of memory");
    deskhand_free(envelope);
}

int main(int count, char **words) {
    deskhand *handle = deskhand_open(count > 1 ? words[1] : NULL);
    if (!handle) {
        show(deskhand_invoke(NULL, NULL, NULL)); /* why it could not be opened */
        return 1;
    }
    for (int next = 2; next + 1 < count; next += 2) show(deskhand_invoke(handle, words[next], words[next + 1]));
    deskhand_close(handle);
    return 0;
}
