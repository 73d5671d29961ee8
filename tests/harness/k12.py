"""KangarooTwelve (RFC 9861) for inputs of one chunk, written apart from drover's own."""
import struct

RATE, CHUNK, ROUNDS, MASK = 168, 8192, 12, (1 << 64) - 1


def _rotate(lane, bits):
    bits %= 64
    return (lane << bits | lane >> (64 - bits)) & MASK


def _round_constants():
    register = 1
    for _ in range(24):
        constant = 0
        for bit in range(7):
            constant |= (register & 1) << ((1 << bit) - 1)
            register = (register << 1 ^ (register >> 7) * 0x71) & 0xff
        yield constant


def _permute(lanes):
    """Keccak-p[1600, 12]; lane (x, y) is at x + 5y."""
    for constant in list(_round_constants())[-ROUNDS:]:
        parity = [lanes[x] ^ lanes[x + 5] ^ lanes[x + 10] ^ lanes[x + 15] ^ lanes[x + 20]
                  for x in range(5)]
        lanes = [lane ^ parity[(at - 1) % 5] ^ _rotate(parity[(at + 1) % 5], 1)
                 for at, lane in enumerate(lanes)]
        x, y, moving = 1, 0, lanes[1]
        for step in range(24):
            x, y = y, (2 * x + 3 * y) % 5
            moving, lanes[x + 5 * y] = (
                lanes[x + 5 * y], _rotate(moving, (step + 1) * (step + 2) // 2))
        lanes = [lanes[row + x] ^ (~lanes[row + (x + 1) % 5] & lanes[row + (x + 2) % 5])
                 for row in range(0, 25, 5) for x in range(5)]
        lanes[0] ^= constant
    return lanes


def kangaroo_twelve(message, customization):
    """Returns 32 bytes."""
    size = len(customization)
    length = size.to_bytes((size.bit_length() + 7) // 8, "big")
    data = bytearray(message + customization + length + bytes([len(length)]))
    if len(data) > CHUNK:
        raise ValueError("the input needs the tree mode")
    data += b"\x07" + bytes(-(len(data) + 1) % RATE)
    data[-1] ^= 0x80
    lanes = [0] * 25
    for block in struct.iter_unpack(f"<{RATE // 8}Q", data):
        lanes = _permute([a ^ b for a, b in zip(lanes, block)] + lanes[len(block):])
    return struct.pack("<4Q", *lanes[:4])
