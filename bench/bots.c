/* A lobby at its smallest: `bots server`, or `bots HOST NUMBER`.
 *
 * A bot sends 64 bytes sixty times a second, and reports each send and each echo. With BUSY_US set,
 * it also works for that long on every tick. It ends by itself after two minutes.
 */
#define _GNU_SOURCE
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include "paddlebench.h"

static const long long SECOND = 1000000000, PERIOD = 1000000000 / 60;

typedef struct { int64_t tick; char padding[56]; } Input;

static long long read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void serve(int socket) {
    int room = 4 << 20;
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
    for (Input input;;) {
        struct sockaddr from;
        socklen_t length = sizeof from;
        if (recvfrom(socket, &input, sizeof input, 0, &from, &length) > 0)
            sendto(socket, &input, sizeof input, 0, &from, length);
    }
}

static void play(int socket, int me, long long work) {
    struct pollfd readable = {socket, POLLIN, 0};
    Input own = {0}, echo;
    paddlebench_ready();
    for (long long due = read_clock(CLOCK_MONOTONIC);;) {
        long long left = due - read_clock(CLOCK_MONOTONIC);
        if (left <= 0) {
            paddlebench_send_to(me, own.tick, NULL, -left / 1e9);
            send(socket, &own, sizeof own, 0);
            own.tick++, due += PERIOD;
            if (work)
                for (long long done = read_clock(CLOCK_THREAD_CPUTIME_ID) + work;
                     read_clock(CLOCK_THREAD_CPUTIME_ID) < done;) continue;
        }
        left = due - read_clock(CLOCK_MONOTONIC);
        struct timespec wait = {0, left > 0 ? left : 0};
        if (ppoll(&readable, 1, &wait, NULL) > 0 && recv(socket, &echo, sizeof echo, 0) > 0)
            paddlebench_confirm(me, echo.tick);
    }
}

int main(int count, char **words) {
    struct addrinfo *address, kind = {.ai_flags = AI_PASSIVE, .ai_family = AF_INET};
    const char *busy = getenv("BUSY_US");
    int is_bot = count == 3, udp = socket(AF_INET, SOCK_DGRAM, 0);
    alarm(120);
    if (getaddrinfo(is_bot ? words[1] : NULL, "7777", &kind, &address) != 0) return 2;
    if ((is_bot ? connect : bind)(udp, address->ai_addr, address->ai_addrlen) != 0) return 1;
    if (is_bot) play(udp, atoi(words[2]), busy ? 1000 * atoll(busy) : 0);
    serve(udp);
}
