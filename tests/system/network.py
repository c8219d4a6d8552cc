"""Joins network namespaces with a delay. It needs only TUN devices, since netem may be absent."""

import fcntl
import os
import select
import struct
import subprocess
import threading
import time
from collections import deque

SUBNET = "10.77.0"
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000
MTU = 60_000


def attach(host, number):
    device, name = os.open("/dev/net/tun", os.O_RDWR), f"dx{os.getpid()}t{number}"
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    for command in [
        f"link set {name} netns {host}",
        f"-n {host} address add {SUBNET}.{number}/24 dev {name}",
        f"-n {host} link set {name} mtu {MTU} up",
    ]:
        subprocess.run(["ip", *command.split()], check=True)
    return device


class Switch:
    """Host i has the address SUBNET.(i + 1). Those in `cut` neither send nor receive."""

    def __init__(self, hosts, delay):
        self.devices = [attach(host, number) for number, host in enumerate(hosts, start=1)]
        self.delay, self.cut, self.is_open = delay, set(), True
        self.thread = threading.Thread(target=self.forward)
        self.thread.start()

    def forward(self):
        waiting = deque()
        while self.is_open:
            pause = max(waiting[0][0] - time.monotonic(), 0) if waiting else 0.1
            for device in select.select(self.devices, [], [], pause)[0]:
                packet = os.read(device, MTU)
                target = packet[19] - 1  # the last byte of an IPv4 destination
                is_known = packet[0] >> 4 == 4 and 0 <= target < len(self.devices)
                if is_known and not self.cut & {self.devices.index(device), target}:
                    waiting.append((time.monotonic() + self.delay, target, packet))
            while waiting and waiting[0][0] <= time.monotonic():
                _, target, packet = waiting.popleft()
                os.write(self.devices[target], packet)

    def close(self):
        self.is_open = False
        self.thread.join()
        for device in self.devices:
            os.close(device)
