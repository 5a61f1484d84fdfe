/* Preloaded into a machine's programs, this sets their wall clock wrong, and with it the dates of the files that are
 * written meanwhile. libfaketime cannot stand in: it leaves `statx` alone, and a kill can leave its semaphore taken. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The file that $CLOCK names. Both are in seconds, the first since the epoch by the true clock. */
static const volatile struct { int64_t since, offset; } *jump;
static __typeof__(clock_gettime) *true_clock_gettime;
static __typeof__(statx) *true_statx;

__attribute__((constructor)) static void map_the_jump(void) {
    true_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    true_statx = dlsym(RTLD_NEXT, "statx");
    int file = open(getenv("CLOCK"), O_RDONLY);
    jump = mmap(NULL, sizeof *jump, PROT_READ, MAP_SHARED, file, 0);
    if (jump == MAP_FAILED) abort();
    close(file);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = true_clock_gettime(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += jump->offset;
    return result;
}

int statx(int dir, const char *path, int flags, unsigned mask, struct statx *found) {
    int result = true_statx(dir, path, flags, mask, found);
    if (result == 0 && found->stx_mtime.tv_sec >= jump->since) found->stx_mtime.tv_sec += jump->offset;
    return result;
}
