/* Answers each datagram with its sender's address, and each HTTP request with nothing, or for /big
 * with 5 MB of counting bytes. Linked statically, it needs no image. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char text[999], big[251 * 20000];

static int bound(int type, int port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int sock = socket(AF_INET, type, 0);
    return bind(sock, (struct sockaddr *)&address, sizeof address) ? -1 : sock;
}

int main(void) {
    int udp = bound(SOCK_DGRAM, 7777), tcp = bound(SOCK_STREAM, 80), client;
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    for (size_t at = 0; at < sizeof big; at++) big[at] = at % 251;
    if (listen(tcp, 9)) return 1;
    dprintf(1, "serving\n");
    if (fork())
        while (recvfrom(udp, text, sizeof text, 0, (struct sockaddr *)&peer, &size) >= 0) {
            const char *address = inet_ntoa(peer.sin_addr);
            sendto(udp, address, strlen(address), 0, (struct sockaddr *)&peer, size);
        }
    for (; (client = accept(tcp, NULL, NULL)) >= 0; close(client))
        while (read(client, text, sizeof text) > 0) {
            size_t length = strncmp(text, "GET /big", 8) ? 0 : sizeof big;
            dprintf(client, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", length);
            if (write(client, big, length) < 0) break;
        }
    return 1;
}
