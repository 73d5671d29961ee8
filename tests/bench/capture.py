"""Finds in the packets on a cluster's loopback how long the node kept each srun waiting."""
import contextlib
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from harness import expect
from harness.daemons import CONTROLLER_PORT

ETH_P_IP, SO_RCVBUFFORCE, SO_TIMESTAMPNS, SOL_PACKET, PACKET_STATISTICS = 0x800, 33, 35, 263, 6
SYN, ACK = 0x02, 0x10
LAUNCH_TASKS = 6001
CONTROLLER_TO_SRUN = range(7000, 8000)


@dataclass
class Call:
    """What the side that opened a connection sent."""
    port: int
    first_byte: float = 0
    last_byte: float = 0
    data: bytes = b""

    @property
    def kind(self) -> int:
        """The type of its message. A stream of stdio has a zero there."""
        return int.from_bytes(self.data[8:10], "big")


class Capture:
    """The kernel stamps and keeps the packets. Nothing reads them until the steps are over."""

    def __init__(self) -> None:
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ETH_P_IP))
        self.socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 27)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.socket.setblocking(False)

    def _segments(self) -> Iterator[tuple[float, bytes]]:
        _, dropped = struct.unpack("II", self.socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
        expect(dropped, 0, "packets that the capture dropped")
        with self.socket, contextlib.suppress(BlockingIOError):
            while True:
                packet, ((_, _, stamp),), _, _ = self.socket.recvmsg(256, 64)
                seconds, nanoseconds = struct.unpack("ll", stamp)
                if packet[9] == socket.IPPROTO_TCP:
                    yield seconds + nanoseconds / 1e9, packet[(packet[0] & 15) * 4:]

    def _calls(self) -> list[Call]:
        calls, latest = [], {}
        for when, segment in self._segments():
            ports = struct.unpack_from(">HH", segment)
            if segment[13] & (SYN | ACK) == SYN:
                latest[ports] = Call(ports[1])
                calls.append(latest[ports])
            elif ports in latest and (data := segment[(segment[12] >> 4) * 4:]):
                latest[ports].data += data
                latest[ports].first_byte = latest[ports].first_byte or when
                latest[ports].last_byte = when
        return calls

    def node_ms(self, node_port: int) -> list[tuple[float, float]]:
        """For steps that ran one after another: from the last byte of each launch request to the
        start of its stdio, and to the last byte that the node sent to srun."""
        steps: list[list[Call]] = []
        for call in self._calls():
            if call.port == node_port and call.kind == LAUNCH_TASKS:
                steps.append([call])
            elif call.port not in (node_port, CONTROLLER_PORT) and steps and call.data \
                    and call.kind not in CONTROLLER_TO_SRUN:
                steps[-1].append(call)
        return [((min(call.first_byte for call in calls if not call.kind) - launch.last_byte) * 1e3,
                 (max(call.last_byte for call in calls) - launch.last_byte) * 1e3)
                for launch, *calls in steps]
