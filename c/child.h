/* What differs between systems: a `deskhand batch` process, and locks. */
#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#include <windows.h>
#define DESKHAND_API __declspec(dllexport)
typedef struct { HANDLE process, input, output; } child;
typedef SRWLOCK mutex;
#define UNLOCKED SRWLOCK_INIT
#define lock AcquireSRWLockExclusive
#define unlock ReleaseSRWLockExclusive
#else
#include <pthread.h>
#include <sys/types.h>
#define DESKHAND_API __attribute__((visibility("default")))
typedef struct { pid_t process; int socket; } child;
typedef pthread_mutex_t mutex;
#define UNLOCKED PTHREAD_MUTEX_INITIALIZER
#define lock pthread_mutex_lock
#define unlock pthread_mutex_unlock
#endif

/* Runs DESKHAND_PROGRAM, else the deskhand beside this library, else the one on PATH. */
bool child_start(child *);
bool child_write(child *, const char *bytes, size_t size);
/* Returns 0 once the process has gone. */
size_t child_read(child *, char *bytes, size_t room);
void child_end(child *);
