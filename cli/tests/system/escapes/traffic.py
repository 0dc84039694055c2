"""Sends and receives UDP in the ways that can go round a shaper. All hosts share one clock."""
import fcntl
import os
import socket
import sys
import time

PORT, GROUP, COPIES = 7000, "239.1.2.3", 5
UDP_SEGMENT, SOL_PACKET, PACKET_QDISC_BYPASS, SIOCGIFBRDADDR = 103, 263, 20, 0x8919


def address(host):
    return os.environ["PADDLEBENCH_ADDR_" + host]


def udp(family=socket.AF_INET, is_bound=False):
    sock = socket.socket(family, socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    if is_bound:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    return sock


def receive(device="eth0"):
    """Prints each datagram's label and its milliseconds on the way, until it is killed."""
    sock = udp(socket.AF_INET6)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
    sock.bind(("::", PORT))
    membership = socket.inet_aton(GROUP) + socket.inet_aton(os.environ["PADDLEBENCH_ADDR"])
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
    print("listening 0", flush=True)
    while True:
        label, sent = sock.recv(9999).split()
        print(label.decode(), (time.monotonic() - float(sent)) * 1e3, flush=True)


def send(*left_out):
    prefix = address("h1").rsplit(".", 1)[0]
    broadcast = fcntl.ioctl(udp(), SIOCGIFBRDADDR, b"eth0".ljust(40, b"\0"))[20:24]
    ways = [
        ("plain", udp(), address("h2"), 0),
        ("bound", udp(is_bound=True), address("h3"), 0),
        ("second-address", udp(), prefix + ".202", 0),
        ("subnet-broadcast", udp(), socket.inet_ntoa(broadcast), 0),
        ("fragments", udp(), address("h3"), 3000),
        ("forwarded", udp(), "198.51.100.3", 0),
        ("nat", udp(), "198.51.100.9", 0),
        ("broadcast", udp(is_bound=True), "255.255.255.255", 0),
        ("multicast", udp(is_bound=True), GROUP, 0),
        ("ipv6", udp(socket.AF_INET6), "2001:db8::3", 0),
    ]
    # The copies of a way are far apart, so that no one stall of the machine delays them all.
    for _ in range(COPIES):
        for label, sock, to, size in ways:
            if label not in left_out:
                sock.sendto(f"{label} {time.monotonic()}".ljust(size).encode(), (to, PORT))
                time.sleep(0.005)
        time.sleep(0.15)
    time.sleep(0.5)


def send_batches():
    """Each send is a GSO batch of ten datagrams."""
    sock = udp()
    sock.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 200)
    for batch in range(30):
        datagram = f"batch-{batch} {time.monotonic()}".ljust(200).encode()
        sock.sendto(datagram * 10, (address("h2"), PORT))
        time.sleep(0.01)
    time.sleep(0.5)


def connect():
    """Prints how often TCP sent a SYN again that was still on its way."""
    sock = socket.socket()
    sock.connect_ex((address("h2"), 9))
    with open("/proc/net/snmp") as counters:
        names, values = [line.split() for line in counters if line.startswith("Tcp:")]
    print(values[names.index("RetransSegs")])


def send_raw():
    """Hands three frames for h2 straight to the driver."""
    with open("/proc/net/arp") as table:
        mac = next(line.split()[3] for line in table if line.split()[0] == address("h2"))
    sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    sock.setsockopt(SOL_PACKET, PACKET_QDISC_BYPASS, 1)
    sock.bind(("eth0", 0))
    for _ in range(3):
        sock.send(bytes.fromhex(mac.replace(":", "")) + sock.getsockname()[4] + b"\x88\xb5" * 40)


globals()[sys.argv[1]](*sys.argv[2:])
