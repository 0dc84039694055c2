/* Four threads report at once, through every call of the kit. It is both C99 and C++. */
#include "paddlebench.h"

#include <pthread.h>

static void *play(void *player) {
    int64_t sender = *(int *)player, id;
    for (id = 0; id < 20000; id++) {
        paddlebench_ready();
        paddlebench_send(sender, id);
        paddlebench_send_to(sender, id, "a \"b\"\\", 0.5);
        paddlebench_stage(sender, id, "server");
        paddlebench_deliver(sender, id);
        paddlebench_deliver_latest(sender, id);
        paddlebench_confirm(sender, id);
        paddlebench_confirm_latest(sender, id);
        paddlebench_metric("depth", 1.5);
    }
    return 0;
}

int main(void) {
    pthread_t threads[4];
    int players[4] = {0, 1, 2, 3}, at;
    for (at = 0; at < 4; at++) pthread_create(&threads[at], 0, play, &players[at]);
    for (at = 0; at < 4; at++) pthread_join(threads[at], 0);
    return 0;
}
