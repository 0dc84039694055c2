/* Reports a game's messages to paddlebench. For C99 and C++; there is nothing to link.
 *
 * Outside paddlebench every call returns at once, so it can stay in a shipped game. No call blocks,
 * and any thread may make one. A message is named by two numbers of the game's own: its sender, such
 * as a player's number, and an id, such as that player's tick.
 *
 *   paddlebench_ready()                       once connected
 *   paddlebench_send(sender, id)              just before a message goes to all other players
 *   paddlebench_send_to(sender, id, to, late) to is a host or a role, or NULL; the message was due
 *                                             late seconds ago, so that a slow frame counts too
 *   paddlebench_deliver(sender, id)           where it takes effect
 *   paddlebench_deliver_latest(sender, id)    the same for state that supersedes all earlier
 *   paddlebench_confirm(sender, id)           at its sender, when its answer is back
 *   paddlebench_confirm_latest(sender, id)    the same for an answer that covers all earlier
 *   paddlebench_stage(sender, id, name)       anywhere on its way, to split its latency there
 *   paddlebench_metric(name, value)           any other number
 */
#ifndef PADDLEBENCH_H
#define PADDLEBENCH_H

#include <stdint.h>

#if defined(__linux__) && defined(__GNUC__) && !defined(__ANDROID__)
#include <errno.h>
#include <fcntl.h>
#include <sched.h> /* It has struct timespec even in strict C99. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifndef CLOCK_MONOTONIC
extern int clock_gettime(int, struct timespec *);
#endif

/* The pipe's descriptor, or -1 outside paddlebench. */
static inline int paddlebench_pipe_(void) {
    static int shared = -2;
    int known = __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
    if (known == -2) {
        const char *path = getenv("PADDLEBENCH_REPORT");
        /* A pipe that is open for reading too never raises SIGPIPE. */
        int opened = path ? open(path, O_RDWR | O_NONBLOCK) : -1;
        if (__atomic_compare_exchange_n(&shared, &known, opened, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return opened;
        if (opened >= 0) close(opened);
    }
    return known;
}

static inline long long paddlebench_now_(void) {
    struct timespec now;
    clock_gettime(1 /* CLOCK_MONOTONIC */, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Copies text into a JSON string of at most 256 bytes. */
static inline const char *paddlebench_quote_(char *json, const char *text) {
    size_t length = 0;
    json[length++] = '"';
    for (; text && *text && length < 250; text++) {
        if (*text == '"' || *text == '\\') json[length++] = '\\';
        json[length++] = *text & 0xe0 ? *text : '?';
    }
    json[length++] = '"';
    json[length] = 0;
    return json;
}

/* One short write is never mixed with another. If the pipe is full, paddlebench notices by itself. */
__attribute__((format(printf, 1, 2))) static inline void paddlebench_write_(const char *format, ...) {
    char line[512];
    int length, saved = errno;
    va_list values;
    va_start(values, format);
    length = vsnprintf(line, sizeof line, format, values);
    va_end(values);
    if (write(paddlebench_pipe_(), line, (size_t)length) < 0) errno = saved;
}

static inline void paddlebench_message_(const char *kind, int64_t sender, int64_t id, const char *more,
                                        const char *text, double late) {
    char quoted[256] = "", due[40] = "";
    long long now, from = sender, number = id;
    if (paddlebench_pipe_() < 0) return;
    now = paddlebench_now_();
    if (text) paddlebench_quote_(quoted, text);
    if (late > 0) snprintf(due, sizeof due, ",\"due_ns\":%lld", now - (long long)(1e9 * late));
    paddlebench_write_("{\"%s\":%lld,\"sender\":%lld,\"time_ns\":%lld%s%s%s}\n", kind, number, from, now, due,
                       more, quoted);
}

static inline void paddlebench_ready(void) {
    if (paddlebench_pipe_() >= 0) paddlebench_write_("{\"ready\":true}\n");
}

static inline void paddlebench_metric(const char *name, double value) {
    char quoted[256], number[32], *comma;
    if (paddlebench_pipe_() < 0) return;
    snprintf(number, sizeof number, "%.15g", value);
    if ((comma = strchr(number, ','))) *comma = '.'; /* The game may have set a locale. */
    paddlebench_write_("{\"metric\":%s,\"value\":%s,\"time_ns\":%lld}\n", paddlebench_quote_(quoted, name),
                       number, paddlebench_now_());
}

#else
static inline void paddlebench_message_(const char *kind, int64_t sender, int64_t id, const char *more,
                                        const char *text, double late) {
    (void)kind, (void)sender, (void)id, (void)more, (void)text, (void)late;
}
static inline void paddlebench_ready(void) {}
static inline void paddlebench_metric(const char *name, double value) { (void)name, (void)value; }
#endif

static inline void paddlebench_send_to(int64_t sender, int64_t id, const char *to, double late) {
    paddlebench_message_("send", sender, id, to ? ",\"to\":" : "", to, late);
}
static inline void paddlebench_send(int64_t sender, int64_t id) { paddlebench_send_to(sender, id, 0, 0); }
static inline void paddlebench_deliver(int64_t sender, int64_t id) {
    paddlebench_message_("deliver", sender, id, "", 0, 0);
}
static inline void paddlebench_deliver_latest(int64_t sender, int64_t id) {
    paddlebench_message_("deliver", sender, id, ",\"supersedes\":true", 0, 0);
}
static inline void paddlebench_confirm(int64_t sender, int64_t id) {
    paddlebench_message_("confirm", sender, id, "", 0, 0);
}
static inline void paddlebench_confirm_latest(int64_t sender, int64_t id) {
    paddlebench_message_("confirm", sender, id, ",\"supersedes\":true", 0, 0);
}
static inline void paddlebench_stage(int64_t sender, int64_t id, const char *name) {
    paddlebench_message_("reach", sender, id, ",\"stage\":", name ? name : "", 0);
}

#endif
