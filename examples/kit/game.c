/* A small game on ENet: `game server [COST_MS]`, or `game player HOST NUMBER`.
 *
 * Sixty times a second, each player sends an input, and the server sends everyone a snapshot with
 * each player's latest input. The server works for COST_MS on each input. With TRACE set, a player
 * logs when it sends and sees inputs.
 */
#define _POSIX_C_SOURCE 200809L
#include <enet/enet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "paddlebench.h"

enum { PORT = 7777, MAX_PLAYERS = 256 };
static const double PERIOD = 1.0 / 60;

typedef struct { int32_t player, tick; } Input;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double cpu_time(void) { return (double)clock() / CLOCKS_PER_SEC; }

/* The next packet, or NULL once the deadline has passed. */
static ENetPacket *receive(ENetHost *host, double deadline) {
    ENetEvent event;
    for (double left; (left = deadline - now()) > 0;)
        if (enet_host_service(host, &event, 1e3 * left + 1) > 0 && event.type == ENET_EVENT_TYPE_RECEIVE)
            return event.packet;
    return NULL;
}

static void broadcast(ENetHost *host, const Input *inputs, size_t count) {
    enet_host_broadcast(host, 0, enet_packet_create(inputs, count * sizeof *inputs, 0));
    enet_host_flush(host);
}

static void serve(double cost) {
    ENetAddress address = {ENET_HOST_ANY, PORT};
    ENetHost *host = enet_host_create(&address, MAX_PLAYERS, 1, 0, 0);
    Input latest[MAX_PLAYERS];
    size_t players = 0;
    for (double due = now(); host; due += PERIOD) {
        for (ENetPacket *packet; (packet = receive(host, due)); enet_packet_destroy(packet)) {
            Input input = *(Input *)packet->data;
            size_t slot = 0;
            paddlebench_stage(input.player, input.tick, "server");
            while (slot < players && latest[slot].player != input.player) slot++;
            if (slot == MAX_PLAYERS) continue;
            players += slot == players;
            latest[slot] = input;
            for (double done = cpu_time() + cost; cpu_time() < done;) continue;
        }
        broadcast(host, latest, players);
    }
}

static void play(const char *server, int me) {
    ENetAddress address = {0, PORT};
    ENetHost *host = enet_host_create(NULL, 1, 1, 0, 0);
    ENetEvent event;
    const char *trace = getenv("TRACE");
    if (enet_address_set_host(&address, server) < 0) return;
    enet_host_connect(host, &address, 1, 0);
    if (enet_host_service(host, &event, 10000) <= 0 || event.type != ENET_EVENT_TYPE_CONNECT) return;
    paddlebench_ready();
    double due = now();
    for (Input own = {me, 0};; own.tick++) {
        double time = now();
        paddlebench_send(me, own.tick);
        broadcast(host, &own, 1);
        if (trace) printf("sent %d %d %.6f\n", me, own.tick, time);
        due += PERIOD;
        for (ENetPacket *packet; (packet = receive(host, due)); enet_packet_destroy(packet)) {
            Input *inputs = (Input *)packet->data;
            for (Input *it = inputs; it < inputs + packet->dataLength / sizeof *it; it++) {
                time = now();
                if (it->player == me) paddlebench_confirm_latest(me, it->tick);
                else paddlebench_deliver_latest(it->player, it->tick);
                if (trace) printf("saw %d %d %.6f\n", it->player, it->tick, time);
            }
        }
        fflush(stdout);
    }
}

int main(int count, char **words) {
    enet_initialize();
    if (count >= 2 && strcmp(words[1], "server") == 0) serve(count > 2 ? atof(words[2]) / 1e3 : 0);
    if (count == 4 && strcmp(words[1], "player") == 0) play(words[2], atoi(words[3]));
    fputs("cannot listen or connect; usage: game server [COST_MS] | game player HOST NUMBER\n", stderr);
    return 1;
}
